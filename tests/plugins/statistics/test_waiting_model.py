"""The analytical MS-SMC', against reference values, theory, quadrature and msprime."""

import json
import math
import os
import runpy
import subprocess
import sys

import msprime
import numpy as np
import pytest
import tskit

import coalfit
from coalfit import CoalfitError
from coalfit.data import Genealogies, Region
from coalfit_waiting import SpeciesTree, embed, expected_distances, read_genealogies
from coalfit_waiting.expectations import event_lengths
from coalfit_waiting.sequence import EVENTS
from helpers import EXAMPLES, PUBLIC_DATA, graph, needs_public_data, write

AWKWARD = graph("""
demes:
  - {name: A, epochs: [{start_size: 900, end_time: 2500}, {start_size: 200, end_time: 700},
                       {start_size: 2000}]}
  - {name: B, ancestors: [A], start_time: 1500, epochs: [{start_size: 500, end_time: 400}]}
  - {name: C, ancestors: [B], epochs: [{start_size: 1500}]}
  - {name: D, ancestors: [B], epochs: [{start_size: 300}]}
  - {name: ghost, ancestors: [A], start_time: 1000, epochs: [{start_size: 10}]}
""")
"""Changes of size, a deme that buds from a living one, and a ghost."""
AWKWARD_SAMPLES = [("A", 2, 0), ("A", 1, 900), ("C", 2, 0), ("D", 2, 100)]


def simulate(history, samples, **options):
    sets = [msprime.SampleSet(count, name, age, ploidy=1) for name, count, age in samples]
    demography = msprime.Demography.from_demes(history)
    return msprime.sim_ancestry(sets, demography=demography, **{"random_seed": 1, **options})


def newick(nodes, node=None):
    node = node or nodes[-1]
    children = [newick(nodes, own) for own in nodes if own["parent"] == node["id"]]
    text = (f"({','.join(children)})" if children else "") + (node["name"] or f"n{node['id']}")
    text += f"[&Ne={node['Ne']}]" if "Ne" in node else ""
    above = node["parent"]
    return text + (";" if above is None else f":{nodes[above]['time'] - node['time']!r}")


@needs_public_data
def test_the_six_reference_cases():
    reference = json.loads((PUBLIC_DATA / "reference" / "ms-smc.json").read_text())
    assert len(reference["cases"]) == 6
    for case in reference["cases"].values():
        nodes, tree = case["genealogy"], SpeciesTree.from_newick(newick(case["species_tree"]))
        own = embed(tree, newick(nodes), case["imap"])
        found = {f"p_{key}": value for key, value in own.probabilities()._asdict().items()}
        distances = own.expected_distances(reference["recombination_rate"])
        found |= {f"e_dist_{key}": value for key, value in distances._asdict().items()}
        for source in ("ipcoal", "independent_exact"):
            expected = {key: case[source][key] for key in found if case[source].get(key)}
            assert {key: found[key] for key in expected} == pytest.approx(expected, rel=1e-10)

        clades = [{node["name"]} - {None} for node in nodes]
        for node in nodes[:-1]:
            clades[node["parent"]] |= clades[node["id"]]
        branches = [own.probabilities(clade) for clade in clades[:-1]]
        if case["ipcoal"]["p_no_change"]:
            unchanged = [[p.no_change for p in branches], [1 - p.topology_change for p in branches]]
            keys = "p_no_change_given_branch", "p_topology_unchanged_given_branch"
            np.testing.assert_allclose(unchanged, [case["ipcoal"][k] for k in keys], rtol=1e-10)
        if point := case["ipcoal"].get("branch0_t500"):
            p = own.probabilities("0", 500)
            assert [p.no_change, 1 - p.topology_change] == pytest.approx([*point.values()], 1e-10)
        rows = {
            (
                r["start"],
                r["stop"] or math.inf,
                r["Ne"],
                *(frozenset(clades[e]) for e in r["edges"]),
            )
            for r in case["embedding"]
        }
        ours = [(row.start, row.stop, row.size, *row.branches) for row in own.table]
        assert {frozenset(row) for row in ours} == set(map(frozenset, rows))


@pytest.mark.parametrize("size", [1e-3, 1, 1e4, 1e12])
@pytest.mark.parametrize("height", [1e-2, 1e4, 1e10])
def test_two_tips_at_any_scale(size, height):
    """A pair's tree is unchanged with chance (1 − (1 − e^−x)/x)/2, where x = height/N."""
    own = embed(SpeciesTree.from_newick("A;", size), f"(A_1:{height},A_2:{height});")
    x = height / size
    expected = (1 + math.expm1(-x) / x) / 2
    assert own.probabilities() == pytest.approx((expected, 1 - expected, 0), abs=1e-13)
    assert own.expected_distances(1e-8).topology_change == math.inf


