"""The look of all figures, and the drawing of a history."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import demes
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999")
WIDTH = 10.0
"""Inches."""

_STYLE: Any = {
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "coalfit",
    "text.parse_math": False,  # Users' names stay text.
}


def render(draw: Callable[[Figure], None], kind: str = "svg") -> bytes:
    """The file of the figure that `draw` fills."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    with mpl.rc_context(_STYLE):
        figure = Figure(layout="constrained")
        draw(figure)
        file = io.BytesIO()
        dates = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
        figure.savefig(file, format=kind, dpi=150, metadata=dates)
    return file.getvalue()


def panels(figure: Figure, count: int, columns: int = 4, height: float = 2.1) -> list[Axes]:
    """That many axes in a grid as wide as the page."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure.set_size_inches(min(WIDTH, 2 * height * columns), height * rows + 0.3)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis without mathtext, which the style turns off."""
    from matplotlib import ticker

    low, high = sorted(axis.get_view_interval())
    if high < 30 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def draw_histories(figure: Figure, graphs: Mapping[str, demes.Graph]) -> None:
    """A titled panel for each graph, in which a deme's width is its size."""
    import demesdraw

    widest = max(len(graph.demes) for graph in graphs.values())
    columns, height = (3, 3.0) if widest <= 6 else (1, 5.0)
    for axes, (title, graph) in zip(
        panels(figure, len(graphs), columns, height), graphs.items(), strict=True
    ):
        times = [e.end_time for deme in graph.demes for e in deme.epochs if e.end_time > 0]
        logarithmic = bool(times) and max(times) > 30 * min(times)
        colours = {deme.name: COLOURS[i % len(COLOURS)] for i, deme in enumerate(graph.demes)}
        demesdraw.tubes(
            graph,
            axes,
            colours=colours,
            log_time=logarithmic,
            title=title,
            seed=1,
            labels="xticks-mid",
        )
        axes.set_ylabel("generations ago")
        if logarithmic:
            plain_log_ticks(axes.yaxis)
