"""Lets other individuals stand in for those whose calls are missing, site by site.

Which haplotypes a site takes does not depend on their alleles, so its count is that of a complete
sample. Where whole loci go missing, all the sites of a locus take the same haplotypes, and nothing
more is needed. Where single calls do, two sites share only part of their samples, and their counts
are less alike. Simulations copy that: each site draws its n haplotypes from a pool of n²/s, where s
is the mean number that two observed sites of a locus share.
"""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.data import Design, Loci
from coalfit.data.missing_calls import Choice, Columns
from coalfit.data.subsets import take_sites
from coalfit.data.variants import MISSING
from coalfit.data.windows import Windows


class StandIns:
    """Counts alleles, and follows how far neighbouring sites share their haplotypes."""

    def __init__(self, columns: Columns, choice: Choice) -> None:
        self.columns, self.sizes = columns, choice.haplotypes
        ranking = np.asarray(choice.ranking)
        self.orders = [m.start + np.argsort(ranking[m], kind="stable") for m in columns.members]
        self.rng = np.random.default_rng(0)
        self.pairs, self.shared = 0, np.zeros(len(self.sizes))

    def count(self, windows: Windows) -> tuple[np.ndarray, np.ndarray]:
        """The counts [site, population], and whether each site has enough calls."""
        columns, genotypes = self.columns, windows.genotypes
        copies, called = (
            np.add.reduceat(calls, columns.first, axis=1, dtype=np.int32)
            for calls in (genotypes == 1, genotypes != MISSING)
        )
        enough: np.ndarray = columns.by_population(genotypes != MISSING) >= np.array(self.sizes)
        complete = np.logical_and.reduce(enough, axis=1)
        rows = np.flatnonzero(complete & copies.any(axis=1))
        together = np.flatnonzero(np.diff(windows.locus[rows]) == 0)
        counts = np.zeros((len(genotypes), len(self.sizes)), dtype=np.uint16)
        for population, (order, size) in enumerate(zip(self.orders, self.sizes, strict=True)):
            ones, calls = copies[rows][:, order], called[rows][:, order]
            taken = np.clip(size - (calls.cumsum(axis=1) - calls), 0, calls)
            drawn = np.where(taken == calls, ones, 0)
            part = (taken > 0) & (
                taken < calls
            )  # Of one individual at most, so phase is not needed.
            drawn[part] = self.rng.hypergeometric(ones[part], (calls - ones)[part], taken[part])
            counts[rows, population] = drawn.sum(axis=1)
            shared = taken[together] * taken[together + 1] / columns.ploidy[order]
            self.shared[population] += shared.sum()
        self.pairs += len(together)
        return counts, complete

    @property
    def pool(self) -> tuple[int, ...]:
        """Empty if it would be no larger than the samples."""
        if not self.shared.all():
            return ()
        pools = np.round(np.square(self.sizes) * self.pairs / self.shared)
        pool = np.clip(pools, self.sizes, self.columns.available).astype(int).tolist()
        return () if pool == self.sizes else tuple(pool)


def design_of_pools(design: Design) -> Design:
    """What to simulate for a design with a pool."""
    sizes = zip(design.samples, design.gaps.pool, strict=True)
    samples = [attrs.evolve(sample, haplotypes=pool) for sample, pool in sizes]
    return attrs.evolve(design, samples=samples, gaps=attrs.evolve(design.gaps, pool=()))


def draw_from_pools(pooled: Loci, design: Design, rng: np.random.Generator) -> Loci:
    """What would be seen of loci that were simulated for `design_of_pools`."""
    counts = pooled.counts.copy()
    for own, size, pool in zip(counts, design.haplotypes, design.gaps.pool, strict=True):
        for left in range(pool, size, -1):  # Remove one haplotype at a time.
            own -= rng.random(len(own), np.float32) * np.float32(left) < own
    total = counts.sum(axis=0, dtype=np.int32)
    varies = (total > 0) & (total < design.haplotypes.sum())
    return take_sites(attrs.evolve(pooled, design=design, counts=counts), varies)
