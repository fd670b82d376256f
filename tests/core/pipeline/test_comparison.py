"""The report says where steps disagree, and only there."""

import msprime
import numpy as np
import pytest

from coalfit.report.implied_sizes import implied_sizes
from helpers import graph, write

FITS = """
steps:
  arg: {run: infer sampler, data: x.vcf}
  a: {run: infer halfway, data: $arg, model: constant.yaml, aim: 19000}
  b: {run: infer halfway, data: $arg, model: constant.yaml, aim: %s}
"""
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
    write(
        project.folder / "b.yaml",
        (project.folder / "constant.yaml").read_text().replace("name: A", "name: B"),
    )
    assert not project.run(
        (FITS % 3000).replace("constant.yaml, aim: 3", "b.yaml, aim: 3")
    ).details["disagreements"]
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
