"""Genotypes along a genome, as a handle that streams them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import attrs

from coalfit.errors import CoalfitError
from coalfit.flags import Sample, Selection

if TYPE_CHECKING:
    import numpy as np

MISSING = -1


class Block(NamedTuple):
    """The sites of one stretch of a contig. Blocks come in order, a contig at a time."""

    contig: str
    start: int
    stop: int
    positions: np.ndarray
    """int64, 0-based and increasing."""
    genotypes: np.ndarray
    """int8 [site, haplotype]: 0, 1 or MISSING, with each individual's haplotypes side by side."""
    phased: np.ndarray
    """bool [site, individual]."""
    callable: np.ndarray
    """int64 [interval, 2], half-open: the whole stretch unless the source knows better."""
    ancestral: np.ndarray | None = None
    """int8: which allele is ancestral, or MISSING. None unless they were asked for."""


class VariantSource(Protocol):
    """What a format provides. It holds no open file, so a worker can reopen it."""

    @property
    def name(self) -> str:
        """How messages refer to it."""

    @property
    def ploidies(self) -> Mapping[str, int]:
        """The ploidy of each individual, in the source's order."""

    @property
    def populations(self) -> Mapping[str, str]:
        """Each individual's population, if the source records them."""

    @property
    def ages(self) -> Mapping[str, float]:
        """The generations since each ancient individual lived, if the source records them."""

    @property
    def contig_lengths(self) -> Mapping[str, int]:
        """The lengths that it states."""

    @property
    def states_callable(self) -> bool:
        """Whether it says which positions were called.

        If so, its blocks include the invariant sites at which some call is missing.
        """

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        """The single-base sites of these individuals. What it drops is counted in `tally`.

        `ancestral` asks for ancestral alleles: "aa" for those that the source states, and "ref"
        for the reference's.
        """


@runtime_checkable
class HoldsLoci(Protocol):
    """A source whose contigs are whole unlinked loci, such as alignments."""

    @property
    def loci(self) -> int:
        """How many there are."""


@attrs.frozen(eq=False)
class Variants:
    """A source with the user's selection, which `coalfit.data.masking` applies."""

    source: VariantSource
    selection: Selection
    populations: Mapping[str, Sequence[str]]
    """The individuals of each selected population, in the order of the analysis."""
    ages: Mapping[str, float] = attrs.field(factory=dict)
    """Those that the population map gives, which come before the source's."""

    @classmethod
    def select(cls, source: VariantSource, selection: Selection) -> Variants:
        """Assign the source's individuals to populations, and refuse a selection that misfits."""
        from coalfit.data.populations import assign_populations, read_ages

        populations = assign_populations(source, selection)
        ages = read_ages(selection.popmap, source) if selection.popmap else {}
        return cls(source, selection, populations, ages)

    @property
    def individuals(self) -> list[str]:
        """The individuals of all populations, in the order of a block's columns."""
        return [name for members in self.populations.values() for name in members]

    def samples(self, haplotypes: Sequence[int]) -> list[Sample]:
        """Samples of these sizes, with the ages that the user or else the source gives."""
        stated = [sample.age for sample in self.selection.haplotypes or ()]
        samples = []
        for index, (population, members) in enumerate(self.populations.items()):
            ages = {self.ages.get(name, self.source.ages.get(name)) for name in members}
            if ages == {0, None}:
                ages = {0}
            if stated and stated[index] is not None:
                ages = {stated[index]}
            if len(ages) > 1:
                raise CoalfitError(
                    f'The individuals of "{population}" in {self.source.name} differ in age. '
                    "Give each age its own population in --popmap or, if they are close, give "
                    f"all one age, as in --haplotypes {population}={haplotypes[index]}@AGE."
                )
            samples.append(Sample(population, haplotypes[index], ages.pop()))
        return samples
