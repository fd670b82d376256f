"""Simulated genomes for the ARG benchmarks, their files, and the score of an inferred ARG."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import demes
import msprime
import numba
import numpy as np
import tskit

SIZE, MUTATION_RATE, RECOMBINATION_RATE = 10_000, 1.25e-8, 1e-8
LENGTH, CONTIG = 1_000_000, "1"
GRID = np.arange(500, LENGTH, 1000)
"""The 0-based positions at which pairwise times are compared: the middle of each kb."""


class Case(NamedTuple):
    haplotypes: int
    seed: int
    history: str = "constant"
    """Or "bottleneck": a tenth of the size between 4,000 and 2,000 generations ago."""

    @property
    def name(self) -> str:
        return f"{self.history}-{self.haplotypes}-{self.seed}"

    @property
    def individuals(self) -> list[str]:
        return [f"ind{index}" for index in range(self.haplotypes // 2)]

    @property
    def haplotype_names(self) -> list[str]:
        return [f"{name}_{copy}" for name in self.individuals for copy in (1, 2)]


CASES = tuple(Case(haplotypes, seed) for haplotypes in (8, 20) for seed in range(1, 6))


class Files(NamedTuple):
    vcf: Path
    sites: Path
    model: Path


class Score(NamedTuple):
    """Of ln(pairwise TMRCA), over all pairs and grid points."""

    error: float
    """The root mean square error of the posterior mean."""
    bias: float
    coverage: float
    """The share of true values between the samples' 5% and 95% quantiles."""


def history(name: str) -> demes.Graph:
    epochs = {"constant": [(SIZE, 0)], "bottleneck": [(SIZE, 4000), (SIZE / 10, 2000), (SIZE, 0)]}
    builder = demes.Builder(time_units="generations")
    builder.add_deme("A", epochs=[{"start_size": n, "end_time": end} for n, end in epochs[name]])
    return builder.resolve()


@functools.cache
def truth(case: Case) -> tskit.TreeSequence:
    """The full coalescent with recombination, and Jukes-Cantor mutations."""
    ancestry = msprime.sim_ancestry(
        case.haplotypes // 2,
        demography=msprime.Demography.from_demes(history(case.history)),
        sequence_length=LENGTH,
        recombination_rate=RECOMBINATION_RATE,
        random_seed=case.seed,
    )
    return msprime.sim_mutations(ancestry, MUTATION_RATE, random_seed=case.seed)


def write_files(case: Case, folder: Path) -> Files:
    """The phased genotypes as VCF and as .sites, and the true history as Demes."""
    folder.mkdir(parents=True, exist_ok=True)
    files = Files(*(folder / f"{case.name}.{suffix}" for suffix in ("vcf", "sites", "yaml")))
    ts = truth(case)
    with files.vcf.open("w") as vcf:
        ts.write_vcf(
            vcf,
            contig_id=CONTIG,
            individual_names=case.individuals,
            position_transform=lambda positions: np.asarray(positions, dtype=int) + 1,
        )
    rows = ["\t".join(["NAMES", *case.haplotype_names]), f"REGION\t{CONTIG}\t1\t{LENGTH}"]
    rows += [f"{int(v.site.position) + 1}\t{''.join(v.states())}" for v in ts.variants()]
    files.sites.write_text("\n".join(rows) + "\n")
    demes.dump(history(case.history), files.model)
    return files


@numba.njit(cache=True)
def meeting_times(
    haplotypes: int, offsets: np.ndarray, child: np.ndarray, parent: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """[haplotype, haplotype, tree], from each tree's edges, lower ones first, and parents' times.

    The leaves are the first nodes. Each node keeps its leaves in a linked list.
    """
    result = np.full((haplotypes, haplotypes, len(offsets) - 1), np.nan)
    first, last = np.arange(parent.max() + 1), np.arange(parent.max() + 1)
    for tree in range(len(offsets) - 1):
        following = np.full(haplotypes, -1)
        first[parent[offsets[tree] : offsets[tree + 1]]] = -1
        for edge in range(offsets[tree], offsets[tree + 1]):
            upper, lower = parent[edge], child[edge]
            one = first[upper]
            while one >= 0:
                other = first[lower]
                while other >= 0:
                    result[min(one, other), max(one, other), tree] = time[edge]
                    other = following[other]
                one = following[one]
            if first[upper] < 0:
                first[upper] = first[lower]
            else:
                following[last[upper]] = first[lower]
            last[upper] = last[lower]
    return result


def pair_times(ts: tskit.TreeSequence, grid: np.ndarray = GRID) -> np.ndarray:
    """[pair, grid point] in generations, with pairs as in `np.triu_indices`; NaN without a tree."""
    assert np.array_equal(ts.samples(), np.arange(ts.num_samples))
    begin = np.searchsorted(grid, ts.edges_left)
    counts = np.searchsorted(grid, ts.edges_right) - begin
    points = np.arange(counts.sum()) + np.repeat(begin - (np.cumsum(counts) - counts), counts)
    order = np.argsort(points, kind="stable")
    edges = np.repeat(np.arange(ts.num_edges), counts)[order]
    offsets = np.searchsorted(points[order], np.arange(len(grid) + 1))
    child, parent = (nodes[edges].astype(np.int64) for nodes in (ts.edges_child, ts.edges_parent))
    times = meeting_times(ts.num_samples, offsets, child, parent, ts.nodes_time[parent])
    return times[np.triu_indices(ts.num_samples, 1)]


def score(
    case: Case,
    samples: Sequence[tskit.TreeSequence | np.ndarray],
    pairs: slice | np.ndarray = slice(None),
) -> Score:
    """From posterior samples: tree sequences, or what `pair_times` gives for them."""
    times = [each if isinstance(each, np.ndarray) else pair_times(each) for each in samples]
    logs, true = np.log(np.stack(times, axis=-1))[pairs], np.log(pair_times(truth(case)))[pairs]
    errors = logs.mean(axis=-1) - true
    logs.sort(axis=-1)
    low, high = np.quantile(logs, [0.05, 0.95], axis=-1)
    covered = (low <= true) & (true <= high)
    return Score(float(np.sqrt(np.mean(errors**2))), float(errors.mean()), float(covered.mean()))
