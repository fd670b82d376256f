"""The report says where steps disagree, and only there."""

import attrs
import msprime
import numpy as np
import pytest

from coalfit.registry import installed
from coalfit.report import Estimate
from coalfit.report.implied_sizes import implied_sizes
from helpers import graph, write

FITS = """
steps:
  arg: {run: infer sampler, data: x.vcf}
  a: {run: infer halfway, data: $arg, model: constant.yaml, aim: 19000}
  b: {run: infer halfway, data: $arg, model: constant.yaml, aim: %s}
"""
OTHER_DATA = "  other: {run: infer sampler, data: y.vcf}\n  b: {run: infer halfway, data: $other"
TANGLED = """
demes:
  - {name: O, epochs: [{start_size: 3000, end_time: 4000}]}
  - {name: A, ancestors: [O], epochs: [{start_size: 500, end_size: 20000}]}
  - {name: B, ancestors: [O], epochs: [{start_size: 8000, end_time: 300}, {start_size: 900}]}
  - {name: C, ancestors: [A, B], proportions: [0.3, 0.7], start_time: 700,
     epochs: [{start_size: 2000}]}
migrations: [{source: A, dest: B, rate: 4e-4}, {source: C, dest: A, rate: 1e-4}]
pulses: [{sources: [B], dest: A, time: 1500, proportions: [0.4]}]
"""


def two_names(project):
    """Fits that are far apart, with models that give their one deme different names."""
    model = (project.folder / "constant.yaml").read_text()
    write(project.folder / "b.yaml", model.replace("name: A", "name: B"))
    return (FITS % 3000).replace("constant.yaml, aim: 3", "b.yaml, aim: 3")


def test_implied_sizes_match_msprimes_rates_of_coalescence():
    """Under growth, admixture, a pulse and one-way migration, where demes' sizes are far off."""
    history, fine = graph(TANGLED), np.arange(0.0, 6001, 10)  # msprime holds sizes within a step.
    edges = fine[::20]
    sizes, coalesced = implied_sizes(history, "ABC", edges)
    debugger = msprime.Demography.from_demes(history).debug()
    for name, size, share in zip("ABC", sizes, coalesced, strict=True):
        apart = debugger.coalescence_rate_trajectory(fine, {name: 2}, double_step_validation=False)
        apart = apart[1][::20]
        assert size == pytest.approx(np.diff(edges) / (-2 * np.diff(np.log(apart))), rel=0.015)
        assert share == pytest.approx(1 - apart[1:], abs=0.003)


def test_an_ancient_population_has_no_size_after_its_end():
    history = graph("demes: [{name: A, epochs: [{start_size: 700, end_time: 50}]}]")
    (sizes,), _ = implied_sizes(history, "A", np.array([1.0, 40, 60, 100, 1000]))
    assert sizes == pytest.approx([np.nan, np.nan, 700, 700], nan_ok=True)


def test_a_report_shows_estimates_and_histories_that_disagree(project):
    result = project.run("description: <b>mine</b>" + FITS % 3000)
    parameter, history = result.details["disagreements"]
    assert (
        parameter["text"] == "N is 10,000 (9,000 to 11,000) by a, but 2,000 (1,800 to 2,200) by b."
    )
    assert "a makes A 5.0 times as large as b does" in history["text"]
    page = (project.folder / "analysis-results" / "report.html").read_text()
    for part in (history["text"], 'href="./a/report.html"', "N: they disagree", "&lt;b&gt;mine"):
        assert part in page
    rows = (project.folder / "analysis-results" / "histories.tsv").read_text().splitlines()
    assert list(map(float, rows[-1].split("\t")[3:])) == pytest.approx([2000, 1800, 2200])


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    ("change", "headline"),
    [("21000", "agree wherever"), ("3000, compare: false", "Every step is done")],
)
def test_steps_that_overlap_or_are_left_out_do_not_disagree(project, change, headline):
    assert headline in project.run(FITS % change).headline


@pytest.mark.usefixtures("no_figures")
def test_other_populations_and_other_simulations_are_not_compared(project):
    named = two_names(project).replace("x.vcf", "x.vcf, popmap: pops.tsv")
    assert not project.run(named).details["disagreements"]
    result = project.run("""
        steps:
          one: &one {run: simulate, model: constant.yaml, set: N=500, haplotypes: 2, loci: 1,
                     mutation_rate: 1e-8}
          two: {<<: *one, set: N=40000}
          fit: {run: infer halfway, data: $one, model: constant.yaml, aim: 30000}
    """)
    assert {own["steps"] for own in result.details["disagreements"]} == {("one", "fit")}


@pytest.mark.usefixtures("no_figures")
def test_different_choices_among_the_same_models_disagree(project):
    result = project.run("""
        steps:
          arg: {run: infer sampler, data: x.vcf}
          a: {run: infer halfway, data: $arg, model: {x: constant.yaml, y: constant.yaml}}
          b: {run: infer halfway, data: $arg, model: [y=constant.yaml, x=constant.yaml]}
          c: {run: infer halfway, data: $arg, model: z=constant.yaml}
    """)
    assert [own["text"] for own in result.details["disagreements"]] == ["a chose y, and b chose x."]


@pytest.mark.usefixtures("no_figures")
def test_one_unnamed_population_is_compared_whatever_models_call_it(project):
    found = project.run(two_names(project)).details["disagreements"]
    assert [own["about"] for own in found] == ["parameter", "history"]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(("names", "disputes"), [("t1\tt2", 0), ("s1\tt2", 2)])
def test_unnamed_populations_are_compared_only_if_they_share_an_individual(
    project, names, disputes
):
    write(project.folder / "y.vcf", (project.folder / "x.vcf").read_text().replace("s1\ts2", names))
    text = (FITS % 3000).replace("  b: {run: infer halfway, data: $arg", OTHER_DATA)
    result = project.run(text)
    assert len(result.details["disagreements"]) == disputes
    assert ("share no individual or file: a and b" in str(result)) == (not disputes)


def amend(monkeypatch, change):
    """Have each fit's result changed, according to its aim."""
    cls = installed().plugins["method"]["halfway"]
    infer = cls.infer
    monkeypatch.setattr(cls, "infer", lambda own, *given: change(infer(own, *given), own.aim))


@pytest.mark.usefixtures("no_figures")
def test_a_model_fitted_beside_a_curve_belongs_to_the_curves_population(project, monkeypatch):
    """As when infer smc fits one model file to each of two populations."""

    def with_curve(result, aim):
        curve = {"time": [0, 1e6], "size": [result.parameters["N"].estimate] * 2}
        return attrs.evolve(result, details={"curves": {"AB"[aim < 9000]: curve}})

    amend(monkeypatch, with_curve)
    named = (FITS % 3000).replace("x.vcf", "x.vcf, popmap: pops.tsv")
    assert project.run(named).headline == "Every step is done."


@pytest.mark.usefixtures("no_figures")
def test_sizes_that_allow_for_selfing_are_not_set_against_effective_ones(project, monkeypatch):
    amend(monkeypatch, lambda result, aim: attrs.evolve(result, details={"effective": aim < 9000}))
    result = project.run(FITS % 3000)
    assert result.headline == "Every step is done."
    assert "The sizes of a allow for selfing" in str(result)


@pytest.mark.usefixtures("no_figures")
def test_steps_that_share_only_a_fixed_value_are_not_said_to_agree(project, monkeypatch):
    def fixed(result, aim):
        return attrs.evolve(result, history=None, parameters={"T": Estimate(aim, aim, aim)})

    amend(monkeypatch, fixed)
    assert project.run(FITS % 3000).headline == "Every step is done."
