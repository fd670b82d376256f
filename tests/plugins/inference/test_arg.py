"""`coalfit infer arg`, as users run it."""

import json

import demes
import msprime
import numpy as np
import pytest
import tskit
from scipy import stats

import coalfit
from coalfit import CoalfitError
from coalfit.run import Run
from coalfit_arg import ArgThreading, analysis, chunks, preparation, sampling
from helpers import PUBLIC_DATA, needs_public_data, vcf_text, write

RATES = {"mutation_rate": 1.25e-8, "recombination_rate": 1e-8}
QUICK = {"seed": 1, "jobs": 1, "quiet": True, "sweeps": 40, "samples": 20}
CONSTANT = "time_units: generations\ndemes: [{name: pop_0, epochs: [{start_size: 10000}]}]"
SPLIT = """time_units: generations
demes:
  - {name: R, epochs: [{start_size: 10000, end_time: 20000}]}
  - {name: A, ancestors: [R], epochs: [{start_size: 5000}]}
  - {name: B, ancestors: [R], epochs: [{start_size: 10000}]}
"""


def simulated(seed=1, bases=200_000, samples=3, mutation_rate=1.25e-8, **more):
    more = more or {"population_size": 10_000}
    ts = msprime.sim_ancestry(
        samples, sequence_length=bases, recombination_rate=1e-8, random_seed=seed, **more
    )
    model = msprime.BinaryMutationModel()
    return msprime.sim_mutations(ts, mutation_rate, random_seed=seed, model=model)


