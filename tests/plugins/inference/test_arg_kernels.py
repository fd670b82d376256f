"""The threading chain against enumeration, theory and msprime."""

import functools
from collections import Counter

import msprime
import numba
import numpy as np
import pytest
from scipy import stats

from arg_enumeration import Enumeration
from coalfit.model.placement import Placement
from coalfit.toolkit.lanes import load, store
from coalfit_arg.chain import SUBTREES, Chain
from coalfit_arg.kernels import profiles
from coalfit_arg.kernels.layout import KNOT, SITE, Evidence, Moves
from coalfit_arg.kernels.layout import profiles as profile_records
from coalfit_arg.kernels.trees import recombine
from coalfit_arg.prior import Ancestry
from coalfit_arg.sampling import sweep
from coalfit_arg.time_grid import TimeGrid
from helpers import graph

N, DRAWS = 10_000, 10_000
CONSTANT = graph(f"demes: [{{name: A, epochs: [{{start_size: {N}}}]}}]")
BOTTLENECK = graph(
    "demes: [{name: A, epochs: [{start_size: 10000, end_time: 4000},"
    " {start_size: 1000, end_time: 2000}, {start_size: 5000, end_size: 20000}]}]"
)
SPECIES = graph(
    "demes: [{name: R, epochs: [{start_size: 6000, end_time: 15000}]},"
    " {name: A, ancestors: [R], epochs: [{start_size: 12000}]},"
    " {name: B, ancestors: [R], epochs: [{start_size: 4000}]}]"
)


def ancestry_of(history, **counts):
    return Ancestry.of(history, [Placement(name, 0, n, 0) for name, n in counts.items()])


def evidence_of(leaves, recombination, mutation, sites=(), unphased=()):
    """Rates are by stretch: (bases, rate). A site is (position, alleles, ancestral, copies)."""
    lengths = [bases for bases, _ in recombination]
    knots = np.zeros(len(lengths) + 1, KNOT)
    knots["position"][1:] = np.cumsum(lengths)
    knots["recombination_rate"][:-1] = [rate for _, rate in recombination]
    knots["mutation_rate"][:-1] = mutation
    knots["morgans"][1:] = np.cumsum(knots["recombination_rate"][:-1] * lengths)
    knots["exposure"][1:] = np.cumsum(knots["mutation_rate"][:-1] * lengths)
    table, alleles = np.zeros(len(sites), SITE), np.zeros((len(sites), leaves), np.int8)
    for row, (position, pattern, ancestral, copies) in enumerate(sites):
        table[row] = position, mutation / copies, copies, ancestral, copies == 1
        alleles[row] = pattern
    partners = np.c_[np.arange(leaves), np.arange(leaves) + 1]
    partners[list(unphased)] = min(unphased, default=0), max(unphased, default=0) + 1
    flags = np.zeros(alleles.shape, bool)
    flags[np.ix_(table["varies"], list(unphased))] = True
    return Evidence(table, alleles, flags, partners, knots)


def nested(nodes, node=None):
    """A kernel's tree as the enumeration writes it."""
    node = next(n for n, own in enumerate(nodes) if own[0] < 0) if node is None else node
    _, left, right, time, _ = nodes[node]
    return node if left < 0 else (time, frozenset([nested(nodes, left), nested(nodes, right)]))


def boundaries_of(chain, enumeration):
    tree, events = chain.arg.first.copy(), {event.position: event for event in chain.events}
    before = nested(tree.tolist())
    for position in range(1, len(chain.evidence.knots) - 1):
        cut = None
        if position in events:
            cut = frozenset(enumeration.clade(nested(tree.tolist(), int(events[position].cut))))
            apply_event(tree, events[position])
        yield before, cut, (before := nested(tree.tolist()))


@numba.njit
def apply_event(tree, event):
    recombine(tree, event)


