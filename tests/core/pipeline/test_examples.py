"""The example pipelines that need no ARG, with fewer simulations and less training."""

import json
import re

import pytest

import coalfit
from coalfit_abc import training
from helpers import EXAMPLES, write

pytestmark = pytest.mark.usefixtures("no_figures")


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "LEAST_STEPS_PER_SPELL", 10)

    def run(name, simulations, *changes):
        text = (EXAMPLES / "pipelines" / name).read_text().replace("../", f"{EXAMPLES}/")
        text = re.sub(r"( +)simulations: \d+", rf"\1simulations: {simulations}\n\1rounds: 0", text)
        for old, new in changes:
            text = text.replace(old, new)
        return coalfit.run_pipeline(
            write(tmp_path / name, text), output=tmp_path, jobs=1, quiet=True
        )

    return run


def test_abc_chooses_the_model_and_the_spectrum_fits_it(run_example, tmp_path):
    """The truth is listed first, so it is moved: taking the first model must not pass."""
    first = f"      - {EXAMPLES}/two-populations/isolation.yaml\n"
    changes = (first, ""), ("    simulations", first + "    simulations")
    result = run_example("choose-then-fit.yaml", 400, *changes, ("infer sfs", "infer sfs:starts=3"))
    truth, choice, fit = result.details["steps"].values()
    assert (choice["best_model"], list(fit["models"])) == ("isolation", ["isolation"])
    for name in ("N_anc", "N_A", "N_B", "T_split"):
        own = fit["parameters"][name]
        assert own["low"] < truth["parameters"][name]["estimate"] < own["high"] < 2 * own["low"]
    options = json.loads((tmp_path / "fit" / "result.json").read_text())["provenance"]["options"]
    assert options["start"]["T_split"] == choice["parameters"]["T_split"]["estimate"]


def test_abc_takes_three_statistics_together(run_example, tmp_path):
    result = run_example("three-statistics.yaml", 400)
    used = json.loads((tmp_path / "together" / "result.json").read_text())["statistics"]
    assert [name for name, _ in used] == ["fdss", "sfs", "transitions"]
    together = result.details["steps"]["together"]
    size = together["parameters"]["N"]
    assert together["best_model"] == "constant"
    assert 2000 < size["low"] < 10_000 < size["high"] < 30_000  # The prior spans 500 to 50,000.
