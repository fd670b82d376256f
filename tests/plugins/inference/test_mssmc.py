"""The MS-SMC' likelihoods against quadrature, and fits against the truth."""

import itertools
import json
import math

import msprime
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import coalfit
from coalfit import CoalfitError
from coalfit.data import Genealogies, Region
from coalfit_mssmc.likelihood import Likelihood
from coalfit_mssmc.plots import draw_lines
from coalfit_mssmc.slices import Slice
from coalfit_waiting import SpeciesTree, embed, read_genealogies
from helpers import EXAMPLES, TWO_POPULATIONS, cli, write

THREE = EXAMPLES / "species-tree" / "three-species.nwk"
TOPOLOGY = EXAMPLES / "species-tree" / "topology.nwk"
TREE = SpeciesTree.from_demes(THREE)
TRUTH = {**coalfit.load_model(THREE).prior.constants, "recombination_rate": 1e-8}
ALONE = SpeciesTree.from_newick("A;", 1e4)
ONE_SIZE = "time_units: generations\nparameters: {N: 'loguniform(1e2, 1e6)'}\n"
ONE_SIZE += "demes: [{name: A, epochs: [{start_size: N}]}]"
FAST = {"chains": 0, "grid": 0, "starts": 1}


def simulate(loci=1, length=1e5, tree=TREE, each=2, seed=1, **options):
    living = [deme.name for deme in tree.graph.demes if not deme.end_time]
    replicates = msprime.sim_ancestry(
        [msprime.SampleSet(each, name, ploidy=1) for name in living],
        demography=msprime.Demography.from_demes(tree.graph),
        sequence_length=length,
        num_replicates=loci,
        random_seed=seed,
        **{"recombination_rate": 1e-8, **options},
    )
    return Genealogies(tuple(Region(f"chr{i + 1}", (ts,)) for i, ts in enumerate(replicates)))


def infer(data, model=THREE, **options):
    return coalfit.infer("mssmc", data, model=model, **{"seed": 1, "quiet": True, **options})


def coalescent_density(own):
    total, sizes = 0.0, {}
    for row in own.table:
        if len(row.branches) > 1:
            total -= math.comb(len(row.branches), 2) * (row.stop - row.start) / (2 * row.size)
        for branch in row.branches:
            sizes.setdefault(branch, row.size)
    return total - sum(math.log(2 * size) for branch, size in sizes.items() if len(branch) > 1)


def move_density(own, before, after):
    """Integrates over the time of the cut, on each branch whose parent is new after it."""

    def branches(tree):
        nodes = set(tree.nodes()) - {tree.root}
        return {(u, frozenset(tree.samples(u))): tree.parent(u) for u in nodes}

    (old,), (new,) = (
        set(a.nodes()) - set(b.nodes()) for a, b in [(before, after), (after, before)]
    )
    joined, total = after.time(new), 0.0
    for (node, clade), parent in branches(before).items():
        if parent == old and branches(after).get((node, clade)) == new:
            edges = np.linspace(before.time(node), min(before.time(old), joined), 2001)
            cuts, hazard = (edges[1:] + edges[:-1]) / 2, 0
            for row in own.table:
                if row.start <= joined and any(branch >= clade for branch in row.branches):
                    overlap = np.maximum(min(row.stop, joined) - np.maximum(row.start, cuts), 0)
                    hazard, size = hazard + overlap * len(row.branches) / (2 * row.size), row.size
            total += np.exp(-hazard).mean() * (edges[-1] - edges[0]) / (2 * size)
    return math.log(total)


