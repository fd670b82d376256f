"""From a genome to the tracks of each population, and of the pairs across two."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from coalfit.data import Summary, Variants, intervals
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit_transitions.genome import Genome
from coalfit_transitions.pairing import (
    Differences,
    Pair,
    Sampling,
    differences_of,
    pairs_across,
    sample_population,
    within_reach,
)
from coalfit_transitions.psmcfa import genome_of
from coalfit_transitions.tracks import Layout, Tracks

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit_transitions import TransitionOptions

LEAST_DIFFERENCES = 200
DIFFERENCES_PER_STEP = 0.14
"""Steps half as long change estimates by under 1%."""
_PAIRS_SURVEYED = 3
_SCHEMES = {
    "within": "within diploids",
    "all": "among phased haplotypes",
    "lines": "between inbred lines, with their heterozygous tracts left out",
}


class Comparison(NamedTuple):
    """The pairs that share a coalescence rate."""

    name: str
    pairs: Sequence[Pair]


class Diversity(NamedTuple):
    """Differences per base."""

    mean: float
    typical: float


@attrs.frozen(eq=False)
class PairedGenome:
    genome: Genome
    samplings: dict[str, Sampling]
    comparisons: Sequence[Comparison]
    """One for each population and then, if there are just two and they are phased, one across."""

    @classmethod
    def of(cls, data: Data, options: TransitionOptions, selfs: bool = False) -> PairedGenome:
        """`selfs` says that pairs between individuals are wanted, even if inbreeding is mild."""
        refuse_first_coalescence(options)
        if isinstance(data, Summary):
            genome = genome_of(data, options.bin_size)
        else:
            genome = Genome.read(within_reach(convert(data, (Variants,)), options.max_pairs))
        samplings = {
            population: sample_population(
                genome, population, options.pairs, options.max_pairs, selfs
            )
            for population in genome.populations
        }
        comparisons = [Comparison(name, sampling.pairs) for name, sampling in samplings.items()]
        if len(samplings) == 2:
            first, second = samplings.values()
            if across := pairs_across(first, second, options.max_pairs):
                comparisons.append(Comparison("-".join(samplings), across))
        return cls(genome, samplings, comparisons)

    @property
    def remarks(self) -> list[str]:
        """How each population was paired."""
        return [
            f"{name}: {len(own.pairs)} pair{'s' * (len(own.pairs) > 1)} {_SCHEMES[own.scheme]}."
            for name, own in self.samplings.items()
        ]

    def differences(self, pairs: Sequence[Pair]) -> Iterator[Differences]:
        return (differences_of(self.genome, pair) for pair in pairs)

    def tracks(self, comparison: Comparison, layout: Layout) -> Tracks:
        return Tracks.of(layout, self.differences(comparison.pairs))

    def layout(self, step: int, in_order: bool = False) -> Layout:
        genome = self.genome
        return Layout.of(genome.callable, genome.offsets, genome.block or step, in_order)

    @functools.cached_property
    def diversity(self) -> dict[str, Diversity]:
        """Of each comparison, from a few of its pairs."""
        found = {}
        for name, pairs in self.comparisons:
            own = list(self.differences(pairs[:: -(-len(pairs) // _PAIRS_SURVEYED)]))
            counts = [len(pair.positions) for pair in own]
            require_differences(own, f'"{name}" in {self.genome.name}')
            bases = sum(intervals.total_length(pair.callable) * pair.visible for pair in own)
            found[name] = Diversity(sum(counts) / bases, typical_divergence(own))
        return found


def refuse_first_coalescence(options: TransitionOptions) -> None:
    if options.first_coalescence:
        raise CoalfitError("--first-coalescence needs genealogies. From sequences, use pairs.")


def require_differences(pairs: Sequence[Differences], source: str) -> None:
    if (most := max(len(pair.positions) for pair in pairs)) < LEAST_DIFFERENCES:
        raise CoalfitError(
            f"A pair of {source} differs at only {most:,} sites, and the HMM needs "
            f"{LEAST_DIFFERENCES} or more. Give more sequence or, if these are inbred lines, two "
            "or more of them."
        )


def typical_divergence(pairs: Sequence[Differences]) -> float:
    """The heterozygosity of a constant population with the same median gap between differences.

    Unlike the mean, it holds for the genome outside long runs of homozygosity.
    """
    gaps = [np.diff(intervals.length_before(p.callable, p.positions)) * p.visible for p in pairs]
    return 0.45 / max(float(np.median(np.concatenate(gaps))), 1)


def step_for(divergence: float) -> int:
    """The bases in a step of the HMM."""
    return max(int(float(f"{DIFFERENCES_PER_STEP / divergence:.2g}")), 1)
