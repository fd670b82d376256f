"""The coalescent simulator against msprime, for each feature alone and together.

Each locus is reduced to its number of sites and the square of that, its sites in each cell of a
coarse joint spectrum, and its pairwise divergences. The null is that both simulators give each of
these one mean. With about 1,500 comparisons in all, the tolerance is 4.75 standard errors, which
is 5% to 10% of the larger means. The last test shows that this catches a real mistake.
"""

import itertools

import msprime
import numpy as np
import pytest
import stdpopsim

import coalfit
from helpers import EXAMPLES, design, graph, per_locus, simulate

SPLIT = """
demes:
  - {name: root, epochs: [{start_size: 8000, end_time: 20000}]}
  - {name: A, ancestors: [root], epochs: [{start_size: 12000}]}
  - {name: B, ancestors: [root], epochs: [{start_size: 3000}]}
"""
GHOST = "  - {name: C, ancestors: [root], epochs: [{start_size: 20000}]}\n"
EVERYTHING = """
demes:
  - {name: root, epochs: [{start_size: 5000, end_time: 30000}, {end_size: 9000, end_time: 20000}]}
  - {name: A, ancestors: [root], epochs: [{start_size: 1000, end_size: 30000}]}
  - {name: ghost, ancestors: [root], epochs: [{start_size: 9000, end_size: 2000}]}
  - {name: old, ancestors: [ghost], start_time: 15000, epochs: [{start_size: 2000, end_time: 3000}]}
  - name: B
    ancestors: [A, old]
    proportions: [0.3, 0.7]
    start_time: 6000
    epochs: [{start_size: 500, end_time: 5500}, {start_size: 7000}]
migrations:
  - {demes: [A, ghost], rate: 0.004, start_time: 9000, end_time: 1000}
  - {source: ghost, dest: B, rate: 0.00005}
pulses:
  - {sources: [old, ghost], dest: A, time: 4000, proportions: [0.2, 0.1]}
"""
CASES = {
    "steps": (
        "A=8",
        "demes: [{name: A, epochs: [{start_size: 20000, end_time: 3000},"
        " {start_size: 900, end_time: 2000}, {start_size: 9000}]}]",
    ),
    "growth": (
        "A=8",
        "demes: [{name: A, epochs: [{start_size: 2000, end_time: 9000}, {end_size: 80000}]}]",
    ),
    "decline": (
        "A=8",
        "demes: [{name: A, epochs: [{start_size: 40000, end_time: 5000}, {end_size: 1000}]}]",
    ),
    "split": ("A=4,B=3", SPLIT),
    "one-way migration": ("A=4,B=3", SPLIT + "migrations: [{source: A, dest: B, rate: 1e-4}]"),
    "high migration": (
        "A=4,B=3",
        SPLIT
        + GHOST
        + "migrations: [{demes: [A, C], rate: 5e-3}, {source: B, dest: C, rate: 1e-4}]",
    ),
    "secondary contact": (
        "A=4,B=3",
        SPLIT + "migrations: [{demes: [A, B], rate: 5e-4, start_time: 1000},"
        " {source: A, dest: B, rate: 1e-3, end_time: 15000}]",
    ),
    "ghost pulse": (
        "A=4,B=3",
        SPLIT + GHOST + "pulses: [{sources: [C], dest: B, time: 500, proportions: [0.3]}]",
    ),
    "pulses at one time": (
        "A=3,B=3,C=2",
        SPLIT + GHOST + "pulses: [{sources: [C], dest: B, time: 50, proportions: [0.6]},"
        " {sources: [B], dest: A, time: 50, proportions: [0.6]}]",
    ),
    "admixture": (
        "A=2,B=2,C=4",
        SPLIT + "  - {name: C, ancestors: [A, B], proportions: [0.2, 0.8],"
        " start_time: 900, epochs: [{start_size: 5000}]}",
    ),
    "ancient samples": ("A=4@7000,B=3", SPLIT + "migrations: [{demes: [A, B], rate: 5e-5}]"),
    "a sampled ancestor": ("root=2,A=2,B=2", SPLIT),
    "everything": ("A=3,B=3,old=2", EVERYTHING),
}