def test_rare_changes_keep_their_precision():
    """Catches overflow, and taking a chance of 1e-12 as 1 less the chance of no change.

    Only a cut within a few N of the split escapes its own branch: 2N of each branch's length.
    """
    own = embed(SpeciesTree.from_newick("(A:1e12,B:1e12);", 1), f"(A:{1e12 + 1},B:{1e12 + 1});")
    past = math.exp(-1)
    per_branch = 2 * (1 + past) / 2 + (1 + (1 - past)) / 2
    assert own.probabilities().tree_change == pytest.approx(per_branch / (1e12 + 1), rel=1e-12)


def by_quadrature(own, clade, parent, sibling, time, steps=20_000):
    """Lets a loose lineage join each branch of the table's rows in turn, by the midpoint rule."""
    loose, same, related = 1.0, 0.0, 0.0
    for row in own.table:
        carriers = [branch for branch in row.branches if branch >= clade]
        if carriers and row.stop > time:
            start = max(row.start, time)
            edges = np.linspace(0, min(row.stop - start, 80 * row.size), steps + 1)
            hazard = len(row.branches) / (2 * row.size)
            each = loose * np.exp(-hazard * (edges[1:] + edges[:-1]) / 2).mean() * edges[-1]
            each /= 2 * row.size
            same += each * (clade in row.branches)
            related += each * len({clade, parent, sibling}.intersection(row.branches))
            loose *= math.exp(-hazard * edges[-1])
    return same, 1 - same, 1 - related


def test_times_branches_and_the_tree_agree_with_quadrature():
    """Catches a wrong sibling, a wrong path through the demes, and a wrong weight of a branch."""
    tree = simulate(AWKWARD, AWKWARD_SAMPLES, random_seed=3).first()
    own, total = embed(SpeciesTree.from_demes(AWKWARD), tree), np.zeros(3)
    for node in set(tree.nodes()) - {tree.root}:
        clade, parent = (frozenset(tree.samples(u)) for u in (node, tree.parent(node)))
        time = tree.time(node) + 0.3 * tree.branch_length(node)
        expected = by_quadrature(own, clade, parent, parent - clade, time)
        assert own.probabilities(clade, time) == pytest.approx(expected, abs=2e-5)
        times = tree.time(node) + (np.arange(100) + 0.5) / 100 * tree.branch_length(node)
        mean = np.mean([own.probabilities(clade, time) for time in times], axis=0)
        assert own.probabilities(clade) == pytest.approx(mean, abs=5e-4)
        total += np.multiply(own.probabilities(clade), tree.branch_length(node))
    assert own.probabilities() == pytest.approx(total / tree.total_branch_length, rel=1e-12)


@pytest.mark.parametrize("model", ["smc_prime", "hudson"])
def test_events_come_at_their_expected_rates(model):
    """Each count is Poisson about its expectation: 4 deviations are 3% to 6%."""
    options = {"sequence_length": 1, "recombination_rate": 1.5e-3, "discrete_genome": False}
    loci = simulate(
        AWKWARD, AWKWARD_SAMPLES, model=model, record_full_arg=True, num_replicates=500, **options
    )
    sequence = read_genealogies(Genealogies([Region(str(i), (ts,)) for i, ts in enumerate(loci)]))
    tree, own = SpeciesTree.from_demes(AWKWARD), sequence.stretches
    for event, level in EVENTS.items():
        expected = 1.5e-3 * own.length @ event_lengths(tree, sequence, own.tree, event)
        assert abs((own.ending >= level).sum() - expected) < 4 * math.sqrt(expected), event
    changes = sequence.distances("tree")
    exposure = np.sum(changes.length / expected_distances(tree, sequence, 1.5e-3))
    assert exposure == pytest.approx(np.sum(~changes.censored), rel=0.04)


def test_hundreds_of_tips_in_a_deep_tree():
    """Species that never mix change as they would alone, so their change lengths add up."""
    tree = SpeciesTree.from_newick("(A:1e9,B:1e9);", 100)
    ts = simulate(tree.graph, [("A", 300, 0), ("B", 300, 0)])
    whole = 1 / embed(tree, ts.first()).expected_distances(1).topology_change
    alone = [embed(tree, ts.simplify(own).first()) for own in np.split(ts.samples(), 2)]
    parts = [1 / own.expected_distances(1).topology_change for own in alone]
    assert whole == pytest.approx(sum(parts), rel=1e-9)
    assert whole > 100


