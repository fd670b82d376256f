"""The coalescent simulator against closed forms and exact linear algebra.

Unless stated, the null is that a mean equals theory and the tolerance is 4.5 standard errors,
which for these sample sizes is about 1%: a wrong factor, direction or epoch is far outside it.
"""

import itertools

import demes
import numpy as np
import pytest
from scipy import integrate, linalg, stats

from coalfit.data import Design, Gaps
from coalfit.errors import CoalfitError
from coalfit.flags import parse_samples
from helpers import design, graph, per_locus, simulate, z_score

CONSTANT = graph("demes: [{name: A, epochs: [{start_size: 25000}]}]")  # θ = 1 for 1 kb.
LOCI = 200_000
MUTATIONS = 1e-8 * 1000


def sites(loci):
    return np.diff(loci.offsets)


def test_two_haplotypes_give_a_geometric_number_of_sites():
    observed = np.bincount(np.minimum(sites(simulate(CONSTANT, design(2, LOCI))), 12))
    expected = np.r_[0.5 ** np.arange(1, 13), 0.5**12] * LOCI
    assert stats.chisquare(observed, expected).pvalue > 1e-4


@pytest.mark.parametrize("recombination_rate", [0, 5e-8])
def test_the_spectrum_is_theta_over_i(recombination_rate):
    loci = simulate(CONSTANT, design(12, 100_000), recombination_rate=recombination_rate)
    for copies in range(1, 12):
        assert abs(z_score(per_locus(loci, loci.counts[0] == copies), 1 / copies)) < 4.5
    assert (loci.counts.min(), loci.counts.max()) == (1, 11)


@pytest.mark.parametrize("rho", [0.5, 5, 50])
def test_recombination_shrinks_the_variance_as_hudson_found(rho):
    """Var S = θ + θ² · the mean of (ρx + 18) / (ρ²x² + 13ρx + 18) over pairs of positions."""
    counts = sites(
        simulate(CONSTANT, design(2, 60_000), mutation_rate=1e-7, recombination_rate=rho * 1e-8)
    )
    correlation = integrate.quad(
        lambda x: 2 * (1 - x) * (rho * x + 18) / ((rho * x) ** 2 + 13 * rho * x + 18), 0, 1
    )[0]
    assert abs(z_score((counts - 10.0) ** 2, 10 + 100 * correlation)) < 4.5


def test_sites_are_spread_evenly_along_a_recombining_locus():
    loci = simulate(CONSTANT, design(6, 50_000, 10), mutation_rate=1e-6, recombination_rate=1e-5)
    for base in range(10):
        assert abs(z_score(per_locus(loci, loci.positions == base), 0.1 * (137 / 60))) < 4.5


@pytest.mark.parametrize(("then", "now"), [(500, 50_000), (50_000, 2000), (10_000, 10_050)])
@pytest.mark.parametrize("recombination_rate", [0, 1e-7])
@pytest.mark.parametrize(
    "company", ["", ", {name: B, ancestors: [A], start_time: 9e9, epochs: [{start_size: 1}]}"]
)
def test_growth_matches_quadrature(then, now, recombination_rate, company):
    """Alone, a deme's hazard is inverted. With a trickle of migration to another, it is thinned."""
    epochs = f"[{{start_size: {then}, end_time: 20000}}, {{end_size: {now}}}]"
    trickle = "\nmigrations: [{source: B, dest: A, rate: 1e-18}]" if company else ""
    history = graph(f"demes: [{{name: A, epochs: {epochs}}}{company}]{trickle}")
    rate = np.log(now / then) / 20000

    def survival(t):
        return np.exp(-np.expm1(rate * t) / (2 * now * rate))

    mean_time = integrate.quad(survival, 0, 20000)[0] + survival(20000) * 2 * then
    loci = simulate(history, design("A=2", LOCI), recombination_rate=recombination_rate)
    assert abs(z_score(sites(loci), 2 * MUTATIONS * mean_time)) < 4.5


