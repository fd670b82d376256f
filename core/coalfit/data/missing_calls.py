"""Chooses the individuals at each locus so that missing calls do not bias its counts.

A locus is never dropped for its missing calls. In a file of variable sites they show only at
variable sites, so that would remove the most diverse loci first. There are three unbiased choices:

- each locus takes its own best-called individuals, which is right if they are nearly always
  called throughout;
- each site takes the best-called of those that it has, as `coalfit.data.stand_ins` does;
- all loci take the same individuals and lose the sites where one is missing, and simulations
  lose the same share of theirs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data.coverage import Coverage
from coalfit.data.design import Gaps
from coalfit.data.sample_sizes import best_sizes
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
    stand_ins: bool = False
    """Whether the next in that order take the place of those that a site lacks."""


@attrs.frozen
class Columns:
    """Where the individuals and populations lie among a block's columns."""

    ploidy: np.ndarray
    members: Sequence[slice]
    """The individuals of each population."""

    @classmethod
    def of(cls, variants: Variants) -> Columns:
        return cls.among(variants.populations, variants.source.ploidies)

    @classmethod
    def among(
        cls, populations: Mapping[str, Sequence[str]], ploidies: Mapping[str, int]
    ) -> Columns:
        ploidy = np.array([ploidies[name] for names in populations.values() for name in names])
        ends = np.cumsum([len(names) for names in populations.values()])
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

    def by_population(self, calls: np.ndarray) -> np.ndarray:
        """[site, population]: the sum of a mark on each haplotype."""
        starts = self.first[[members.start for members in self.members]]
        return np.add.reduceat(calls, starts, axis=1, dtype=np.uint16)

    def places(self, windows: Windows, ranking: np.ndarray | None) -> np.ndarray:
        """[site, individual]: how many haplotypes of its population are preferred to it."""
        scores = np.zeros((len(windows.lengths), len(self.ploidy)))
        if ranking is None:
            loci, firsts = np.unique(windows.locus, return_index=True)
            uncalled = self.uncalled(windows.genotypes) * windows.repeats[:, None]
            scores[loci] = np.add.reduceat(uncalled, firsts)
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
        self.called: list[np.ndarray] = []  # [variable site, population]

    def add(self, windows: Windows) -> None:
        self.probes += int(windows.lengths.sum()) if self.all_sites else len(windows.locus)
        uncalled = self.columns.uncalled(windows.genotypes)
        variable = (windows.genotypes == 1).any(axis=1) & (windows.genotypes == 0).any(axis=1)
        self.called.append(self.columns.by_population(windows.genotypes[variable] != MISSING))
        if uncalled.any():
            self.missing += windows.repeats @ uncalled
            places = self.columns.places(windows, None)
            for members, counts in zip(self.columns.members, self.first_missing, strict=True):
                first = np.where(uncalled[:, members], places[:, members], len(counts) - 1)
                counts += np.bincount(first.min(axis=1), windows.repeats, len(counts)).astype(int)

    def choose(self, wanted: list[int] | None, stand_ins: bool = True) -> Choice:
        """The best unbiased choice, for the `wanted` sizes or else the most informative."""
        # losses[p][n]: the share of sites lost if each locus takes its n best haplotypes of p.
        losses = [np.r_[0, np.cumsum(c[:-1])] / max(self.probes, 1) for c in self.first_missing]
        if stand_ins and not wanted and self.missing.any():
            wanted = self._most_informative_sizes()
        sizes = wanted or self._largest_sizes(losses, NEGLIGIBLE_LOSS / len(losses))
        if sum(loss[n] for loss, n in zip(losses, sizes, strict=True)) <= NEGLIGIBLE_LOSS:
            return Choice(sizes, None)
        if stand_ins and sizes != self.columns.available:
            return Choice(sizes, self.missing, stand_ins=True)
        losses = []
        for members in self.columns.members:
            order = np.argsort(self.missing[members], kind="stable")
            complete = np.cumprod(1 - self.missing[members][order] / max(self.probes, 1))
            losses.append(np.r_[0, np.repeat(1 - complete, self.columns.ploidy[members][order])])
        allowed = 1 - LEAST_COMPLETE_SHARE ** (1 / len(losses))
        return Choice(wanted or self._largest_sizes(losses, allowed), self.missing)

    def _most_informative_sizes(self) -> list[int] | None:
        called = np.concatenate(self.called).T
        ploidies = [int(self.columns.ploidy[members].min()) for members in self.columns.members]
        sizes = best_sizes(called, ploidies, pairwise=False) if called.size else [0]
        return sizes if all(sizes) else None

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

    def __init__(self, variants: Variants, choice: Choice) -> None:
        self.variants, self.columns, self.choice = variants, Columns.of(variants), choice
        self.all_sites = variants.source.states_callable
        self.loci: list[np.ndarray] = []
        self.sites: list[tuple[np.ndarray, ...]] = []
        self.visibility = None
        fixed = choice.ranking is not None and not choice.stand_ins
        if fixed and not self.all_sites and len(self.columns.ploidy) > 1:
            self.visibility = Visibility(np.concatenate(self.columns.best(choice)).tolist())

    def add(self, windows: Windows, complete: np.ndarray) -> None:
        count, genotypes = len(windows.lengths), windows.genotypes
        probes = windows.lengths if self.all_sites else np.bincount(windows.locus, minlength=count)
        lost = np.bincount(windows.locus[~complete], windows.repeats[~complete], count)
        self.loci.append(np.column_stack([probes, lost]))
        if self.all_sites or self.choice.ranking is None:
            return
        calls = genotypes == 1, genotypes != MISSING
        self.sites.append((*map(self.columns.by_population, calls), complete))
        if self.visibility:
            copies, called = (
                np.add.reduceat(own, self.columns.first, axis=1, dtype=np.int16).T for own in calls
            )
            self.visibility.add(copies, called, called == self.columns.ploidy[:, None])

    def result(self, tally: Mapping[str, int]) -> Gaps:
        probes, lost = np.concatenate(self.loci).T.astype(float)
        if not lost.any():
            return Gaps()
        # Of two sites in a locus, just one is lost with the chance 2p(1 − p)(1 − correlation).
        pairs = probes * (probes - 1)
        share = (lost * (probes - 1)).sum() / max(pairs.sum(), 1)
        unrelated = pairs.sum() * share * (1 - share)
        correlation = max(1 - (lost * (probes - lost)).sum() / unrelated, 0) if unrelated else 0
        visible = round(self._visible(1 - lost.sum() / probes.sum(), tally), 3)
        return Gaps(visible, round(float(correlation), 2)) if visible < 1 else Gaps()

    def _visible(self, of_probes: float, tally: Mapping[str, int]) -> float:
        if not self.sites:
            return float(of_probes)
        copies, called, complete = (np.concatenate(own).T for own in zip(*self.sites, strict=True))

        def by_chain_rule() -> float:
            if not self.choice.stand_ins:
                return self.visibility.share() if self.visibility else float(of_probes)
            visibility = Visibility(list(range(len(called))))
            visibility.add(copies, called, called >= np.array(self.choice.haplotypes)[:, None])
            return visibility.share()

        return Coverage(self.variants, tally, copies, called).share(complete, by_chain_rule)