def test_compiled_equals_uncompiled(tmp_path):
    options = {"sequence_length": 300, "recombination_rate": 2e-5, "record_full_arg": True}
    simulate(AWKWARD, AWKWARD_SAMPLES, **options).dump(tmp_path / "x.trees")
    write(tmp_path / "x.yaml", str(AWKWARD))
    script = """
import json, tskit
from coalfit_mssmc.likelihood import Likelihood
from coalfit_waiting import SpeciesTree, embed, read_genealogies
tree, sequence = SpeciesTree.from_demes(folder + "/x.yaml"), read_genealogies(folder + "/x.trees")
likelihoods = [Likelihood.of(sequence, name) for name in ("full", "combined")]
own = embed(tree, tskit.load(folder + "/x.trees").first())
values = [*(own(tree, 2e-5) for own in likelihoods), *own.probabilities(0)]
values += own.probabilities(0, 1)
values += [*sequence.tally.values(), *likelihoods[0].support.youngest[0].tolist()]
"""
    script = f"folder = {str(tmp_path)!r}{script}"
    plain = subprocess.check_output(
        [sys.executable, "-W", "error", "-c", f"{script}print(json.dumps(values))"],
        env={**os.environ, "NUMBA_DISABLE_JIT": "1"},
    )
    compiled = runpy.run_path(write(tmp_path / "script.py", script))
    assert compiled["values"] == pytest.approx(json.loads(plain), rel=1e-12)


def test_newick_and_demes_give_one_tree():
    path = EXAMPLES / "species-tree" / "three-species.nwk"
    sizes = {"A": 1e4, "B": 2e4, "C": 8e3, "A_B": 1.5e4, "A_C": 2.5e4}
    bare = SpeciesTree.from_newick("[&R] (('A':2e4,B:20000.001)97:3e4,\nC:5e4):0;", sizes)
    for tree in (SpeciesTree.from_demes(path), bare):
        expected = [(5e4, math.inf, 2.5e4), (2e4, 5e4, 1.5e4), (0, 2e4, 1e4), (0, 2e4, 2e4)]
        np.testing.assert_allclose([own[1:] for own in tree.segments[:4]], expected, rtol=1e-6)


def test_a_tree_without_sizes_leaves_its_times_free(tmp_path):
    """Catches substitutions per site taken for generations."""
    model = coalfit.load_model(write(tmp_path / "t.tre", "((A:0.01,B:0.01):0.02,C:0.03);"))
    assert {"T_A_B", "T_A_C", "N_C"} <= {parameter.name for parameter in model.prior.free}
    assert "not taken for generations" in model.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((A,B),C", "ends before"),
        ("(A,B));", r'line 1, at "\)": this is not Newick'),
        ("(A,\nB c);", 'line 2, at "c"'),
        ("(A:1,B:x);", "a branch length"),
        ("(A[&Ne=-1],B);", "a size must"),
        ("(A,B);\n(A,B);", "line 2.*second tree"),
        ("(A,A);", "Name each once"),
        ("(A,B-2);", "cannot name a deme"),
        ("(A[&Ne=1]:1,B[&Ne=1])[&Ne=1];", '"B" has no length'),
        ("", "ends before"),
    ],
)
def test_faults_in_newick_are_named(text, message, tmp_path):
    with pytest.raises(CoalfitError, match=f"t.nwk.*{message}"):
        coalfit.load_model(write(tmp_path / "t.nwk", text))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("}\nmigrations: [{demes: [A, B], rate: 1e-5}]", "migration from"),
        ("}\npulses: [{sources: [A], dest: B, time: 5, proportions: [0.1]}]", "a pulse into B"),
        (", epochs: [{start_size: 5, end_size: 9}]}", "changes its size"),
        (", epochs: [{selfing_rate: 0.5}]}", "selfs"),
    ],
)
def test_histories_that_are_no_species_tree_are_refused(more, message):
    text = "defaults: {epoch: {start_size: 9}}\ndemes:\n- {name: A}\n"
    with pytest.raises(CoalfitError, match=message):
        SpeciesTree.from_demes(graph(f"{text}- {{name: B, ancestors: [A], start_time: 10{more}"))


def test_genealogies_that_have_no_probability_are_refused():
    tree = SpeciesTree.from_newick("(A:100,B:100);", 50)
    with pytest.raises(CoalfitError, match=r"B and A coalesce 99 generations ago.*until 100"):
        embed(tree, "((A_1:99,B:99):10,A_2:109);")
    with pytest.raises(CoalfitError, match="polytomy"):
        embed(tree, "(A_1:200,A_2:200,B:200);")
    with pytest.raises(CoalfitError, match="several roots"):
        embed(tree, next(tskit.Tree.generate_comb(3).tree_sequence.decapitate(1.5).trees()))
    with pytest.raises(CoalfitError, match="runs from 0 to 100"):
        embed(tree, "(A:100,B:100);").probabilities("A", 101)
