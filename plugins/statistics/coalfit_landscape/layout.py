"""The tips, positions and windows that a survey covers, and one posterior sample cut to them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
import tskit

from coalfit.data import Genealogies, Region, intervals
from coalfit.data.extents import Extent, by_region, kept_in_region, selected_extents
from coalfit.data.from_trees import TreeSource
from coalfit.data.genealogies import CLOCKS
from coalfit.data.tips import Tips, choose_tips
from coalfit.data.tree_spans import stated_callable, with_trees
from coalfit.errors import CoalfitError, suggestion
from coalfit_landscape.options import WindowOptions

MOST_WINDOWS = 2_000_000
_WINDOWS_ON_A_CONTIG, _WINDOWS_IN_ALL = 1000, 25_000
_FEWEST_WINDOWS, _MOST_CROSSED_GROUPS = 50, 10


class Comparison(NamedTuple):
    """The pairs with one haplotype in each of two of the `Layout.sets`, or both in one."""

    name: str
    sets: tuple[int, int]
    pairs: int
    ages: tuple[float, float]


@attrs.frozen(eq=False)
class Stretch:
    """A region with its windows. Positions are its tree sequences' unless they say otherwise."""

    region: Region
    extents: Sequence[Extent]
    kept: np.ndarray
    windows: np.ndarray
    """[window, 2]: from the first to the last kept base of each that has any."""

    @classmethod
    def of(cls, region: Region, extents: Sequence[Extent], width: int) -> Stretch:
        windows = [_windows(extent.kept, width) + extent.offset for extent in extents]
        return cls(region, extents, kept_in_region(extents), np.concatenate(windows))

    def called_shares(self) -> np.ndarray | None:
        """Of each window's span, where inferred trees record their genotypes' mask."""
        called = stated_callable(self.region.samples[0])
        if called is None:
            return None
        return (np.diff(intervals.length_before(called, self.windows)) / np.diff(self.windows))[
            :, 0
        ]

    def on_contigs(self, spans: np.ndarray) -> list[tuple[str, int, int]]:
        """The contig, start and end of each of these spans, as in BED."""
        offsets = np.array([extent.offset for extent in self.extents])
        locus = np.searchsorted(offsets, spans[:, 0], side="right") - 1
        own = (spans - offsets[locus, None]).astype(np.int64).tolist()
        return [(self.extents[k].contig, *span) for k, span in zip(locus, own, strict=True)]


