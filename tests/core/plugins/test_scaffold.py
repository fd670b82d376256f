"""`coalfit plugins new`. benchmarks/plugin_kit.py does the same with pip, in a new environment."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

import coalfit
from coalfit import CoalfitError
from helpers import CONSTANT, cli, write

NAMES = {"simulator": "markov", "statistic": "rare-sites", "method": "theta", "format": "hap"}
PIPELINE = f"""
seed: 1
defaults: {{mutation_rate: 1e-8}}
steps:
  genomes: {{run: simulate, simulator: "markov:process=smc", model: {json.dumps(CONSTANT)},
             set: N=8000, haplotypes: A=10, loci: 300, recombination_rate: 1e-8}}
  size: {{run: infer theta, data: $genomes, replicates: 200}}
  rare: {{run: stat rare-sites, data: format/tests/example.hap, locus_gap: 0}}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A package of each kind, and the environment in which they are found as if installed."""
    folder = tmp_path_factory.mktemp("site")
    for kind, name in NAMES.items():
        coalfit.new_plugin(name, kind=kind, output=folder / kind)
        project = tomllib.loads((folder / kind / "pyproject.toml").read_text())["project"]
        (info := folder / kind / f"{kind}-1.dist-info").mkdir()
        write(info / "METADATA", f"Name: {project['name']}\nVersion: {project['version']}\n")
        ((key, module),) = project["entry-points"]["coalfit"].items()
        write(info / "entry_points.txt", f"[coalfit]\n{key} = {module}\n")
    return folder, os.pathsep.join(str(folder / kind) for kind in NAMES)


def test_each_package_passes_its_own_tests(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", site[1], prepend=os.pathsep)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--rootdir", "."]
    done = subprocess.run([*command, *NAMES], cwd=site[0], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_all_four_work_together_in_a_pipeline(site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", site[1], prepend=os.pathsep)
    done = cli("run", write(site[0] / "all.yaml", PIPELINE))
    assert done.returncode == 0, done.stderr
    steps = json.loads((site[0] / "all-results" / "result.json").read_text())["steps"]
    assert steps["size"]["parameters"]["N_A"]["estimate"] == pytest.approx(8000, rel=0.25)
    assert coalfit.load_data(site[0] / "all-results/rare/summary.json").values.tolist() == [3]


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("x", None, "with --kind"),
        ("x", "learner", "choose from"),
        ('x"; import os', "method", "cannot name a plugin"),
        ("../x", "method", "cannot name a plugin"),
        ("ABC", "method", "An installed plugin"),
        ("waiting", "method", "or its package"),
        ("yaml", "format", "already reads files"),
        ("bcf", "format", "already reads files"),
        ("x", "method", r"README\.md already exists"),
    ],
)
def test_a_bad_request_writes_nothing(name, kind, message, tmp_path):
    write(tmp_path / "README.md", "mine")
    with pytest.raises(CoalfitError, match=message):
        coalfit.new_plugin(name, kind=kind, output=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