def pair_generator(migration, sizes):
    """The rates between the ordered pairs of demes that two lineages may be in."""
    single, identity = migration - np.diag(migration.sum(axis=1)), np.eye(len(sizes))
    coalescence = np.diag((identity / (2 * np.array(sizes))).ravel())
    return np.kron(single, identity) + np.kron(identity, single) - coalescence


MIGRATIONS = {
    "slow": [[0, 2e-5, 0], [1e-5, 0, 3e-5], [0, 1e-5, 0]],
    "fast": [[0, 0.1, 0.02], [0.003, 0, 0.05], [0.2, 0, 0]],
    "a cycle, with complex eigenvalues": [[0, 2e-3, 0], [0, 0, 2e-3], [2e-3, 0, 0]],
    "a chain, which is defective": [[0, 1e-3, 0], [0, 0, 1e-3], [0, 0, 0]],
    "set by the destination alone": [[0, 1e-3, 4e-4], [2e-3, 0, 4e-4], [2e-3, 1e-3, 0]],
    "stiff": [[0, 0.3, 0], [0.1, 0, 4e-5], [1e-5, 0, 0]],
    "two speeds of mixing": [[0, 0.5, 0], [0.5, 0, 2e-3], [0, 1e-3, 0]],
}


@pytest.mark.parametrize("name", MIGRATIONS)
@pytest.mark.parametrize("duration", [600, 30_000])
def test_any_migration_matrix_gives_the_exact_distribution(name, duration):
    """The mean and the chance of no site, for demes that are cut off at `duration`.

    After it only A is small, so the result also depends on where the lineages were by then.
    """
    migration, sizes, names = np.array(MIGRATIONS[name]), [1000, 9000, 4000], "ABC"
    later_sizes, end = [300, 1e6, 1e6], duration + 5000
    builder = demes.Builder()
    builder.add_deme("root", epochs=[{"start_size": 3000, "end_time": end}])
    for deme, size, later in zip(names, sizes, later_sizes, strict=True):
        epochs = [{"start_size": later, "end_time": duration}, {"start_size": size}]
        builder.add_deme(deme, ancestors=["root"], epochs=epochs)
    for i, j in zip(*np.nonzero(migration), strict=True):
        builder.add_migration(
            dest=names[i], source=names[j], rate=migration[i, j], start_time=duration
        )
    generators = pair_generator(migration, sizes), pair_generator(0 * migration, later_sizes)

    def discounted_survival(decay):
        """∫ exp(−decay · t) · P(T > t) dt for each starting pair."""
        value = np.full(9, 1 / (decay + 1 / 6000))
        for generator, span in zip(generators[::-1], (5000, duration), strict=True):
            block = np.zeros((10, 10))
            block[:9, :9], block[:9, 9] = generator - decay * np.eye(9), 1
            value = (linalg.expm(block * span) @ np.r_[value, 1])[:9]
        return value.reshape(3, 3)

    rate = 2 * 1e-7 * 1000
    for samples, (i, j) in {"A=2": (0, 0), "A=1,C=1": (0, 2), "B=2": (1, 1)}.items():
        counts = sites(simulate(builder.resolve(), design(samples, 100_000), mutation_rate=1e-7))
        assert abs(z_score(counts, rate * discounted_survival(0)[i, j])) < 4.5
        assert abs(z_score(counts == 0, 1 - rate * discounted_survival(rate)[i, j])) < 4.5


@pytest.mark.parametrize(("islands", "rate"), [(2, 1e-5), (10, 1e-3), (40, 1e-2)])
def test_diversity_within_an_island_is_that_of_the_total_size(islands, rate):
    names = [f"d{index}" for index in range(islands)]
    builder = demes.Builder(defaults={"epoch": {"start_size": 2000}})
    for name in names:
        builder.add_deme(name)
    builder.add_migration(demes=names, rate=rate / islands)
    counts = sites(simulate(builder.resolve(), design("d0=2", 20_000), recombination_rate=1e-9))
    assert abs(z_score(counts, 4 * 2000 * islands * MUTATIONS)) < 4.5