def pearson_p_value(counts, chances, draws):
    """Categories that expect under 10 draws are pooled in runs, in the order given."""
    assert set(counts) <= {key for key, chance in chances.items() if chance > 0}
    expected = np.array(list(chances.values())) * draws
    groups = np.unique(np.cumsum(np.minimum(expected, 10)) // 20, return_inverse=True)[1]
    observed = np.bincount(groups, [counts[key] for key in chances])
    return stats.chisquare(observed, np.bincount(groups, expected)).pvalue


def tiny_case(name):
    """Three bases, with rates so high that each boundary often recombines."""
    rates = [(1, 3e-5), (1, 6e-5), (1, 2e-5)]
    if name == "species":
        placements = [Placement("A", 0, 2, 0), Placement("B", 0, 1, 1), Placement("B", 3000, 1, 2)]
        ancestry = Ancestry.of(SPECIES, placements)
        lows = np.array([0, 0, 3000, 3000, 7000, 15000, 15000, 22000.0])
        highs = np.array([0, 3000, 3000, 7000, 15000, 15000, 22000, 40000.0])
        sites = [(0, [0, 1, 1, 0], 0.5, 1), (2, [1, 1, 0, -1], 0.8, 1)]
        return (
            ancestry,
            TimeGrid((lows + highs) / 2, lows, highs),
            evidence_of(4, rates, 5e-6, sites),
        )
    leaves, times = 5 if name == "five" else 4, TimeGrid.at(np.array([3000, 9000, 20000.0]))
    sites = [
        (0, [0, 1, 1, 0, 0], 0.5, 1),
        (1, [0, -1, 0, -1, 0], 0.5, 1000),
        (2, [0, 1, 0, 1, 1], 0.3, 1),
    ]
    sites = [(position, alleles[:leaves], *rest) for position, alleles, *rest in sites]
    unphased = (0, 1) if name == "unphased" else ()
    return ancestry_of(CONSTANT, A=leaves), times, evidence_of(leaves, rates, 1e-5, sites, unphased)


@pytest.mark.parametrize(
    ("name", "leaves_only", "density"),
    [
        ("plain", True, 1e6),
        ("plain", False, 1e4),
        ("unphased", False, 3e4),
        ("species", False, 1e4),
    ],
)
def test_the_chain_visits_tiny_args_as_often_as_enumeration_says(name, leaves_only, density):
    """Null: draws follow the stated posterior. A wrong weight for any route of the thread fails."""
    ancestry, times, evidence = tiny_case(name)
    enumeration = Enumeration(ancestry, times)
    exact = enumeration.posterior(evidence)
    rng = np.random.default_rng(1)
    chain = Chain(evidence, ancestry, times, Moves(density, 0.4), rng)
    chain.thread_sequentially()
    counts = [Counter() for _ in exact]
    for _ in range(DRAWS):
        chain.rethread(
            rng.integers(chain.leaves, size=40) if leaves_only else np.full(40, SUBTREES)
        )
        for own, key in zip(counts, boundaries_of(chain, enumeration), strict=True):
            own[key] += 1
    assert not chain.failures
    for own, chances in zip(counts, exact, strict=True):
        views = lambda k: k, lambda k: k[0], lambda k: k[2], lambda k: (k[1], k[0][0], k[2][0])
        for view in views:
            seen, expected = Counter(), Counter()
            for key, chance in chances.items():
                expected[view(key)] += chance
            for key, count in own.items():
                seen[view(key)] += count
            assert pearson_p_value(seen, expected, DRAWS) > 1e-3


def test_the_rate_of_change_is_the_sum_of_all_recombinations_rates():
    """Else the stated chain would not be normalised, and would drift from the coalescent."""
    ancestry = ancestry_of(BOTTLENECK, A=3)
    enumeration = Enumeration(ancestry, TimeGrid.fitted_to(ancestry, 32))
    for tree in enumeration.trees[::97]:
        whole = sum(rate for *_, rate in enumeration.recombinations(tree))
        assert whole == pytest.approx(enumeration.change_rate(tree), rel=0.06)


def test_profile_arithmetic_compiles_to_what_numpy_gives():
    def apply_all(rows):
        values, decay = load(rows[0].values), load(rows[1].values)
        store(rows[2].values, profiles.carry_up(values, decay) + profiles.previous(values))
        store(rows[3].values, profiles.carry_down(values, decay) + profiles.following(values))
        store(rows[4].values, profiles.sum_up(values) + profiles.sum_down(decay))
        store(rows[5].values, profiles.survival(values * 130 - 65))
        return profiles.total(values) + profiles.at(decay, 19)

    plain, compiled = (profile_records(32, 6, "values") for _ in range(2))
    plain["values"] = compiled["values"] = np.random.default_rng(1).random((6, 32))
    assert numba.njit(apply_all)(compiled) == pytest.approx(apply_all(plain), rel=1e-6)
    np.testing.assert_allclose(compiled["values"], plain["values"], rtol=2e-5)


def masked_chain(ancestry, bases, seed=1):
    evidence = evidence_of(ancestry.haplotypes, [(bases, 1e-8)], 0)
    times = TimeGrid.fitted_to(ancestry, 32)
    chain = Chain(evidence, ancestry, times, Moves(5e4, 0.45), np.random.default_rng(seed))
    chain.thread_sequentially()
    return chain


@pytest.mark.parametrize(
    ("history", "counts"),
    [(CONSTANT, {"A": 8}), (BOTTLENECK, {"A": 4}), (SPECIES, {"A": 2, "B": 2})],
)
def test_with_all_data_masked_the_chain_gives_the_prior(history, counts):
    """Null: the trees' mean length and height are msprime's, within 3.5 standard errors.

    Recombinations that move a node within its cell are no events, so up to 25% fewer are seen.
    """
    bases = 100_000
    chain, rows = masked_chain(ancestry_of(history, **counts), bases), []
    for _ in range(2500):
        sweep(chain)
        spans = np.diff(np.r_[0, chain.events["position"], bases])
        rows.append([*spans @ chain.measure()[0] / bases, len(chain.events)])
    demography = msprime.Demography.from_demes(history)
    samples = [msprime.SampleSet(n, name, ploidy=1) for name, n in counts.items()]
    simulate = functools.partial(
        msprime.sim_ancestry, samples, demography=demography, random_seed=1
    )
    trees = (ts.first() for ts in simulate(num_replicates=8000))
    exact = np.array([[tree.total_branch_length, tree.time(tree.root)] for tree in trees])
    linked = simulate(sequence_length=bases, recombination_rate=1e-8, num_replicates=100)
    batches = np.reshape(rows, (20, -1, 3)).mean(axis=1)
    error = np.hypot(stats.sem(batches[:, :2]), stats.sem(exact))
    assert (error < 0.03 * exact.mean(axis=0)).all()
    assert (np.abs(batches[:, :2].mean(axis=0) - exact.mean(axis=0)) < 3.5 * error).all()
    assert 0.75 < batches[:, 2].mean() / np.mean([ts.num_trees - 1 for ts in linked]) < 1


def test_no_thread_recombines_where_the_map_gives_no_rate():
    ancestry = ancestry_of(CONSTANT, A=4)
    evidence = evidence_of(4, [(20_000, 1e-8), (50_000, 0), (2_000, 1e-7)], 0)
    times, rng = TimeGrid.fitted_to(ancestry, 32), np.random.default_rng(1)
    chain, positions = Chain(evidence, ancestry, times, Moves(5e4, 0.45), rng), []
    chain.thread_sequentially()
    for _ in range(1500):
        sweep(chain)
        positions += chain.events["position"].tolist()
    first, second, third = np.histogram(positions, [0, 20_000.5, 70_000.5, 72_000])[0]
    assert second == 0
    assert third / first == pytest.approx(1, abs=0.1)
