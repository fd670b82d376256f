"""`infer abc` from end to end."""

import csv
import json
import re
from pathlib import Path

import attrs
import demes
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.run import parallel
from coalfit_abc import training
from coalfit_abc.individuals import each_individual
from helpers import BOTTLENECK, CONSTANT, PUBLIC_DATA, TWO_POPULATIONS, needs_public_data, write

TRUTH = {"N_anc": 12_000, "N_A": 20_000, "N_B": 5000, "T_split": 15_000}
RATES = {"mutation_rate": 1e-8, "recombination_rate": 0, "quiet": True}


@pytest.fixture(scope="module")
def genomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("genomes")
    layout = {"haplotypes": "A=6,B=4", "loci": 800, "output": folder / "x.vcf.gz"}
    coalfit.simulate(TWO_POPULATIONS[0], set=TRUTH, seed=1, **layout, **RATES)
    return {"data": folder / "x.vcf.gz", "popmap": folder / "x.popmap.tsv", "assume_callable": True}


@pytest.fixture
def brief_training(monkeypatch):
    """For tests of all but accuracy."""
    monkeypatch.setattr(training, "LEAST_STEPS_PER_SPELL", 10)


def infer(**options):
    return coalfit.infer("abc", **{**RATES, "seed": 1, "simulations": 300, "rounds": 0, **options})


def one_population(loci, **options):
    settings = {"set": {"N": 10_000}, "haplotypes": 6, "seed": 2, **RATES, **options}
    return coalfit.simulate(CONSTANT, loci=loci, **settings).data


@pytest.mark.parametrize("learner", ["network", "forest"])
def test_the_true_history_is_found_and_written(genomes, tmp_path, learner):
    options = {"learner": learner, "trees": 60, "simulations": 2000, "rounds": None}
    infer(**genomes, model=TWO_POPULATIONS[:2], generation_time=25, output=tmp_path, **options)
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["best_model"], result["warnings"]) == ("isolation", [])
    assert result["models"]["isolation"]["probability"] > 0.8
    assert result["rounds"] == (learner == "network")
    assert 0 < result["prior_error_rate"] < 0.25
    assert len(result["provenance"]["input_checksums"]) == 2
    for name, value in TRUTH.items():
        estimate = result["parameters"][name]
        assert estimate["low"] < value < estimate["high"] < 3 * value
    assert result["parameters"]["rate_variation"]["low"] < 0.15

    fitted = demes.load(tmp_path / "model.yaml")
    assert fitted["B"].start_time == result["parameters"]["T_split"]["estimate"]
    assert coalfit.load_model(tmp_path / "model.yaml").typical.generation_time == 25
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == len(list((tmp_path / "figures").glob("*.svg"))) == 5
    assert "years ago" in page
    assert (tmp_path / "posterior.tsv").exists() == (learner == "network")


