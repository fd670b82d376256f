"""Summaries along the genome, against brute force over trees and against what was simulated."""

import itertools
import json
import math

import msprime
import numpy as np
import pytest
import tskit
from scipy import integrate

import coalfit
from coalfit.data import Genealogies, Region
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit_landscape import QUANTITIES, recombination, survey
from coalfit_waiting.newick import parse_newick
from helpers import write

LENGTH, WINDOW, LEAST_IBD = 3000, 700, 150
KEPT = np.r_[200:1000, 1100:1300, 2100:2900]
NAMES = [f"{individual}_{copy}" for individual in ("A_1", "A_2", "B_1") for copy in (1, 2)]
PAIRS = {
    "A": list(itertools.combinations(range(4), 2)),
    "B@300": [(4, 5)],
    "A,B@300": list(itertools.product(range(4), (4, 5))),
    "A_1_2,B_1_1": [(1, 4)],
}


def two_populations(seed):
    demography = msprime.Demography()
    for name in "ABC":
        demography.add_population(name=name, initial_size=1000)
    demography.add_population_split(800, derived=["A", "B"], ancestral="C")
    samples = [msprime.SampleSet(2, "A"), msprime.SampleSet(1, "B", time=300)]
    return msprime.sim_ancestry(
        samples,
        demography=demography,
        sequence_length=LENGTH,
        recombination_rate=1e-6,
        random_seed=seed,
    )


def at_each_base(ts):
    trees = ts.aslist()
    return [trees[k] for k in np.searchsorted(list(ts.breakpoints()), KEPT, "right") - 1]


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """Five samples with empty flanks and a gap, under a mask, and each one's tree at each base."""
    spans = [[200, 1300], [2100, 2900]]
    samples = [two_populations(seed).keep_intervals(spans) for seed in range(1, 6)]
    mask = write(tmp_path_factory.mktemp("mask") / "x.bed", "7\t1000\t1100\n")
    data = Genealogies((Region("7", tuple(samples)),), selection=Selection(exclude=mask))
    options = {"pair": "A_1_2,B_1_1", "min_ibd_length": LEAST_IBD, "position": "chr7:2500"}
    trees = list(map(at_each_base, samples))
    return survey(data, WINDOW, QUANTITIES, level=0.8, **options).files, trees


