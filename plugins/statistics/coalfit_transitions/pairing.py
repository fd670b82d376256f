"""Which haplotypes to compare, and where each pair differs."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data import Variants, intervals
from coalfit.data.heterozygosity import Coefficient
from coalfit.data.visibility import LEAST_PROBES
from coalfit.errors import CoalfitError
from coalfit_transitions.genome import Genome
from coalfit_transitions.inbreeding import measure_inbreeding

LINES_INBREEDING = 0.5
"""The inbreeding coefficient above which individuals count as inbred lines."""
LEAST_PHASED_SHARE = 0.8
_RUN_BY_CHANCE = 1e-4
_CORE_SITES, _MARGIN_GAPS = 10, 100


class Haplotype(NamedTuple):
    individual: str
    copy: int


class Pair(NamedTuple):
    first: Haplotype
    second: Haplotype
    lines: bool = False
    """Whether each stands for an inbred line."""

    def __str__(self) -> str:
        (a, i), (b, j) = self.first, self.second
        if self.lines:
            return f"{a}/{b}"
        return a if a == b and (i, j) == (0, 1) else f"{a}.{i + 1}/{b}.{j + 1}"


class Differences(NamedTuple):
    """What one pair shows, on the genome's axis."""

    callable: np.ndarray
    positions: np.ndarray
    visible: float = 1.0
    """The share of its differences that the phase and scattered missing calls let one see."""


@attrs.frozen
class Sampling:
    """One population's usable haplotypes, and the pairs made of them."""

    scheme: str
    haplotypes: Sequence[Haplotype]
    pairs: Sequence[Pair]
    inbreeding: Coefficient | None


def within_reach(variants: Variants, most_pairs: int) -> Variants:
    """The variants of no more individuals than `--haplotypes` asks for or the pairs can use."""
    wanted = [sample.haplotypes for sample in variants.selection.haplotypes or ()]
    populations = {}
    for (population, members), count in zip(
        variants.populations.items(), wanted or itertools.repeat(2 * most_pairs), strict=False
    ):
        through = np.cumsum([variants.source.ploidies[member] for member in members])
        populations[population] = members[: (through < min(count, 2 * most_pairs)).sum() + 1]
    return attrs.evolve(variants, populations=populations)


def sample_population(
    genome: Genome, population: str, scheme: str, most_pairs: int, selfs: bool = False
) -> Sampling:
    """Pair a population's haplotypes by a scheme: within, all, lines, or whichever suits (auto)."""
    members = genome.populations[population]
    inbreeding = measure_inbreeding(genome, population)
    phased = all(_phased_share(genome, member) >= LEAST_PHASED_SHARE for member in members)
    if scheme == "auto":
        scheme = "all" if phased else "within"
        strong = inbreeding is not None and inbreeding.estimate > LINES_INBREEDING
        if inbreeding and inbreeding.is_real and (strong or (selfs and not phased)):
            scheme = "lines"
        elif inbreeding and inbreeding.is_structure and strong:
            raise CoalfitError(
                f'The individuals of "{population}" in {genome.name} differ far more from each '
                f"other than within themselves (F = {inbreeding.estimate:.2f}), all along the "
                "genome. If they come from several populations, give --popmap. If they are inbred "
                "lines with many miscalls, give --pairs lines."
            )
        elif inbreeding and inbreeding.is_structure:
            scheme = "within"
    if scheme == "all" and not phased:
        raise CoalfitError(
            f'--pairs all: the genotypes of "{population}" in {genome.name} are not phased. Phase '
            "them, or use --pairs within."
        )
    copies = {name: 1 if scheme == "lines" else genome.ploidies[name] for name in members}
    haplotypes = [Haplotype(name, copy) for name in members for copy in range(copies[name])]
    if scheme == "within":
        pairs = [Pair(Haplotype(n, 0), Haplotype(n, 1)) for n in members if copies[n] == 2]
    else:
        pairs = [Pair(a, b, scheme == "lines") for a, b in evenly_paired(haplotypes)]
        if inbreeding and inbreeding.is_real:
            pairs = [pair for pair in pairs if pair.first.individual != pair.second.individual]
    if not pairs:
        raise CoalfitError(
            f'No pair of haplotypes can be made from "{population}" in {genome.name}. It takes a '
            "diploid, two haploids or inbred lines, or phased genotypes."
        )
    return Sampling(scheme, haplotypes, pairs[:most_pairs], inbreeding)


