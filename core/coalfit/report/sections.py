"""Sections that the reports of several methods have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from coalfit.report.figures import draw_histories
from coalfit.report.result import Grid, Plot, Section

if TYPE_CHECKING:
    from coalfit.model import Model


def models_section(models: Sequence[Model]) -> Section:
    """Each model drawn, and the rates that it was given."""
    plot = Plot(
        "models",
        "Each model at the middle of its priors.",
        lambda figure: draw_histories(figure, {m.name: m.typical.graph for m in models}),
    )
    names = list(dict.fromkeys(name for model in models for name in model.rates))
    rates = Grid(["Model", *names], [[m.name, *map(m.rates.get, names)] for m in models])
    return Section("The models", [plot, rates] if names else [plot])


def data_section(remarks: Sequence[str], tally: Mapping[str, int]) -> Section:
    """What the data are, and what was dropped from them."""
    counts = Grid(["Count", "Of"], [[count, what] for what, count in tally.items()])
    return Section("The data", [*remarks, counts] if tally else remarks)
