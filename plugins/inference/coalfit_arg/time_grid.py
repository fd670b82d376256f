"""The times that nodes may take, and the prior's weights on them.

Each point stands for a cell of time. A sample's age and a split are points with no cell, at which
nothing coalesces, so that no cell or step straddles one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coalfit.errors import CoalfitError
from coalfit_arg.kernels.layout import Grid, grid_arrays
from coalfit_arg.prior import Ancestry

WIDTHS = (32, 64)
"""The sizes of profile for which kernels are compiled."""

# These are in units of a pair's hazard of coalescing, from the time at which it first can.
_OLDEST = 10.0
_EVEN_UP_TO = 6.0
_FIRST_AFTER_SAMPLING = 0.04  # Divided by the number of haplotypes.
_FIRST_AFTER_SPLIT = 0.2
_MOST_WEIGHT = 3.0
_LEAST_CELLS = 2


class TimeGrid(NamedTuple):
    """In generations. Point k stands for the times from `lows[k]` to `highs[k]`."""

    points: np.ndarray
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def at(cls, points: np.ndarray) -> TimeGrid:
        """For one population, sampled at 0, with cells that reach halfway to the next point."""
        bounds = np.r_[0, 0, (points[1:] + points[:-1]) / 2, 1.5 * points[-1] - points[-2] / 2]
        return cls(np.r_[0, points], bounds[:-1], bounds[1:])

    @classmethod
    def fitted_to(cls, ancestry: Ancestry, count: int) -> TimeGrid:
        """Cells are even in the log of time and of the hazard, and never hold much hazard."""
        barriers = np.union1d([0.0], ancestry.meetings)
        mesh, measure = _measure(ancestry)
        ends = np.r_[np.interp(barriers, mesh, measure), measure[-1]]
        cells = _apportion(np.diff(ends), count - len(barriers))
        rows = []
        for index, barrier in enumerate(barriers):
            times = np.interp(
                np.linspace(ends[index], ends[index + 1], 2 * cells[index] + 1), measure, mesh
            )
            times[-1], times[0] = np.r_[barriers, mesh[-1]][index + 1], barrier
            rows += [(barrier,) * 3, *zip(times[1::2], times[:-1:2], times[2::2], strict=True)]
        return cls(*np.array(rows).T)

    def tabulated(self, ancestry: Ancestry) -> Grid:
        """The form that kernels take. Lanes beyond the last point have no weight and no length."""
        count = len(self.points)
        width = next(width for width in WIDTHS if width >= count)
        grid, lanes = grid_arrays(width, len(ancestry.ages)), np.arange(width)
        times = np.pad(self.points, (0, width - count), mode="edge")
        grid.axis["times"], grid.axis["durations"] = times, np.diff(times, prepend=0)
        grid.axis["last"] = lanes == width - 1
        grid.points["above"][:width] = lanes > lanes[:, None]
        grid.points["only"][:width] = lanes == lanes[:, None]
        # Two nodes in one cell lie a third of it apart, on average.
        tied = np.pad(self.highs - self.lows, (0, width - count)) / 3
        grid.points["length"][:width] = np.abs(times - times[:, None]) + np.diag(tied)

        low, middle, high = map(ancestry.hazards, (self.lows, self.points, self.highs))
        high[:, -1] = np.inf
        # A lone pair then coalesces in each cell with its exact probability.
        weights = np.exp(np.minimum(middle - low, _MOST_WEIGHT)) - np.exp(middle - high)
        grid.populations["weight"][:, :count] = np.minimum(weights, _MOST_WEIGHT)
        grid.populations["hazard"][:, :count] = np.diff(middle, prepend=0)
        demes = ancestry.demes_at(times - grid.axis["durations"][0] / 2)
        grid.pairs["together"] = (demes[:, None] == demes) & (demes >= 0)
        return grid


def _measure(ancestry: Ancestry) -> tuple[np.ndarray, np.ndarray]:
    """A fine mesh of times, and a rising function on it in which the cells are of one size."""
    meetings, fastest = ancestry.meetings, ancestry.rates.max()
    slowest = ancestry.rates[:, -1].max()
    reach = ancestry.starts[-1] + _OLDEST / slowest
    mesh = np.unique(meetings[:, None] + np.r_[0, np.geomspace(1e-4 / fastest, reach, 4000)])
    hazards = ancestry.hazards(mesh)
    since_last = hazards[0] - np.interp(meetings[-1], mesh, hazards[0])
    kept = slice(np.searchsorted(since_last, _OLDEST) + 1)
    mesh, hazards = mesh[kept], hazards[:, kept]

    finest = _FIRST_AFTER_SAMPLING / ancestry.haplotypes
    steps = np.zeros(len(mesh) - 1)
    for time in meetings:
        for age, own in zip(ancestry.ages, hazards, strict=True):
            since = np.clip(own - np.interp(time, mesh, own), 0, _OLDEST)
            first = finest if time == age else _FIRST_AFTER_SPLIT
            clock = np.log1p(since / first) + np.minimum(since, _EVEN_UP_TO) / 2
            steps = np.maximum(steps, np.diff(clock))
    soonest = np.interp(finest, hazards.max(axis=0), mesh) - mesh[0]
    return mesh, np.r_[0, np.cumsum(steps)] + np.log1p((mesh - mesh[0]) / soonest)


def _apportion(sizes: np.ndarray, cells: int) -> np.ndarray:
    counts = np.where(sizes > 0, _LEAST_CELLS, 0)
    if counts.sum() > cells:
        raise CoalfitError(
            f"The model's splits and the samples' ages need {counts.sum() + len(sizes)} points of "
            f"time or more, and there are {cells + len(sizes)}. Raise --time-points, or use fewer "
            "populations."
        )
    while counts.sum() < cells:
        counts[np.argmax(sizes / np.maximum(counts, 1))] += 1
    return counts
