"""The report's figures."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from coalfit.report.figures import COLOURS, WIDTH, panels, plain_log_ticks
from coalfit_sfs.spectra import fold
from coalfit_sfs_likelihood.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POPULATIONS_IN_FULL = 4
MOST_POPULATIONS_DRAWN = 12
_GREY = "#b8bec4"


def _margin(findings: Findings, populations: tuple[int, ...]) -> list[np.ndarray]:
    """The observed and expected spectra of one or two populations, over the fitted cells."""
    observation, expected = findings.observation, findings.score.expected
    members, sizes = observation.members.tolist(), observation.design.haplotypes
    group = next(g for g, own in enumerate(members) if set(populations) <= set(own))
    others = tuple(axis for axis, p in enumerate(members[group]) if p not in populations)
    margins = []
    for values in (observation.summary.values * (expected > 0), expected):
        own = (values[group] if observation.pairwise else values).sum(axis=others)
        own = own[tuple(slice(sizes[p] + 1) for p in populations)].astype(float)
        own.flat[[0, -1]] = 0
        margins.append(fold(own) if observation.folded else own)
    return margins


def _residuals(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Differences of square roots, which are about normal for Poisson counts."""
    return np.where(
        expected > 0, 2 * (np.sqrt(observed + 0.375) - np.sqrt(expected + 0.375)), np.nan
    )


def draw_margins(findings: Findings, figure: Figure) -> None:
    names = findings.observation.design.populations[:MOST_POPULATIONS_DRAWN]
    columns = min(len(names), 4)
    rows = -(-len(names) // columns)
    figure.set_size_inches(min(WIDTH, 5 * columns), 3.2 * rows)
    grid = figure.add_gridspec(2 * rows, columns, height_ratios=[3, 1] * rows)
    for index, name in enumerate(names):
        row, column = divmod(index, columns)
        top = figure.add_subplot(grid[2 * row, column], title=name, yscale="log")
        bottom = figure.add_subplot(grid[2 * row + 1, column], sharex=top)
        observed, expected = _margin(findings, (index,))
        copies = np.flatnonzero(expected)
        top.plot(copies, expected[copies], color=COLOURS[0])
        top.plot(copies, np.where(observed, observed, np.nan)[copies], "k.", markersize=4)
        top.tick_params(labelbottom=False)
        plain_log_ticks(top.yaxis)
        bottom.bar(copies, _residuals(observed, expected)[copies], color=_GREY)
        bottom.set_xlabel("minor copies" if findings.observation.folded else "derived copies")
        bottom.locator_params(axis="x", integer=True)
        if not column:
            top.set_ylabel("sites")


def draw_pairs(findings: Findings, figure: Figure) -> None:
    from matplotlib.colors import LogNorm

    names = findings.observation.design.populations[:MOST_POPULATIONS_DRAWN]
    pairs, full = (
        list(itertools.combinations(range(len(names)), 2)),
        len(names) <= MOST_POPULATIONS_IN_FULL,
    )
    margins = [_margin(findings, pair) for pair in pairs]
    residuals = [_residuals(*own) for own in margins]
    limit = max(3, *(np.nanquantile(np.abs(own), 0.99) for own in residuals))
    all_axes = iter(
        panels(figure, len(pairs) * 3, 3, 2.6) if full else panels(figure, len(pairs), 6, 1.6)
    )
    for pair, own, residual in zip(pairs, margins, residuals, strict=True):
        labels = [names[p] for p in pair]
        scale = LogNorm(0.5, max(own[0].max(), own[1].max(), 1))
        for title, values in zip(("Observed", "Expected"), own, strict=True) if full else ():
            image = _heat_map(axes := next(all_axes), values, labels, norm=scale)
            axes.set_title(title)
            plain_log_ticks(figure.colorbar(image, ax=axes).ax.yaxis)
        image = _heat_map(
            axes := next(all_axes), residual, labels, cmap="RdBu_r", vmin=-limit, vmax=limit
        )
        if full:
            axes.set_title("Residuals")
            figure.colorbar(image, ax=axes)
    if not full:
        figure.colorbar(image, ax=figure.axes, shrink=0.25)


def _heat_map(axes: Axes, values: np.ndarray, labels: list[str], **colours: Any) -> Any:
    axes.set(ylabel=labels[0], xlabel=labels[1])
    axes.locator_params(integer=True, nbins=4)
    return axes.imshow(values, origin="lower", aspect="auto", interpolation="none", **colours)


def draw_paths(findings: Findings, figure: Figure) -> None:
    fits = [fit for fit in findings.fits if len(fit.x)]
    for axes, fit in zip(panels(figure, len(fits), 3, 2.8), fits, strict=True):
        for start, path in enumerate(fit.paths):
            won = start in fit.winners
            shortfall = np.maximum(-np.array(path), 1)
            axes.plot(
                shortfall, ".-", color=COLOURS[0] if won else _GREY, zorder=2 + won, lw=1, ms=2
            )
        axes.set(title=fit.model.name, yscale="log", xlabel="step", ylabel="log-likelihood lacking")
        plain_log_ticks(axes.yaxis)
