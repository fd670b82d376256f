"""Curves and their bands, on a logarithmic axis of time."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coalfit.curves.curve import Curve
from coalfit.report.figures import COLOURS, WIDTH, plain_log_ticks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Overlay(NamedTuple):
    """Another program's curve: sizes, or else a relative cross-coalescence rate."""

    label: str
    times: np.ndarray
    values: np.ndarray
    is_relative: bool = False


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