def by_window(per_base):
    """[sample, window] from [sample, kept base]."""
    masks = [KEPT // WINDOW == window for window in np.unique(KEPT // WINDOW)]
    return np.transpose([np.mean(np.array(per_base)[:, mask], axis=1) for mask in masks])


def assert_summarises(rows, values, rel=1e-5):
    expected = np.vstack([np.nanmean(values, axis=0), np.nanquantile(values, [0.1, 0.9], axis=0)])
    assert np.array([row[-3:] for row in rows]) == pytest.approx(expected.T, rel=rel)


def test_times_and_lengths(surveyed):
    files, trees = surveyed
    places = [row[:3] for row in files["tmrca.tsv"].rows]
    assert places == [
        ["7", *span] for span in [(200, 700), (700, 1300), (2100, 2800), (2800, 2900)]
    ]
    roots = [[tree.time(tree.root) for tree in own] for own in trees]
    assert_summarises(files["tmrca.tsv"].rows, by_window(roots))
    lengths = [[tree.total_branch_length for tree in own] for own in trees]
    assert_summarises(files["branch-length.tsv"].rows, by_window(lengths))
    for name, pairs in PAIRS.items():
        times = [[sum(t.tmrca(*p) for p in pairs) / len(pairs) for t in own] for own in trees]
        rows = [row for row in files["pairwise-times.tsv"].rows if row[3] == name]
        assert_summarises(rows, by_window(times))


def test_recombination_rate_counts_changes_within_unbroken_stretches():
    spans = [[200, 1000], [1100, 1300], [2100, 2900]]
    samples = [two_populations(seed).keep_intervals(spans).simplify(range(4)) for seed in (1, 2, 3)]
    data = Genealogies((Region("7", tuple(samples)),))
    rows = survey(data, WINDOW, level=0.8).files["recombination-rate.tsv"].rows
    changes = [np.isin(KEPT, list(ts.breakpoints())) & ~np.isin(KEPT, spans) for ts in samples]
    lengths = [[tree.total_branch_length for tree in at_each_base(ts)] for ts in samples]
    plain = by_window(changes) / by_window(lengths)
    visible = plain[:, 0].mean() / rows[0][3]
    assert 0.6 < visible < 0.9
    assert_summarises(rows, plain / visible, rel=1e-4)


def test_coalescence_rates_are_events_over_exposure(surveyed):
    """Times within an epoch are known to a sixteenth of it, hence the tolerance."""
    files, trees = surveyed
    times = np.array([[[t.tmrca(*p) for p in PAIRS["A,B@300"]] for t in own] for own in trees])
    rows = [row for row in files["coalescence-rate-overall.tsv"].rows if row[0] == "A,B@300"]
    assert rows[0][2] > 300 >= rows[0][1]
    for row in rows[:-1]:
        start, end = max(row[1], 300), row[2]
        events, exposure = (start <= times) & (times < end), np.clip(times, start, end) - start
        rates = events.sum(axis=(1, 2)) / exposure.sum(axis=(1, 2))
        assert_summarises([row], rates[:, None], rel=0.04)
    local = [r for r in files["coalescence-rate.tsv"].rows if r[3:6] == rows[-4][:3]]
    start, end = max(rows[-4][1], 300), rows[-4][2]
    events, exposure = (start <= times) & (times < end), np.clip(times, start, end) - start
    assert_summarises(local, by_window(events.sum(axis=2)) / by_window(exposure.sum(axis=2)), 0.1)


def test_segments_identical_by_descent(surveyed):
    files, trees = surveyed
    pairs = list(itertools.combinations(range(6), 2))
    shared = np.zeros((len(trees), len(pairs), len(KEPT)))
    for (k, own), (p, pair) in itertools.product(enumerate(trees), enumerate(pairs)):
        ancestors = np.array([tree.mrca(*pair) for tree in own])
        run = np.cumsum((np.diff(ancestors, prepend=-1) != 0) | (np.diff(KEPT, prepend=0) > 1))
        shared[k, p] = (np.bincount(run)[run] >= LEAST_IBD) * own[0].tree_sequence.nodes_time[
            ancestors
        ]
    assert_summarises(files["ibd.tsv"].rows, by_window((shared > 0).mean(axis=1)))
    listed = np.zeros(shared.shape[1:], int)
    for _, start, end, one, other, support, time in files["ibd-segments.tsv"].rows:
        cells = pairs.index((NAMES.index(one), NAMES.index(other))), (start <= KEPT) & (KEPT < end)
        listed[cells] += 1
        own = shared[:, *cells]
        assert (support, time) == pytest.approx(((own > 0).mean(), own[own > 0].mean()), rel=1e-5)
    assert np.array_equal(listed, (shared > 0).sum(axis=0) >= 3)
    assert 0.2 < listed.mean() < 0.98


def test_local_trees_are_those_at_the_position(surveyed):
    files, trees = surveyed
    for text, own in zip(files["tree-7-2500.nwk"].split(), trees, strict=True):
        tree = own[np.searchsorted(KEPT, 2499)]
        expected = tree.as_newick(node_labels=dict(enumerate(NAMES)), precision=9)
        assert branches(text) == pytest.approx(branches(expected), abs=1e-4)


def branches(newick):
    """The length above each set of tips."""
    nodes = parse_newick(newick, "the tree")
    tips = {}
    for node in reversed(nodes):
        tips[node] = frozenset().union(*(tips[child] for child in node.children)) or {node.name}
    return {frozenset(tips[node]): node.length for node in nodes if node.parent}


def with_mutations(root_time, *mutations):
    """((0, 1) at 100, 2) at `root_time`. A mutation is a position, a node and an allele."""
    tables = tskit.TableCollection(10)
    tables.nodes.set_columns([1, 1, 1, 0, 0], [0, 0, 0, 100, root_time])
    tables.edges.set_columns([0] * 4, [10] * 4, [3, 3, 4, 4], [0, 1, 2, 3])
    for position, own in itertools.groupby(mutations, lambda mutation: mutation[0]):
        site = tables.sites.add_row(position, "x")
        for _, node, allele in own:
            tables.mutations.add_row(site, node, allele)
    return tables.tree_sequence()


def test_allele_ages_mix_the_branches_of_the_samples_that_agree():
    samples = (
        with_mutations(200, (2, 3, "G"), (5, 0, "T"), (5, 2, "T"), (7, 4, "C")),
        with_mutations(500, (2, 3, "G"), (5, 0, "T")),
        with_mutations(900, (2, 2, "A"), (5, 0, "T")),
    )
    data = Genealogies((Region("1", samples),))
    first, second = survey(data, quantities=["allele-ages"]).files["allele-ages.tsv"].rows
    # Half of U(100, 200) and half of U(100, 500): the density starts at 1/160 and ends at 1/800.
    assert (first[:5], second[:5]) == (["1", 2, 3, "G", 2], ["1", 5, 6, "T", 1])
    assert first[5:] == pytest.approx([2 / 3, 225, 104, 480], rel=1e-5)
    assert second[5:] == pytest.approx([2 / 3, 50, 2.5, 97.5], rel=1e-5)


def test_known_mutation_times_are_the_ages():
    ts = msprime.sim_mutations(two_populations(1), 1e-6, discrete_genome=False, random_seed=1)
    rows = coalfit.landscape(ts, quantity="allele-ages").files["allele-ages.tsv"].rows
    assert [row[4] for row in rows] == ts.genotype_matrix().sum(axis=1).tolist()
    assert np.array([row[-3:] for row in rows]).T == pytest.approx(
        np.tile(ts.mutations_time, (3, 1)), rel=1e-5
    )


def test_the_hidden_length_matches_quadrature():
    lower, upper, rate = np.array([0, 0, 0, 1.0]), np.array([1, 1, 3, 3.0]), 0.7

    def rejoins(t, u):
        return rate * math.exp(-rate * (2 * (t - u) + min(t, 1) - min(u, 1)))

    expected = sum(
        integrate.dblquad(rejoins, a, b, lambda u: u, b, epsabs=1e-5)[0]
        for a, b in zip(lower, upper, strict=True)
    )
    found = recombination._hidden_length(lower, upper, np.array([0, 3.0]), np.array([0, 3 * rate]))
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("diploids", "length"), [(1, 2e7), (8, 5e6)])
def test_rates_match_the_simulation(diploids, length):
    """Over 5,000 changes, so 5% is 3 s.e. The plain count would be 33% and 20% too low."""
    ts = msprime.sim_ancestry(
        diploids,
        population_size=1e4,
        sequence_length=length,
        recombination_rate=1e-8,
        model="smc_prime",
        random_seed=1,
    )
    files = coalfit.landscape(ts, window=length, quantity="all", min_ibd_length=length).files
    assert files["recombination-rate.tsv"].rows[0][3] == pytest.approx(1e-8, rel=0.05)
    middle = [row[3] for row in files["coalescence-rate-overall.tsv"].rows[5:]]
    assert np.mean(middle) == pytest.approx(1 / 2e4, rel=0.15)


