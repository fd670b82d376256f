"""Scores a preview's fits against the truth, and presents them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coalfit.curves.curve import Curve
from coalfit.curves.parametric import mean_rates
from coalfit.curves.plots import time_axis
from coalfit.curves.scoring import accuracy, sizes_at
from coalfit.data import Design
from coalfit.model import Draw
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.figures import COLOURS, panels, plain_log_ticks
from coalfit_smc import plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SOURCES = ("sequences", "genealogies")
COLUMNS = ("genome_length", "fitted_to", "informed_from", "informed_to", "error", "coverage")


class Replicate(NamedTuple):
    curves: Mapping[str, Mapping[str, Any]]
    """As `result.json` holds them, under each of `SOURCES`."""
    moves: Sequence[Sequence[float]]


def _true_sizes(draw: Draw, design: Design, times: np.ndarray) -> np.ndarray:
    edges = np.outer(times - draw.place(design)[0].age, [1, 1.001]).ravel()
    return 0.5 / mean_rates(draw, design, edges)[::2]


def _score(curve: Mapping[str, Any], draw: Draw, design: Design) -> list[float]:
    """The informed range, and within it the RMSE of log10 size and the band's coverage."""
    if not curve["informed"]:
        return [np.nan] * 4
    first, last = curve["informed"]
    times = np.geomspace(first, last, 200, endpoint=False)
    return [first, last, *accuracy(sizes_at(curve, times), _true_sizes(draw, design, times))]


def present_preview(
    name: str, draw: Draw, design: Design, replicates: Mapping[int, Sequence[Replicate]]
) -> Result:
    rows: list[list[Any]] = []
    matrices = {}
    for length, own in replicates.items():
        for source in SOURCES:
            scores = np.ma.masked_invalid([_score(one.curves[source], draw, design) for one in own])
            rows.append([length, source, *scores.mean(axis=0).tolist()])
        moves = np.array([one.moves for one in own])
        spread = moves.std(axis=0, ddof=1) if len(own) > 1 else np.sqrt(moves[0])
        variation = spread / np.maximum(moves.mean(axis=0), 1e-12)
        matrices[f"{length:,} bases"] = (
            _bare_curve(own[0].curves["genealogies"]),
            moves.mean(axis=0),
            variation,
        )
    length, _, first, last, error, _ = rows[-2]
    headline = f"With {length:,} bases, no time in the history of {name} is informed."
    if error is not None:
        headline = (
            f"With {length:,} bases, the size of {name} is recovered to a factor of "
            f"{10**error:.2f}, from {first:,.0f} to {last:,.0f} generations ago."
        )
    header = ["Bases", "Fitted to", "Informed from", "To", "RMSE of log10 size", "Band covers"]
    fits = Plot(
        "recovery",
        "The truth, in black, and each replicate's fit. The true genealogies give the best that "
        "any sequences could. Grey times are not informed, in the first replicate.",
        lambda figure: _draw_fits(figure, draw, design, replicates),
    )
    matrix = Plot(
        "transitions",
        "The true moves between bins of time, and how they vary between replicates. White cells "
        "have less than one move on average.",
        lambda figure: plots.draw_matrices(figure, matrices),
    )
    return Result(
        method="preview",
        headline=headline,
        details={"preview": [dict(zip(COLUMNS, row, strict=True)) for row in rows]},
        overview=[Grid(header, rows)],
        sections=[Section("The fits", [fits]), Section("The transition matrix", [matrix])],
        files={"preview.tsv": Grid(COLUMNS, rows)},
    )


def _bare_curve(curve: Mapping[str, Any]) -> Curve:
    times, sizes = np.array(curve["time"]), np.array([curve["size"]])
    return Curve(age=times[0], edges=times - times[0], values=sizes, informed=curve["informed"])


def _draw_fits(
    figure: Figure, draw: Draw, design: Design, replicates: Mapping[int, Sequence[Replicate]]
) -> None:
    cases = [(length, source) for length in replicates for source in SOURCES]
    for axes, (length, source) in zip(panels(figure, len(cases), 2, 3.0), cases, strict=True):
        curves = [_bare_curve(one.curves[source]) for one in replicates[length]]
        times = np.geomspace(curves[0].closed_times[0], curves[0].closed_times[-1], 400)
        for curve in curves:
            axes.stairs(
                curve.values[0], curve.closed_times, baseline=None, color=COLOURS[0], alpha=0.6
            )
        axes.plot(times, truth := _true_sizes(draw, design, times), color="black")
        axes.set(xscale="log", yscale="log", ylim=(truth.min() / 3, truth.max() * 3), ylabel="size")
        axes.set_title(f"{length:,} bases, from {source}")
        time_axis(axes, curves[:1], draw.generation_time)
        plain_log_ticks(axes.yaxis)