def test_an_ancient_sample_has_a_shorter_branch():
    history = graph(
        "demes: [{name: A, epochs: [{start_size: 5000}]},"
        " {name: B, ancestors: [A], start_time: 40000, epochs: [{start_size: 9, end_time: 30000}]}]"
    )
    for samples, age in (("A=1,B=1", 30_000), ("A=1,B=1@38000", 38_000)):
        loci = simulate(history, design(samples, LOCI))
        modern, ancient = per_locus(loci, loci.counts)
        assert abs(z_score(modern, MUTATIONS * 50_000)) < 4.5
        assert abs(z_score(ancient, MUTATIONS * (50_000 - age))) < 4.5


def test_a_pulse_into_a_deme_as_it_starts_comes_before_its_ancestry():
    history = graph("""
demes:
  - {name: A, epochs: [{start_size: 1}]}
  - {name: B, ancestors: [A], start_time: 100000, epochs: [{start_size: 1}]}
  - {name: C, ancestors: [A], start_time: 10, epochs: [{start_size: 1}]}
pulses: [{sources: [B], dest: C, time: 10, proportions: [0.3]}]""")
    counts = sites(simulate(history, design("A=1,C=1", LOCI)))
    assert abs(z_score(counts, 2 * MUTATIONS * (0.3 * 100_002 + 0.7 * 12))) < 4.5


def test_many_populations_keep_their_own_counts():
    """Nine populations need three words of packed counts."""
    layout = Design([*parse_samples("A=3")] * 9, [1000] * 20_000)
    loci = simulate(CONSTANT, layout, recombination_rate=3e-8)
    assert loci.counts.max() == 3
    for first, second in itertools.combinations(loci.counts / 3, 2):
        assert abs(z_score(per_locus(loci, first * (1 - second) + second * (1 - first)), 1)) < 4.5


def test_lengths_gaps_and_rate_variation_scale_each_locus():
    """With a multiplier X of the rate, E S = θ·E X and E S(S − 1) = 2θ²·E X²."""
    layout = Design(parse_samples(2), [500, 3000] * LOCI, gaps=Gaps(0.6, 0.5))
    counts = sites(simulate(CONSTANT, layout, rate_variation=0.7))
    square = (0.6**2 + 0.5 * 0.6 * 0.4) * (1 + 0.7**2)
    for own, theta in ((counts[::2], 0.5), (counts[1::2], 3)):
        assert abs(z_score(own, theta * 0.6)) < 4.5
        assert abs(z_score(own * (own - 1), 2 * theta**2 * square)) < 4.5


@pytest.mark.parametrize("simulator", ["coalescent", "msprime"])
@pytest.mark.parametrize(
    ("epoch", "feature"),
    [
        ("{end_size: 50, size_function: linear}", "linear"),
        ("{cloning_rate: 0.5}", "cloning_rate"),
    ],
)
def test_unsupported_features_are_refused_by_name(simulator, epoch, feature):
    history = graph(f"demes: [{{name: A, epochs: [{{start_size: 10, end_time: 9}}, {epoch}]}}]")
    with pytest.raises(CoalfitError, match=feature):
        simulate(history, design(2, 1), simulator)


@pytest.mark.parametrize("simulator", ["coalescent", "msprime"])
@pytest.mark.parametrize(
    "flow",
    [
        "",
        "migrations: [{demes: [A, B], rate: 0.1, start_time: 100}]",
        "migrations: [{source: B, dest: A, rate: 0.1}, {source: C, dest: A, rate: 0.1}]",
    ],
)
def test_lineages_that_may_never_meet_are_refused(simulator, flow):
    roots = "defaults: {epoch: {start_size: 10}}\ndemes: [{name: A}, {name: B}, {name: C}]\n"
    with pytest.raises(CoalfitError, match="never meet"):
        simulate(graph(roots + flow), design("A=1,B=1", 1), simulator)


def test_a_runaway_number_of_sites_is_refused(monkeypatch):
    monkeypatch.setattr("coalfit_coalescent.sampler.MAX_ALLELE_COUNTS", 100_000)
    with pytest.raises(CoalfitError, match="Check the mutation rate"):
        simulate(CONSTANT, design(2, 100), mutation_rate=0.01)
