"""A history as arrays, read backward in time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import demes
import numpy as np

from coalfit.errors import CoalfitError, listing
from coalfit.model.placement import Placement

MAX_CELLS = 20_000_000


class EpochTable(NamedTuple):
    """Epoch e runs from `start[e]` generations ago to `start[e + 1]`; the last start is infinite.

    At the start of an epoch, lineages first move and then that epoch's samples join them.
    """

    start: np.ndarray
    size: np.ndarray
    """[epoch, deme]: diploids at the epoch's start, or 0 where the deme does not exist."""
    growth: np.ndarray
    """[epoch, deme]: g in N(t) = size · exp(−g · (t − start))."""
    migration: np.ndarray
    """[epoch, i, j]: the rate at which a lineage in i moves to j."""
    moves: np.ndarray
    """[epoch, i, j]: the chance that a lineage in i is in j after the epoch's start."""
    sample_epoch: np.ndarray
    sample_deme: np.ndarray
    sample_size: np.ndarray
    sample_population: np.ndarray
    """Each of these has an entry for each placement."""


def epoch_table(graph: demes.Graph, placements: Sequence[Placement]) -> EpochTable:
    """Tabulate a graph, in generations, whose sizes are constant or exponential."""
    times = {0.0, math.inf, *(placement.age for placement in placements)}
    for deme in graph.demes:
        times.add(deme.start_time)
        times.update(epoch.end_time for epoch in deme.epochs)
    for flow in graph.migrations:
        times.update((flow.start_time, flow.end_time))
    times.update(pulse.time for pulse in graph.pulses)
    start = sorted(times)
    row = {time: index for index, time in enumerate(start)}
    column = {deme.name: index for index, deme in enumerate(graph.demes)}
    epochs, count = len(start) - 1, len(column)
    if epochs * count**2 > MAX_CELLS:
        raise CoalfitError(
            f"the history has {count:,} demes and {epochs:,} epochs, and epochs × demes² may not "
            f"pass {MAX_CELLS:,}. Merge demes, or let events share their times."
        )

    size, growth = np.zeros((epochs, count)), np.zeros((epochs, count))
    for index, deme in enumerate(graph.demes):
        for epoch in deme.epochs:
            rate = math.log(epoch.end_size / epoch.start_size) / epoch.time_span
            for e in range(row[epoch.end_time], row[epoch.start_time]):
                size[e, index] = epoch.end_size * math.exp(-rate * (start[e] - epoch.end_time))
                growth[e, index] = rate

    migration = np.zeros((epochs, count, count))
    for flow in graph.migrations:
        during = slice(row[flow.end_time], row[flow.start_time])
        migration[during, column[flow.dest], column[flow.source]] = flow.rate

    moves = np.zeros((epochs, count, count))
    moves.reshape(epochs, -1)[:, :: count + 1] = 1
    # Forward in time a deme starts first, and then pulses follow in the order listed.
    steps = [(p.time, p.dest, p.sources, p.proportions, True) for p in reversed(graph.pulses)]
    steps += [(d.start_time, d.name, d.ancestors, d.proportions, False) for d in graph.demes]
    for time, name, sources, proportions, persists in steps:
        if sources:
            matrix = moves[row[time]]
            arrived = matrix[:, column[name]].copy()
            matrix[:, column[name]] *= max(1 - sum(proportions), 0) if persists else 0
            for source, proportion in zip(sources, proportions, strict=True):
                matrix[:, column[source]] += proportion * arrived

    sample_epoch = np.array([row[placement.age] for placement in placements])
    sample_deme = np.array([column[placement.deme] for placement in placements])
    sample_size = np.array([placement.haplotypes for placement in placements])
    sample_population = np.array([placement.population for placement in placements])
    samples = sample_epoch, sample_deme, sample_size, sample_population
    table = EpochTable(np.array(start), size, growth, migration, moves, *samples)
    if sum(not deme.ancestors for deme in graph.demes) > 1:
        _refuse_lineages_that_never_meet(table, list(column))
    return table


def _refuse_lineages_that_never_meet(table: EpochTable, names: Sequence[str]) -> None:
    """Lineages surely meet if some deme can be reached from all that they may end up in."""
    occupied = np.zeros(len(names), dtype=bool)
    for epoch, (moves, migration) in enumerate(zip(table.moves, table.migration, strict=True)):
        occupied = occupied @ (moves > 0)
        occupied[table.sample_deme[table.sample_epoch == epoch]] = True
        step = (migration > 0) | np.eye(len(names), dtype=bool)
        reach = np.linalg.matrix_power(step, len(names))
        occupied = occupied @ reach
    if not reach[occupied].all(axis=0).any():
        apart = listing(name for name, held in zip(names, occupied, strict=True) if held)
        raise CoalfitError(
            f"lineages in the demes {apart} can never meet. Give those demes a common ancestor, "
            "or migration that has no start time."
        )
