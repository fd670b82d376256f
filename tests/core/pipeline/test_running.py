"""Steps take each other's outputs, and a rerun repeats only what changed."""

import json
import sys
import types

import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.registry import installed
from helpers import cli, write

pytestmark = pytest.mark.usefixtures("no_figures")

CHAIN = """
steps:
  genomes: {run: read, data: x.vcf, popmap: pops.tsv, callable: mask.bed}
  spectrum: {run: stat sfs, data: $genomes}
  arg: {run: infer sampler, data: $genomes}
  fit: {run: infer halfway, data: $arg, model: constant.yaml, aim: 3000}
  again: {run: infer sampler, data: $genomes, model: $fit.history}
"""
ALL = ["spectrum", "arg", "fit", "again"]
LOOP = """
steps:
  alternate:
    rounds: 3
    steps:
      arg:
        run: infer sampler
        data: x.vcf
        model: $fit.history
        first_round: {model: constant.yaml, set: N=1000}
      fit:
        run: infer halfway
        data: $arg
        model: constant.yaml
  after: {run: infer halfway, data: $arg, model: $fit.best_model, aim: $fit.parameters.N}
"""


def sizes(result):
    steps = result.details["steps"]
    return {
        name: own["parameters"]["N"]["estimate"]
        for name, own in steps.items()
        if "parameters" in own
    }


def test_a_rerun_repeats_only_the_steps_whose_inputs_or_options_changed(project):
    assert project.fresh(CHAIN) == ALL
    assert project.fresh(CHAIN, jobs=2) == []
    assert project.fresh(changed := CHAIN.replace("3000", "5000")) == ["fit", "again"]
    # A wider interval leaves the history as it was, and `again` takes nothing else.
    assert project.fresh(changed := changed.replace("aim", "width: 0.3, aim")) == ["fit"]
    model = project.folder / "constant.yaml"
    write(model, "# A comment\n" + model.read_text())
    assert project.fresh(changed) == []
    write(model, model.read_text().replace("50000", "60000"))
    assert project.fresh(changed) == ["fit"]
    write(project.folder / "mask.bed", "1\t0\t3000\n")
    assert project.run(changed, check=True).details["would_run"]["fit"] == "if arg changes"
    assert project.fresh(changed) == ALL
    (project.folder / "analysis-results" / "spectrum" / "summary.json").unlink()
    assert project.fresh(changed) == ["spectrum"]
    assert (
        coalfit.load_data(project.folder / "analysis-results/spectrum/summary.json").values.sum()
        == 3000
    )
    assert project.fresh(changed, seed=5) == ["arg", "fit", "again"]


def test_a_steps_seed_depends_on_the_pipelines_and_on_its_name_alone(project):
    def seeds(text, **flags):
        steps = project.run(text, **flags).details["steps"]
        return {name: own["headline"] for name, own in steps.items()}

    twin = "  twin: {run: infer halfway, data: $arg, model: constant.yaml}\n"
    first = seeds("seed: 1" + CHAIN)
    second = seeds(CHAIN.replace("  fit:", twin + "  fit:"), seed=1, output=project.folder / "b")
    assert first["fit"] == second["fit"] != second["twin"]
    assert seeds(CHAIN.replace("aim:", "seed: 7, aim:"))["fit"] == "Seed 7."


def test_each_round_of_a_loop_takes_the_last_ones_fit(project):
    result = project.run(LOOP)
    assert sizes(result) == {"fit.1": 5000, "fit.2": 7000, "fit.3": 8000, "after": 7500}
    assert "fit: in the last round, N still moved" in result.warnings[0]
    assert result.overview[1].header == ["Parameter", "fit.3", "after"]
    longer = project.run(LOOP.replace("rounds: 3", "rounds: 4"))
    fresh = [name for name, own in longer.details["steps"].items() if not own["reused"]]
    assert (fresh, sizes(longer)["fit.4"], longer.warnings) == (
        ["arg.4", "fit.4", "after"],
        8500,
        [],
    )
    assert (
        sizes(project.run(LOOP.replace("  after", "        last_round: {aim: 1000}\n  after")))[
            "fit.3"
        ]
        == 4000
    )


def test_a_step_inherits_its_datas_selection_and_the_defaults(project):
    write(project.folder / "more.bed", "1\t0\t10\n")
    result = project.run("""
        defaults: {aim: 1000}
        steps:
          genomes: {run: read, data: x.vcf, popmap: pops.tsv, exclude: mask.bed}
          a: {run: infer sampler, data: $genomes, exclude: more.bed}
          b: {run: infer sampler, data: $genomes, popmap: null, exclude: null}
          c: {run: infer halfway, data: $a, model: constant.yaml, notes: $a.notes}
          d: {run: infer halfway, data: $b/samples, model: constant.yaml, aim: null}
    """)
    a, b = (
        json.loads((project.folder / f"analysis-results/{n}/result.json").read_text()) for n in "ab"
    )
    assert a["selection"] == {"populations": ["A"], "exclude": ["mask.bed", "more.bed"]}
    assert b["selection"] == {"populations": ["all"], "exclude": []}
    assert sizes(result) == {"c": 1000, "d": 5000}


