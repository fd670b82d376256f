"""`coalfit table`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.errors import CoalfitError
from coalfit.flags import (
    Assignments,
    DesignOptions,
    Execution,
    Output,
    Rates,
    SimulatorChoice,
    StatisticChoice,
)
from coalfit.options import integer, option, refuse_unknown, take
from coalfit.run import Run
from coalfit.run.outputs import require_output
from coalfit.workflows.inputs import Source, design_for, open_model

if TYPE_CHECKING:
    from coalfit.model import Model
    from coalfit.tables.recipe import Recipe
    from coalfit.tables.storage import Table

MAX_SIMULATIONS = 20_000_000


@attrs.frozen(kw_only=True)
class TableSize:
    """How many rows to simulate."""

    simulations: int = option(
        20_000, "Rows of the table.", integer(1, MAX_SIMULATIONS), metavar="N"
    )


OPTIONS = (
    TableSize,
    Assignments,
    DesignOptions,
    Rates,
    Output,
    StatisticChoice,
    SimulatorChoice,
    Execution,
)


def table(model: Source | Model, **options: Any) -> Table:
    """Build a reference table in `output`, or resume one that was stopped."""
    from coalfit.tables.building import build_table

    refuse_unknown(options, "table", *OPTIONS)
    run = Run.from_options(options)
    return build_table(*prepare(open_model(model, options), options, run), run)


def prepare(model: Model, options: Mapping[str, Any], run: Run) -> tuple[Recipe, int, Path]:
    """How to make the rows, how many, and where."""
    from coalfit.run.checks import with_plain_rates
    from coalfit.tables.recipe import Recipe

    path = require_output(take(Output, options).output, "table.h5")
    if path.suffix.lower() in (".tsv", ".csv", ".txt", ".tab", ".json"):
        raise CoalfitError(f"A table is an HDF5 file. End the name {path} with .h5.")
    opened = with_plain_rates(model, run)
    design = design_for(opened, options)
    statistics = [statistic.bind(design) for statistic in run.statistics("fdss")]
    recipe = Recipe.prepare(opened, design, statistics, run)
    return recipe, take(TableSize, options).simulations, path
