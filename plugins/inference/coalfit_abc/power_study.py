"""`coalfit power`: how often each design of a grid picks the true model."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.data import Design, Loci
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import DesignOptions
from coalfit.model import Model
from coalfit.model.expressions import Expression, parse_expression
from coalfit.options import refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checks import require_mutation_rate, warn_of_unequal_rates, with_plain_rates
from coalfit.tables.building import build_table
from coalfit.tables.recipe import Recipe
from coalfit.tables.storage import Table
from coalfit.workflows.infer import run_analysis
from coalfit.workflows.inputs import open_models
from coalfit_abc.features import Inputs
from coalfit_abc.nesting import Nested, Part, enclosing_design
from coalfit_abc.observation import loci_statistics
from coalfit_abc.options import POWER_OPTIONS, DesignGrid, PowerOptions
from coalfit_abc.power_report import Trial, present_power
from coalfit_abc.references import quantiles_of, table_path

MAX_DESIGNS = 500
_PILOT_LOCI = 2000


def study_power(options: Mapping[str, Any]) -> Result:
    """Check the whole grid, then run it."""
    refuse_unknown(options, "power", *POWER_OPTIONS)
    run, settings = Run.from_options(options), take(PowerOptions, options)
    models = open_models(options)
    if len(models) < 2:
        raise CoalfitError("Power is that of telling models apart. Give --model twice or more.")
    models = [with_plain_rates(model, run) for model in models]
    warn_of_unequal_rates(models, run)
    grid = settings_of(take(DesignGrid, options))
    designs = _designs(grid)
    binned = {text: _binnable(text, models) for text in settings.bin_by}
    whole, statistics = enclosing_design(designs), loci_statistics(run)
    pilot = _diverse_example(models, whole, run)
    nested = Nested.of([Part.of(design, statistics, pilot) for design in designs])
    recipes = [Recipe.prepare(model, whole, [nested], run) for model in models]

    def analyse() -> Result:
        rows = settings.simulations + settings.held_out
        tables = [build_table(recipe, rows, table_path(recipe, run), run) for recipe in recipes]
        with threadpool_limits(1):
            trials = list(_trials(nested, pilot, tables, settings, run))
        bins = {
            (text, model.name): _held_out_values(expression, model, table, settings.held_out)
            for text, expressions in binned.items()
            for model, table in zip(models, tables, strict=True)
            if (expression := expressions.get(model.name))
        }
        return present_power(models, trials, bins, settings)

    return run_analysis(
        analyse, {"method": "power", **settings_of(settings), **grid}, models, run, options
    )


def _designs(grid: Mapping[str, tuple[Any, ...]]) -> list[Design]:
    values = [list(dict.fromkeys(own)) or [None] for own in grid.values()]
    if np.prod(list(map(len, values))) > MAX_DESIGNS:
        raise CoalfitError(f"A grid may have {MAX_DESIGNS} designs at most. Give fewer values.")
    points = (dict(zip(grid, point, strict=True)) for point in itertools.product(*values))
    return [Design.from_options(DesignOptions(**point)) for point in points]


def _diverse_example(models: Sequence[Model], whole: Design, run: Run) -> Loci:
    """The most diverse of a few data sets, from which the statistics choose their settings."""
    design, seed = (
        attrs.evolve(whole, lengths=whole.lengths[:_PILOT_LOCI]),
        np.random.SeedSequence(0),
    )
    simulator, level = run.simulator([Loci])
    examples = []
    for model in models:
        require_mutation_rate(model)
        with model.blamed():
            data_sets = simulator.simulate(model.trial.draws[:5], design, level, seed)
            examples += [convert(data, (Loci,)) for data in data_sets]
    example = max(examples, key=lambda loci: len(loci.positions))
    offsets = np.pad(example.offsets, (0, whole.loci - design.loci), "edge")
    return attrs.evolve(example, design=whole, offsets=offsets)


def _binnable(text: str, models: Sequence[Model]) -> dict[str, Expression]:
    """The expression, for each model that has the parameters in it."""
    known = {name for model in models for name in model.prior.names}
    expression = parse_expression(text, known, f"--bin-by {text}")
    found = {m.name: expression for m in models if expression.names <= set(m.prior.names)}
    if not found or not expression.names:
        raise CoalfitError(f"--bin-by {text}: use parameters that one of the models has.")
    for model in (model for model in models if model.name in found):
        with np.errstate(all="ignore"):
            named = dict(zip(model.prior.names, model.trial.values.T, strict=True))
            if not np.isfinite(expression.evaluate(named)).all():
                raise CoalfitError(f"--bin-by {text} is not a finite number. Correct it.")
    return found


def _held_out_values(expression: Expression, model: Model, table: Table, count: int) -> np.ndarray:
    values, _ = model.prior.transform(quantiles_of(table, model)[:count])
    return expression.evaluate(dict(zip(model.prior.names, values.T, strict=True))).astype(float)


def _trials(
    nested: Nested, pilot: Loci, tables: Sequence[Table], settings: PowerOptions, run: Run
) -> Iterator[Trial]:
    """Train on each design in turn, and test on each table's first rows."""
    learner, held_out = settings.make_learner(), settings.held_out
    for number, (part, layout) in enumerate(zip(nested.parts, nested.columns(pilot), strict=True)):
        everything = list(zip(part.statistics, layout, strict=True))
        for group in [[one] for one in everything] if settings.each_stat else [everything]:
            statistics, places = zip(*group, strict=True)
            label = "+".join(statistic.name for statistic in statistics)
            run.note(f"Design {number + 1} of {len(nested.parts)}: {part.design}; {label}")
            inputs = Inputs(statistics, [shape for _, shape in places])
            columns = slice(places[0][0].start, places[-1][0].stop)
            rows = [inputs.of_table(table, learner.uses_features, columns) for table in tables]
            tests = np.concatenate([own[:held_out] for own in rows])
            choice = learner.choose([own[held_out:] for own in rows], tests, run)
            yield Trial(
                part.design,
                label,
                choice.chosen.reshape(len(tables), held_out),
                choice.probabilities.reshape(len(tables), held_out, len(tables)),
                choice.prior_error_rate,
            )
