"""The report's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coalfit.report import Estimate
from coalfit.report.figures import COLOURS, panels
from coalfit_mssmc.adequacy import Comparison
from coalfit_mssmc.slices import Slice

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

_MOST_TRACE_POINTS = 500


def draw_distances(figure: Figure, comparisons: Sequence[Comparison], factor: float) -> None:
    for axes, own in zip(panels(figure, len(comparisons), 3, 2.6), comparisons, strict=True):
        seen = (own.observed > 0) & (own.expected > 0)
        expected, observed = (own.bases[seen] / n[seen] for n in (own.expected, own.observed))
        errors = 1.96 * observed * np.sqrt(factor / own.observed[seen])
        axes.errorbar(expected, observed, errors, fmt="o", markersize=4)
        axes.plot(expected, expected, color=COLOURS[-1], linewidth=1)
        title = own.event if own.event == "recombination" else f"{own.event} change"
        axes.set(title=f"To the next {title}", xlabel="expected bases", ylabel="observed bases")


def draw_lines(figure: Figure, lines: Sequence[Slice], highest: float) -> None:
    for axes, line in zip(panels(figure, len(lines), 3), lines, strict=True):
        (grid,), possible = line.grids, np.isfinite(line.heights)
        axes.plot(grid[possible], line.heights[possible] - highest, marker=".")
        # The grey starts at the last point that fits, as a lone point beyond it has no width.
        grey = np.convolve(~possible, np.ones(3))[1:-1] > 0
        axes.fill_between(grid, 0, 1, where=grey, color="0.9", transform=axes.get_xaxis_transform())
        axes.set(xlabel=line.names[0], ylabel="relative log-likelihood")
        _few_ticks(axes.xaxis)


def draw_surfaces(
    figure: Figure, surfaces: Sequence[Slice], highest: float, maximum: Mapping[str, float]
) -> None:
    for axes, own in zip(panels(figure, len(surfaces), 3, 2.7), surfaces, strict=True):
        drops = np.ma.masked_invalid(own.heights.T - highest)
        axes.set_facecolor("0.9")
        figure.colorbar(axes.contourf(*own.grids, drops, levels=10), ax=axes)
        axes.plot(*(maximum[name] for name in own.names), "x", color=COLOURS[5])
        axes.set(xlabel=own.names[0], ylabel=own.names[1])
        _few_ticks(axes.xaxis, 2)
        _few_ticks(axes.yaxis)


def draw_traces(figure: Figure, draws: Mapping[str, np.ndarray]) -> None:
    for axes, (name, chains) in zip(panels(figure, len(draws), 3), draws.items(), strict=True):
        steps = np.arange(0, chains.shape[1], chains.shape[1] // _MOST_TRACE_POINTS + 1)
        axes.plot(steps, chains[:, steps].T, linewidth=0.5)
        axes.set(title=name, xlabel="step")
        _few_ticks(axes.yaxis)


def draw_posteriors(
    figure: Figure, draws: Mapping[str, np.ndarray], estimates: Mapping[str, Estimate]
) -> None:
    for axes, (name, chains) in zip(panels(figure, len(draws), 3), draws.items(), strict=True):
        axes.axvspan(estimates[name].low, estimates[name].high, color="0.9")
        axes.hist(chains.ravel(), 25, histtype="stepfilled")
        axes.axvline(estimates[name].estimate, color=COLOURS[1])
        axes.set(title=name, yticks=[])
        _few_ticks(axes.xaxis)


def _few_ticks(axis: Axis, most: int = 3) -> None:
    """Split times are known to many digits, which need room and no offset."""
    from matplotlib import ticker

    axis.set_major_locator(ticker.MaxNLocator(most))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.8g}"))
