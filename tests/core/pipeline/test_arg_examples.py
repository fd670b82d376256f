"""The example pipelines that pass through `infer arg`, with shorter chains."""

import json

import numpy as np
import pytest

import coalfit
from helpers import EXAMPLES, write

pytestmark = pytest.mark.usefixtures("no_figures")


def run_example(folder, name, *changes):
    """Gives a function that reads a step's result."""
    text = (EXAMPLES / "pipelines" / name).read_text().replace("../", f"{EXAMPLES}/")
    for old, new in (("defaults:\n", "defaults:\n  time_points: 32\n"), *changes):
        assert old in text
        text = text.replace(old, new)
    coalfit.run_pipeline(write(folder / name, text), output=folder, jobs=1, quiet=True)
    return lambda step: json.loads((folder / step / "result.json").read_text())


def test_the_genealogies_give_back_the_bottleneck_and_say_what_their_bands_lack(tmp_path):
    """The size is 2,000 from 2,000 to 4,000 generations ago, and otherwise 20,000."""
    changes = ("sweeps: 100, samples: 20", "sweeps: 16, samples: 4"), ("loci: 5", "loci: 4")
    result = run_example(tmp_path, "history-through-args.yaml", *changes)
    for step in ("sizes", "sizes-from-pairs", "sizes-from-first"):
        curve = result(step)["curves"]["A"]
        during, before = np.array(curve["size"])[np.searchsorted(curve["time"], [3000, 15_000]) - 1]
        assert 1000 < during < 5000
        assert 12_000 < before < 33_000
        warned = any("leans to the prior" in own for own in result(step)["warnings"])
        assert warned == (step != "sizes")


def test_alternating_threading_and_the_fit_leads_from_a_wrong_tree_to_the_truth(tmp_path):
    """A fit that took the samples as true would stay at the first split, of 20,000."""
    changes = ("sweeps: 100", "sweeps: 40"), ("samples: 50", "samples: 30")
    result = run_example(tmp_path, "thread-and-fit.yaml", *changes)
    first, last = result("fit.1"), result("fit.5")
    assert "has not converged" in first["warnings"][0]
    assert (
        first["parameters"]["T_split"]["low"] < 101 < 9e5 < first["parameters"]["T_split"]["high"]
    )
    assert last["round"]["converged"]
    assert not last["warnings"]
    for name, truth in {"N_A": 10_000, "N_B": 5000, "N_anc": 15_000, "T_split": 10_000}.items():
        own = last["parameters"][name]
        assert (
            own["low"] < truth < own["high"] < (3.5 if name in ("N_A", "N_B") else 1.7) * own["low"]
        )
    assert (
        np.sum(json.loads((tmp_path / "distances" / "summary.json").read_text())["values"]) > 1000
    )
