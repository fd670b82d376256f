"""`coalfit validate` gives each method what it needs, and scores what comes back."""

import json
from collections import Counter
from pathlib import Path
from typing import ClassVar

import attrs
import msprime
import numpy as np
import pytest

import coalfit
from coalfit.data import Genealogies, Variants
from coalfit.data.masking import callable_blocks
from coalfit.model import Draw
from coalfit.options import number, option
from coalfit.registry import installed
from coalfit.report import Estimate, Result
from coalfit.workflows.validation.freeing import freed
from helpers import CONSTANT, EXAMPLES, TWO_POPULATIONS, graph, write

FIXED = EXAMPLES / "size-change" / "constant.yaml"
TINY = {"haplotypes": 4, "loci": 2, "locus_length": 20_000}
SEEN = []


@attrs.frozen(kw_only=True)
class Guess:
    """A third party's method, with a curve that is right only before 1,000 generations ago."""

    name: ClassVar[str] = "guess"
    outputs: ClassVar = {"parameters": dict}
    size: float = option(10_000, "", number(0))

    def infer(self, data, models, run):
        SEEN.append((data, models, run))
        if not self.size:
            raise coalfit.CoalfitError("Too few sites.")
        sizes = np.array([10 * self.size, self.size])
        curve = {"time": [0, 1000], "size": sizes, "low": sizes / 2, "high": sizes * 2}
        estimate = Estimate(self.size, self.size / 2, self.size * 2)
        return Result(
            method="guess",
            headline="<b>A guess</b>",
            parameters={"N": estimate, "other": estimate},
            details={"curves": {"all": {key: list(map(float, own)) for key, own in curve.items()}}},
        )


@attrs.frozen
class Doubler:
    """It needs genealogies, and returns them twice as old."""

    name: ClassVar[str] = "doubler"
    outputs: ClassVar = {"genealogies": Genealogies}

    def check(self, prospect, run):
        if prospect.level is not Genealogies:
            raise coalfit.CoalfitError("Give genealogies.")

    def infer(self, data, models, run):
        files = {}
        for region in data.regions:
            tables = region.samples[0].dump_tables()
            tables.mutations.clear()
            tables.nodes.time *= 2
            files[f"trees/{region.name}.trees"] = tables.dump
        return Result(method="doubler", headline="Doubled.", files=files)


@pytest.fixture(autouse=True)
def third_party(monkeypatch):
    SEEN.clear()
    for cls in (Guess, Doubler):
        monkeypatch.setitem(installed().plugins["method"], cls.name, cls)


def validate(truth, **options):
    rates = {"mutation_rate": 2.5e-8, "recombination_rate": 1e-8}
    return coalfit.validate(truth, **rates | {"seed": 1, "jobs": 1, "quiet": True} | options)


def test_scores_are_those_worked_out_by_hand(tmp_path):
    methods = ["guess", "guess:size=100000", "doubler"]
    result = validate(
        CONSTANT, set="N=10000", method=methods, times="100,1000,1e4", output=tmp_path, **TINY
    )
    tables = json.loads((tmp_path / "result.json").read_text())["validation"]
    scores = [[row["error"], row["coverage"]] for row in tables["sizes"]]
    assert np.array(scores) == pytest.approx(np.array([[1, 0], [2, 0], [0, 1], [1, 0]]), abs=1e-6)
    assert [(row["parameter"], row["covered"], row["fits"]) for row in tables["parameters"]] == [
        ("N", 3, 3),
        ("N", 0, 3),
    ]
    (doubled,) = tables["genealogies"]
    assert (doubled["error"], doubled["mean_over_truth"]) == pytest.approx((np.log10(2), 2))
    assert not result.warnings
    assert coalfit.load_model(tmp_path / "truth.yaml").typical.graph.demes[0].size_at(0) == 10_000
    assert "&lt;b&gt;A guess" in (tmp_path / "reports" / "guess.html").read_text()
    for name in ("sizes", "parameters", "pair-times"):
        assert (tmp_path / "figures" / f"{name}.svg").exists()


