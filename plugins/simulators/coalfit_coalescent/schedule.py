"""Prepares a history for simulation: its clusters, its rate bounds and its cumulative tables."""

import math
from typing import Any

import numpy as np

from coalfit.toolkit.epochs import EpochTable
from coalfit.toolkit.jit import routine
from coalfit_coalescent.clusters import choose_clusters
from coalfit_coalescent.hidden_migration import (
    DIGIT_BITS,
    HOPS_PER_STEP,
    MAX_LEVELS,
    RADIX,
    build_ladder,
)
from coalfit_coalescent.layout import (
    CLUSTER,
    COUNT_BITS,
    DEME,
    EPOCH,
    POPULATIONS_PER_WORD,
    SAMPLE,
    STAGE,
    UNCERTAIN,
    Schedule,
)

MAX_LOG_GROWTH_PER_STAGE = 1.5
LEAST_LONE_LOG_GROWTH = 0.01
"""Below this, inverting the hazard would lose digits, and a bound is tight anyway."""
REJECTION_COST = 4.0
"""The cost of a rejected coalescence, relative to that of starting a stage."""


@routine
def make_schedule(table: EpochTable, may_hide: bool) -> Schedule:
    """Unless it `may_hide`, each deme is a cluster."""
    count, width = table.size.shape
    epochs, demes = np.zeros(count, EPOCH), np.zeros((count, width), DEME)
    samples = np.zeros(len(table.sample_size), SAMPLE)
    moves, exits = np.zeros((count, width, width)), np.zeros((count, width, width))
    hops, deme_in_slot = np.zeros((count, width, width)), np.zeros((count, width), np.uint32)

    occupied = np.zeros(width, np.bool_)
    lineages = 0.0
    for e in range(count):
        epoch = epochs[e]
        epoch.start = table.start[e]
        occupied, epoch.has_moves = _apply_moves(table.moves[e], occupied, moves[e], demes[e])
        for index in range(len(samples)):
            if table.sample_epoch[index] == e:
                sample = samples[index]
                sample.epoch, sample.deme = e, table.sample_deme[index]
                sample.haplotypes = table.sample_size[index]
                sample.word, place = divmod(table.sample_population[index], POPULATIONS_PER_WORD)
                sample.packed = np.uint64(1) << np.uint64(COUNT_BITS * place)
                epoch.has_samples = occupied[sample.deme] = True
                lineages += table.sample_size[index]
        _spread_by_migration(table.migration[e], occupied)
        lineages = _group_demes(table, e, occupied, lineages, epochs, demes, may_hide)
        _split_migration(table.migration[e], demes[e], exits[e], hops[e])
        _assign_slots(epochs, e, table.start[e + 1] - epoch.start, demes, deme_in_slot[e])

    ladders = _make_ladders(table, epochs, demes, deme_in_slot)
    stages, clusters = _make_stages(table, epochs, demes)
    return Schedule(
        epochs, stages, samples, demes, clusters, moves, exits, hops, ladders, deme_in_slot
    )


