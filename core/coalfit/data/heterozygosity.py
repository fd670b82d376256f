"""The inbreeding coefficient of each individual, from genotypes of any ploidy.

F = 1 − h/H. Here h sums, over the sites at which the individual is called, the chance that two of
its own haplotypes differ. H sums over the same sites the chance that two haplotypes differ which
come from different individuals of its population. Neither depends on how many were called, nor on
whether invariant sites are listed. Structure within a population raises F as inbreeding does,
but lowers heterozygosity everywhere, where inbreeding removes it in tracts.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalfit.data import Variants
from coalfit.data.masking import selected_blocks
from coalfit.data.missing_calls import Columns
from coalfit.data.variants import MISSING

NOTABLE_INBREEDING = 0.15
_GROUPS, _SITES_PER_PART = 20, 50
_WINDOW_DIFFERENCES = 100
_AUTOZYGOUS = 0.08
"""The most heterozygosity in such a window, over the divergence. It leaves room for miscalls."""


class Coefficient(NamedTuple):
    """NaN for haploids, and in a population of one."""

    estimate: float
    error: float
    """By a jackknife over 20 stretches of genome, which allows for linkage."""
    autozygous: float
    """The share of the genome that has next to no heterozygosity."""

    @property
    def clearly_positive(self) -> bool:
        return self.estimate > max(NOTABLE_INBREEDING, 3 * self.error)

    @property
    def is_real(self) -> bool:
        """Whether it is notable, and comes from homozygous tracts."""
        return self.estimate > NOTABLE_INBREEDING and self.autozygous > self.estimate / 2

    @property
    def is_structure(self) -> bool:
        return self.estimate > NOTABLE_INBREEDING and not self.is_real


class Inbreeding(NamedTuple):
    individuals: dict[str, Coefficient]
    populations: dict[str, Coefficient]


def measure_inbreeding(variants: Variants) -> Inbreeding:
    """In a pass of its own. It needs no callable length, and refuses no data."""
    sums = Heterozygosity(variants.populations, variants.source.ploidies)
    for block in selected_blocks(variants, Counter()):
        sums.add(block.genotypes)
    return sums.inbreeding()


class Heterozygosity:
    """The sums behind F, for a caller that makes its own pass."""

    def __init__(
        self, populations: Mapping[str, Sequence[str]], ploidies: Mapping[str, int]
    ) -> None:
        self.populations, self.columns = populations, Columns.among(populations, ploidies)
        self._parts: list[np.ndarray] = []  # Each is [h or H, individual].
        self._waiting: list[np.ndarray] = []
        self._sites, self._part_sites = 0, _SITES_PER_PART

    def add(self, genotypes: np.ndarray) -> None:
        """A block's genotypes, in the order of the genome."""
        self._waiting.append(genotypes[genotypes.max(axis=1) > 0])
        self._sites += len(self._waiting[-1])
        if self._sites >= 10 * _SITES_PER_PART:
            self._count()

    def _count(self) -> None:
        if not self._sites:
            return
        genotypes, self._waiting, self._sites = np.concatenate(self._waiting), [], 0
        k, c = (
            np.add.reduceat(calls, self.columns.first, axis=1, dtype=np.int16).astype(float)
            for calls in (genotypes == 1, genotypes != MISSING)
        )
        unlike, sums = k * (c - k), np.zeros((2, *k.shape))
        for own in self.columns.members:
            copies, called = k[:, own].sum(axis=1), c[:, own].sum(axis=1)
            pairs = (called**2 - np.square(c[:, own]).sum(axis=1)) / 2
            between = (copies * (called - copies) - unlike[:, own].sum(axis=1)) / np.maximum(
                pairs, 1
            )
            usable = (c[:, own] >= 2) & (pairs > 0)[:, None]
            within = 2 * unlike[:, own] / np.maximum(c[:, own] * (c[:, own] - 1), 1)
            sums[0, :, own], sums[1, :, own] = within * usable, between[:, None] * usable
        starts = np.arange(0, len(k), self._part_sites)
        self._parts += list(np.add.reduceat(sums, starts, axis=1).transpose(1, 0, 2))
        if len(self._parts) > 50 * _GROUPS:
            self._part_sites *= 2
            self._parts = list(np.add.reduceat(self._parts, np.arange(0, len(self._parts), 2)))

    def inbreeding(self) -> Inbreeding:
        self._count()
        parts = np.array(self._parts or [np.zeros((2, len(self.columns.ploidy)))])
        groups = np.add.reduceat(parts, np.unique(np.arange(_GROUPS) * len(parts) // _GROUPS))
        pooled = np.stack([groups[:, :, own].sum(axis=2) for own in self.columns.members], axis=2)
        quiet = [_autozygous(parts[:, :, own]) for own in self.columns.members]
        individuals = [name for members in self.populations.values() for name in members]
        return Inbreeding(
            _coefficients(individuals, groups, np.concatenate(quiet, axis=1)),
            _coefficients(list(self.populations), pooled, np.array([q.sum(1) for q in quiet]).T),
        )


def _autozygous(parts: np.ndarray) -> np.ndarray:
    """For each member of a population: its windows with next to no h, and all its windows."""
    windows = max(int(parts[:, 1].sum(axis=0).max() / _WINDOW_DIFFERENCES), 1)
    sums = np.add.reduceat(parts, np.unique(np.arange(windows) * len(parts) // windows))
    typical = sums[:, 1].mean(axis=0)
    quiet = (sums[:, 0] <= _AUTOZYGOUS * typical).sum(axis=0)
    return np.array([quiet, np.full_like(quiet, len(sums))]) * (typical > 0)


def _coefficients(
    names: Sequence[str], groups: np.ndarray, quiet: np.ndarray
) -> dict[str, Coefficient]:
    total = groups.sum(axis=0)
    with np.errstate(all="ignore"):
        estimates, rest = 1 - total[0] / total[1], total - groups
        errors = np.sqrt((len(groups) - 1) * (rest[:, 0] / rest[:, 1]).var(axis=0))
        columns = estimates.tolist(), errors.tolist(), (quiet[0] / quiet[1]).tolist()
    return dict(zip(names, map(Coefficient, *columns), strict=True))
