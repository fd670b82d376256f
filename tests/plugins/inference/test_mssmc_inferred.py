"""mssmc on the samples of `infer arg`: its scores, their variance, and what it refuses."""

import attrs
import msprime
import numpy as np
import pytest
import tskit

import coalfit
from coalfit import CoalfitError
from coalfit.data import Genealogies, Region
from coalfit_mssmc.inferred.newton import Score
from coalfit_mssmc.inferred.scores import Terms, complete_scores
from coalfit_mssmc.likelihood import Likelihood
from coalfit_mssmc.surface import Surface
from coalfit_waiting import read_genealogies
from helpers import EXAMPLES, write

TREE = str(EXAMPLES / "species-tree" / "recent-split.yaml")
TRUTH = {"N_A": 10_000, "N_B": 5000, "N_anc": 15_000, "T_split": 10_000}
RATES = {"mutation_rate": 1.25e-8, "recombination_rate": 1e-8}
QUIET = {"jobs": 1, "quiet": True, "seed": 1}
BRANCHING = """
time_units: generations
parameters:
  N: loguniform(100, 1e6)
  N_old: loguniform(100, 1e6)
  T_old: loguniform(5000, 1e6)
  T_young: uniform(3000, T_old)
  recombination_rate: loguniform(1e-9, 1e-7)
demes:
  - {name: root, epochs: [{start_size: N_old, end_time: T_old}]}
  - {name: A, ancestors: [root], epochs: [{start_size: N}]}
  - {name: B, ancestors: [A], start_time: T_young, epochs: [{start_size: N / 2}]}
  - {name: C, ancestors: [root], epochs: [{start_size: N, end_time: 2000}]}
"""


def simulate(graph, length, model="hudson", seed=1, rate=1e-8):
    ancestry = msprime.sim_ancestry(
        {deme.name: 1 for deme in graph.demes if len(deme.name) == 1},
        demography=msprime.Demography.from_demes(graph),
        sequence_length=length,
        recombination_rate=rate,
        model=model,
        random_seed=seed,
    )
    return msprime.sim_mutations(ancestry, 1.25e-8, model="binary", random_seed=seed)


def with_metadata(ts, **own):
    tables = ts.dump_tables()
    before = ts.metadata["coalfit"] if ts.metadata else {}
    tables.metadata_schema = tskit.MetadataSchema.permissive_json()
    tables.metadata = {"coalfit": before | own}
    return tables.tree_sequence()


def thread(data, model=TREE, values=TRUTH, **options):
    chains = {"sweeps": 8, "samples": 4, "time_points": 32}
    options = {"model": model, "set": values, **chains, **RATES, **QUIET, **options}
    return coalfit.infer("arg", data, **{k: v for k, v in options.items() if v}).genealogies


def fit(samples, model=TREE, **options):
    return coalfit.infer("mssmc", samples, model=model, **QUIET, **options)


@pytest.fixture(scope="module")
def genomes():
    return simulate(coalfit.load_model(TREE).fix(TRUTH).typical.graph, 2e5)


@pytest.fixture(scope="module")
def samples(genomes):
    return thread(genomes)


def test_the_scores_of_true_args_have_mean_zero_at_the_truth(tmp_path):
    """Within 3.5 errors. Without the Jacobian, the mutations or the mask, a split's is far off.

    Their variance is the curvature, to 3 errors.
    The tree has a deme that leaves another in mid-epoch, an ancient sample and shared sizes.
    """
    model = coalfit.load_model(write(tmp_path / "tree.yaml", BRANCHING))
    truth = {"N": 8000, "N_old": 6000, "T_old": 20_000, "T_young": 9000, "recombination_rate": 1e-8}
    graph, loci, called = model.fix(truth).typical.graph, 150, [[0, 10_000], [25_000, 40_000]]
    regions = []
    for seed in range(1, loci + 1):
        ts = simulate(graph, 40_000, "smc_prime", seed)
        hidden = np.flatnonzero((ts.sites_position >= 10_000) & (ts.sites_position < 25_000))
        regions.append(
            Region(str(seed), (with_metadata(ts.delete_sites(hidden), callable=called),))
        )
    data = Genealogies(tuple(regions))
    surface = Surface.of(model, Likelihood.of(read_genealogies(data)))

    def z_scores(values):
        x = surface.space.locate(values, np.zeros(5))
        terms = complete_scores(data, surface, x, 1.25e-8)
        sums = np.array([np.bincount(terms.track, own) for own in terms.slopes.T])
        ratios = np.diag(terms.curvature) / (loci * sums.var(axis=1))
        return sums.mean(axis=1) / sums.std(axis=1) * loci**0.5, ratios

    scores, curvature_over_variance = z_scores(truth)
    assert np.abs(scores).max() < 3.5
    assert curvature_over_variance == pytest.approx(1, abs=0.35)
    assert z_scores(truth | {"N_old": 4500})[0][1] > 5


