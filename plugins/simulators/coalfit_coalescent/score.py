"""The score of a genealogy: the derivative of its log density by each parameter.

A cell's branch length is ∫ n(t) dt, where n(t) counts the lineages with its descendants. As n(t)
depends only on the events before t, its mean has the derivative E[n(t) · S(t)], with S(t) the score
of those events: the sum of their log rates' derivatives, less that of the hazard integrated so far.
So a branch adds A(end) − A(start) to its cell's derivative, where A(t) = ∫ S dt.

An epoch whose duration changes is stretched evenly. That multiplies its rates and its dt alike.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coalfit.toolkit.epochs import EpochTable
from coalfit.toolkit.jit import Int, inline
from coalfit.toolkit.lanes import load, padded, store
from coalfit_coalescent.layout import Schedule, Workspace

LEAST_LOG_GROWTH = 1e-4
"""Integrals over an epoch with less growth than this would lose their digits, so it is raised."""


class Slopes(NamedTuple):
    """Derivatives by the parameters, which fill the last two axes: chunk and lane."""

    stretch: np.ndarray
    """[epoch]: of its log duration."""
    coalescence: np.ndarray
    """[epoch, deme]: of the log rate at the epoch's start."""
    trend: np.ndarray
    """[epoch, deme]: of what the log rate gains in a generation."""
    pair_hazard: np.ndarray
    """[epoch, deme]: of a pair's rate, where `growth` is 0."""
    exit_hazard: np.ndarray
    """[epoch, deme]: of a lineage's rate of migration."""
    migration: np.ndarray
    """[epoch, deme, deme]: of the log rate."""
    moves: np.ndarray
    """[epoch, deme, deme]: of the log probability."""
    growth: np.ndarray
    """[epoch, deme], with no derivatives: not 0 wherever there is growth or a trend."""
    growing: np.ndarray
    """[epoch, place]: those demes, and then −1."""


class Score(NamedTuple):
    """One genealogy's running sums, [chunk, lane]."""

    slopes: Slopes
    value: np.ndarray
    """S"""
    decay: np.ndarray
    """How fast S falls while nothing happens, apart from the growing demes."""
    integral: np.ndarray
    """A"""
    pair_rates: np.ndarray
    """[deme]: of a growing deme, as of the last event."""


def make_score(table: EpochTable, nudged: Sequence[EpochTable]) -> Score:
    """Derivatives by each step from `table` to one of the others, which have the same shape."""

    def change(field: str) -> np.ndarray:
        here = getattr(table, field)
        there = np.array([getattr(other, field) for other in nudged]).reshape(-1, *here.shape)
        return np.moveaxis(there - here, 0, -1)

    def relative(field: str) -> np.ndarray:
        here = getattr(table, field)[..., None]
        return change(field) / np.where(here > 0, here, np.inf)

    durations = np.diff(table.start)
    with np.errstate(invalid="ignore"):  # The last epoch has no end.
        stretch = np.nan_to_num(np.diff(change("start"), axis=0) / durations[:, None])
    exists, each_deme = table.size > 0, stretch[:, None]
    coalescence = each_deme - relative("size")
    trend = change("growth") + table.growth[..., None] * each_deme
    migration = relative("migration") + each_deme[:, None]

    least = LEAST_LOG_GROWTH / durations[:, None]
    varies = (table.growth != 0) | trend.any(axis=2)
    growth = np.where(np.abs(table.growth) < least, least, table.growth) * varies
    growing = np.argsort(~varies, axis=1, kind="stable")
    growing = np.c_[np.where(np.sort(~varies, axis=1), -1, growing), np.full(len(growing), -1)]
    pair_rate = 0.5 / np.where(exists & ~varies, table.size, np.inf)
    exit_hazard = (table.migration[..., None] * migration).sum(axis=2)
    derivatives = stretch, coalescence, trend, pair_rate[..., None] * coalescence, exit_hazard
    slopes = Slopes._make(
        [*map(padded, (*derivatives, migration, relative("moves"))), growth, growing]
    )
    value, decay, integral = padded(np.zeros((3, len(nudged))))
    return Score(slopes, value, decay, integral, np.zeros(table.size.shape[1]))


@inline
def _add(row: np.ndarray, lanes: Any) -> None:
    store(row, load(row) + lanes)


@inline
def clear(score: Score) -> None:
    for chunk in range(len(score.value)):
        zero = load(score.value[chunk]) * 0.0
        store(score.value[chunk], zero)
        store(score.integral[chunk], zero)


