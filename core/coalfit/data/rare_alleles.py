"""Tells whether rare alleles were filtered out.

No neutral history of one population makes singletons rarer than the next few counts, and structure
adds mostly sites at which nobody is heterozygous. A filter acts on all the samples of a file, and
any subset of them has singletons again, so all are judged.
"""

from __future__ import annotations

from collections import Counter

import numpy as np

from coalfit.data.one_haplotype import OneHaplotype
from coalfit.data.variants import MISSING, Variants

SITES_TO_EXPECT_SINGLETONS = 200
_LEAST_ABSENT = 10
"""The sites that the empty counts would hold, were they no commoner than the next."""
_CALLS_PER_BATCH, _MOST_SITES = 100_000, 100_000
_LEAST_INDIVIDUALS, _LEAST_SITES_PER_COUNT = 20, 60


class RareAlleles:
    """Reads sites until singletons are plainly there, or plainly not."""

    def __init__(self, ploidy: list[int]) -> None:
        self.ploidy = np.array(ploidy)
        self.settled = sum(ploidy) < 4
        self.waiting: list[np.ndarray] = []
        self.waiting_calls = 0
        self.rows = np.zeros((4, 0), dtype=np.int32)
        """For each site: haplotypes called, minor copies, their carriers, and heterozygotes."""

    @classmethod
    def of_everyone(cls, variants: Variants) -> RareAlleles:
        """From a pass of its own, which is short unless the answer is in doubt."""
        source = variants.source
        if isinstance(source, OneHaplotype):  # Drawing alleles makes new singletons.
            source = source.whole
        rare = cls(list(source.ploidies.values()))
        for block in source.blocks(list(source.ploidies), Counter()):
            rare.add(block.genotypes)
            if rare.done:
                break
        return rare

    @property
    def done(self) -> bool:
        return self.settled or self.rows.shape[1] >= _MOST_SITES

    def add(self, genotypes: np.ndarray) -> None:
        if not self.done:
            self.waiting.append(genotypes)
            self.waiting_calls += genotypes.size
            if self.waiting_calls > _CALLS_PER_BATCH + 20 * self.rows.shape[1]:
                self._count()
                singles, typical = self._by_carriers()
                self.settled = (self._best_called()[0] == 1).sum() >= 20 and singles >= typical

    def _count(self) -> None:
        if not self.waiting:
            return
        genotypes, self.waiting, self.waiting_calls = np.concatenate(self.waiting), [], 0
        genotypes = genotypes[(genotypes == 1).any(axis=1) & (genotypes == 0).any(axis=1)]
        first = np.cumsum(self.ploidy) - self.ploidy
        zero, one = (np.logical_or.reduceat(genotypes == a, first, axis=1) for a in (0, 1))
        called, copies = (genotypes != MISSING).sum(axis=1), (genotypes == 1).sum(axis=1)
        carriers = np.where(2 * copies <= called, one.sum(axis=1), zero.sum(axis=1))
        rows = called, np.minimum(copies, called - copies), carriers, (zero & one).sum(axis=1)
        self.rows = np.concatenate([self.rows, np.array(rows, dtype=np.int32)], axis=1)

    def _best_called(self) -> tuple[np.ndarray, np.ndarray]:
        """Counts and copies where a least frequency bites hardest. Inbred lines count once each."""
        called, copies, carriers, heterozygotes = self.rows
        if not len(called):
            return copies, copies
        top = called >= np.quantile(called, max(min(0.9, 1 - 100 / len(called)), 0))
        return (carriers if (heterozygotes > 0).mean() < 0.02 else copies)[top], copies[top]

    def _by_carriers(self) -> tuple[int, float]:
        """Of sites with a heterozygote: those with one carrier, and the median for two to six."""
        counts = np.bincount(self.rows[2, self.rows[3] > 0], minlength=7)
        return int(counts[1]), float(np.median(counts[2:7]))

    def least_copies(self) -> int:
        """The count below which alleles seem to have been removed, or 0."""
        self._count()
        if self.settled or self.rows.shape[1] <= SITES_TO_EXPECT_SINGLETONS:
            return 0
        counts, copies = self._best_called()
        floor = int(counts.min())
        if (counts < 2 * floor).sum() / floor * (floor - 1) >= _LEAST_ABSENT:
            return int(copies.min())
        # Removing samples after the filter brings back a few singletons.
        singles, typical = self._by_carriers()
        many = np.median(self.rows[0]) >= _LEAST_INDIVIDUALS * self.ploidy.mean()
        return 2 if many and typical >= _LEAST_SITES_PER_COUNT and singles < typical / 2 else 0