def test_a_failed_step_is_named_and_the_finished_ones_are_kept(project):
    with pytest.raises(CoalfitError, match=r'line 6, step "again": .* wrote no other.yaml'):
        project.run(CHAIN.replace("$fit.history", "$fit/other.yaml"))
    assert project.fresh(CHAIN) == ["again"]


def test_a_stopped_step_is_taken_up_again_unasked(project, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    for text in (CHAIN, CHAIN.replace("3000", "5000")):
        with monkeypatch.context() as patch:
            patch.setattr(installed().plugins["method"]["halfway"], "infer", stop)
            with pytest.raises(KeyboardInterrupt):
                project.run(text)
        assert project.fresh(text) == ["fit", "again"]


def test_a_pipeline_replaces_nothing_but_its_own_unedited_results(project):
    results = project.folder / "analysis-results"
    project.run(CHAIN)
    write(results / "fit" / "mine.txt", "mine")
    write(results / "fit" / "model.yaml", "edited")
    with pytest.raises(CoalfitError, match=r"model\.yaml was changed .*--force"):
        project.run(CHAIN)
    assert project.fresh(CHAIN, force=True) == ["fit"]
    assert (results / "fit" / "mine.txt").exists()

    coalfit.infer("sampler", project.folder / "x.vcf", output=results / "arg", force=True, idle=1)
    with pytest.raises(CoalfitError, match="arg holds the output of a different command"):
        project.run(CHAIN)
    with pytest.raises(CoalfitError, match=r"holds the results of analysis\.yaml"):
        coalfit.run_pipeline(write(project.folder / "other.yaml", CHAIN), output=results)
    write(project.folder / "report.html", "mine")
    with pytest.raises(CoalfitError, match=r"would replace report\.html"):
        project.run(CHAIN, output=project.folder, force=True)


def test_paths_start_from_the_file_but_the_flags_from_where_it_is_run(project, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    path = write(
        project.folder / "own.yaml",
        """
        defaults: {mutation_rate: 1e-8}
        steps:
          made: {run: simulate, model: constant.yaml, haplotypes: 4, loci: 3, output: y.vcf}
          counted: {run: stat sfs, data: $made, popmap: $made/y.popmap.tsv, assume_callable: yes}
        """,
    )
    done = cli("run", path, "-o", "out", cwd=elsewhere)
    assert "Every step is done." in done.stdout, done.stderr
    assert f"The report is {elsewhere / 'out' / 'report.html'}" in done.stderr
    assert coalfit.load_data(elsewhere / "out/counted/summary.json").values.sum() == 3000


def test_a_plugins_command_is_a_step_too(project):
    text = CHAIN + "  along: {run: landscape, data: $arg}\n"
    assert project.fresh(text) == [*ALL, "along"]
    assert (project.folder / "analysis-results" / "along" / "report.html").exists()
    assert project.fresh(text.replace("data: $arg}", "data: $arg, window: 500}")) == ["along"]


def test_a_step_runs_again_if_a_folder_that_it_names_has_changed(project):
    (folder := project.folder / "old").mkdir()
    write(folder / "state", "one")
    project.run(text := CHAIN.replace("aim:", "earlier: old, aim:"))
    assert project.fresh(text) == []
    write(folder / "state", "two")
    assert project.fresh(text) == ["fit"]
    assert project.fresh(text.replace("earlier: old", "earlier: $arg/.")) == ["fit"]


def test_a_step_runs_again_if_its_plugins_source_was_edited(project, monkeypatch):
    module = types.ModuleType("mine")
    module.__file__ = write(project.folder / "mine.py", "SCALE = 2")
    monkeypatch.setitem(sys.modules, "mine", module)
    monkeypatch.setattr(installed().plugins["method"]["halfway"], "__module__", "mine")
    project.run(CHAIN)
    assert project.fresh(CHAIN) == []
    write(project.folder / "mine.py", "SCALE = 4")
    assert project.fresh(CHAIN) == ["fit"]


def test_another_projects_file_of_the_same_name_does_not_take_the_folder(project):
    text = "steps: {spectrum: {run: stat sfs, data: %sx.vcf, callable: %smask.bed}}"
    project.run(text % ("", ""))
    (project.folder / "other").mkdir()
    other = write(project.folder / "other" / "analysis.yaml", text % ("../", "../"))
    with pytest.raises(CoalfitError, match=r"holds the results of analysis\.yaml"):
        coalfit.run_pipeline(other, output=project.folder / "analysis-results")


def test_the_report_records_the_file_as_it_was_run(project, monkeypatch):
    cls = installed().plugins["method"]["halfway"]
    infer = cls.infer

    def editing(*given):
        write(project.folder / "analysis.yaml", "# The next idea")
        return infer(*given)

    monkeypatch.setattr(cls, "infer", editing)
    assert project.run(CHAIN).provenance["pipeline"] == CHAIN.lstrip()