@pytest.mark.parametrize("learner", ["network", "forest"])
@pytest.mark.usefixtures("brief_training")
def test_one_seed_gives_one_result_on_any_number_of_workers(genomes, learner, monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_START_SECONDS", 1e-6)
    options = {"model": TWO_POPULATIONS[:2], "learner": learner, "trees": 20, "simulations": 1100}
    one, two = (infer(**genomes, **options, jobs=jobs) for jobs in (1, 2))
    assert (one.models, one.parameters) == (two.models, two.parameters)


@pytest.mark.usefixtures("brief_training")
def test_a_folder_serves_only_its_own_command(genomes, tmp_path):
    options = {**genomes, "model": TWO_POPULATIONS[0], "output": tmp_path, "seed": None}
    with pytest.raises(CoalfitError, match="Lower --locus-length"):
        infer(**options, locus_length=9000)
    first = infer(**options)
    built = (tmp_path / "tables" / "isolation.h5").stat().st_mtime_ns
    assert infer(**options).parameters == first.parameters
    with pytest.raises(CoalfitError, match="differs in: learner"):
        infer(**options, learner="forest")
    write(tmp_path / "figures" / "mine.svg", "mine")
    with pytest.raises(CoalfitError, match="no deme of that name"):
        infer(**{**options, "model": CONSTANT}, force=True)
    assert json.loads((tmp_path / "result.json").read_text())["learner"] == "network"
    with pytest.raises(CoalfitError, match="result would replace"):
        infer(**{**options, "model": tmp_path / "model.yaml"}, force=True)
    infer(**options, learner="forest", trees=10, force=True)
    assert (tmp_path / "figures" / "mine.svg").exists()
    assert (tmp_path / "tables" / "isolation.h5").stat().st_mtime_ns == built
    assert not (tmp_path / "posterior.tsv").exists()


def test_a_users_own_model_file_is_never_replaced(genomes, tmp_path):
    write(tmp_path / "model.yaml", "mine")
    with pytest.raises(CoalfitError, match="would replace"):
        infer(**genomes, model=TWO_POPULATIONS[0], output=tmp_path, force=True)
    assert (tmp_path / "model.yaml").read_text() == "mine"


def test_a_table_is_reused_only_for_its_design(genomes, tmp_path):
    layout = {
        "haplotypes": "B=2,A=4",
        "loci": 500,
        "simulations": 1500,
        "rate_variation": "uniform(0,1)",
    }
    table = coalfit.table(TWO_POPULATIONS[0], output=tmp_path / "t.h5", seed=3, **layout, **RATES)
    reuse = {**genomes, "model": TWO_POPULATIONS[0], "table": table.path, "mutation_rate": None}
    result = infer(**reuse, output=tmp_path / "out")
    assert not (tmp_path / "out" / "tables").exists()
    assert result.models["isolation"]["simulations"] == 1500
    assert result.parameters["N_B"].estimate == pytest.approx(5000, rel=0.5)
    for change, message in [
        ({"haplotypes": "A=2,B=4"}, "differs in: design"),
        ({"loci": 400}, "differs in: design"),
        ({"mutation_rate": 2e-8}, "differs in: mutation_rate"),
        ({"rate_variation": 0}, "differs in: rate_variation"),
        ({"stat": "fdss:cap=7"}, "differs in: statistics"),
        ({"model": TWO_POPULATIONS[1]}, "Give that model"),
    ]:
        with pytest.raises(CoalfitError, match=message):
            infer(**{**reuse, **change})


@pytest.mark.usefixtures("brief_training")
def test_a_stored_summary_gives_the_same_result_as_its_vcf(genomes, tmp_path):
    coalfit.stat("fdss", **genomes, output=tmp_path / "s.json", quiet=True)
    results = [
        infer(**data, model=TWO_POPULATIONS[0]) for data in (genomes, {"data": tmp_path / "s.json"})
    ]
    assert results[0].parameters == results[1].parameters


def test_several_statistics_work_together(genomes, tmp_path):
    stat = ["fdss-moments", "sfs", "differences"]
    result = infer(
        **genomes, model=TWO_POPULATIONS[0], stat=stat, simulations=1500, output=tmp_path
    )
    assert result.parameters["N_anc"].estimate == pytest.approx(12_000, rel=0.25)
    assert len(list((tmp_path / "figures").glob("fit-*.svg"))) == 3


def test_each_individual_gets_its_own_answer(tmp_path):
    """Population P holds one genome from a small deme and one from a large one."""
    values = {**TRUTH, "N_A": 40_000, "N_B": 1000}
    layout = {"haplotypes": "A=2,B=2", "loci": 600, "output": tmp_path / "x.vcf"}
    coalfit.simulate(TWO_POPULATIONS[0], set=values, seed=1, **layout, **RATES)
    data = {"data": tmp_path / "x.vcf", "assume_callable": True}
    data["popmap"] = write(tmp_path / "map", "A_1 A\nB_1 A\n")
    infer(**data, model=CONSTANT, each="A", simulations=1500, output=tmp_path / "out")
    with (tmp_path / "out" / "individuals.tsv").open() as file:
        sizes = {row["individual"]: float(row["N"]) for row in csv.DictReader(file, delimiter="\t")}
    assert sizes["A_1"] == pytest.approx(16_900, rel=0.2)  # Half its mean coalescence time.
    assert sizes["B_1"] == pytest.approx(1000, rel=0.5)
    assert len(list((tmp_path / "out" / "tables").iterdir())) == 1


def test_an_individual_that_no_model_fits_is_named(tmp_path):
    values = {"N_anc": 150_000, "N_A": 150_000, "N_B": 10_000, "T_split": 1e6}
    layout = {"haplotypes": "A=2,B=4", "loci": 400, "output": tmp_path / "x.vcf"}
    coalfit.simulate(TWO_POPULATIONS[0], set=values, seed=1, **layout, **RATES)
    popmap = write(tmp_path / "map", "B_1 A\nB_2 A\nA_1 A\n")
    data = {"data": tmp_path / "x.vcf", "assume_callable": True, "popmap": popmap}
    result = infer(**data, model=CONSTANT, each="A", simulations=1000, copies="all")
    assert "constant does not fit A_1." in result.warnings[0]


def test_each_individual_loses_only_its_own_missing_calls(tmp_path):
    """In one pass over 12 individuals that each lack 20%, only 7% of the sites would be left."""
    layout = {"haplotypes": 24, "loci": 400, "output": tmp_path / "x.vcf", "set": {"N": 20_000}}
    coalfit.simulate(CONSTANT, seed=1, **layout, **RATES)
    rng = np.random.default_rng(1)
    text = re.sub(
        r"\t[01]\|[01]",
        lambda call: "\t./." if rng.random() < 0.2 else call[0],
        (tmp_path / "x.vcf").read_text(),
    )
    variants = coalfit.load_data(write(tmp_path / "y.vcf", text), assume_callable=True)
    data_sets = list(each_individual(variants, "all").values())
    (shared,) = {loci.design for loci in data_sets}
    assert 0.75 < shared.gaps.visible < 0.8
    sites = np.mean([len(loci.positions) for loci in data_sets])
    assert sites == pytest.approx(400 * 0.8 * shared.gaps.visible, rel=0.1)


def test_tables_with_different_rates_are_not_compared(tmp_path):
    tables = [
        coalfit.table(
            model, haplotypes=6, loci=20, simulations=5, output=tmp_path / f"{rate}.h5",
            **{**RATES, "mutation_rate": rate},
        ).path
        for model, rate in ((CONSTANT, 1e-8), (BOTTLENECK, 5e-8))
    ]  # fmt: skip
    with pytest.raises(CoalfitError, match="The tables differ in mutation_rate"):
        infer(
            data=one_population(20), model=[CONSTANT, BOTTLENECK], table=tables, mutation_rate=None
        )


def test_linked_loci_widen_the_intervals():
    loci = one_population(600)
    linked = attrs.evolve(loci, design=attrs.evolve(loci.design, linkage=4))
    plain, wide = (
        infer(data=data, model=CONSTANT, rate_variation=0, simulations=1000).parameters["N"]
        for data in (loci, linked)
    )
    assert (wide.high - wide.low) / (plain.high - plain.low) == pytest.approx(2, rel=0.1)


def test_varying_rates_are_not_mistaken_for_history():
    loci = one_population(3000, rate_variation=0.4)
    options = {"data": loci, "model": [CONSTANT, BOTTLENECK], "simulations": 2500}
    result = infer(**options)
    assert (result.best_model, result.warnings) == ("constant", [])
    assert result.parameters["rate_variation"].low < 0.4 < result.parameters["rate_variation"].high
    assert "fit" in infer(**options, rate_variation=0).warnings[0]


def test_data_beyond_the_prior_are_flagged_first():
    result = infer(data=one_population(500, set={"N": 90_000}), model=CONSTANT, simulations=1000)
    assert str(result).startswith("Warning: No model fits")
    result = infer(data=one_population(500, set={"N": 55_000}), model=CONSTANT, simulations=1000)
    assert str(result).startswith("Warning: The posterior of N piles up on its prior's upper bound")


@pytest.mark.usefixtures("brief_training")
def test_an_unknown_recombination_rate_is_estimated_and_said():
    result = infer(data=one_population(200), model=CONSTANT, recombination_rate=None)
    assert "No --recombination-rate" in result.warnings[-1]
    assert (
        result.parameters["recombination_rate"].low < result.parameters["recombination_rate"].high
    )


def test_few_simulations_give_no_interval_wider_than_the_prior():
    model = coalfit.load_model(CONSTANT).define("idle", "uniform(0, 1)", "here")
    result = infer(data=one_population(20), model=model, simulations=200)
    assert (
        0.001 < result.parameters["idle"].low < 0.2 < 0.8 < result.parameters["idle"].high < 0.999
    )
    assert "200 simulations give only a rough answer" in " ".join(result.warnings)


def test_python_objects_stand_in_for_paths():
    history = coalfit.load_model(CONSTANT).fix({"N": 10_000}).typical.graph
    simulation = coalfit.simulate(
        history, haplotypes=4, loci=1, simulator="msprime", seed=1, **RATES
    )
    tree_sequence = simulation.data.regions[0].samples[0]
    for data in (simulation, tree_sequence):
        assert coalfit.stat("fdss", data).values[0, 0, tree_sequence.num_sites] == 1
    with pytest.raises(CoalfitError, match="not a dict"):
        coalfit.stat("fdss", {})
    with pytest.raises(CoalfitError, match='no model has a parameter "M"'):
        infer(data=simulation, model=CONSTANT, set="M=1")


def test_models_with_nothing_free_can_be_compared():
    models = [
        coalfit.load_model(f"{name}={CONSTANT}").fix({"N": size})
        for name, size in (("small", 5000), ("right", 10_000))
    ]
    result = infer(data=one_population(300), model=models, rate_variation=0)
    assert result.best_model == "right"
    assert 0.95 < result.models["right"]["probability"] < 1


@pytest.mark.usefixtures("brief_training")
def test_names_stay_text(tmp_path):
    names = ["../<script>$x$", "@SUM(1)"]
    models = [f"{name}={path}" for name, path in zip(names, [CONSTANT, BOTTLENECK], strict=True)]
    infer(data=one_population(100), model=models, output=tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list((tmp_path / "out" / "tables").iterdir())) == 2
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<script" not in page
    assert "../&lt;script&gt;$x$</text>" in page


@needs_public_data
def test_the_yoruba_and_french_genomes_agree_with_a_fit_to_their_spectrum(tmp_path):
    """moments gives an ancestral size of 18,700, French 6,900 and a split 4,540 generations ago."""
    text = (
        Path(TWO_POPULATIONS[0])
        .read_text()
        .replace("name: A", "name: Yoruba")
        .replace("name: B", "name: French")
    )
    folder = PUBLIC_DATA / "yoruba-french"
    result = infer(
        data=folder / "chr14-22.vcf.gz", popmap=folder / "pops.tsv", assume_callable=True,
        model=write(tmp_path / "isolation.yaml", text), mutation_rate=1.25e-8,
        recombination_rate=1e-8, loci=3000, simulations=1500, rounds=1,
    )  # fmt: skip
    assert result.parameters["N_anc"].estimate == pytest.approx(18_700, rel=0.15)
    # So few loci leave the others wide, though far narrower than their priors.
    for name, value in {"N_anc": 18_700, "N_B": 6900, "T_split": 4540}.items():
        assert result.parameters[name].low < value < result.parameters[name].high < 2.5 * value