@routine
def _apply_moves(
    moves: np.ndarray, occupied: np.ndarray, cumulative: np.ndarray, demes: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Where lineages may be after the moves, and whether any may have moved."""
    after, moved = np.zeros(len(occupied), np.bool_), False
    for i in range(len(occupied)):
        total, demes[i].destination = 0.0, UNCERTAIN
        for j in range(len(occupied)):
            if moves[i, j] == 1:
                demes[i].destination = j
            total += moves[i, j]
            cumulative[i, j] = total
            if occupied[i] and moves[i, j] > 0:
                after[j] = True
                moved |= i != j
    return after, moved


@routine
def _spread_by_migration(migration: np.ndarray, occupied: np.ndarray) -> None:
    spreading = True
    while spreading:
        spreading = False
        for i in range(len(occupied)):
            for j in range(len(occupied)):
                if occupied[i] and not occupied[j] and migration[i, j] > 0:
                    occupied[j] = spreading = True


@routine
def _group_demes(
    table: EpochTable,
    e: int,
    occupied: np.ndarray,
    lineages: float,
    epochs: np.ndarray,
    demes: np.ndarray,
    may_hide: bool,
) -> float:
    """Number the epoch's clusters. Returns a rough count of the lineages at its end."""
    rates, total_size = np.zeros(len(occupied)), 0.0
    for d in range(len(occupied)):
        if occupied[d]:
            rates[d] = demes[e, d].coalescence_rate = 0.5 / table.size[e, d]
            demes[e, d].log_coalescence_rate = math.log(rates[d])
            demes[e, d].growth = table.growth[e, d]
            if table.growth[e, d] != 0:
                change = table.growth[e, d] * (table.start[e + 1] - table.start[e])
                rates[d] *= math.expm1(change) / change
            total_size += 0.5 / rates[d]
    if total_size == 0:
        return lineages
    # dk/dt = −k² / 4N gives 1/k = 1/k₀ + t / 4N.
    remaining = 1 / (1 / lineages + (table.start[e + 1] - table.start[e]) / (4 * total_size))
    remaining = max(remaining, 1.5)
    epochs[e].coalescences = max(lineages - remaining, 0.0)
    typical = max(math.sqrt(lineages * remaining), 2.0)
    labels = np.arange(len(rates))
    if may_hide:
        labels = choose_clusters(table.migration[e], rates, typical)
    for d in range(len(occupied)):
        if occupied[d] and labels[d] == d:
            demes[e, d].cluster = epochs[e].clusters
            epochs[e].clusters += 1
        elif occupied[d]:
            demes[e, d].cluster = demes[e, labels[d]].cluster
    return remaining


@routine
def _split_migration(
    migration: np.ndarray, demes: np.ndarray, exits: np.ndarray, hops: np.ndarray
) -> None:
    for i in range(len(demes)):
        deme = demes[i]
        if deme.coalescence_rate > 0:
            deme.forgetful = _is_forgetful(migration, demes, deme.cluster)
            for j in range(len(demes)):
                if demes[j].cluster != deme.cluster:
                    deme.exit_rate += migration[i, j]
                elif deme.forgetful:
                    deme.hop_rate += _rate_into(migration, demes, j)
                else:
                    deme.hop_rate += migration[i, j]
                hops[i, j], exits[i, j] = deme.hop_rate, deme.exit_rate


@routine
def _rate_into(migration: np.ndarray, demes: np.ndarray, j: int) -> float:
    """The highest rate at which lineages reach deme j from within its cluster."""
    rate = 0.0
    for i in range(len(demes)):
        if demes[i].coalescence_rate > 0 and demes[i].cluster == demes[j].cluster:
            rate = max(rate, migration[i, j])
    return rate


@routine
def _is_forgetful(migration: np.ndarray, demes: np.ndarray, cluster: int) -> bool:
    """Whether rates depend on the destination alone, as between two demes or equal islands."""
    for j in range(len(demes)):
        if demes[j].cluster == cluster:
            rate = _rate_into(migration, demes, j)
            for i in range(len(demes)):
                inside = demes[i].coalescence_rate > 0 and demes[i].cluster == cluster
                if inside and i != j and migration[i, j] != rate:
                    return False
    return True


@routine
def _assign_slots(
    epochs: np.ndarray, e: int, duration: float, demes: np.ndarray, deme_in_slot: np.ndarray
) -> None:
    """Find the hidden demes, and size the ladder that they need."""
    epoch, fastest = epochs[e], 0.0
    members = np.zeros(epoch.clusters + 1, np.int64)
    for deme in demes[e]:
        members[deme.cluster] += deme.coalescence_rate > 0
    renumbered = False
    for d in range(demes.shape[1]):
        deme = demes[e, d]
        renumbered |= deme.cluster != demes[max(e - 1, 0), d].cluster
        epoch.hides |= members[deme.cluster] > 1
        if deme.coalescence_rate > 0 and not deme.forgetful:
            deme.slot = epoch.slots
            deme_in_slot[deme.slot] = d
            epoch.slots += 1
            fastest = max(fastest, deme.hop_rate)
    hidden = epoch.hides or epochs[max(e - 1, 0)].hides
    epoch.regroups = e > 0 and (epoch.has_moves or renumbered or hidden)
    if epoch.slots:
        epoch.step, epoch.steps_per_generation = HOPS_PER_STEP / fastest, fastest / HOPS_PER_STEP
        bits = math.log2(1 + duration / epoch.step)
        epoch.levels = int(min(bits / DIGIT_BITS + 1, MAX_LEVELS))


@routine
def _make_ladders(
    table: EpochTable, epochs: np.ndarray, demes: np.ndarray, deme_in_slot: np.ndarray
) -> np.ndarray:
    count, levels, width = 0, 0, 0
    for epoch in epochs:
        epoch.ladder = count
        count += epoch.slots > 0
        levels, width = max(levels, int(epoch.levels)), max(width, int(epoch.slots))
    ladders = np.empty((count, levels, RADIX, width, width))
    for e in range(len(epochs)):
        size = np.int64(epochs[e].slots)
        if size:
            rates, cluster = np.zeros((size, size)), np.zeros(size, np.int64)
            for i in range(size):
                cluster[i] = demes[e, deme_in_slot[e, i]].cluster
            for i in range(size):
                for j in range(size):
                    if cluster[i] == cluster[j]:
                        rates[i, j] = table.migration[e, deme_in_slot[e, i], deme_in_slot[e, j]]
            duration = table.start[e + 1] - table.start[e]
            build_ladder(ladders[epochs[e].ladder], epochs[e], duration, rates, cluster)
    return ladders


@routine
def _make_stages(
    table: EpochTable, epochs: np.ndarray, demes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut epochs with growth into stages, and bound each cluster's rates within each stage."""
    pieces, lone_growth, total = np.zeros(len(epochs), np.int64), np.zeros(len(epochs)), 0
    for e in range(len(epochs)):
        pieces[e], lone_growth[e] = _cut_epoch(epochs[e], demes[e], table.start[e + 1])
        total += pieces[e]
    stages, clusters = np.zeros(total, STAGE), np.zeros((total, demes.shape[1]), CLUSTER)
    s = 0
    for e in range(len(epochs)):
        length = (table.start[e + 1] - table.start[e]) / pieces[e]
        for piece in range(pieces[e]):
            stage, last = stages[s], piece == pieces[e] - 1
            stage.epoch, stage.opens_epoch, stage.lone_growth = e, piece == 0, lone_growth[e]
            stage.end = table.start[e + 1] if last else table.start[e] + (piece + 1) * length
            for deme in demes[e]:
                if deme.coalescence_rate > 0:
                    bounded_growth = deme.growth - stage.lone_growth
                    _raise_bounds(clusters[s, deme.cluster], deme, bounded_growth, piece, length)
            if stage.lone_growth != 0:
                change = math.exp(stage.lone_growth * length)
                stage.final_pair_rate = clusters[s, 0].coalescence_bound * change
            s += 1
    return stages, clusters


@routine
def _cut_epoch(epoch: Any, demes: np.ndarray, end: float) -> tuple[int, float]:
    """The number of stages, and the growth rate if the epoch has one deme that needs none."""
    change, growth = 0.0, 0.0
    for deme in demes:
        if deme.growth != 0:
            change, growth = max(change, abs(deme.growth) * (end - epoch.start)), deme.growth
    if epoch.clusters == 1 and not epoch.hides and change > LEAST_LONE_LOG_GROWTH:
        return 1, growth
    # With n stages, about change / 2n proposals are rejected for each coalescence.
    cheapest = math.sqrt(REJECTION_COST * epoch.coalescences * change / 2)
    return max(math.ceil(max(cheapest, change / MAX_LOG_GROWTH_PER_STAGE)), 1), 0.0


@routine
def _raise_bounds(cluster: Any, deme: Any, growth: float, piece: int, length: float) -> None:
    """Make a cluster's bounds cover one more deme, during this piece of the epoch."""
    highest = deme.coalescence_rate
    if growth != 0:
        highest *= math.exp(growth * length * (piece + (growth > 0)))
    cluster.hidden = cluster.coalescence_bound > 0
    cluster.thinned = cluster.hidden or growth != 0
    cluster.coalescence_bound = max(cluster.coalescence_bound, highest)
    cluster.log_coalescence_bound = math.log(cluster.coalescence_bound)
    cluster.exit_bound = max(cluster.exit_bound, deme.exit_rate)