def test_methods_share_each_replicates_genotypes_and_never_see_the_trees_or_the_phase():
    validate(FIXED, method=["guess", "guess:size=5"], replicates=2, unphased=True, **TINY)
    blocks = [next(callable_blocks(data, Counter())) for data, *_ in SEEN]
    assert all(isinstance(data, Variants) and not models for data, models, _ in SEEN)
    assert np.array_equal(blocks[0].positions, blocks[1].positions)
    assert not np.array_equal(blocks[0].positions, blocks[2].positions)
    assert not blocks[0].phased.any()
    assert (blocks[0].genotypes[:, ::2] <= blocks[0].genotypes[:, 1::2]).all()
    assert len({run.seed for *_, run in SEEN}) == 4
    assert float(SEEN[0][2].rates.mutation_rate) == 2.5e-8


def test_a_refusal_is_reported_and_spares_the_other_methods():
    result = validate(FIXED, method=["guess:size=0", "guess"], **TINY)
    assert "refused 3 of 3 replicates" in result.warnings[0]
    assert [row["method"] for row in result.details["validation"]["sizes"]] == ["guess"]
    with pytest.raises(coalfit.CoalfitError, match="Too few sites"):
        validate(FIXED, method="guess:size=0", **TINY)


def test_a_rerun_without_a_seed_keeps_the_truth_that_was_drawn(tmp_path):
    first, again = (
        validate(CONSTANT, method="guess", seed=None, replicates=1, output=tmp_path, **TINY)
        for _ in range(2)
    )
    assert first.details == again.details
    with pytest.raises(coalfit.CoalfitError, match="different command"):
        validate(
            CONSTANT, method="guess", seed=None, replicates=1, output=tmp_path, set="N=900", **TINY
        )


def test_built_in_methods_recover_a_fixed_history():
    """sfs needs a model and gets the history freed; smc fits its curve."""
    layout = {"haplotypes": 6, "loci": 20, "locus_length": 200_000, "replicates": 1}
    tables = validate(FIXED, method=["smc", "sfs"], **layout).details["validation"]
    assert [row["method"] for row in tables["sizes"]] == ["smc", "sfs"]
    assert all(row["error"] < 0.15 for row in tables["sizes"])
    size = next(row for row in tables["parameters"] if row["parameter"] == "N_A_1")
    assert size["median_estimate"] == pytest.approx(size["truth"], rel=0.1)


def test_given_models_are_compared_whatever_they_call_a_lone_population(tmp_path):
    truth = graph("demes: [{name: flies, epochs: [{start_size: 5000}]}]")
    small = write(tmp_path / "small.yaml", FIXED.read_text().replace("10000", "900"))
    layout = {"haplotypes": 4, "loci": 200, "replicates": 1, "recombination_rate": 0}
    result = validate(truth, method="sfs:starts=1", model=[CONSTANT, small], **layout)
    tables = result.details["validation"]
    assert {row["model"]: row["chosen"] for row in tables["choices"]} == {"constant": 1, "small": 0}
    assert tables["sizes"][0]["population"] == "flies"
    assert tables["sizes"][0]["error"] < 0.1


def test_mssmc_gets_the_true_genealogies_and_the_models_own_priors():
    values = {"set": {"N_anc": 8000, "T_split": 5000}, "haplotypes": "A=3,B=3", "replicates": 1}
    layout = {"loci": 10, "locus_length": 100_000}
    result = validate(
        TWO_POPULATIONS[0],
        method="mssmc:chains=2,effective_samples=20,grid=0,starts=2",
        **values,
        **layout,
    )
    rows = {row["parameter"]: row for row in result.details["validation"]["parameters"]}
    assert rows["T_split"]["truth"] == 5000
    assert rows["T_split"]["median_estimate"] == pytest.approx(5000, rel=0.1)
    assert rows["N_anc"]["median_estimate"] == pytest.approx(8000, rel=0.2)
    assert {row["population"] for row in result.details["validation"]["sizes"]} == {"A", "B"}


