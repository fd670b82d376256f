"""The figures of the report."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coalfit.report import Grid
from coalfit.report.figures import COLOURS, WIDTH, plain_log_ticks
from coalfit_smc.curve_files import Overlay
from coalfit_smc.curves import Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DECODED_WINDOWS = 600


def draw_curves(
    figure: Figure,
    curves: Mapping[str, Curve],
    overlays: Sequence[Overlay],
    label: str,
    years: float | None,
    relative: bool = False,
) -> None:
    figure.set_size_inches(WIDTH, 4.2)
    axes = figure.add_subplot(xscale="log", yscale="linear" if relative else "log", ylabel=label)
    for (name, curve), colour in zip(curves.items(), itertools.cycle(COLOURS)):
        low, high = curve.band
        axes.stairs(
            high, curve.closed_times, baseline=low, fill=True, color=colour, alpha=0.2, lw=0
        )
        axes.stairs(
            curve.values[0], curve.closed_times, baseline=None, color=colour, lw=1.8, label=name
        )
    shown = np.concatenate(
        [np.ravel(np.array(c.band)[:, c.is_informed | (not c.informed)]) for c in curves.values()]
    )
    for overlay, colour in zip(overlays, itertools.cycle(COLOURS[::-1])):
        times = np.r_[overlay.times[1] / 3, overlay.times[1:], 2 * overlay.times[-1]]
        axes.stairs(
            overlay.values, times, baseline=None, color=colour, ls="--", label=overlay.label
        )
    axes.set_ylim(
        (0, max(1.3, min(shown.max(), 2))) if relative else (shown.min() / 2, shown.max() * 2)
    )
    time_axis(axes, curves.values(), years)
    if relative:
        axes.axhline(0.5, color="black", lw=0.6)
    else:
        plain_log_ticks(axes.yaxis)
    if len(curves) + len(overlays) > 1:
        axes.legend(
            *zip(*((p, p.get_label()) for p in axes.patches if not p.get_fill()), strict=True)
        )


def time_axis(axes: Axes, curves: Iterable[Curve], years: float | None = None) -> None:
    """Generations along x, shaded outside the range that the data inform for every curve."""
    curves = list(curves)
    first, last = min(c.closed_times[0] for c in curves), max(c.closed_times[-1] for c in curves)
    starts, ends = zip(*(curve.informed or (last, last) for curve in curves), strict=True)
    for span in ((first, max(starts)), (min(ends), last)):
        axes.axvspan(*span, color="#808080", alpha=0.18, lw=0)
    axes.set(xlim=(first, last), xlabel="generations ago")
    plain_log_ticks(axes.xaxis)
    if years:
        top = axes.secondary_xaxis(
            "top", functions=(lambda t: np.asarray(t) * years, lambda t: np.asarray(t) / years)
        )
        top.set_xlabel("years ago")
        plain_log_ticks(top.xaxis)
        top.xaxis.set_major_formatter("{x:,.0f}")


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