def measures(loci):
    frequencies = loci.counts / loci.design.haplotypes[:, None]
    states = np.where(loci.counts == 1, 1, np.sign(loci.counts) * 2 + (frequencies == 1))
    rows = [np.ones(states.shape[1])] + [own == state for own in states for state in (1, 2, 3)]
    for (a, p), (b, q) in itertools.combinations(zip(states, frequencies, strict=True), 2):
        rows += [p * (1 - q) + q * (1 - p), (p - q) ** 2, (a > 0) & (b > 0)]
    sums = per_locus(loci, np.array(rows))
    return np.vstack([sums, sums[0] ** 2, sums[0] == 0])


def largest_z(ours, theirs):
    """Both variances are taken from the larger sample, which is right under the null."""
    ours, theirs = measures(ours), measures(theirs)
    common = (ours != 0).mean(axis=1) * theirs.shape[1] > 30
    error = ours.std(axis=1) * np.sqrt(1 / ours.shape[1] + 1 / theirs.shape[1])
    varies = common & (error > 0)
    return np.abs((ours.mean(axis=1) - theirs.mean(axis=1))[varies] / error[varies]).max()


def compare(history, samples, loci=2500, length=5000, **rates):
    ours = simulate(history, design(samples, 20 * loci, length), **rates)
    return largest_z(ours, simulate(history, design(samples, loci, length), "msprime", **rates))


@pytest.mark.parametrize("recombination_rate", [0, 1e-8])
@pytest.mark.parametrize("case", CASES)
def test_each_feature(case, recombination_rate):
    samples, text = CASES[case]
    assert compare(graph(text), samples, recombination_rate=recombination_rate) < 4.75


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("HomSap/OutOfAfrica_3G09", "YRI=4,CEU=4,CHB=4"),
        ("HomSap/Zigzag_1S14", "10"),
        ("HomSap/AmericanAdmixture_4B18", "AFR=2,EUR=2,ADMIX=6"),
        ("HomSap/PapuansOutOfAfrica_10J19", "YRI=2,Papuan=4,DenA=2,NeaA=2"),
        ("HomSap/AncientEurasia_9K19", "Mbuti=2,LBK=2,Loschbour=2,MA1=2,Neanderthal=2"),
        ("PonAbe/TwoSpecies_2L11", "Bornean=4,Sumatran=4"),
    ],
)
def test_catalog_models(name, samples):
    draw = coalfit.load_model(f"stdpopsim:{name}", recombination_rate=1e-8).typical
    assert compare(draw, samples, loci=1500) < 4.75


@pytest.mark.parametrize(
    ("path", "samples"),
    [
        ("orangutans/2b.yaml", "BO1=2,BO3=2,ST=2,NT1=2"),
        ("humans/multiple-dispersal.yaml", "Africa=2,Asia=2,Papua=2,Neanderthal=2"),
    ],
)
def test_published_models(path, samples):
    draw = coalfit.load_model(EXAMPLES / path, recombination_rate=2e-9).typical
    assert compare(draw, samples, loci=1500, length=2000) < 4.75


CATALOG = {
    f"{species.id}/{model.id}": model
    for species in stdpopsim.all_species()
    for model in species.demographic_models
}


@pytest.mark.parametrize("name", CATALOG)
def test_every_catalog_model_keeps_its_divergence_and_sampling_times(name):
    """msprime runs the catalog's own form of the model, which never passes through Demes."""
    original, draw = CATALOG[name], coalfit.load_model(f"stdpopsim:{name}").typical
    names = [population.name for population in original.populations if population.allow_samples]
    sets = [msprime.SampleSet(1, population, ploidy=1) for population in (names[0], names[-1])]
    trees = msprime.sim_ancestry(sets, demography=original.model, num_replicates=500, random_seed=1)
    theirs = np.array([ts.first().total_branch_length for ts in trees]) * draw.mutation_rate
    samples = f"{names[0]}=1,{names[-1]}=1" if len(names) > 1 else f"{names[0]}=2"
    ours = np.diff(simulate(draw, design(samples, 20_000)).offsets) / 1000
    error = np.hypot(theirs.std() / np.sqrt(len(theirs)), ours.std() / np.sqrt(len(ours)))
    assert abs(ours.mean() - theirs.mean()) < 4.75 * error


def test_the_comparison_notices_migration_in_the_wrong_direction():
    samples, text = CASES["one-way migration"]
    reverse = text.replace("source: A, dest: B", "source: B, dest: A")
    ours = simulate(graph(reverse), design(samples, 50_000, 5000))
    assert largest_z(ours, simulate(graph(text), design(samples, 2500, 5000), "msprime")) > 10
