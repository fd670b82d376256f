"""What was sampled and sequenced: all that a simulation must copy from the data."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.errors import CoalfitError
from coalfit.flags import DEFAULT_LOCUS_LENGTH, DesignOptions, Sample, Samples

if TYPE_CHECKING:
    import numpy as np


def _integers(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(values)


@attrs.frozen
class Gaps:
    """The sites that missing calls hide.

    The share of a locus that stays visible follows a beta distribution with mean `visible`.
    `correlation` is that between two sites of a locus: 0 if calls go missing one by one, 1 if
    whole loci do.

    Where other haplotypes stand in for missing ones, the sites of a locus do not all have the same
    sample. Each site's is then drawn from a `pool` of that many haplotypes of each population.
    """

    visible: float = 1.0
    correlation: float = 0.0
    pool: tuple[int, ...] = attrs.field(default=(), converter=_integers)

    def draw(self, loci: int, rng: np.random.Generator) -> np.ndarray | float:
        """The visible share of each locus."""
        if self.visible == 1 or self.correlation == 0:
            return self.visible
        concentration = max(1 / self.correlation - 1, 1e-3)
        return rng.beta(self.visible * concentration, (1 - self.visible) * concentration, loci)


@attrs.frozen
class Design:
    """The samples and the loci.

    `lengths` counts callable bases, and is empty for a summary of whole genomes. `spread` is the
    mean number of bases that a locus spans for each callable one, and so scales its recombination
    rate.
    """

    samples: Samples = attrs.field(converter=Samples)
    lengths: tuple[int, ...] = attrs.field(converter=_integers, repr=lambda all: f"{len(all)} loci")
    spread: float = 1.0
    gaps: Gaps = Gaps()
    linkage: float = 1.0
    """How many times the likeness of neighbouring loci raises the variance of their mean."""
    holes: tuple[tuple[int, int, int], ...] = attrs.field(default=(), repr=False)
    """Each uncallable stretch within a locus: the locus, the offset in its span, and the length.

    Only a statistic that reads sequences has them copied, in place of `spread`.
    """

    @classmethod
    def from_options(cls, options: DesignOptions) -> Design:
        """The design that flags specify in the absence of data."""
        if options.haplotypes is None:
            raise CoalfitError("Say what to sample with --haplotypes, as in --haplotypes A=2,B=4.")
        if options.loci is None:
            raise CoalfitError("Say how many loci there are with --loci, as in --loci 5000.")
        if isinstance(options.loci, int):
            length = options.locus_length or DEFAULT_LOCUS_LENGTH
            return cls(options.haplotypes, (length,) * options.loci)
        from coalfit.data.bed import read_loci

        rows = read_loci(options.loci, options.locus_length).values()
        return cls(options.haplotypes, [int(end - start) for loci in rows for start, end in loci])

    @property
    def loci(self) -> int:
        return len(self.lengths)

    @functools.cached_property
    def populations(self) -> tuple[str, ...]:
        return tuple(sample.population for sample in self.samples)

    @functools.cached_property
    def haplotypes(self) -> np.ndarray:
        """The size of each sample."""
        import numpy as np

        return np.array([sample.haplotypes for sample in self.samples], dtype=np.int64)

    @functools.cached_property
    def length_array(self) -> np.ndarray:
        import numpy as np

        return np.array(self.lengths, dtype=np.int64)

    def __str__(self) -> str:
        if not self.lengths:
            return f"haplotypes {self.samples}"
        shortest, longest = min(self.lengths), max(self.lengths)
        bases = f"{shortest:,}" if shortest == longest else f"{shortest:,} to {longest:,}"
        return f"{self.loci:,} loci of {bases} bases, haplotypes {self.samples}"

    def to_dict(self) -> dict[str, Any]:
        """A form for JSON."""
        equal = len(set(self.lengths)) == 1
        return {
            "samples": [attrs.asdict(sample) for sample in self.samples],
            "loci": self.loci,
            "locus_length": self.lengths[0] if equal else list(self.lengths),
            "spread": self.spread,
            "gaps": attrs.asdict(self.gaps, filter=lambda _, value: value != ()),
            "linkage": self.linkage,
            **({"holes": self.holes} if self.holes else {}),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Design:
        """The inverse of `to_dict`."""
        length = stored["locus_length"]
        return cls(
            [Sample(**sample) for sample in stored["samples"]],
            length if isinstance(length, list) else (length,) * stored["loci"],
            stored["spread"],
            Gaps(**stored["gaps"]),
            stored["linkage"],
            tuple(map(tuple, stored.get("holes", ()))),
        )
