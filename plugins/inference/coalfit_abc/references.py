"""Each model's reference table: reused if it suits the data, else simulated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from coalfit.data import Design
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.run import Run
from coalfit.run.jobs import describe, differences
from coalfit.run.outputs import file_stem
from coalfit.tables.recipe import Recipe
from coalfit.tables.storage import Table, load_table

RATE_VARIATION_PRIOR = "uniform(0, 1)"
RECOMBINATION_PRIOR = "uniform(0, {:g} * mutation_rate)"
_SPREAD_TOLERANCE = 1.25
"""No recombination rate is known more closely than this factor."""


def match_tables(paths: Sequence[str], models: Sequence[Model]) -> dict[str, Table]:
    """The table given for each model that has one."""
    tables: dict[str, Table] = {}
    for table in map(load_table, paths):
        fits = [
            m.name for m in models if m.fingerprint == table.job["model"] and m.name not in tables
        ]
        if not fits:
            raise CoalfitError(
                f'{table.path} was simulated from a model named "{table.model_name}". Give that '
                "model with --model, unchanged and with the same --set, and one table for it."
            )
        tables[table.model_name if table.model_name in fits else fits[0]] = table
    return tables


def require_common_rates(tables: Mapping[str, Table], models: Sequence[Model]) -> None:
    """Refuse tables that differ in a rate which their models leave open."""
    for name in {name for table in tables.values() for name in table.job["rates"]}:
        silent = [tables[m.name] for m in models if m.name in tables and name not in m.rates]
        if len({table.job["rates"].get(name) for table in silent}) > 1:
            own = listing(f"{table.path}: {table.job['rates'].get(name)}" for table in silent)
            raise CoalfitError(
                f"The tables differ in {name} ({own}), which would decide between their models. "
                "Build them with the same rates."
            )


def complete_rates(model: Model, template: Table | None, run: Run) -> Model:
    """Fill in the rates that nobody gave: a reused table's, or else priors that span the likely."""
    if template:
        if "rate_variation" not in model.rates and template.job["rates"]["rate_variation"] == "0":
            run.warn(
                f"{template.path} gives all loci one mutation rate. Real loci vary, which can pass "
                f'for history: build tables with --rate-variation "{RATE_VARIATION_PRIOR}".'
            )
        unlinked = template.job["rates"]["recombination_rate"] == "0"
        if "recombination_rate" not in model.rates and unlinked:
            run.warn(
                f"The loci of {template.path} do not recombine. If yours do, build tables with "
                "--recombination-rate; if not, give --recombination-rate 0."
            )
        model = model.with_default_rates(Rates(**template.job["rates"]))
    if "mutation_rate" in model.rates and "recombination_rate" not in model.rates:
        run.warn(
            "No --recombination-rate was given, so it is estimated, between 0 and twice the "
            "mutation rate. If it may be higher, the other estimates are biased: give its value "
            "or a wider prior."
        )
        prior = RECOMBINATION_PRIOR.format(2 / run.mutation_share)
        model = model.with_rates(Rates(recombination_rate=prior))
    return model.with_default_rates(Rates(rate_variation=RATE_VARIATION_PRIOR))


def with_effective_recombination(model: Model, run: Run) -> Model:
    """For inbred individuals whose selfing rate is unknown: the rate given is only a bound."""
    if "recombination_rate" not in model.rates:
        return model
    most = max(draw.recombination_rate for draw in model.trial.draws)
    if not most:
        return model
    run.warn(
        "Selfing would lower the effective recombination rate, so that is estimated, up to the "
        "rate given. Give --selfing-rate to fix it."
    )
    return model.with_rates(Rates(recombination_rate=f"uniform(0, {most!r})"))


def require_suitable(table: Table, recipe: Recipe, simulator_chosen: bool) -> None:
    """Refuse a table whose rows are not distributed as this recipe's would be."""
    wanted = describe(**recipe.describe())
    keys = ["rates", "statistics", "proposal"] + ["simulator"] * simulator_chosen
    changed = differences(*({key: job[key] for key in keys} for job in (table.job, wanted)))
    if not _same_design(table.design, recipe.design, recipe.model):
        changed.append("design")
    if changed:
        design, needed = table.design, recipe.design
        raise CoalfitError(
            f"{table.path} does not suit this analysis. It differs in: {', '.join(changed)}.\n"
            f"  The table: {design}, spread {design.spread}, {design.gaps.visible:.0%} visible; "
            f"{table.job['rates']}; {table.job['statistics']}\n"
            f"  Needed: {needed}, spread {needed.spread}, {needed.gaps.visible:.0%} visible; "
            f"{wanted['rates']}; {wanted['statistics']}\n"
            "Use the table's settings (for a stored summary, run coalfit stat again with them), or "
            "leave out --table to simulate afresh."
        )


def _same_design(stored: Design, observed: Design, model: Model) -> bool:
    draws = model.trial.draws
    recombines = any(draw.recombination_rate for draw in draws)
    ratio = max(stored.spread / observed.spread, observed.spread / stored.spread)
    a, b = stored.gaps, observed.gaps
    scatter = [gaps.correlation * (1 - gaps.visible) for gaps in (a, b)]
    return (
        all(draw.place(stored) == draw.place(observed) for draw in draws)
        and np.array_equal(stored.haplotypes, observed.haplotypes)
        and sorted(stored.lengths) == sorted(observed.lengths)
        and stored.holes == observed.holes
        and (ratio <= _SPREAD_TOLERANCE or not recombines)
        and a.pool == b.pool
        and abs(a.visible / b.visible - 1) <= 0.011
        and abs(scatter[0] - scatter[1]) <= 0.011
    )


def table_path(recipe: Recipe, run: Run) -> Path:
    """A file name that no model's name can steer, or share with another's."""
    stem = file_stem(recipe.model.name, repr(recipe.proposal) if recipe.proposal else "")
    return run.directory / "tables" / f"{stem}.h5"


def quantiles_of(table: Table, model: Model) -> np.ndarray:
    """A table's quantiles, in the model's order of parameters."""
    names = list(table.quantile_names)
    return table.quantiles[:, [names.index(parameter.name) for parameter in model.prior.free]]