@inline
def begin_epoch(score: Score, schedule: Schedule, work: Workspace, e: Int) -> None:
    """Sum the hazards afresh, once the lineages are in place."""
    slopes = score.slopes
    for chunk in range(len(score.value)):
        decay = load(score.value[chunk]) * 0.0
        for d in range(len(score.pair_rates)):
            deme = schedule.demes[e, d]
            score.pair_rates[d] = deme.coalescence_rate
            if deme.coalescence_rate > 0:
                count = float(work.occupancy[deme.cluster])
                decay = decay + load(slopes.pair_hazard[e, d, chunk]) * (count * (count - 1) / 2)
                decay = decay + load(slopes.exit_hazard[e, d, chunk]) * count
        store(score.decay[chunk], decay)


@inline
def wait(
    score: Score, schedule: Schedule, work: Workspace, e: Int, start: float, end: float
) -> None:
    """Let the time from `start` to `end` pass with no event."""
    slopes, span = score.slopes, end - start
    for chunk in range(len(score.value)):
        value, fall = load(score.value[chunk]), load(score.decay[chunk]) * span
        _add(score.integral[chunk], (value + load(slopes.stretch[e, chunk]) - fall * 0.5) * span)
        store(score.value[chunk], value - fall)
    place = 0
    while slopes.growing[e, place] >= 0:
        d = np.uint32(slopes.growing[e, place])
        count = float(work.occupancy[schedule.demes[e, d].cluster])
        _wait_in_growing_deme(score, e, d, start - schedule.epochs[e].start, span, count)
        place += 1


@inline
def _wait_in_growing_deme(
    score: Score, e: Int, d: Int, age: float, span: float, count: float
) -> None:
    """A pair's rate c(u) = c(0)·exp(gu) has the derivative c(u)·(a + bu), u into the epoch.

    S loses ∫c and ∫cu, as the factors of a and b, and A loses the integrals of those.
    """
    slopes, growth, before = score.slopes, score.slopes.growth[e, d], score.pair_rates[d]
    after = score.pair_rates[d] = before * math.exp(growth * span)
    scale, pairs = 1 / growth, count * (count - 1) / 2
    hazard = (after - before) * scale
    hazard_integral = (hazard - before * span) * scale
    moment = hazard * age + (after * span - hazard) * scale
    moment_integral = hazard_integral * age + (hazard * span - 2 * hazard_integral) * scale
    for chunk in range(len(score.value) if pairs else 0):
        a, b = load(slopes.coalescence[e, d, chunk]), load(slopes.trend[e, d, chunk])
        _add(score.value[chunk], a * (-pairs * hazard) - b * (pairs * moment))
        _add(score.integral[chunk], a * (-pairs * hazard_integral) - b * (pairs * moment_integral))


@inline
def coalesce(score: Score, e: Int, d: Int, age: float, count: float) -> None:
    """Two of `count` lineages in deme d meet, `age` generations into the epoch."""
    slopes = score.slopes
    for chunk in range(len(score.value)):
        event = load(slopes.coalescence[e, d, chunk]) + load(slopes.trend[e, d, chunk]) * age
        _add(score.value[chunk], event)
        lost = load(slopes.pair_hazard[e, d, chunk]) * (1 - count)
        _add(score.decay[chunk], lost - load(slopes.exit_hazard[e, d, chunk]))


@inline
def migrate(score: Score, e: Int, origin: Int, left: float, target: Int, joined: float) -> None:
    """A lineage leaves `left` others in one deme, for `joined` others in another."""
    slopes = score.slopes
    for chunk in range(len(score.value)):
        _add(score.value[chunk], load(slopes.migration[e, origin, target, chunk]))
        gained = load(slopes.pair_hazard[e, target, chunk]) * joined
        lost = load(slopes.pair_hazard[e, origin, chunk]) * left
        exits = load(slopes.exit_hazard[e, target, chunk]) - load(
            slopes.exit_hazard[e, origin, chunk]
        )
        _add(score.decay[chunk], gained - lost + exits)


@inline
def move(score: Score, e: Int, origin: Int, target: Int) -> None:
    """A lineage goes, or stays, at a split, an admixture or a pulse."""
    for chunk in range(len(score.value)):
        _add(score.value[chunk], load(score.slopes.moves[e, origin, target, chunk]))