def test_each_likelihood_equals_its_definition():
    """Catches a lost first tree, a last distance taken for an event, and any wrong density."""
    ts = simulate(length=3e4, discrete_genome=False, model="smc_prime").regions[0].samples[0]
    trees, rate = ts.aslist(), 1.3e-8
    embeddings = [embed(TREE, tree) for tree in trees]
    spans = np.array([tree.span for tree in trees])
    _, changing, rearranging = 1 / np.transpose([e.expected_distances(rate) for e in embeddings])
    moves = [
        math.log(rate) + move_density(*own)
        for own in zip(embeddings, trees, trees[1:], strict=False)
    ]
    new = np.array([a.rank() != b.rank() for a, b in itertools.pairwise(trees)])
    first = np.flatnonzero(np.r_[True, new])
    expected = {
        "full": coalescent_density(embeddings[0]) + sum(moves) - changing @ spans,
        "tree": np.log(changing[:-1]).sum() - changing @ spans,
        "topology": np.log(rearranging[first[:-1]]).sum()
        - rearranging[first] @ np.add.reduceat(spans, first),
        "topology-path": np.log(rearranging[:-1][new]).sum() - rearranging @ spans,
    }
    expected["combined"] = expected["tree"] + expected["topology"]
    assert 5 < new.sum() < len(new) - 5
    for name, value in expected.items():
        likelihood = Likelihood.of(read_genealogies(ts), name)
        assert likelihood(TREE, rate) == pytest.approx(value, abs=1e-4), name
    assert likelihood(SpeciesTree.from_newick("(A:1e6,B:1e6,C:1e6);", 1e4), rate) == -math.inf


def test_the_chains_sample_the_posterior_up_to_its_edge(tmp_path):
    """Against a grid, with few data so that priors count, and an edge that is curved in the search.

    With 1,200 effective samples the median's level is good to 0.014, and each bound's to 0.005.
    Catches a wrong Jacobian, a lost prior, a wrong proposal ratio and a wall that cuts too much.
    """
    text = "time_units: generations\nparameters: {N: 'gamma(4, 2000)', T: 'gamma(3, 8000)'}\n"
    text += "defaults: {epoch: {start_size: N}}\ndemes: [{name: X, epochs: [{end_time: T}]}, "
    text += "{name: A, ancestors: [X]}, {name: B, ancestors: [X]}]"
    data = simulate(4, 1, SpeciesTree.from_newick("(A:2e4,B:2e4);", 1e4), each=1)
    times = np.array([region.samples[0].max_root_time for region in data.regions])
    options = {"recombination_rate": 1e-15, "calibrate": False, "effective_samples": 1200}
    fit = infer(data, write(tmp_path / "m.yaml", text), grid=0, starts=1, jobs=1, **options)
    size, split = np.meshgrid(np.linspace(1, 5e4, 800), np.linspace(1, times.min(), 800))
    density = np.exp(-(times.sum() - 4 * split) / (2 * size)) / size**4
    density *= stats.gamma.pdf(size, 4, scale=2000) * stats.gamma.pdf(split, 3, scale=8000)
    for name, grid in (("N", size), ("T", split)):
        own = fit.parameters[name]
        levels = [
            density[grid <= q * 1.000001].sum() / density.sum()
            for q in (own.low, own.estimate, own.high)
        ]
        assert levels[1] == pytest.approx(0.5, abs=0.045)
        assert levels[::2] == pytest.approx([0.025, 1 if name == "T" else 0.975], abs=0.016)
    assert fit.parameters["T"].high == pytest.approx(times.min())
    assert fit.details["maximum_likelihood"] == pytest.approx(
        {"N": (times - times.min()).mean() / 2, "T": times.min()}, rel=0.02
    )


@pytest.fixture(scope="module")
def three_species():
    return simulate(8)


