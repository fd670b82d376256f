"""Builds a table in seeded chunks, each saved as it ends so that a stopped build can resume."""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.run.jobs import adopt, describe, read_job, write_job
from coalfit.run.outputs import already_exists, staged
from coalfit.tables.recipe import Recipe, Rows, flatten
from coalfit.tables.storage import Table, load_table, write_table

MAX_TABLE_VALUES = 20_000_000_000


def build_table(recipe: Recipe, simulations: int, path: Path, run: Run) -> Table:
    """The table at `path`: as stored if this same job made it, else simulated now."""
    job = describe(**recipe.describe(), simulations=simulations, name=recipe.model.name)
    checkpoints = path.with_name(path.name + ".partial")
    if path.exists() and _is_finished(path, job, run):
        return load_table(path)
    stored = read_job(checkpoints)
    if stored is not None and not adopt(run, stored, job, checkpoints):
        shutil.rmtree(checkpoints)
    elif stored is None and any(checkpoints.glob("[!.]*")):
        raise CoalfitError(f"{checkpoints} is in the way. Move it, or choose another output.")
    job["seed"] = run.seed

    example = recipe.example()
    names = {
        "parameter": list(recipe.model.reported),
        "quantile": [parameter.name for parameter in recipe.model.prior.free],
        "statistic": [name for summary in example for name in summary.column_names()],
    }
    if simulations * len(names["statistic"]) > MAX_TABLE_VALUES:
        raise CoalfitError(
            f"{simulations:,} simulations of {len(names['statistic']):,} statistics pass the limit "
            f"of {MAX_TABLE_VALUES:,} values in a table. Use fewer of either."
        )
    write_job(checkpoints, job)
    chunks = _chunks(recipe, simulations, checkpoints, run)
    # Written among the checkpoints, so that what a killed run leaves is cleared away with them.
    write_table(
        checkpoints / "table.h5", chunks, recipe.model.name, job, names, flatten(example).dtype
    )
    with staged(path) as temporary:
        (checkpoints / "table.h5").replace(temporary)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return load_table(path)


def _is_finished(path: Path, job: dict[str, Any], run: Run) -> bool:
    try:
        stored = load_table(path).job
    except CoalfitError:
        if run.execution.force:
            return False
        raise already_exists(path) from None
    return adopt(run, stored, job, path)


def _chunks(recipe: Recipe, simulations: int, folder: Path, run: Run) -> Iterator[Rows]:
    label = recipe.model.name, repr(recipe.proposal)
    starts = range(0, simulations, recipe.chunk_rows)
    missing = {
        start: (min(starts.step, simulations - start), run.seed_for("table", *label, start))
        for start in starts
        if not zipfile.is_zipfile(folder / f"{start}.npz")
    }
    if len(missing) < len(starts):
        run.note(f"{recipe.model.name}: resuming at {1 - len(missing) / len(starts):.0%}.")
    fresh = run.map(recipe.simulate, list(missing.values()), f"Simulating {recipe.model.name}")
    for start in starts:
        if start in missing:
            rows = next(fresh)
            with staged(folder / f"{start}.npz") as temporary:
                np.savez(temporary, *_narrowed(rows))
            yield rows
        else:
            with np.load(folder / f"{start}.npz") as stored:
                yield Rows(*stored.values())
    next(fresh, None)  # Lets the progress bar finish.


def _narrowed(rows: Rows) -> Rows:
    """Counts in the smallest type that holds them."""
    values = rows.statistics
    if values.dtype.kind not in "iu" or values.min() < 0:
        return rows
    return rows._replace(statistics=values.astype(np.min_scalar_type(values.max())))
