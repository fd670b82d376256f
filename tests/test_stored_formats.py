"""Files that coalfit stored open whole. `stored/N` holds version N of each, and never changes."""

import json
import shutil

import demes
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data.versions import VERSIONS
from coalfit.workflows.pipeline.ledger import Ledger
from helpers import ROOT

STORED = ROOT / "tests" / "stored"
FIRST = STORED / "1"


def test_the_current_versions_have_examples():
    assert all((STORED / str(version)).is_dir() for version in VERSIONS.values())


@pytest.mark.parametrize("name", ["fdss", "sfs"])
def test_a_summary_holds_what_its_tree_sequence_gives(name):
    stored, fresh = (
        coalfit.load_data(FIRST / f"{name}.json"),
        coalfit.stat(name, FIRST / "genomes.trees"),
    )
    assert stored.values.tolist() == fresh.values.tolist()
    assert (stored.design, stored.settings) == (fresh.design, fresh.settings)
    assert stored.tally["sites kept"] == 17
    if name == "sfs":
        assert stored.blocks.toarray().tolist() == fresh.blocks.toarray().tolist()


def test_a_table_opens_and_serves_an_analysis():
    table = coalfit.load_table(FIRST / "table.h5")
    assert table.statistics.shape == (60, 44)
    assert table.statistics[0, :4].tolist() == [11, 3, 0, 4]
    assert table.parameters[0, 0] == pytest.approx(23636.56763)
    options = {"model": FIRST / "isolation.yaml", "learner": "forest", "trees": 10, "quiet": True}
    result = coalfit.infer("abc", FIRST / "fdss.json", table=table, **options)
    assert result.models["isolation"]["simulations"] == 60


def test_the_last_states_of_chains_go_on():
    prior = demes.loads(
        "time_units: generations\ndemes: [{name: A, epochs: [{start_size: 10000}]}]"
    )
    rates = {"mutation_rate": 1e-8, "recombination_rate": 1e-8}
    options = {"haplotypes": "A=2", "region": "genomes1", "sweeps": 4, "quiet": True, **rates}
    result = coalfit.infer(
        "arg", FIRST / "genomes.trees", model=prior, continue_from=FIRST, **options
    )
    points = result.details["prior"]["time_points"]
    heights = [row[-1] for row in result.files["traces.tsv"].rows if row[1] == 0]
    assert heights == pytest.approx([points[14], points[7]])


def test_a_pipelines_record_opens():
    ledger = Ledger.open(FIRST / "pipeline", "analysis.yaml", force=False)
    assert (ledger.seed, list(ledger.entries)) == (1, ["genomes", "fit"])
    assert len(ledger.entries["fit"].key) == 64


def test_a_result_is_recognised_and_its_model_opens(tmp_path):
    folder = shutil.copytree(FIRST / "result", tmp_path / "result")
    result, model = (
        json.loads((folder / "result.json").read_text()),
        coalfit.load_model(folder / "model.yaml"),
    )
    assert model.typical.graph["A"].start_time == result["parameters"]["T_split"]["estimate"]
    assert model.typical.mutation_rate == 1e-8
    with pytest.raises(CoalfitError, match=r"different command \(it differs in: .*method"):
        coalfit.infer("abc", FIRST / "fdss.json", model=FIRST / "isolation.yaml", output=folder)