def test_three_species_are_recovered_from_their_topology(three_species, tmp_path):
    """The truth lies within 1.75 half-widths, or 3.4 deviations. Wrong topologies lose."""
    other = write(tmp_path / "other.nwk", "((A,C),B);")
    options = {"effective_samples": 60, "chains": 2, "grid": 3, "starts": 2, "jobs": 1}
    fit = infer(three_species, [other, TOPOLOGY], output=tmp_path / "out", **options)
    assert (fit.best_model, fit.warnings) == ("topology", [])
    assert fit.models["other"]["aic"] > fit.models["topology"]["aic"] + 100
    for name, truth in TRUTH.items():
        own = fit.parameters[name]
        assert own.low - own.estimate < (truth - own.estimate) / 1.75 < own.high - own.estimate
        assert own.high - own.low < 1.2 * truth, name
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert stored["chains"]["converged"]
    figures = {path.stem for path in (tmp_path / "out" / "figures").iterdir()}
    assert figures >= {"distances", "likelihood-surfaces", "traces", "posteriors"}
    fitted = SpeciesTree.from_demes(tmp_path / "out" / "model.yaml")
    height = Likelihood.of(read_genealogies(three_species))(fitted, fit.history.recombination_rate)
    assert height == pytest.approx(fit.models["topology"]["log_likelihood"], abs=1e-6)
    rows = (tmp_path / "out" / "surfaces.tsv").read_text().splitlines()[1:]
    assert height - 1e-6 <= max(float(row.split("\t")[4] or "-inf") for row in rows) < height + 3


def test_intervals_allow_for_lineages_that_return(tmp_path):
    """Under the full coalescent, the estimates scatter as the widened intervals say.

    Twice the drop to the truth, over the factor, is χ² with mean 1: good to 0.22 in 40 fits.
    """
    model, errors, factors = write(tmp_path / "m.yaml", ONE_SIZE), [], []
    for seed in range(1, 41):
        data = simulate(2, 3e5, ALONE, 4, seed)
        fit = infer(data, model, recombination_rate=1e-8, jobs=1, **FAST)
        best, factor = fit.details["maximum_likelihood"]["N"], fit.details["variance_factor"]
        likelihood = Likelihood.of(read_genealogies(data))
        drop = likelihood(SpeciesTree.from_newick("A;", best), 1e-8) - likelihood(ALONE, 1e-8)
        errors.append(2 * drop / factor)
        factors.append(factor)
    assert np.mean(errors) == pytest.approx(1, abs=0.55)
    assert np.mean(factors) > 1.3
    markov = infer(simulate(40, 1e5, ALONE, 4, model="smc_prime"), model, **FAST)
    assert markov.details["variance_factor"] < 1.4


def test_the_allowance_reaches_past_the_blocks_of_a_long_contig(tmp_path):
    """The ancestor's size varies about 3 times as much as claimed here, and blocks show 1.6."""
    tree, model = (
        SpeciesTree.from_newick("(A:4e4,B:4e4);", 1e4),
        write(tmp_path / "m.nwk", "(A,B);"),
    )
    fits = [infer(simulate(1, 1e6, tree, 6, seed), model, **FAST) for seed in range(1, 9)]
    assert 2 < np.mean([fit.details["variance_factor"] for fit in fits]) < 4


def test_a_change_of_size_is_found(tmp_path):
    """The likelihood jumps in its time, and has no slope that points there."""
    text = ONE_SIZE.replace("N}]", "N, end_time: T}, {start_size: M}]")
    text = text.replace("{N:", "{T: 'loguniform(1e2, 1e6)', M: 'loguniform(1e2, 1e6)', N:")
    model, truth = (
        coalfit.load_model(write(tmp_path / "m.yaml", text)),
        {"T": 6e3, "M": 4e3, "N": 2e4},
    )
    data = simulate(10, 1e5, SpeciesTree.from_demes(model.fix(truth)), 8)
    found = infer(data, model, recombination_rate=1e-8, chains=0, grid=0, jobs=1)
    assert found.details["maximum_likelihood"] == pytest.approx(truth, rel=0.2)


