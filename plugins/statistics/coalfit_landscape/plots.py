"""Figures along the genome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coalfit.report.figures import COLOURS, WIDTH, plain_log_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Places = Sequence[tuple[str, int, int]]
_MOST_NAMED_CONTIGS, _MOST_POINTS = 30, 2000


class GenomeAxis:
    """One contig in its own coordinates, or the surveyed parts of several end to end. In Mb."""

    def __init__(self, windows: Places) -> None:
        self.spans: dict[str, tuple[int, int]] = {}
        for contig, start, end in windows:
            self.spans[contig] = self.spans.get(contig, (start, end))[0], end
        self.shifts, passed = {}, 0
        for contig, (start, end) in self.spans.items():
            self.shifts[contig] = passed - start if len(self.spans) > 1 else 0
            passed += end - start

    def place(self, places: Places) -> np.ndarray:
        """[place, 2]."""
        rows = [(start + self.shifts[own], end + self.shifts[own]) for own, start, end in places]
        return np.reshape(rows, (-1, 2)) / 1e6

    def axes(self, figure: Figure, label: str) -> Axes:
        figure.set_size_inches(WIDTH, 2.6)
        axes = figure.add_subplot(ylabel=label)
        ends = self.place([(contig, *span) for contig, span in self.spans.items()])
        axes.set_xlim(ends[0, 0], ends[-1, 1])
        axes.ticklabel_format(axis="x", useOffset=False, style="plain")
        if len(ends) == 1:
            axes.set_xlabel(f"position on {next(iter(self.spans))} (Mb)")
        elif len(ends) > _MOST_NAMED_CONTIGS:
            axes.set_xlabel(f"{len(ends):,} contigs, end to end (Mb)")
        else:
            axes.set_xticks(ends.mean(axis=1), list(self.spans))
            for edge in ends[1:, 0]:
                axes.axvline(edge, color=COLOURS[-1], linewidth=0.5)
        return axes


def draw_tracks(
    figure: Figure, windows: Places, series: Mapping[str, np.ndarray], label: str
) -> None:
    """Each series' mean and interval [window, 3]. Neighbours are averaged where they are many."""
    genome = GenomeAxis(windows)
    axes, spans = genome.axes(figure, label), genome.place(windows)
    follows = spans[1:, 0] - spans[:-1, 1] <= (spans[-1, 1] - spans[0, 0]) / _MOST_POINTS
    starts = np.arange(len(spans)) % -(-len(spans) // _MOST_POINTS) == 0
    first = np.flatnonzero(starts | np.r_[True, ~follows])
    last = np.r_[first[1:], len(spans)] - 1
    # A step takes two points, and a third lifts the pen before a gap.
    x = np.column_stack([spans[first, 0], spans[last, 1], spans[last, 1]])
    drawn = np.column_stack([np.ones((len(first), 2), bool), np.r_[~follows, False][last]])
    for name, values in list(series.items())[: len(COLOURS)]:
        sums, counts = (np.add.reduceat(v, first) for v in (np.nan_to_num(values), values >= 0))
        means = sums / np.where(counts, counts, np.nan)
        mean, low, high = np.stack([means, means, means * np.nan], axis=1)[drawn].T
        (line,) = axes.plot(x[drawn], mean, linewidth=0.9, label=f" {name}")
        axes.fill_between(x[drawn], low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_ylim(bottom=0)
    if len(series) > 1:
        figure.legend(loc="outside upper center", ncols=len(COLOURS))


def draw_rates(
    figure: Figure, epochs: np.ndarray, series: Mapping[str, np.ndarray], units: str
) -> None:
    """Each series' mean and interval [epoch, 3], against time."""
    figure.set_size_inches(WIDTH * 0.6, 3)
    axes = figure.add_subplot(xscale="log", xlabel=f"time ({units})", ylabel="coalescence rate")
    edges = np.r_[epochs[1] / 2, epochs[1:]].repeat(2)[1:-1]
    for name, values in list(series.items())[: len(COLOURS)]:
        mean, low, high = values.repeat(2, axis=0).T
        (line,) = axes.plot(edges, mean, label=f" {name}")
        axes.fill_between(edges, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    axes.set_ylim(bottom=0)
    plain_log_ticks(axes.xaxis)
    if len(series) > 1:
        axes.legend()


def draw_ages(
    figure: Figure, windows: Places, sites: Places, ages: np.ndarray, shares: np.ndarray, units: str
) -> None:
    genome, step = GenomeAxis(windows), len(sites) // _MOST_POINTS + 1
    axes = genome.axes(figure, f"age ({units})")
    x = genome.place(sites[::step])[:, 0]
    dots = axes.scatter(x, ages[::step], 4, shares[::step], vmin=0, vmax=1, linewidths=0)
    axes.set_yscale("log")
    plain_log_ticks(axes.yaxis)
    figure.colorbar(dots, label="frequency")
