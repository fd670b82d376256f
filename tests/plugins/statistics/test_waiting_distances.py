"""Distances between changes, against tskit's own trees."""

import itertools

import msprime
import numpy as np
import pytest
import tskit

import coalfit
from coalfit import CoalfitError
from coalfit.data import Genealogies, Region, Summary
from coalfit_waiting import read_genealogies
from coalfit_waiting.kernels.moves import find_moves
from helpers import CONSTANT, write


def simulate(seed=1, **options):
    options = {"sequence_length": 1000, "recombination_rate": 2e-5, **options}
    return msprime.sim_ancestry(3, population_size=1000, random_seed=seed, **options)


def clades(tree, timed):
    """Those of the nodes at which lineages meet."""
    forks = [node for node in tree.nodes() if tree.num_children(node) > 1]
    return {(frozenset(tree.samples(node)), timed and tree.time(node)) for node in forks}


def ends_by_brute_force(ts, timed):
    trees = [(clades(tree, timed), tree.interval.right) for tree in ts.trees()]
    return [[*run][-1][1] for _, run in itertools.groupby(trees, key=lambda tree: tree[0])]


@pytest.mark.parametrize("options", [{}, {"record_full_arg": True}, {"model": "dtwf"}])
def test_changes_are_where_tskit_finds_them(options):
    """Catches unary nodes, renumbered nodes or polytomies taken for changes, or hiding one."""
    ts = simulate(**options)
    if "model" in options:
        ts = msprime.sim_ancestry(
            8,
            population_size=8,
            sequence_length=1000,
            recombination_rate=1e-3,
            random_seed=1,
            **options,
        )
    sequence = read_genealogies(ts)
    assert sequence.trees.polytomous.any() == ("model" in options)
    for event in ("tree", "topology"):
        own = sequence.distances(event)
        assert own.right.tolist() == ends_by_brute_force(ts, event == "tree")
        assert own.censored.tolist() == [False] * (len(own.right) - 1) + [True]
        assert np.array_equal(own.length, own.right - own.left)
    if not options:
        lengths = [ts.at(left).total_branch_length for left in own.left]
        np.testing.assert_allclose(sequence.branch_lengths(own.tree), lengths)


def test_recombinations_are_known_only_where_recorded():
    ts = simulate(record_full_arg=True, discrete_genome=False)
    assert read_genealogies(ts).distances("recombination").right.tolist() == [*ts.breakpoints()][1:]
    with pytest.raises(CoalfitError, match="record_full_arg"):
        read_genealogies(ts.simplify()).distances("recombination")


def test_a_subset_of_the_samples_has_its_own_changes():
    ts = simulate()
    own = read_genealogies(ts, haplotypes=3).distances("tree")
    assert own.right.tolist() == ends_by_brute_force(ts.simplify([0, 1, 2]), True)
    assert len(own.right) < ts.num_trees / 1.2


def test_moves_are_those_that_brute_force_finds():
    """A cut explains a change if the trees are alike without its clade, which both must have."""
    ts = simulate(recombination_rate=1e-4, sequence_length=200)
    sequence = read_genealogies(ts)
    own = sequence.distances("tree")
    moves = find_moves(sequence.trees, own.tree, ~own.censored)

    def cut(tree, node):
        moved, parent = frozenset(tree.samples(node)), tree.parent(node)
        kept = clades(tree, True) - {(frozenset(tree.samples(parent)), tree.time(parent))}
        return moved, frozenset((c if c <= moved else c - moved, time) for c, time in kept)

    def cuts(tree):
        return {cut(tree, u): tree.time(tree.parent(u)) for u in tree.nodes() if u != tree.root}

    for index, position in enumerate(own.right[:-1]):
        before, after = cuts(ts.at(position - 1)), cuts(ts.at(position))
        shared = before.keys() & after.keys()
        assert (moves.changes[index] == 1) == bool(shared)
        assert moves.sides[index].sum() == len(shared)
        assert all(after[key] == moves.time[index] for key in shared)
    assert {*moves.sides.sum(axis=1)[:-1]} == {0, 1, 2}