def test_a_map_is_followed_and_its_absence_noticed(tmp_path):
    """The map is twice too high, and its mean is free. 1,800 changes fix that mean to 3%."""
    rates = msprime.RateMap(position=[0, 2e5, 4e5, 5e5], rate=[2e-9, 0, 1e-7])
    data = simulate(2, 5e5, recombination_rate=rates)
    rows = (f"{c} 0 200000 4e-9\n{c} 200000 400000 0\n{c} 400000 500000 2e-7\n" for c in (1, 2))
    path = write(tmp_path / "map.bed", "".join(rows))
    free = infer(data, recombination_map=path, recombination_rate="uniform(1e-9, 1e-6)", **FAST)
    assert free.history.recombination_rate == pytest.approx(0.0104 / 3e5, rel=0.1)
    assert not free.warnings
    fixed = infer(data, recombination_map=path, **FAST)
    assert fixed.history.recombination_rate == pytest.approx(0.0208 / 3e5)
    assert "does not predict" in fixed.warnings[0]


def test_posterior_samples_average(tmp_path):
    """Copies add nothing, and samples that disagree widen the intervals."""
    one, other = (region.samples[0] for region in simulate(2, 3e5).regions)
    one = msprime.sim_mutations(one, 1e-8, random_seed=1)
    files = [tmp_path / f"chr1.{index}.trees" for index in range(3)]
    for file in files:
        one.dump(file)
    single, copies = infer(files[0], **FAST), infer(files, posterior_samples=True, **FAST)
    assert copies.models["three-species"] == pytest.approx(single.models["three-species"])
    assert copies.details["variance_factor"] == pytest.approx(
        single.details["variance_factor"], 0.05
    )
    with pytest.raises(CoalfitError, match="Give --posterior-samples"):
        infer(files)
    faster = simulate(1, 3e5, recombination_rate=1.5e-8).regions[0].samples[0]
    mixed = infer(Genealogies((Region("1", (other, faster)),)), **FAST)
    assert mixed.details["variance_factor"] > 10


def test_a_split_that_rests_on_stray_coalescences_is_reported(tmp_path):
    """Rare gene flow moves the split by many widths of its interval, and leaves distances alone."""
    model = write(tmp_path / "two.nwk", "(A,B);")
    graph = SpeciesTree.from_newick("(A:4e4,B:4e4);", 1e4).graph
    for rate in (0, 2e-7):
        demography = msprime.Demography.from_demes(graph)
        demography.set_symmetric_migration_rate(["A", "B"], rate)
        replicates = msprime.sim_ancestry(
            {"A": 2, "B": 2},
            demography=demography,
            sequence_length=2e5,
            recombination_rate=1e-8,
            num_replicates=5,
            random_seed=1,
        )
        regions = (Region(f"chr{i}", (ts,)) for i, ts in enumerate(replicates))
        fit = infer(Genealogies(tuple(regions)), model, **FAST)
        assert (fit.details["maximum_likelihood"]["T_A_B"] < 3.9e4) == bool(rate)
        assert any("rests on a coalescence" in own for own in fit.warnings) == bool(rate)


def test_posterior_samples_that_disagree_about_a_split_are_reported():
    data = simulate()
    one, older = data.regions[0].samples[0], rescaled(data, lambda time: time * 1.1)
    for samples, count in [((one, one), 0), ((one, older), 2)]:
        fit = infer(Genealogies((Region("1", samples),)), TOPOLOGY, **FAST)
        assert sum("The posterior samples put" in own for own in fit.warnings) == count


def test_a_maximum_that_the_data_do_not_set_is_reported(three_species):
    """No lineage passes through C."""
    fit = infer(three_species, TOPOLOGY, haplotypes="A=2,B=2", **FAST)
    assert any("N_C" in own and "the maximum is arbitrary" in own for own in fit.warnings)
    assert not infer(three_species, TOPOLOGY, **FAST).warnings


def test_one_map_for_several_contigs_is_reported(tmp_path):
    path = write(tmp_path / "map.txt", "position cM\n0 0\n100000 0.1\n")
    for loci in (1, 2):
        fit = infer(simulate(loci), recombination_map=path, **FAST)
        assert any("names no contig" in own for own in fit.warnings) == (loci > 1)