def _windows(kept: np.ndarray, width: int) -> np.ndarray:
    numbers = intervals.union(np.column_stack([kept[:, 0] // width, -(-kept[:, 1] // width)]))
    starts = np.concatenate([np.arange(0), *(np.arange(*run) for run in numbers)]) * width
    first = kept[np.searchsorted(kept[:, 1], starts, side="right"), 0]
    last = kept[np.searchsorted(kept[:, 0], starts + width) - 1, 1]
    return np.column_stack([np.maximum(starts, first), np.minimum(starts + width, last)])


def default_window(lengths: Sequence[int], tree_span: float = 1) -> int:
    """1, 2 or 5 times a power of ten, for contigs with this many bases to survey."""
    least = max(max(lengths) / _WINDOWS_ON_A_CONTIG, sum(lengths) / _WINDOWS_IN_ALL, 1)
    least = max(least, min(tree_span, max(lengths) / _FEWEST_WINDOWS))
    power = 10 ** math.floor(math.log10(least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= least)


@attrs.frozen(eq=False)
class Layout:
    tips: Tips
    names: list[str]
    """Those of the tips, which are the first nodes of a `Draw`."""
    sets: list[list[int]]
    comparisons: list[Comparison]
    stretches: list[Stretch]
    window: int
    stored_units: str
    scale: float
    """What turns the stored times into `units`."""

    @classmethod
    def of(
        cls, genealogies: Genealogies, options: WindowOptions, mutation_rate: float | None = None
    ) -> Layout:
        tips, extents = choose_tips(genealogies), selected_extents(genealogies)
        lengths = [intervals.total_length(extent.kept) for extent in extents]
        first = genealogies.regions[0].samples[0]
        tree_span = intervals.total_length(with_trees(first)) / first.num_trees
        window = options.window or default_window(lengths, tree_span)
        if sum(lengths) / window > MOST_WINDOWS:
            raise CoalfitError(
                f"--window {window:,} makes more than {MOST_WINDOWS:,} windows. Widen them, or "
                "choose a --region."
            )
        stretches = [
            Stretch.of(region, own, window)
            for region, own in by_region(genealogies, extents)
            if any(len(extent.kept) for extent in own)
        ]
        every = TreeSource(genealogies).haplotype_names()
        names = [every[column] for column in tips.columns]
        units = _units(first)
        scale = 1 / mutation_rate if mutation_rate and units == CLOCKS["mutation_rate"] else 1.0
        compared = _comparisons(tips, names, options.pair)
        return cls(tips, names, *compared, stretches, window, units, scale)

    @property
    def units(self) -> str:
        return self.stored_units if self.scale == 1 else "generations"

    def draw(self, stretch: Stretch, index: int) -> Draw:
        """One of a region's posterior samples."""
        ts, name = stretch.region.samples[index], stretch.region.name
        if _units(ts) != self.stored_units:
            raise CoalfitError(
                f"{name} gives its times in {_units(ts)}, and others in {self.stored_units}. Date "
                "them all alike."
            )
        tables = ts.dump_tables()
        tables.migrations.clear()
        tables.edges.drop_metadata()
        tables.simplify(self.tips.nodes(ts, name, dated=False), record_provenance=False)
        tables.nodes.time *= self.scale
        known = ~tskit.is_unknown_time(times := tables.mutations.time)
        times[known] *= self.scale
        tables.mutations.time, tables.time_units = times, tskit.TIME_UNITS_UNKNOWN
        return Draw(tables.tree_sequence(), stretch)


def _units(ts: tskit.TreeSequence) -> str:
    return "generations" if ts.time_units in (tskit.TIME_UNITS_UNKNOWN, "ticks") else ts.time_units


def _comparisons(
    tips: Tips, names: list[str], pairs: Sequence[Sequence[str]]
) -> tuple[list[list[int]], list[Comparison]]:
    """Within each population, between them unless they are many, and each pair that was named."""
    numbers = iter(range(len(names)))
    sets = [list(itertools.islice(numbers, sample.haplotypes)) for sample in tips.samples]
    labels = [f"{s.population}@{s.age:g}" if s.age else s.population for s in tips.samples]
    ages = [sample.age or 0.0 for sample in tips.samples for _ in range(sample.haplotypes)]
    chosen = [(k, k) for k, own in enumerate(sets) if len(own) > 1]
    if len(sets) <= _MOST_CROSSED_GROUPS or not chosen:
        chosen += itertools.combinations(range(min(len(sets), _MOST_CROSSED_GROUPS)), 2)
    for name in itertools.chain(*pairs):
        if name not in names:
            raise CoalfitError(f'--pair: there is no haplotype "{name}". {suggestion(name, names)}')
        sets.append([names.index(name)])
        labels.append(name)
    chosen += [(k, k + 1) for k in range(len(tips.samples), len(sets), 2)]
    return sets, [
        Comparison(
            labels[i] if i == j else f"{labels[i]},{labels[j]}",
            (i, j),
            math.comb(len(sets[i]), 2) if i == j else len(sets[i]) * len(sets[j]),
            (ages[sets[i][0]], ages[sets[j][0]]),
        )
        for i, j in chosen
    ]


class Pieces(NamedTuple):
    """A tiling of the sequence, in which each piece either counts towards one window or not."""

    edges: np.ndarray
    window: np.ndarray
    """-1 for a piece that does not count."""


@attrs.frozen(eq=False)
class Draw:
    """A posterior sample, simplified to the tips. Only trees with a single root are data."""

    ts: tskit.TreeSequence
    stretch: Stretch

    @functools.cached_property
    def breakpoints(self) -> np.ndarray:
        return self.ts.breakpoints(as_array=True)

    @functools.cached_property
    def root_times(self) -> np.ndarray:
        """For each tree, and NaN where the tips have no common ancestor."""
        roots = np.array([t.left_root if t.has_single_root else -1 for t in self.ts.trees()])
        return np.where(roots >= 0, self.ts.nodes_time[roots], np.nan)

    def tree_at(self, positions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.breakpoints, positions, side="right") - 1

    def counts(self, positions: np.ndarray) -> np.ndarray:
        """Whether each position is kept, and has a whole tree."""
        whole = ~np.isnan(self.root_times[self.tree_at(positions)])
        return whole & intervals.contains(self.stretch.kept, positions)

    @functools.cached_property
    def pieces(self) -> Pieces:
        changes = np.flatnonzero(np.diff(np.isnan(self.root_times))) + 1
        marks = self.stretch.windows.ravel(), self.stretch.kept.ravel(), self.breakpoints[changes]
        end = self.ts.sequence_length
        edges = np.unique(np.minimum(np.concatenate([[0, end], *marks]), end))
        window = np.searchsorted(self.stretch.windows[:, 0], edges[:-1], side="right") - 1
        return Pieces(edges, np.where(self.counts(edges[:-1]), window, -1))

    def total(self, values: np.ndarray) -> np.ndarray:
        """[window, ...]: the sums of values [piece, ...]."""
        sums = np.zeros((len(self.stretch.windows) + 1, *values.shape[1:]))
        np.add.at(sums, self.pieces.window, values)
        return sums[:-1]

    @functools.cached_property
    def bases(self) -> np.ndarray:
        """How many count in each window."""
        return self.total(np.diff(self.pieces.edges))

    def mean(self, integrals: np.ndarray) -> np.ndarray:
        """[window, ...]: the means per base of what is summed over each piece. NaN for no bases."""
        return ratio(self.total(integrals).T, self.bases).T


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
