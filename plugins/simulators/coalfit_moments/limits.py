"""What moments cannot do, what it does only roughly, and how long it takes."""

from __future__ import annotations

import importlib.util
import math

import numpy as np

from coalfit.data import Design
from coalfit.errors import CoalfitError
from coalfit.model import Draw
from coalfit.model.features import refuse_features
from coalfit.toolkit.epochs import epoch_table

MAX_DEMES = 5
MAX_CELLS = 300_000
LEAST_MIGRATING_SAMPLE = 20
"""moments closes its equations for migration by extrapolation, which is poor in smaller samples."""
STEPS_PER_EPOCH = 50
MOST_GENERATIONS_PER_SIZE = 50


def working_sizes(draw: Draw, design: Design) -> tuple[list[int], int]:
    """The sample sizes to compute with, before projecting down, and that of each ghost."""
    least = LEAST_MIGRATING_SAMPLE if draw.graph.migrations else 4
    return [max(placement.haplotypes, least) for placement in draw.place(design)], least


def refuse_unsupported(draw: Draw, design: Design) -> None:
    refuse_features(draw.graph, "moments")
    if sum(not deme.ancestors for deme in draw.graph.demes) > 1:
        raise CoalfitError("moments needs a single ancestral deme. Use --simulator coalescent.")
    demes, cells = _widths(draw, design)
    if demes.max() > MAX_DEMES or cells.max() > MAX_CELLS:
        raise CoalfitError(
            f"moments takes {MAX_DEMES} demes at a time and {MAX_CELLS:,} cells, and this needs "
            f"{demes.max()} and about {cells.max():,.0f}. Use --simulator coalescent."
        )


def _widths(draw: Draw, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """Each epoch's demes, with one for each sample already taken, and roughly its cells."""
    table = epoch_table(draw.graph, draw.place(design))
    living, epochs = (table.size > 0).sum(axis=1), np.arange(len(table.size))
    demes = living + (epochs[:, None] < table.sample_epoch).sum(axis=1)
    sizes, ghost = working_sizes(draw, design)
    haplotypes = sum(sizes) + ghost * max(demes.max() - len(sizes), 0)
    return demes, (haplotypes / demes + 1) ** demes


def is_available(draw: Draw) -> bool:
    """Whether it is installed, and no epoch is so long that its fixed steps would oscillate."""
    epochs = (e for deme in draw.graph.demes for e in deme.epochs if math.isfinite(e.time_span))
    longest = max((e.time_span / min(e.start_size, e.end_size) for e in epochs), default=0)
    return bool(importlib.util.find_spec("moments")) and longest < MOST_GENERATIONS_PER_SIZE


def seconds(draw: Draw, design: Design) -> float:
    """Migration doubles the work of a step, and needs ten steps for each move of a lineage."""
    table, (demes, cells) = epoch_table(draw.graph, draw.place(design)), _widths(draw, design)
    fastest = table.migration.sum(axis=2).max(axis=1)[:-1]
    steps = np.maximum(STEPS_PER_EPOCH, 10 * fastest * np.diff(table.start)[:-1]) * (
        1 + (fastest > 0)
    )
    return float(1e-3 + steps @ (demes**2 * (1e-5 + 1e-7 * cells))[:-1])
