"""The command line's own duties."""

import subprocess
import sys

import pytest

from helpers import CONSTANT, cli

DESIGN = ["--haplotypes", "4", "--loci", "5"]
RATED = [*DESIGN, "--mutation-rate", "1e-8"]


def test_building_every_command_loads_nothing_heavy():
    code = "import sys; from coalfit.cli.app import build_app; build_app([]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "coalfit_abc" in loaded
    assert not {"numpy", "demes", "tskit", "h5py", "numba", "rich", "matplotlib"} & set(loaded)


def test_a_flag_for_true_or_false_may_stand_alone(tmp_path):
    (tmp_path / "x.fs").write_text("4\n90 5 3 0\n")
    for words, folded in ((["--folded"], True), (["--folded", "False"], False)):
        assert (", folded" in cli("stat", "sfs", *words, "x.fs", cwd=tmp_path).stdout) == folded


def test_help_lists_a_plugins_own_flags():
    assert "--learner" in cli("infer", "abc", "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["table", CONSTANT, *DESIGN, "-o", "t.h5"], "Give --mutation-rate"),
        (["table", CONSTANT, *RATED], "-o table.h5"),
        (["table", CONSTANT, *RATED, "--loci", "6", "-o", "t.h5"], "--loci takes one value"),
        (["table", CONSTANT, *RATED, "--stat", "fdss:cup=3", "-o", "t.h5"], 'Did you mean "cap"'),
        (["table", CONSTANT, *RATED, "--stat", "fds", "-o", "t.h5"], 'Did you mean "fdss"'),
        (["table", CONSTANT, *RATED, "--simulations", "1.5", "-o", "t.h5"], "one whole number"),
        (["table", CONSTANT, "--haplotypes", "A:4", "-o", "t.h5"], "write it as A=2,B=4"),
        (["table", "absent.yaml", *RATED, "-o", "t.h5"], "absent.yaml: there is no such file"),
        (["simulate", CONSTANT, *RATED, "--set", "n=5", "-o", "x.vcf"], 'Did you mean "N"'),
        (["simulate", CONSTANT, *RATED, "-o", "x.txt"], "End its name with .vcf.gz"),
        (
            ["simulate", CONSTANT, *RATED, "--simulator", "coalescent", "-o", "x.trees"],
            "Use --simulator msprime",
        ),
        (["stat", "fdss", CONSTANT], "No format reads"),
        (["infer", "abc", "x.vcf", "--model", CONSTANT, "--model", CONSTANT], "--model NAME=PATH"),
        (["power", "--model", CONSTANT, *RATED, "-o", "out"], "twice or more"),
    ],
)
def test_bad_input_gets_a_message_and_leaves_nothing(arguments, message, tmp_path):
    done = cli(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not done.stdout
    assert not list(tmp_path.iterdir())