def vcf_of(ts, folder, separator="|", alleles=None, name="data.vcf"):
    alleles = ts.genotype_matrix() if alleles is None else alleles
    letters = np.where(alleles < 0, ".", alleles.astype(str)).reshape(len(alleles), -1, 2)
    if separator == "/":
        letters.sort(axis=2)
    records = [
        ("chr1", int(position) + 1, " ".join(map(separator.join, calls)))
        for position, calls in zip(ts.sites_position, letters, strict=True)
    ]
    names = [f"s{number}" for number in range(ts.num_samples // 2)]
    return write(folder / name, vcf_text(names, records, {"chr1": int(ts.sequence_length)}))


def thread(data, **options):
    stated = (
        {"assume_callable": True} if isinstance(data, str) and "callable" not in options else {}
    )
    return coalfit.infer("arg", data, **{**RATES, **QUICK, **stated, **options})


def samples_of(result):
    return result.genealogies.regions[0].samples


def log_times(ts, pairs, step=2000):
    trees = (ts.at(position) for position in np.arange(step / 2, ts.sequence_length, step))
    return np.log([[tree.tmrca(*pair) for pair in pairs] for tree in trees])


def errors(result, truth, pairs=((0, 1), (2, 3), (4, 5))):
    draws = [log_times(ts, pairs) for ts in samples_of(result)]
    return np.mean(draws, axis=0) - log_times(truth, pairs)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder, truth = tmp_path_factory.mktemp("arg"), simulated()
    vcf = vcf_of(truth, folder)
    return truth, vcf, thread(vcf, output=folder / "out", sweeps=200), folder / "out"


def test_samples_are_valid_tree_sequences_that_hold_the_data(finished):
    truth, _, result, folder = finished
    paths = sorted((folder / "samples").iterdir())
    assert [path.name for path in paths] == [f"chr1.{n:02}.trees" for n in range(1, 21)]
    for ts in map(tskit.load, paths):
        assert ts.time_units == "generations"
        assert [one.metadata["name"] for one in ts.individuals()] == ["s0", "s1", "s2"]
        assert ts.sites_position.tolist() == truth.sites_position.tolist()
        assert (ts.genotype_matrix(alleles=("0", "1")) == truth.genotype_matrix()).all()
        assert {tree.num_roots for tree in ts.trees()} == {1}
        assert len(set(ts.nodes_time[6:])) == ts.num_nodes - 6
        assert all(len(diff.edges_in) <= 4 for diff in list(ts.edge_diffs())[1:])
    stored = json.loads((folder / "result.json").read_text())
    assert stored["chains"]["converged"]
    assert stored["prior"]["size"] == pytest.approx(truth.diversity() / 5e-8)
    assert not result.warnings
    assert {"tmrca.tsv", "traces.tsv", "report.html"} <= {path.name for path in folder.iterdir()}


def test_times_are_far_closer_to_the_truth_than_the_prior_is(finished):
    """The log of a pair's time has a standard deviation of 1.28 under the prior."""
    truth, _, result, _ = finished
    assert rms(errors(result, truth)) < 0.7


def test_without_information_trees_change_as_often_as_in_continuous_time(tmp_path):
    """The grid alone would lose the tenth of all changes that stay within a cell."""
    vcf = write(tmp_path / "data.vcf", vcf_text(["a", "b"], [("1", 5, "0|0 0|0")], {"1": 100_000}))
    model = write(tmp_path / "A.yaml", CONSTANT)
    result = thread(vcf, model=model, mutation_rate=1e-15, sweeps=1000, burn_in=50, samples=400)
    linked = {"sequence_length": 1e5, "recombination_rate": 1e-8, "population_size": 1e4}
    exact = msprime.sim_ancestry(2, model="smc_prime", num_replicates=400, random_seed=1, **linked)
    ours, theirs = (np.mean([ts.num_trees for ts in own]) for own in (samples_of(result), exact))
    assert ours == pytest.approx(theirs, rel=0.06)


def test_other_plugins_read_the_folder_as_posterior_samples(finished):
    truth, _, result, folder = finished
    stored = coalfit.stat("waiting-distances", folder, quiet=True)
    direct = coalfit.stat("waiting-distances", result.genealogies, quiet=True)
    np.testing.assert_allclose(stored.values, direct.values)
    assert stored.tally["tree changes"] == pytest.approx(truth.num_trees, rel=0.3)


def test_ranks_are_uniform_under_simulation_based_calibration(tmp_path):
    """Null: the truth is one more draw from the posterior. A chain that sticks gives a U shape."""

    def figures(ts):
        tree = ts.at(5000)
        return tree.tmrca(0, 1), tree.time(tree.root), ts.segregating_sites(mode="branch")

    history = write(tmp_path / "A.yaml", CONSTANT)
    model, plan, ranks = coalfit.load_model(history, **RATES), sampling.Plan(1, 60, 6, 9), []
    for seed in range(1, 121):
        run, truth = Run.from_options({**QUICK, "seed": seed}), simulated(seed, 10_000, 2)
        run.directory = tmp_path / str(seed)
        problem = preparation.prepare(ArgThreading(), coalfit.load_data(truth), [model], run)
        (region,) = analysis.posterior_regions(
            problem, sampling.sample_args(problem, plan, run), run
        )
        ranks.append((np.array(list(map(figures, region.samples))) < figures(truth)).sum(axis=0))
    for own in np.transpose(ranks):
        assert stats.chisquare(np.bincount(own, minlength=10)).pvalue > 0.003


def test_unphased_genotypes_are_never_read_as_phased(finished, tmp_path):
    """Sorted alleles, if taken as haplotypes, need far more recombinations than the truth has."""
    truth, _, phased, _ = finished
    result = thread(vcf_of(truth, tmp_path, "/"), sweeps=200)
    misread = thread(
        write(tmp_path / "misread.vcf", (tmp_path / "data.vcf").read_text().replace("/1", "|1"))
    )
    counts = [own.details["traces"]["recombinations"]["mean"] for own in (result, phased, misread)]
    assert counts[0] == pytest.approx(counts[1], rel=0.2)
    assert counts[2] > 1.15 * counts[0]
    assert rms(errors(result, truth)) < 0.85
    alleles = np.array([ts.genotype_matrix(alleles=("0", "1")) for ts in samples_of(result)])
    dosages = truth.genotype_matrix().reshape(-1, 3, 2).sum(axis=2)
    assert (alleles.reshape(20, -1, 3, 2).sum(axis=3) == dosages).all()
    assert (alleles[0] != alleles[-1]).any()


@pytest.mark.parametrize("all_sites", [False, True])
def test_an_individual_with_no_calls_is_not_taken_for_a_recent_relative(tmp_path, all_sites):
    """Its branches would shrink if the bases at which it is missing counted as invariant in it."""
    truth = simulated(2, 30_000, mutation_rate=5e-8)
    alleles = truth.genotype_matrix()
    alleles[:, 4:] = -1
    listed = {
        int(p): own for p, own in zip(truth.sites_position, alleles, strict=True) if own.max() == 1
    }
    rows = {position: np.array([0, 0, 0, 0, -1, -1]) for position in range(30_000 * all_sites)}
    records = [
        (
            "chr1",
            position + 1,
            " ".join(f"{a}|{b}" for a, b in own.reshape(3, 2)).replace("-1", "."),
            {"alt": "G" if own.max() else "."},
        )
        for position, own in sorted((rows | listed).items())
    ]
    vcf = write(tmp_path / "data.vcf", vcf_text(["a", "b", "c"], records, {"chr1": 30_000}))
    model = write(tmp_path / "A.yaml", CONSTANT)
    result = thread(vcf, model=model, mutation_rate=5e-8, sweeps=300, samples=150)
    own, others = np.mean(
        [ts.diversity([[4, 5], [0, 1, 2, 3]], mode="branch") for ts in samples_of(result)], axis=0
    )
    assert own == pytest.approx((others + 40_000) / 2, rel=0.25)


def test_masked_bases_say_nothing_and_long_gaps_get_no_trees(tmp_path):
    truth = simulated(3, 700_000)
    bed = write(tmp_path / "mask.bed", "1\t10000\t100000\n1\t160000\t200000\n1\t600000\t690000\n")
    masked = thread(vcf_of(truth, tmp_path), callable=bed, sweeps=100)
    ts = samples_of(masked)[0]
    assert [ts.at(x).num_edges > 0 for x in (5e3, 5e4, 13e4, 4e5, 65e4, 695e3)] == [
        0,
        1,
        1,
        0,
        1,
        0,
    ]
    heights = [own.at(130_000).time(own.at(130_000).root) for own in samples_of(masked)]
    called = {row[1]: row[-1] for row in masked.files["tmrca.tsv"].rows}
    assert (called[50_000], called[130_000]) == (1, 0)
    assert np.mean(heights) > 20_000  # It would be under 3,000 if the bases were invariant.


def test_a_stretch_without_sites_is_recent_and_a_site_that_fits_no_tree_mutates_twice(tmp_path):
    calls = ["1|1 0|0"] * 30 + ["1|0 1|0"] + ["1|1 0|0"] * 30
    records = [("1", 1000 + 10 * index, own) for index, own in enumerate(calls)]
    vcf = write(tmp_path / "data.vcf", vcf_text(["a", "b"], records, {"1": 300_000}))
    model = write(tmp_path / "A.yaml", CONSTANT)
    result = thread(vcf, model=model, recombination_rate=1e-10)
    for ts in samples_of(result):
        assert len(ts.site(30).mutations) == 2
        assert ts.at(200_000).time(ts.at(200_000).root) < 3000
    assert any("Such a prior biases every time" in warning for warning in result.warnings)


@pytest.mark.parametrize("recombination_rate", [0, 1e-10])
def test_many_sites_on_one_tree_give_it_the_length_that_they_imply(tmp_path, recombination_rate):
    """Weighing hundreds of sites before their bases would leave only the oldest states."""
    ts = msprime.sim_ancestry(3, population_size=1e4, sequence_length=1e6, random_seed=1)
    truth = msprime.sim_mutations(ts, 1.25e-8, random_seed=1, model="binary")
    result = thread(vcf_of(truth, tmp_path), recombination_rate=recombination_rate)
    lengths = [own.segregating_sites(mode="branch") for own in samples_of(result)]
    assert np.mean(lengths) == pytest.approx(truth.num_sites / 1.25e-2, rel=0.15)


def test_populations_far_apart_need_their_tree_and_a_deep_one_gives_the_right_times(tmp_path):
    deep = SPLIT.replace("20000}", "1000000}")
    demography = msprime.Demography.from_demes(demes.loads(deep))
    truth = simulated(bases=50_000, samples={"A": 2, "B": 1}, demography=demography)
    vcf, popmap = vcf_of(truth, tmp_path), write(tmp_path / "pops.tsv", "s0\tA\ns1\tA\ns2\tB\n")
    with pytest.raises(CoalfitError, match="far apart"):
        thread(vcf, popmap=popmap)
    result = thread(vcf, popmap=popmap, model=write(tmp_path / "deep.yaml", deep), time_points=32)
    assert result.details["traces"]["tmrca"]["mean"] - 1e6 == pytest.approx(20_000, rel=0.6)
    assert not result.details["chains"]["skipped_steps"]


def test_a_region_changes_no_rate_of_a_map_and_gets_no_trees_beyond_it(finished, tmp_path):
    rates = write(tmp_path / "m.bedgraph", "chr1\t0\t100000\t3\nchr1\t100000\t200000\t1\n")
    result = thread(finished[1], mutation_map=rates, region=["chr1:1-30000", "chr1:50001-80000"])
    assert result.details["prior"]["mutation_rate"] == pytest.approx(1.5 * 1.25e-8)
    assert result.details["chunks"] == [["chr1", 0, 30_000], ["chr1", 50_000, 80_000]]


def test_a_finished_run_can_be_continued(finished, tmp_path):
    _, vcf, _, folder = finished
    thread(vcf, continue_from=folder, sweeps=10, samples=2, output=tmp_path)
    before, after = (np.loadtxt(own / "traces.tsv", skiprows=1) for own in (folder, tmp_path))
    assert after[after[:, 1] == 0, 2:].tolist() == before[before[:, 1] == 200, 2:].tolist()
    with pytest.raises(CoalfitError, match="a run on other data"):
        thread(vcf, continue_from=folder, haplotypes=4)


def test_a_recombination_rate_far_too_low_draws_a_warning(finished):
    warnings = thread(finished[1], recombination_rate=1e-10).warnings
    assert any("more recombinations" in warning for warning in warnings)


def test_maps_place_recombinations_and_scale_times(finished, tmp_path):
    _, vcf, plain, _ = finished
    cold = write(tmp_path / "r.bedgraph", "chr1\t0\t100000\t0\nchr1\t100000\t200000\t2e-8\n")
    result = thread(vcf, recombination_map=cold, recombination_rate=None)
    assert min(ts.breakpoints(as_array=True)[1] for ts in samples_of(result)) > 100_000
    faster = write(tmp_path / "m.bedgraph", "chr1\t0\t200000\t2.5e-8\n")
    result = thread(vcf, mutation_map=faster, mutation_rate=None, recombination_rate=2e-8)
    heights = [own.details["traces"]["tmrca"]["mean"] for own in (result, plain)]
    assert heights[0] == pytest.approx(heights[1] / 2, rel=0.08)


def test_chunks_join_into_whole_trees_of_the_same_accuracy(finished, monkeypatch):
    truth, vcf, whole, _ = finished
    monkeypatch.setattr(chunks, "LONGEST", 20)
    result = thread(vcf, sweeps=100)
    assert len(result.details["chunks"]) >= 3
    for ts in samples_of(result):
        assert {tree.num_roots for tree in ts.trees()} == {1}
        assert (ts.genotype_matrix(alleles=("0", "1")) == truth.genotype_matrix()).all()
    assert rms(errors(result, truth)) < rms(errors(whole, truth)) + 0.1


def test_lineages_of_a_species_tree_meet_only_after_their_split(tmp_path):
    demography = msprime.Demography.from_demes(demes.loads(SPLIT))
    samples = [msprime.SampleSet(2, "A"), msprime.SampleSet(1, "B", time=3000)]
    truth = simulated(samples=samples, demography=demography)
    popmap = write(tmp_path / "pops.tsv", "s0\tA\ns1\tA\ns2\tB\n")
    options = {"popmap": popmap, "haplotypes": "A=4,B=2@3000", "time_points": 32}
    result = thread(vcf_of(truth, tmp_path), model=write(tmp_path / "split.yaml", SPLIT), **options)
    for ts in samples_of(result):
        assert ts.nodes_time[:6].tolist() == [0, 0, 0, 0, 3000, 3000]
        assert (
            min(tree.tmrca(a, b) for tree in ts.trees() for a in range(4) for b in (4, 5)) > 20_000
        )
        names = np.array([own.metadata["name"] for own in ts.populations()])[ts.nodes_population]
        assert ((names == "R") == (ts.nodes_time > 20_000)).all()
    assert rms(errors(result, truth, [(0, 4), (2, 5)])) < 0.35


def test_a_stopped_run_resumes_to_the_same_samples_on_any_number_of_workers(
    finished, tmp_path, monkeypatch
):
    _, vcf, *_ = finished
    monkeypatch.setattr(sampling, "_WORK_IN_A_LEG", 1e6)
    whole, walk_leg, legs = thread(vcf), sampling.walk_leg, []

    def stopping(leg):
        legs.append(leg)
        if len(legs) == 4:
            raise KeyboardInterrupt
        return walk_leg(leg)

    monkeypatch.setattr(sampling, "walk_leg", stopping)
    with pytest.raises(KeyboardInterrupt):
        thread(vcf, output=tmp_path / "out")
    resumed = thread(vcf, output=tmp_path / "out", jobs=2)
    assert sum(leg.start is None for leg in legs) == 2
    assert all(
        a.tables == b.tables for a, b in zip(samples_of(whole), samples_of(resumed), strict=True)
    )


def test_a_generation_time_adds_years_to_the_times_alone(finished):
    rows = thread(finished[1], generation_time=29, sweeps=8, samples=4).overview[0].rows
    years = {label.split()[0]: own and round(own / mean) for label, mean, own in rows}
    assert years == {"TMRCA": 29, "Pairwise": 29, "Branch": 29, "Recombination": None}


def test_a_short_chain_is_said_to_be_too_short(finished):
    assert "too short" in thread(finished[1], sweeps=8, samples=4).warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recombination_rate": None}, "needs --recombination-rate"),
        ({"mutation_rate": None}, "needs --mutation-rate"),
        ({"mutation_rate": "uniform(1e-8, 2e-8)"}, "one value for mutation_rate"),
        ({"recombination_rate": 1e-4}, "4Nr is"),
        ({"burn_in": 40}, "leaves none"),
        ({"samples": 100}, "only 60 sweeps"),
        ({"loci": 5}, "picks no loci"),
        ({"ancestral": "aa"}, "gives no site's ancestral allele"),
        ({"model": SPLIT + "migrations: [{demes: [A, B], rate: 1e-4}]"}, "only in a species tree"),
    ],
)
def test_what_threading_cannot_do_is_refused(finished, tmp_path, options, message):
    if "model" in options:
        options = {"model": write(tmp_path / "model.yaml", options["model"])}
    with pytest.raises(CoalfitError, match=message):
        thread(finished[1], **options)


@needs_public_data
def test_real_genomes_give_one_answer_as_vcf_and_as_sites():
    folder = PUBLIC_DATA / "gbr-chr20"
    options = {
        "region": "20:1500001-1600000",
        "haplotypes": 8,
        "recombination_rate": None,
        "sweeps": 100,
    }
    from_vcf = thread(
        str(folder / "chr20.vcf.gz"), recombination_map=folder / "chr20.gmap", **options
    )
    from_sites = thread(
        folder / "chr20.sites", recombination_map=folder / "chr20.recomb.bedgraph", **options
    )
    assert (
        from_vcf.details["tally"]["variable sites"] == from_sites.details["tally"]["variable sites"]
    )
    heights = [own.details["traces"]["tmrca"] for own in (from_vcf, from_sites)]
    assert heights[0]["mean"] == pytest.approx(heights[1]["mean"], rel=0.1)