def test_tips_that_miss_the_present_are_reported(tmp_path):
    path = write(tmp_path / "short.nwk", "(A[&Ne=1e4]:40000,B[&Ne=1e4]:39900)[&Ne=1e4];")
    assert "B at 100 generations" in coalfit.load_model(path).notes[0]
    assert not coalfit.load_model(THREE).notes


def test_the_grey_of_a_line_starts_at_its_edge():
    figure = Figure()
    draw_lines(figure, [Slice(("T",), [np.arange(4.0)], np.array([-2, -1, 0, -np.inf]))], 0)
    (grey,) = figure.axes[0].collections[0].get_paths()
    assert set(grey.vertices[:, 0]) == {2, 3}


def test_one_seed_gives_one_result_on_any_workers():
    data, options = simulate(), {"effective_samples": 20, "grid": 0, "starts": 2}
    assert infer(data, jobs=1, **options).parameters == infer(data, jobs=2, **options).parameters


def test_short_chains_and_tight_ranges_are_reported(three_species):
    fit = infer(three_species, recombination_rate="uniform(1e-9, 9e-9)", max_steps=20, grid=0)
    for warning in ("chains did not converge", "bound of the range of recombination_rate"):
        assert any(warning in own for own in fit.warnings)


def rescaled(data, change, units="generations"):
    tables = data.regions[0].samples[0].dump_tables()
    tables.nodes.time, tables.time_units = change(tables.nodes.time), units
    tables.sort()
    return tables.tree_sequence()


def test_times_in_mutations_need_the_mutation_rate(three_species):
    """Their distances need nothing."""
    clocked = rescaled(three_species, lambda time: time * 2e-8, "mutations per base")
    plain = infer(three_species.regions[0].samples[0], **FAST).models["three-species"]
    assert infer(clocked, mutation_rate=2e-8, **FAST).models["three-species"] == pytest.approx(
        plain
    )
    with pytest.raises(CoalfitError, match="Give --mutation-rate"):
        infer(clocked)
    assert coalfit.stat("waiting-distances", clocked).values[0].sum() == clocked.num_trees


def test_what_cannot_be_fitted_is_refused(three_species, tmp_path):
    young = rescaled(three_species, lambda time: time / 2)
    grid = rescaled(simulate(1, 5e5), lambda t: np.ceil(t / 1e4) * 1e4 + t * 1e-9)
    polytomies = msprime.sim_ancestry(20, population_size=5, model="dtwf", random_seed=1)
    for data, model, options, message in [
        (young, THREE, {}, "cannot hold these genealogies.* of 1, lineages of . and . coalesce"),
        (young, TWO_POPULATIONS[1], {}, "migration.yaml: the history has migration"),
        (young, TWO_POPULATIONS[0], {}, 'population "C" has no deme'),
        (polytomies, THREE, {}, "position 0 of 1 has a polytomy"),
        (grid, TOPOLOGY, {}, "--gridded"),
        (simulate(1, 300, recombination_rate=2e-5), THREE, {}, "more than one recombination"),
        (simulate(1, 1), THREE, {"likelihood": "tree"}, "no tree change"),
        (three_species, THREE, {"recombination_rate": 0}, "cannot change"),
        (three_species, TOPOLOGY, {"surface": "N_A,N_b"}, 'Did you mean "N_B"'),
        (three_species, (), {}, "Give --model"),
    ]:
        with pytest.raises(CoalfitError, match=message):
            infer(data, model, **FAST, **options)
    young.dump(tmp_path / "x.trees")
    done = cli("infer", "mssmc", tmp_path / "x.trees", "--model", THREE, "-o", tmp_path / "out")
    assert done.returncode
    assert "cannot hold" in done.stderr
    assert "Traceback" not in done.stderr
    ruled_out = infer(young, [THREE, TOPOLOGY], **FAST)
    assert ruled_out.models["three-species"]["log_likelihood"] is None
