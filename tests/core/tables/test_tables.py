"""Reference tables: their content, and that one seed gives one table however it is built."""

import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.run import parallel
from helpers import CONSTANT, EXAMPLES, cli

SETTINGS = {"haplotypes": "A=4", "loci": 500, "mutation_rate": 1e-8, "quiet": True}


def test_each_row_belongs_to_its_parameters(tmp_path):
    stat = ["fdss:cap=40", "sfs"]
    coalfit.table(
        CONSTANT, simulations=1200, stat=stat, output=tmp_path / "t.h5", seed=1, **SETTINGS
    )
    with h5py.File(tmp_path / "t.h5") as file:
        sizes, rows = file["parameters"][:, 0], file["statistics"][:]
        assert file["parameter_names"].asstr()[:].tolist() == ["N"]
        assert file["statistic_names"].asstr()[[1, 42]].tolist() == [
            "fdss/A/segregating/1",
            "sfs/1",
        ]
    assert len(np.unique(sizes)) == 1200
    sites = rows[:, :41] @ np.arange(41)
    np.testing.assert_array_equal(sites, rows[:, 42:].sum(axis=1))
    expected = 4 * sizes * 1e-5 * 500 * (1 + 1 / 2 + 1 / 3)
    assert np.median(np.abs(sites / expected - 1)) < 0.05


def test_workers_do_not_change_the_table(tmp_path, monkeypatch):
    """The model is a Python one, which workers cannot import."""
    monkeypatch.setattr(parallel, "WORKER_START_SECONDS", 1e-9)
    model = f"{EXAMPLES}/one-population/models.py:structured"
    one, three = (
        coalfit.table(
            model, simulations=1600, jobs=jobs, seed=5, output=tmp_path / f"{jobs}.h5", **SETTINGS
        )
        for jobs in (1, 3)
    )
    np.testing.assert_array_equal(one.parameters, three.parameters)
    np.testing.assert_array_equal(one.statistics, three.statistics)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_build_resumes_with_its_seed(tmp_path, stop):
    path, partial = tmp_path / "t.h5", tmp_path / "t.h5.partial"
    flags = [
        "--haplotypes",
        "20",
        "--loci",
        "2000",
        "--mutation-rate",
        "1e-8",
        "--simulations",
        "3000",
    ]
    command = ["table", CONSTANT, *flags, "--jobs", "1", "-o", str(path)]
    with subprocess.Popen(
        [sys.executable, "-m", "coalfit", *command],
        stderr=subprocess.PIPE,
        # A shell's background job ignores SIGINT, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while len(list(partial.glob("*.npz"))) < 3 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert not path.exists()
    assert (
        "differs in: loci" in cli(*["1999" if word == "2000" else word for word in command]).stderr
    )

    assert "resuming at" in cli(*command).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["t.h5"]
    resumed = coalfit.load_table(path)
    cli("table", CONSTANT, *flags, "--seed", resumed.job["seed"], "-o", tmp_path / "whole.h5")
    np.testing.assert_array_equal(
        resumed.statistics, coalfit.load_table(tmp_path / "whole.h5").statistics
    )


def test_only_the_same_command_reuses_a_table(tmp_path):
    def build(**changes):
        return coalfit.table(
            CONSTANT, **{**SETTINGS, "simulations": 20, "output": tmp_path / "t.h5", **changes}
        )

    first = build()
    np.testing.assert_array_equal(build().parameters, first.parameters)
    for change, named in [
        ({"mutation_rate": 2e-8}, "mutation_rate"),
        ({"set": "N=5"}, "model"),
        ({"seed": 2**40}, "seed"),
    ]:
        with pytest.raises(CoalfitError, match=f"differs in: {named}"):
            build(**change)
    assert len(build(simulations=30, force=True)) == 30


def test_another_file_is_not_overwritten(tmp_path):
    (tmp_path / "t.h5").write_text("precious")
    with pytest.raises(CoalfitError, match="--force"):
        coalfit.table(CONSTANT, simulations=20, output=tmp_path / "t.h5", **SETTINGS)
    assert (tmp_path / "t.h5").read_text() == "precious"