def test_what_the_samples_disagree_on_is_no_information(samples):
    """At each of 2,000 places, a score has a variance of 1 in the data and 2 in the posterior.

    Known ARGs would give an information of 3 a place. The mean of 4 samples has a noise of ½.
    """
    sequence = attrs.evolve(read_genealogies(samples), tally={"tree changes": 10**6})
    rng, places = np.random.default_rng(1), np.linspace(0, 2e5, 2000, endpoint=False)
    slopes = rng.normal(size=2000) + rng.normal(0, 2**0.5, (4, 2000))
    tracks, whole = np.arange(4).repeat(2000), np.array([[6000.0]])
    score = Score.of(Terms(tracks, np.tile(places, 4), slopes.reshape(-1, 1), whole), sequence)
    assert score.gradient[0] == pytest.approx(slopes.sum() / 4)
    assert score.curvature[0, 0] == pytest.approx(2000, rel=0.2)
    assert score.effective_samples[0] == pytest.approx(4, rel=0.15)
    assert score.noise[0, 0] == pytest.approx(1000, rel=0.25)
    assert score.variance[0, 0] == pytest.approx(3000, rel=0.25)


def test_a_join_of_chunks_censors_a_distance(samples):
    ts = samples.regions[0].samples[0]
    join = int(ts.at_index(20).interval.left)
    cut = with_metadata(ts, prior=ts.metadata["coalfit"]["prior"] | {"joins": [join]})
    distances = read_genealogies(Genealogies((Region("1", (cut,)),))).distances("tree")
    assert distances.right[distances.censored].tolist() == [join, 2e5]


def test_the_rates_of_the_threading_reach_the_history(samples):
    result = fit(samples)
    assert result.history.mutation_rate == pytest.approx(1.25e-8)
    assert result.history.recombination_rate == pytest.approx(1e-8)
    assert result.details["round"]["start"] == pytest.approx(TRUTH)
    assert any("too short" in own for own in result.warnings)


def test_short_chains_give_no_interval(samples):
    result = fit(samples)
    assert "with more --sweeps" in result.warnings[0]
    assert not result.details["round"]["converged"]
    assert result.parameters["T_split"].high > 9e5


def test_an_even_map_gives_the_fit_of_its_rate(genomes, samples, tmp_path):
    contig = samples.regions[0].name
    rates = str(write(tmp_path / "even.bedgraph", f"{contig}\t0\t200000\t1e-8\n"))
    mapped = thread(genomes, recombination_map=rates, recombination_rate=None)
    found, expected = fit(mapped, recombination_map=rates).parameters, fit(samples).parameters
    for name in TRUTH:
        assert found[name].estimate == pytest.approx(expected[name].estimate, rel=1e-3)
    with pytest.raises(CoalfitError, match="had a --recombination-map"):
        fit(mapped)


def test_a_tree_that_the_model_cannot_take_only_starts_the_fit(samples):
    result = fit(samples, set={"N_B": "N_A"})
    assert "has not started" in result.warnings[0]
    assert result.parameters["N_A"].estimate == pytest.approx(np.sqrt(10_000 * 5000))
    assert result.parameters["N_A"].high > 9e5


def test_samples_threaded_under_one_population_are_refused(genomes):
    with pytest.raises(CoalfitError, match="demes or epochs are not those of"):
        fit(thread(genomes, None, None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "tree"}, "default --likelihood"),
        ({"model": [TREE, f"other={TREE}"]}, "one --model"),
        ({"mutation_rate": 2e-8}, "threaded at 1.25e-08"),
        ({"haplotypes": "A=2,B=1"}, "cannot fit a part"),
        ({"locus_length": 100_000}, "cannot fit a part"),
        ({"set": TRUTH}, "no free parameter"),
    ],
)
def test_what_would_mislead_the_fit_is_refused(samples, options, message):
    with pytest.raises(CoalfitError, match=message):
        fit(samples, **options)


def test_a_change_of_size_within_a_branch_is_refused(samples, tmp_path):
    text = (EXAMPLES / "species-tree" / "recent-split.yaml").read_text()
    text = text.replace("{start_size: N_A}", "{start_size: N_A, end_time: 50}, {start_size: 900}")
    with pytest.raises(CoalfitError, match="changes a size where no sampled"):
        fit(samples, write(tmp_path / "steps.yaml", text))


def test_missing_calls_are_refused(genomes, tmp_path):
    bases = msprime.sim_mutations(genomes, 1.25e-8, keep=False, random_seed=1)
    rows = bases.as_vcf(position_transform=lambda own: np.add(own, 1).astype(int)).splitlines()
    rows[20::10] = [row[:-3] + ".|." for row in rows[20::10]]
    files = write(tmp_path / "gaps.vcf", "\n".join(rows) + "\n")
    popmap = write(tmp_path / "pops.tsv", "tsk_0\tA\ntsk_1\tB\n")
    with pytest.raises(CoalfitError, match="were missing"):
        fit(thread(files, popmap=popmap, assume_callable=True))


def test_samples_of_several_runs_or_a_lone_one_are_refused(genomes, samples):
    (own,), (other,) = samples.regions, thread(genomes, values=TRUTH | {"N_A": 500}).regions
    cases = {
        "different histories": (*own.samples, *other.samples),
        "4 or more samples": own.samples[:1],
        "lack the record": (*own.samples, with_metadata(own.samples[0], prior={})),
    }
    for message, mixed in cases.items():
        with pytest.raises(CoalfitError, match=message):
            fit(Genealogies((Region("1", tuple(mixed)),)))
