"""What a simulator is asked for: the mean lengths of the branches above each cell."""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.data import Design
from coalfit_sfs.spectra import groups_of, shape_of


@attrs.frozen(eq=False)
class Cells:
    """The cells of an unfolded spectrum, joint or pairwise, and the rows that they add up to.

    A cell's expected sites per base are its branch length, in generations, times the mutation rate.
    """

    design: Design
    pairwise: bool
    rows: np.ndarray
    """int32: the row of each cell, in C order. Row 0 takes those that are not wanted."""
    ascertained: int = 0
    """The population whose allele count gives a branch its weight."""
    weights: np.ndarray = attrs.field()
    """For each such count, the chance that a site is discovered."""

    @weights.default
    def _all_discovered(self) -> np.ndarray:
        return np.ones(self.design.haplotypes[self.ascertained] + 1)

    @classmethod
    def each(cls, design: Design, pairwise: bool = False) -> Cells:
        """A row for each cell."""
        size = np.prod(shape_of(design.haplotypes.tolist(), pairwise))
        return cls(design, pairwise, np.arange(size, dtype=np.int32))

    @property
    def shape(self) -> tuple[int, ...]:
        return shape_of(self.design.haplotypes.tolist(), self.pairwise)

    @property
    def row_count(self) -> int:
        return int(self.rows.max()) + 1

    def sum_branches(self, counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The rows, from each branch's length and its descendants [population, branch]."""
        lengths = lengths * self.weights[counts[self.ascertained]]
        if not self.pairwise:
            cells = np.ravel_multi_index(tuple(counts), self.shape)
            return np.bincount(self.rows[cells], lengths, self.row_count)
        rows, total = self.rows.reshape(self.shape), np.zeros(self.row_count)
        for own, (first, second) in zip(rows, groups_of(len(counts), True), strict=True):
            total += np.bincount(own[counts[first], counts[second]], lengths, len(total))
        return total
