"""Each method's answers over the truth, which is black."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from coalfit.report.figures import COLOURS, panels, plain_log_ticks
from coalfit.workflows.validation.scores import Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS, MOST_REPLICATES, MOST_POINTS = 24, 20, 2000


def draw_sizes(figure: Figure, scores: Scores) -> None:
    shown, grid = dict(itertools.islice(scores.sizes.items(), MOST_PANELS)), scores.plan.grid
    for axes, ((label, population), fits) in zip(
        panels(figure, len(shown), 2, 3.0), shown.items(), strict=True
    ):
        truth = scores.true_sizes[population]
        axes.fill_between(grid.times, *fits[0, 1:], color=COLOURS[0], alpha=0.18, lw=0)
        axes.plot(grid.times, fits[:MOST_REPLICATES, 0].T, color=COLOURS[0], alpha=0.7, lw=1)
        axes.plot(grid.times, truth, color="black", lw=1.5)
        for time in grid.spans:
            axes.axvline(time, color="#808080", lw=0.6, ls=":")
        axes.set(xscale="log", yscale="log", xlabel="generations ago", ylabel="size")
        axes.set(title=f"{label}: {population}", xlim=grid.edges[[0, -1]])
        if np.isfinite(truth).any():
            axes.set_ylim(np.nanmin(truth) / 4, np.nanmax(truth) * 4)
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)


def draw_parameters(figure: Figure, scores: Scores) -> None:
    names = list(dict.fromkeys(name for _, name in scores.estimates))[:MOST_PANELS]
    methods = list(scores.answers)
    for axes, name in zip(panels(figure, len(names), 3, 1.8), names, strict=True):
        own = {method: fits for (method, key), fits in scores.estimates.items() if key == name}
        for row, (method, fits) in enumerate(own.items()):
            estimate, low, high = fits[:MOST_REPLICATES].T
            heights = row + np.linspace(-0.4, 0.4, len(low) + 2)[1:-1]
            colour = COLOURS[methods.index(method) % len(COLOURS)]
            axes.hlines(heights, low, high, color=colour, lw=1.2)
            axes.plot(estimate, heights, "o", color=colour, markersize=3)
        axes.axvline(scores.plan.values[name], color="black", lw=1)
        axes.set_yticks(range(len(own)), list(own))
        axes.set(title=name, ylim=(len(own) - 0.5, -0.5))
        axes.locator_params(axis="x", nbins=3)


def draw_pair_times(figure: Figure, scores: Scores) -> None:
    shown = scores.pair_times
    for axes, (method, own) in zip(panels(figure, len(shown), 2, 3.0), shown.items(), strict=True):
        truth, mean = own[:: len(own) // MOST_POINTS + 1, :2].T
        ends = [truth.min(), truth.max()]
        axes.plot(truth, mean, ".", color=COLOURS[0], alpha=0.4, markersize=3)
        axes.plot(ends, ends, color="black", lw=1)
        axes.set(xscale="log", yscale="log", title=method)
        axes.set(xlabel="true time, in generations", ylabel="posterior mean")
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
