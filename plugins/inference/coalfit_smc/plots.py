"""The figures of the report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from coalfit.curves.curve import Curve
from coalfit.report import Grid
from coalfit.report.figures import WIDTH, plain_log_ticks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DECODED_WINDOWS = 600


def draw_matrices(
    figure: Figure, matrices: Mapping[str, tuple[Curve, np.ndarray, np.ndarray]]
) -> None:
    """For each name, the counts of moves and their coefficients of variation."""
    figure.set_size_inches(WIDTH, 4.1 * len(matrices))
    rows = figure.subplots(len(matrices), 2, squeeze=False)
    for row, (name, (curve, counts, variation)) in zip(rows, matrices.items(), strict=True):
        hidden = (counts < 1) | np.eye(len(counts), dtype=bool)
        ticks = np.linspace(0, len(counts) - 1, 5).round().astype(int)[1:]
        labels = [f"{float(f'{time:.2g}'):,.0f}" for time in curve.times[ticks]]
        informed = np.flatnonzero(curve.is_informed)
        panels = (
            (np.log10(np.maximum(counts, 1)), "log10 of the moves", None),
            (variation, "coefficient of variation", 1),
        )
        for axes, (values, title, top) in zip(row, panels, strict=True):
            image = axes.imshow(
                np.ma.masked_where(hidden, values),
                origin="lower",
                vmin=0,
                vmax=top,
                interpolation="none",
            )
            figure.colorbar(image, shrink=0.8)
            axes.set(
                title=f"{name}: {title}" if len(matrices) > 1 else title,
                xlabel="to (generations ago)",
                ylabel="from",
            )
            axes.set_xticks(ticks - 0.5, labels)
            axes.set_yticks(ticks - 0.5, labels)
            first, last = (informed[0], informed[-1]) if len(informed) else (len(counts),) * 2
            for span in (
                (-0.5, first - 0.5),
                (min(last + 0.5, len(counts) - 0.5), len(counts) - 0.5),
            ):
                axes.axvspan(*span, color="#808080", alpha=0.3, lw=0)


def draw_density(figure: Figure, densities: Mapping[str, np.ndarray]) -> None:
    figure.set_size_inches(WIDTH, 2.2)
    axes = figure.add_subplot(
        xlabel="share of the genome, contig after contig", ylabel="differences per kb", xlim=(0, 1)
    )
    for name, density in densities.items():
        axes.plot(np.linspace(0, 1, len(density)), 1000 * density, lw=0.6, label=name)
    axes.set_ylim(bottom=0)
    if len(densities) > 1:
        axes.legend()


def draw_decoded(figure: Figure, decoded: Grid, curve: Curve) -> None:
    contig, _, _, pair, *_ = decoded.rows[0]
    rows = [row for row in decoded.rows[:_DECODED_WINDOWS] if (row[0], row[3]) == (contig, pair)]
    starts, mean, low, high = np.array([[row[1], *row[4:]] for row in rows]).T
    figure.set_size_inches(WIDTH, 2.8)
    axes = figure.add_subplot(
        yscale="log", xlabel=f"Mb along {contig}", ylabel="generations ago", title=pair
    )
    axes.fill_between(starts / 1e6, low, high, step="post", alpha=0.25, lw=0)
    axes.step(starts / 1e6, mean, where="post", lw=0.9)
    first, last = curve.closed_times[[0, -1]]
    start, end = curve.informed or (last, last)
    for span in ((first, start), (end, last)):
        axes.axhspan(*span, color="#808080", alpha=0.18, lw=0)
    axes.set_ylim(first, last)
    plain_log_ticks(axes.yaxis)
