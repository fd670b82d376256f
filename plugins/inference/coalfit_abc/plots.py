"""The figures of an ABC report."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from coalfit.report.figures import COLOURS, WIDTH, panels, plain_log_ticks
from coalfit.report.result import readable
from coalfit_abc.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_GREY = "#c9ced3"
_POINTS_PER_MODEL = 400
_MOST_PANELS = 16


def draw_support(findings: Findings, figure: Figure) -> None:
    assert findings.choice
    names = [model.name for model in findings.models]
    colours = list(itertools.islice(itertools.cycle(COLOURS), len(names)))
    figure.set_size_inches(WIDTH, 3.6)
    bars, cloud = figure.subplots(1, 2, width_ratios=[2, 3])
    places = np.arange(len(names))
    drawn = bars.barh(places, findings.choice.probabilities.mean(axis=0), 0.6, color=colours)
    bars.bar_label(drawn, fmt="%.2f", padding=3)
    bars.set(xlim=(0, 1.1), xticks=[0, 0.5, 1], xlabel="posterior probability")
    bars.set_yticks(places, names)
    bars.invert_yaxis()

    some = [features[:5000] for features in findings.features]
    lda = LinearDiscriminantAnalysis().fit(
        np.concatenate(some), np.repeat(places, list(map(len, some)))
    )
    observed = lda.transform(findings.observation.inputs.features(findings.observation.rows))
    for name, colour, features in zip(names, colours, some, strict=True):
        if observed.shape[1] > 1:
            points = lda.transform(features[:_POINTS_PER_MODEL])
            cloud.scatter(*points.T[:2], s=7, color=colour, alpha=0.6, linewidths=0, label=name)
        elif observed.shape[1]:
            cloud.hist(lda.transform(features)[:, 0], 50, color=colour, alpha=0.5, label=name)
    if observed.shape[1] > 1:
        cloud.scatter(*observed.T[:2], s=160, marker="*", color="black", ec="white", label="data")
    elif observed.shape[1]:
        cloud.vlines(observed[:, 0], *cloud.get_ylim(), color="black", label="data")
    cloud.set_xlabel("first discriminant axis")
    cloud.set_ylabel("second" if observed.shape[1] > 1 else "simulations")
    cloud.legend(loc="upper left", bbox_to_anchor=(1, 1))


def draw_posteriors(findings: Findings, figure: Figure) -> None:
    model, table = findings.model, findings.tables[findings.best]
    estimates = findings.estimates(findings.values)
    for axes, (name, column) in zip(
        panels(figure, len(estimates)), model.reported.items(), strict=True
    ):
        prior = table.parameters[:, list(table.parameter_names).index(name)]
        posterior = findings.values[:, column]
        low, high = np.quantile(prior, [0, 0.995])
        low, high = min(low, posterior.min()), max(high, posterior.max())
        family = model.prior.parameters[column].family
        edges = np.linspace(low, high, 61) if high > low else np.array([low - 0.5, low + 0.5])
        if family in ("loguniform", "lognormal"):
            edges = np.geomspace(low, high, 61)
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis)
        else:
            axes.locator_params("x", nbins=4)
            axes.xaxis.set_major_formatter(lambda value, _: readable(float(value)))
        if family == "integer" and high - low < 60:
            edges = np.arange(low - 0.5, high + 1)
        for values, colour, alpha in ((prior, _GREY, 1), (posterior, COLOURS[0], 0.7)):
            shares = np.histogram(values, edges)[0] / len(values)
            axes.stairs(shares, edges, fill=True, color=colour, alpha=alpha)
        estimate = estimates[name]
        interval = f"{readable(estimate.low)} to {readable(estimate.high)}"
        axes.set(title=f"{name}\n{readable(estimate.estimate)} ({interval})", yticks=[])
        axes.spines["left"].set_visible(False)


def draw_fit(findings: Findings, index: int, figure: Figure) -> None:
    """A panel along the statistic's last axis for each entry of the others: the worst, if many."""
    summaries = findings.observation.summaries[0]
    summary = summaries[index]
    start = sum(earlier.values.size for earlier in summaries[:index])
    columns, length = slice(start, start + summary.values.size), summary.values.shape[-1]
    observed, predicted, prior = (
        rows.reshape(len(rows), -1, length)
        for rows in (
            findings.observation.rows[:, columns],
            findings.predicted[:, columns],
            next(findings.tables[findings.best].blocks(columns))[:2000],
        )
    )
    counts = bool((2 * summary.values % 1 == 0).all())  # Halves come from folding.
    spread = np.sqrt(predicted.var(axis=0) + (0.5 if counts else 1e-12))
    residuals = (observed.mean(axis=0) - predicted.mean(axis=0)) / spread
    shown = np.sort(np.argsort(-np.square(residuals).sum(axis=1))[:_MOST_PANELS])
    *outer, last = summary.axes
    titles = ["\n".join(map(str, c)) for c in itertools.product(*(summary.axes[a] for a in outer))]

    width = min(4, len(shown))
    height = math.ceil(len(shown) / width)
    figure.set_size_inches(min(WIDTH, 5 * width), 3 * height)
    grid = figure.add_gridspec(2 * height, width, height_ratios=[3, 1] * height)
    for place, panel in enumerate(shown):
        row, column = divmod(place, width)
        axes, below = (figure.add_subplot(grid[2 * row + part, column]) for part in (0, 1))
        used = np.flatnonzero(observed[:, panel].any(axis=0) | predicted[:, panel].any(axis=0))
        x = np.arange(min(max(used.max(initial=0) + 2, 5), length))
        _band(axes, prior[:, panel, x], _GREY)
        _band(axes, predicted[:, panel, x], COLOURS[0])
        axes.plot(x, observed[:, panel, x].T, ".", color="black", markersize=4)
        axes.set(title=titles[panel], xticks=[])
        if counts:
            axes.set_yscale("symlog", linthresh=1, linscale=0.4)
            axes.set_ylim(bottom=0)
            plain_log_ticks(axes.yaxis)
        below.axhspan(-2, 2, color=_GREY, alpha=0.5, linewidth=0)
        below.bar(x, residuals[panel, x], color="black", width=0.6)
        below.set(xlabel=last, xlim=axes.get_xlim())
        if len(x) <= 6:
            below.set_xticks(x, [str(summary.axes[last][i]) for i in x])


def _band(axes: Axes, rows: np.ndarray, colour: str) -> None:
    low, high = np.quantile(rows, [0.025, 0.975], axis=0)
    edges = np.arange(rows.shape[1] + 1) - 0.5
    axes.stairs(
        high,
        edges,
        baseline=low,
        fill=True,
        facecolor=colour,
        edgecolor=colour,
        alpha=0.6,
        linewidth=0.8,
    )
