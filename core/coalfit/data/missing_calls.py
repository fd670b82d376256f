"""Chooses the individuals at each locus so that missing calls do not bias its counts.

A locus is never dropped for its missing calls. In a file of variable sites they show only at
variable sites, so that would remove the most diverse loci first. There are two unbiased choices:

- each locus takes its own best-called individuals, which is right if they are nearly always
  called throughout;
- all loci take the same individuals and lose the sites where one is missing, and simulations
  lose the same share of theirs.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data.design import Gaps
from coalfit.data.variants import MISSING, Variants
from coalfit.data.visibility import Visibility
from coalfit.data.windows import Windows

NEGLIGIBLE_LOSS = 0.01
LEAST_COMPLETE_SHARE = 0.7
"""The share of sites that a default choice of fixed individuals aims to keep."""


class Choice(NamedTuple):
    """How many haplotypes each population gives, and the individuals' order of preference."""

    haplotypes: list[int]
    ranking: np.ndarray | None
    """Lower comes first. None lets each locus prefer those with the fewest missing calls."""


@attrs.frozen
class Columns:
    """Where the individuals and populations lie among a block's columns."""

    ploidy: np.ndarray
    members: Sequence[slice]
    """The individuals of each population."""

    @classmethod
    def of(cls, variants: Variants) -> Columns:
        ploidy = np.array([variants.source.ploidies[name] for name in variants.individuals])
        ends = np.cumsum([len(names) for names in variants.populations.values()])
        return cls(ploidy, [slice(a, b) for a, b in zip([0, *ends], ends, strict=False)])

    @property
    def first(self) -> np.ndarray:
        """The first column of each individual."""
        return np.cumsum(self.ploidy) - self.ploidy

    @property
    def available(self) -> list[int]:
        """The haplotypes of each population."""
        return [int(self.ploidy[members].sum()) for members in self.members]

    def best(self, choice: Choice) -> list[np.ndarray]:
        """The individuals of each population that a fixed choice uses."""
        used = []
        for members, count in zip(self.members, choice.haplotypes, strict=True):
            order = members.start + np.argsort(np.asarray(choice.ranking)[members], kind="stable")
            used.append(order[: np.searchsorted(np.cumsum(self.ploidy[order]), count) + 1])
        return used

    def uncalled(self, genotypes: np.ndarray) -> np.ndarray:
        """[site, individual]: whether any of its alleles is missing."""
        return np.logical_or.reduceat(genotypes == MISSING, self.first, axis=1)

    def places(self, windows: Windows, ranking: np.ndarray | None) -> np.ndarray:
        """[site, individual]: how many haplotypes of its population are preferred to it."""
        scores = np.zeros((len(windows.lengths), len(self.ploidy)))
        if ranking is None:
            site, individual = np.nonzero(self.uncalled(windows.genotypes))
            np.add.at(scores, (windows.locus[site], individual), 1)
        else:
            scores += ranking
        places = np.empty(scores.shape, dtype=np.int32)
        for members in self.members:
            order = np.argsort(scores[:, members], axis=1, kind="stable")
            ploidy = self.ploidy[members][order]
            np.put_along_axis(places[:, members], order, np.cumsum(ploidy, axis=1) - ploidy, axis=1)
        return places[windows.locus]


class Survey:
    """What a pass over the loci shows of their missing calls."""

    def __init__(self, columns: Columns, all_sites: bool) -> None:
        self.columns, self.all_sites = columns, all_sites
        self.probes = 0  # The sites at which a missing call would show.
        self.missing = np.zeros(len(columns.ploidy), dtype=np.int64)
        self.first_missing = [np.zeros(count + 1, dtype=np.int64) for count in columns.available]

    def add(self, windows: Windows) -> None:
        self.probes += int(windows.lengths.sum()) if self.all_sites else len(windows.locus)
        uncalled = self.columns.uncalled(windows.genotypes)
        if uncalled.any():
            self.missing += uncalled.sum(axis=0)
            places = self.columns.places(windows, None)
            for members, counts in zip(self.columns.members, self.first_missing, strict=True):
                first = np.where(uncalled[:, members], places[:, members], len(counts) - 1)
                counts += np.bincount(first.min(axis=1), minlength=len(counts))

    def choose(self, wanted: list[int] | None) -> Choice:
        """The best unbiased choice, for the `wanted` sizes or else the largest that will do."""
        # losses[p][n]: the share of sites lost if each locus takes its n best haplotypes of p.
        losses = [np.r_[0, np.cumsum(c[:-1])] / max(self.probes, 1) for c in self.first_missing]
        sizes = wanted or self._largest_sizes(losses, NEGLIGIBLE_LOSS / len(losses))
        if sum(loss[n] for loss, n in zip(losses, sizes, strict=True)) <= NEGLIGIBLE_LOSS:
            return Choice(sizes, None)
        losses = []
        for members in self.columns.members:
            order = np.argsort(self.missing[members], kind="stable")
            complete = np.cumprod(1 - self.missing[members][order] / max(self.probes, 1))
            losses.append(np.r_[0, np.repeat(1 - complete, self.columns.ploidy[members][order])])
        allowed = 1 - LEAST_COMPLETE_SHARE ** (1 / len(losses))
        return Choice(wanted or self._largest_sizes(losses, allowed), self.missing)

    def _largest_sizes(self, losses: list[np.ndarray], allowed: float) -> list[int]:
        sizes = []
        for members, loss in zip(self.columns.members, losses, strict=True):
            available, ploidy = len(loss) - 1, int(self.columns.ploidy[members].max())
            size = int(np.searchsorted(loss, allowed, side="right")) - 1
            if size < available:
                size = min(max(size - size % ploidy, ploidy, 2), available)
            sizes.append(size)
        return sizes


class GapEstimate:
    """Fits `Gaps` to the sites that were lost."""

    def __init__(self, columns: Columns, choice: Choice, all_sites: bool) -> None:
        self.columns, self.all_sites = columns, all_sites
        self.loci: list[np.ndarray] = []
        self.visibility = None
        if choice.ranking is not None and not all_sites and len(columns.ploidy) > 1:
            self.visibility = Visibility(np.concatenate(columns.best(choice)).tolist())

    def add(self, windows: Windows, complete: np.ndarray) -> None:
        count, genotypes = len(windows.lengths), windows.genotypes
        probes = windows.lengths if self.all_sites else np.bincount(windows.locus, minlength=count)
        lost = np.bincount(windows.locus[~complete], minlength=count)
        self.loci.append(np.column_stack([probes, lost]))
        if self.visibility:
            copies, called = (
                np.add.reduceat(calls, self.columns.first, axis=1, dtype=np.int16).T
                for calls in (genotypes == 1, genotypes != MISSING)
            )
            self.visibility.add(copies, called, called == self.columns.ploidy[:, None])

    def result(self) -> Gaps:
        probes, lost = np.concatenate(self.loci).T.astype(float)
        if not lost.any():
            return Gaps()
        # Of two sites in a locus, just one is lost with the chance 2p(1 − p)(1 − correlation).
        pairs = probes * (probes - 1)
        share = (lost * (probes - 1)).sum() / max(pairs.sum(), 1)
        unrelated = pairs.sum() * share * (1 - share)
        correlation = max(1 - (lost * (probes - lost)).sum() / unrelated, 0) if unrelated else 0
        visible = self.visibility.share() if self.visibility else 1 - lost.sum() / probes.sum()
        visible = round(float(visible), 3)
        return Gaps(visible, round(float(correlation), 2)) if visible < 1 else Gaps()