def test_the_recombination_rate_allows_for_populations_that_cannot_meet():
    """About 4,000 changes. Taking all lineages as one population would give 15% too little."""
    demography = msprime.Demography.isolated_model([1e4] * 3)
    demography.add_population_split(40_000, derived=[0, 1], ancestral=2)
    rates = {"recombination_rate": 1e-8, "model": "smc_prime", "random_seed": 1}
    ts = msprime.sim_ancestry({0: 2, 1: 2}, demography=demography, sequence_length=4e6, **rates)
    rows = coalfit.landscape(ts, window=4e6).files["recombination-rate.tsv"].rows
    assert rows[0][3] == pytest.approx(1e-8, rel=0.06)


def test_the_command_writes_tables_and_figures_for_unlinked_loci(tmp_path):
    model = write(
        tmp_path / "m.yaml",
        "time_units: generations\ndemes: [{name: A, epochs: [{start_size: 9000}]}]",
    )
    rates = {"mutation_rate": 2e-8, "recombination_rate": 2e-8, "seed": 1}
    path = tmp_path / "x.trees"
    coalfit.simulate(model, haplotypes=4, loci=3, locus_length=5000, output=path, **rates)
    out = tmp_path / "out"
    coalfit.landscape(path, window=3000, quantity="all", position="x2:1", output=out)
    rows = [line.split("\t") for line in (out / "tmrca.tsv").read_text().splitlines()]
    assert [row[:3] for row in rows[2:4]] == [["x1", "3000", "5000"], ["x2", "0", "3000"]]
    assert len(list((out / "figures").iterdir())) == len(QUANTITIES) + 1
    mean = json.loads((out / "result.json").read_text())["means"]["Pairwise time (generations): A"]
    assert mean == pytest.approx(tskit.load(path).diversity(mode="branch") / 2)
    summary = coalfit.stat("landscape", path, window=3000)
    assert summary.values[:, 0, 0] == pytest.approx([float(r[3]) for r in rows[1:]], rel=1e-5)


def test_other_clocks_and_unfinished_trees():
    tables = two_populations(1).simplify([0, 1, 2]).dump_tables()
    expected = coalfit.landscape(tables.tree_sequence()).files["tmrca.tsv"].rows[0][3]
    tables.nodes.time *= 1e-8
    tables.time_units = "mutations per base"
    dated = coalfit.landscape(tables.tree_sequence(), mutation_rate=1e-8)
    assert dated.files["tmrca.tsv"].rows[0][3] == pytest.approx(expected)
    assert "TMRCA (mutations per base)" in str(coalfit.landscape(tables.tree_sequence()))
    ts = two_populations(2)
    roots = [tree.time(tree.root) for tree in ts.trees()]
    cut = coalfit.landscape(ts.decapitate(np.median(roots) + 1), window=LENGTH)
    assert cut.files["tmrca.tsv"].rows[0][3] < np.median(roots) + 1
    assert "no common ancestor" in cut.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair": "A_1_1,A_9_1"}, 'no haplotype "A_9_1"'),
        ({"position": "1:3001"}, "within 1-3000"),
        ({"position": "2:5"}, "name one of the contigs"),
        ({"region": "1:5000-6000"}, "No position with a genealogy"),
    ],
)
def test_requests_that_do_not_fit_are_refused(options, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.landscape(two_populations(1), **options)