def test_masks_ends_and_missing_trees_censor(tmp_path):
    """Catches an edge taken for an event, and a distance that runs across a gap."""
    ts = simulate().delete_intervals([[700, 800]])
    ts.dump(tmp_path / "chr1.trees")
    masks = {"exclude": write(tmp_path / "x.bed", "1 200 300\n"), "region": "chr1:11-950"}
    sequence = read_genealogies(tmp_path / "chr1.trees", **masks)
    for event in ("tree", "topology"):
        own = sequence.distances(event)
        assert own.right[own.censored].tolist() == [200, 700, 950]
        inside = [*range(11, 200), *range(301, 700), *range(801, 950)]
        expected = sorted(set(ends_by_brute_force(ts, event == "tree")).intersection(inside))
        assert own.right[~own.censored].tolist() == expected
        assert own.length.sum() == 740
    assert sequence.design.lengths == (190, 400, 150)
    with pytest.raises(CoalfitError, match="take their files' names"):
        read_genealogies(tmp_path / "chr1.trees", region="2")


def test_a_map_scales_distances_and_masks_what_cannot_recombine(tmp_path):
    path = write(tmp_path / "map.bed", "1 0 300 1e-8\n1 300 400 0\n1 400 500 5e-8\n")
    sequence = read_genealogies(simulate(recombination_rate=0), path)
    assert sequence.mean_rate == pytest.approx(2e-8)
    assert sequence.distances().length == pytest.approx([150, 250])


def test_the_statistic_bins_and_lists_the_distances(tmp_path):
    """Posterior samples average, and the loci of one file are censored at their ends."""
    data = Genealogies((Region("1", (simulate(1), simulate(2))),))
    summary = coalfit.stat("waiting-distances", data, output=tmp_path / "w.json", quiet=True)
    edges = [0, *2 ** np.arange(1, 10), np.inf]
    ends = [[0, *ends_by_brute_force(ts, True)] for ts in data.regions[0].samples]
    expected = [np.histogram(np.diff(own)[:-1], edges)[0] for own in ends]
    assert np.array_equal(Summary.load(tmp_path / "w.json").values[0, 0], np.mean(expected, axis=0))
    assert summary.values[:, 1].sum(axis=1).tolist() == [1, 1]
    joined = Genealogies((Region("x", (simulate(1),), breaks=(400,)),))
    listed = coalfit.stat("waiting-distances", joined, listed=True, quiet=True)
    rows = dict(zip(listed.axes["column"], listed.values.T, strict=True))
    assert (rows["left"] + rows["distance"])[rows["censored"] == 1].tolist() == [400, 600] * 2


def test_abc_learns_a_size_from_the_bins(tmp_path):
    """The distances fall as 1/(N·r). Catches simulations that are measured in another way."""
    flags = {"mutation_rate": 1e-10, "recombination_rate": 1e-8, "seed": 1, "quiet": True}
    design = {"haplotypes": 4, "loci": 1, "locus_length": 100_000}
    coalfit.simulate(CONSTANT, set={"N": 20_000}, output=tmp_path / "x.trees", **design, **flags)
    summary = coalfit.stat("waiting-distances", tmp_path / "x.trees", quiet=True)
    fit = coalfit.infer("abc", summary, model=CONSTANT, simulations=200, rounds=0, jobs=1, **flags)
    assert fit.parameters["N"].estimate == pytest.approx(20_000, rel=0.35)
    flags |= {"stat": "waiting-distances", "simulations": 200, "rounds": 0, "jobs": 1}
    direct = coalfit.infer("abc", tmp_path / "x.trees", model=CONSTANT, **flags)
    assert direct.parameters == fit.parameters


def test_unusable_tree_sequences_are_refused():
    ts = simulate()
    tables = ts.dump_tables()
    tables.time_units = tskit.TIME_UNITS_UNCALIBRATED
    for faulty, message in [
        (tables.tree_sequence(), "Date it in generations"),
        (ts.decapitate(1500), "several roots"),
        (ts.simplify([0, 1, 2, 3, 4, 5, 10]), "ancestor of other nodes"),
        (Genealogies((Region("a", (ts,)), Region("b", (ts.simplify([0, 1]),)))), "differ in their"),
    ]:
        with pytest.raises(CoalfitError, match=message):
            read_genealogies(faulty)
