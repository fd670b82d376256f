"""The manual's commands run, and its generated page is current."""

import os
import re
import runpy
import shlex
import subprocess
import sys

import pytest

from helpers import EXAMPLES, ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


RUNNABLE = [page for page in PAGES if any(kind == "console" for kind, _ in blocks(page))]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_pages_commands_run(page, tmp_path):
    """A block that opens with a comment naming a file is saved as that file."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    for kind, text in blocks(page):
        if named := re.match(r"# (\S+\.\w+)\n", text):
            (tmp_path / named[1]).write_text(text)
        elif kind == "python":
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
        elif kind == "console":
            for line in text.replace("\\\n", " ").splitlines():
                done = cli(*shlex.split(line.removeprefix("$ coalfit ")), cwd=tmp_path)
                assert done.returncode == 0, f"{line}\n{done.stderr}"
                assert done.stdout.strip()
                assert not re.search(r"Traceback|\wWarning", done.stderr), done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [title.lower().replace(" ", "-") for title in titles]


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    assert generator["PATH"].read_text("utf-8") == generator["reference"](), "run make docs"


def test_the_example_plugin_works_beside_a_broken_one(tmp_path, monkeypatch):
    code = next(text for kind, text in blocks(ROOT / "docs" / "plugins.md") if kind == "python")
    (tmp_path / "coalfit_rare.py").write_text(code)
    (tmp_path / "coalfit_twin.py").write_text(code)
    (tmp_path / "coalfit_shadow.py").write_text(
        code.replace("max_count", "seed").replace("rare", "x")
    )
    (info := tmp_path / "rare-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: rare\nVersion: 1\n")
    points = "".join(f"{name} = coalfit_{name}\n" for name in ("rare", "twin", "shadow", "absent"))
    (info / "entry_points.txt").write_text(f"[coalfit]\n{points}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    listed = cli("plugins").stdout
    assert "Sites with a rare allele" in listed
    for problem in ("No module named 'coalfit_absent'", 'statistic named "rare"', "flag --seed"):
        assert problem in listed
    model, rates = EXAMPLES / "one-population" / "constant.yaml", ["--mutation-rate", "1e-8"]
    made = ["--set", "N=10000", "--haplotypes", 6, "--loci", 300, "--seed", 1, *rates]
    cli("simulate", model, *made, "-o", tmp_path / "x.trees")
    done = cli(
        *["infer", "abc", tmp_path / "x.trees", "--model", model, "--stat", "rare:max_count=2"],
        *[*rates, "--recombination-rate", 0, "--simulations", 500, "-o", tmp_path / "out"],
    )
    assert done.returncode == 0, done.stderr
    estimate = re.search(r"^N +([\d,]+)", done.stdout, re.M)[1]
    assert int(estimate.replace(",", "")) == pytest.approx(10_000, rel=0.3)