@pytest.mark.parametrize(
    "name", ["OutOfAfrica_3G09", "Zigzag_1S14", "PapuansOutOfAfrica_10J19", "AncientEurasia_9K19"]
)
def test_a_freed_history_holds_the_truth_and_others(name):
    draw = coalfit.load_model(f"stdpopsim:HomSap/{name}").typical
    ages = [part.age for parts in draw.sampling.values() for part in parts]
    model, truth = freed(name, draw, ages)
    rebuilt = model.build(truth)
    assert rebuilt.isclose(draw.graph, rel_tol=2e-3)
    assert model.trial.valid_share > 0.5
    for key, column in zip(model.prior.names, model.trial.values.T, strict=True):
        assert column.min() < column.max(), key
    assert msprime.Demography.from_demes(model.typical.graph).num_populations == len(rebuilt.demes)


def test_freeing_ties_only_what_carries_on():
    history = graph(
        """
demes:
  - name: A
    epochs: [{start_size: 100, end_time: 50}, {end_size: 900, end_time: 9}, {start_size: 100}]
  - {name: B, ancestors: [A], start_time: 50, epochs: [{start_size: 100}]}
migrations:
  - {demes: [A, B], rate: 0.01}
"""
    )
    _, truth = freed("x", Draw(history, 1e-8), [])
    sizes = {"N_A_1": 100, "N_A_2": 900, "N_A_3": 100, "N_B_1": 100}
    assert truth == {"T_1": 9, "T_2": 50, **sizes, "m_A_B_1": 0.01}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name one or more methods"),
        ({"method": "smk"}, 'Did you mean "smc"'),
        ({"method": ["smc", "smc"]}, "same method twice"),
        ({"method": "smc", "recombination_rate": None}, "no recombination rate"),
        ({"method": "smc", "times": "2000,100"}, "times that increase"),
        ({"method": "joint"}, "--method joint: .*one population"),
    ],
)
def test_a_study_that_cannot_work_is_refused_before_it_starts(options, message):
    with pytest.raises(coalfit.CoalfitError, match=message):
        validate(TWO_POPULATIONS[0], **options)


def test_a_model_with_another_mutation_rate_than_the_truths_is_reported(tmp_path):
    text = Path(CONSTANT).read_text().replace("parameters:", "parameters:\n  mutation_rate: %s")
    truth, model = (write(tmp_path / f"{n}.yaml", text % f"{n}e-8") for n in (1, 2))
    options = {"method": "guess", "mutation_rate": None, "replicates": 1, **TINY}
    (warning,) = validate(truth, model=model, **options).warnings
    assert "mutation_rate of 2e-08, and the truth has 1e-08" in warning
    assert not validate(truth, model=truth, **options).warnings


def test_a_freed_history_keeps_the_truths_variation_in_rate(monkeypatch):
    monkeypatch.setattr(Guess, "outputs", {"best_model": str})
    validate(FIXED, method="guess", rate_variation=0.5, replicates=1, **TINY)
    assert SEEN[0][1][0].typical.rate_variation == 0.5


def test_a_lone_replicates_methods_get_the_cluster(monkeypatch):
    monkeypatch.setattr("coalfit.run.context.connect", lambda address: None)
    monkeypatch.setattr("coalfit.run.context.cluster_map", lambda *_: pytest.fail("It was sent."))
    validate(FIXED, method="guess", scheduler="absent.json", replicates=1, **TINY)
    assert SEEN[0][2].execution.scheduler == "absent.json"


def test_selfers_are_scored_on_one_scale():
    """N set against N/(1+F), either way round, would be off by 0.26 in log10."""
    layout = {"haplotypes": 6, "loci": 10, "locus_length": 400_000, "replicates": 1}
    rates = {"selfing_rate": 0.9, "mutation_rate": 5e-8, "recombination_rate": 1e-7}
    methods = ["smc:max_pairs=3", "sfs", "guess:size=5500"]
    tables = validate(FIXED, method=methods, times="2e3,2e4", **layout, **rates).details
    smc, sfs, effective = (row["error"] for row in tables["validation"]["sizes"])
    assert max(smc, sfs) < 0.1
    assert effective == pytest.approx(0, abs=1e-6)
    recombination = tables["validation"]["parameters"][0]
    assert recombination["median_estimate"] == pytest.approx(1e-7, rel=0.3)
