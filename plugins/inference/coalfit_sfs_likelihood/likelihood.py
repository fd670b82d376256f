"""The multinomial composite likelihood, over bins of cells.

A bin's share of the variable sites is its share p of the mean tree length T. With the monomorphic
term, a base is variable with probability 1 − exp(−μT), and one more bin takes all other bases.
"""

from __future__ import annotations

import functools

import attrs
import numpy as np
from scipy import sparse, special

from coalfit_sfs.cells import Cells
from coalfit_sfs_likelihood.bins import bin_cells
from coalfit_sfs_likelihood.observation import Observation

LEAST_TO_SPLIT = 10


@attrs.frozen(kw_only=True, eq=False)
class Likelihood:
    """The last bins, one for each group of cells, hold what is not seen to vary."""

    observed: np.ndarray
    """Sites in each bin."""
    group: np.ndarray
    bin_of_cell: np.ndarray
    monomorphic: bool
    cells: Cells
    straight: sparse.csr_array
    """[bin, row]: where a row's sites belong."""
    mirrored: sparse.csr_array
    """[bin, row]: where they go if their ancestral allele is mistaken."""

    @classmethod
    def of(cls, observation: Observation, bins: float, misidentified: bool) -> Likelihood:
        """With about that many bins in each group; with infinitely many, a bin for each cell."""
        least = max(observation.sites * 1.5 / bins, LEAST_TO_SPLIT) if np.isfinite(bins) else 0
        labels, groups = bin_cells(observation, least), len(observation.members)
        count = labels.max() + 1 + groups
        labels = np.where(labels < 0, count - groups + observation.group, labels)
        group = np.zeros(count, np.int64)
        group[labels] = observation.group

        varies = observation.minor_copies > 0
        swapped = labels[observation.mirror] if misidentified else labels
        kinds, kind = np.unique((labels * count + swapped)[varies], return_inverse=True)
        rows = np.zeros(len(labels), np.int32)
        rows[varies] = kind + 1
        ones, columns, shape = (
            np.ones(len(kinds)),
            1 + np.arange(len(kinds)),
            (count, len(kinds) + 1),
        )
        straight, mirrored = (
            sparse.csr_array((ones, (own, columns)), shape) for own in divmod(kinds, count)
        )
        counted = observation.counts * (observation.used | observation.monomorphic)
        return cls(
            observed=np.bincount(labels, counted, count),
            group=group,
            bin_of_cell=labels,
            monomorphic=observation.monomorphic,
            cells=Cells(observation.design, observation.pairwise, rows, *observation.discovery),
            straight=straight,
            mirrored=mirrored,
        )

    @functools.cached_property
    def membership(self) -> sparse.csr_array:
        """[group, bin]"""
        return sparse.csr_array(
            (np.ones(len(self.group)), (self.group, np.arange(len(self.group))))
        )

    @functools.cached_property
    def totals(self) -> np.ndarray:
        """The bases, or else the sites, of each group."""
        return self.membership @ self.observed

    @functools.cached_property
    def varies(self) -> np.ndarray:
        return np.arange(len(self.group)) < len(self.group) - len(self.totals)

    @functools.cached_property
    def sites(self) -> float:
        """Of the mean group."""
        return float(self.observed[self.varies].sum() / len(self.totals))

    @property
    def saturated(self) -> float:
        """The log-likelihood of a perfect fit."""
        return float(special.xlogy(self.observed, self.observed / self.totals[self.group]).sum())

    def expected(
        self, lengths: np.ndarray, mutation_rate: np.ndarray, misidentified: np.ndarray
    ) -> np.ndarray:
        """Sites [bin, case], from branch lengths [row, case] and the rates of each case."""
        own = self.straight @ lengths
        if misidentified.any():
            own += (self.mirrored @ lengths - own) * misidentified
        if not self.monomorphic:
            own[~self.varies] = 0
        tree = np.maximum(self.membership @ own, 1e-300)
        variable = -np.expm1(-mutation_rate * tree) if self.monomorphic else 1
        own *= (self.totals[:, None] * variable / tree)[self.group]
        own[~self.varies] += self.totals[:, None] * (1 - variable)
        return own

    def with_data(self, counts: np.ndarray) -> Likelihood:
        """The likelihood of other counts, rescaled to the same totals."""
        counts = np.maximum(counts, 0) * (self.varies | self.monomorphic)
        return attrs.evolve(
            self, observed=counts * (self.totals / (self.membership @ counts))[self.group]
        )