def evenly_paired(items: Sequence) -> list[tuple]:
    """All pairs, ordered so that any first few use each item about as often, neighbours first."""
    count, found = len(items), {}
    for distance in range(1, count // 2 + 1):
        for start in sorted(range(count), key=lambda start: start // distance % 2):
            a, b = sorted((start, (start + distance) % count))
            found[a, b] = items[a], items[b]
    return list(found.values())


def evenly_across(first: Sequence, second: Sequence) -> list[tuple]:
    """All pairs of an item from each, ordered likewise."""
    few, many = sorted((first, second), key=len)
    shifts = itertools.product(range(len(many)), enumerate(few))
    return [(item, many[(index + shift) % len(many)]) for shift, (index, item) in shifts]


def pairs_across(a: Sampling, b: Sampling, most_pairs: int) -> list[Pair]:
    """Pairs of a haplotype from each population. Unphased genomes give none."""
    schemes = a.scheme, b.scheme
    across = [] if "within" in schemes else evenly_across(a.haplotypes, b.haplotypes)
    return [Pair(first, second, "lines" in schemes) for first, second in across[:most_pairs]]


def differences_of(genome: Genome, pair: Pair) -> Differences:
    first, second = (_alleles(genome, haplotype) for haplotype in pair[:2])
    unknown = (first < 0) | (second < 0)
    differ = (first != second) & ~unknown
    called = 1.0
    if genome.lists_all_gaps or not unknown.any():
        dropped = [genome.positions[unknown, None] + np.arange(2)]
    else:  # A file of variable sites shows missing calls at those alone.
        in_runs, called = _runs_and_scatter(unknown, _varies_without(genome, pair))
        dropped = [_stretches(genome.positions, in_runs)]
    ambiguous = np.zeros(len(differ), dtype=bool)
    a, b = pair.first.individual, pair.second.individual
    if a != b or genome.ploidies[a] > 2:
        ambiguous = (_unphased(genome, a) | _unphased(genome, b)) & ~unknown
    if pair.lines and ambiguous.any():
        sites, bases = differ | ambiguous, intervals.total_length(genome.callable)
        dropped.append(_tracts(genome.positions[sites], ambiguous[sites], bases))
    callable = genome.callable
    if any(map(len, dropped)):
        callable = intervals.intersect(callable, intervals.complement(intervals.union(*dropped)))
    inside = intervals.contains(callable, genome.positions[differ | ambiguous])
    seen = ~ambiguous[differ | ambiguous]
    positions = genome.positions[differ | ambiguous][inside & seen]
    # Either phase is as likely at an ambiguous site, so half of them hide a difference.
    return Differences(
        callable, positions, called / (1 + (inside & ~seen).sum() / 2 / max(len(positions), 1))
    )


def _alleles(genome: Genome, haplotype: Haplotype) -> np.ndarray:
    return genome.genotypes[genome.haplotypes_of(haplotype.individual)[haplotype.copy]]


def _heterozygous(genome: Genome, individual: str) -> np.ndarray:
    own = genome.haplotypes_of(individual)
    calls = genome.genotypes[own.start : own.stop]
    return (calls == 0).any(axis=0) & (calls == 1).any(axis=0)


def _unphased(genome: Genome, individual: str) -> np.ndarray:
    row = list(genome.ploidies).index(individual)
    return _heterozygous(genome, individual) & ~genome.phased[row]


def _phased_share(genome: Genome, individual: str) -> float:
    return 1 - _unphased(genome, individual).sum() / max(_heterozygous(genome, individual).sum(), 1)


def _varies_without(genome: Genome, pair: Pair) -> np.ndarray:
    """The sites that would be listed whatever the pair's calls; all, if there are hardly any."""
    own = [row for one in pair[:2] for row in genome.haplotypes_of(one.individual)]
    copies, called = genome.allele_counts
    calls = genome.genotypes[sorted(set(own))]
    copies, called = copies - (calls == 1).sum(axis=0), called - (calls >= 0).sum(axis=0)
    probes = (copies > 0) & (copies < called)
    return probes if probes.sum() >= LEAST_PROBES else np.ones_like(probes)


def _runs_and_scatter(missing: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, float]:
    """The sites in runs of missing calls too long for chance, and the share called elsewhere.

    Only a run stands for a stretch of bases. Masking around each lone site would leave the others
    too evenly spaced, which passes for a lower recombination rate.
    """
    lone = probes[1:-1] & ~missing[:-2] & ~missing[2:]
    chance = (missing[1:-1][lone].sum() + 0.5) / (lone.sum() + 1)
    run = np.cumsum(np.diff(missing, prepend=False))
    in_runs = missing & (chance ** np.bincount(run)[run] < _RUN_BY_CHANCE)
    elsewhere = missing[probes & ~in_runs]
    return in_runs, 1 - elsewhere.sum() / (len(elsewhere) + 1)


def _stretches(positions: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """The bases that are nearer to a marked site than to any other."""
    index = np.flatnonzero(marked)
    here, before = positions[index], positions[np.maximum(index - 1, 0)]
    after = positions[np.minimum(index + 1, len(marked) - 1)]
    return np.column_stack([np.minimum((before + here) // 2 + 1, here), (here + after) // 2 + 1])


def _tracts(positions: np.ndarray, heterozygous: np.ndarray, bases: int) -> np.ndarray:
    """Where a line's haplotype cannot be told, given all the sites at which two lines may differ.

    Miscalls are scattered, but a tract's heterozygous sites are both dense and most of those
    nearby. A wide margin goes too, or the quiet parts of tracts would remain, as a biased sample.
    """
    index, gap = np.flatnonzero(heterozygous), bases // len(positions) + 1
    first, last = index[:-_CORE_SITES], index[_CORE_SITES:]
    cores = (last - first < 3 * _CORE_SITES) & (
        positions[last] - positions[first] < 2 * _CORE_SITES * gap
    )
    starts, ends = positions[first[cores]], positions[last[cores]]
    return np.column_stack([np.maximum(starts - _MARGIN_GAPS * gap, 0), ends + _MARGIN_GAPS * gap])
