"""Cuts a species tree into intervals in which a genealogy has a constant number of lineages."""

import math
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit_waiting.kernels.local_trees import Trees

_SERIES_BELOW = 0.02


class Species(NamedTuple):
    """A species tree as segments of constant size, and the arrivals of lineages in them.

    An arrival brings all lineages of the segment `source`, which ends then, or else some tips.
    Arrivals are in order of time.
    """

    end: np.ndarray
    """[segment]: its older end, in generations."""
    rate: np.ndarray
    """[segment]: 1/(2N), at which two lineages coalesce."""
    parent: np.ndarray
    """[segment]: where its lineages go at its end."""
    arrival_time: np.ndarray
    target: np.ndarray
    source: np.ndarray
    """[arrival]: −1 for tips."""
    tips: np.ndarray
    """[arrival, 2]: a half-open range."""


class Intervals(NamedTuple):
    """The embedding table. An interval's successor always comes later in it.

    A recombination cuts a lineage loose, which then joins each of an interval's k lineages at the
    rate c. With x = k·c·width, the last four columns say what becomes of loose lineages.
    """

    first: np.ndarray
    """[node]: the interval in which its branch starts."""
    latest: np.ndarray
    """[segment]: the interval that is being built, or −1."""
    start: np.ndarray
    stop: np.ndarray
    segment: np.ndarray
    lineages: np.ndarray
    successor: np.ndarray
    passing: np.ndarray
    """exp(−x): the chance that one which enters is still loose at the top."""
    caught: np.ndarray
    """(1 − exp(−x))/k: the chance that it joins a given lineage."""
    cut_passing: np.ndarray
    """The first chance for a cut inside the interval, integrated over its time, in generations."""
    cut_caught: np.ndarray
    """The second, likewise."""

    @classmethod
    def room_for(cls, trees: Trees, species: Species) -> "Intervals":
        nodes, size = 2 * trees.times.shape[1] + 1, trees.times.shape[1] + len(species.source)
        types = float, float, np.uint32, float, np.uint32, float, float, float, float
        columns = (np.zeros(size, kind) for kind in types)
        return cls(np.zeros(nodes, np.uint32), np.zeros(len(species.end), np.int64), *columns)


@inline
def decay(hazard: float) -> tuple[float, float, float]:
    """exp(−x), its mean from 0 to x, and 1 less that mean, each to full relative precision."""
    if hazard < _SERIES_BELOW:
        x = hazard
        tail = 1 / 120 - x * (1 / 720 - x * (1 / 5040 - x / 40320))
        shortfall = x * (1 / 2 - x * (1 / 6 - x * (1 / 24 - x * tail)))
        return 1 - x * (1 - shortfall), 1 - shortfall, shortfall
    passing = math.exp(-hazard)
    mean = (1 - passing) / hazard
    return passing, mean, 1 - mean


@inline
def weigh(table: Intervals, species: Species, index: Int) -> None:
    """Fill in what becomes of loose lineages in an interval of finite width."""
    width, rate = table.stop[index] - table.start[index], species.rate[table.segment[index]]
    passing, mean, shortfall = decay(table.lineages[index] * rate * width)
    table.passing[index], table.cut_passing[index] = passing, mean * width
    table.caught[index] = mean * width * rate
    table.cut_caught[index] = shortfall * width / table.lineages[index]


@inline
def embed(trees: Trees, tree: Int, species: Species, table: Intervals) -> Int:
    """Fill the table. Returns its length, or 0 if two lineages coalesce in different segments."""
    for segment in range(len(table.latest)):
        table.latest[segment] = -1
    size = arrival = 0
    tips = trees.times.shape[1] + 1
    for index in range(tips):
        time = trees.times[tree, index] if index < tips - 1 else math.inf
        while arrival < len(species.source) and species.arrival_time[arrival] <= time:
            size = _arrive(species, arrival, table, size)
            arrival += 1
        if index < tips - 1:
            segment = _segment_at(species, table, trees.children[tree, index, 0], time)
            if segment != _segment_at(species, table, trees.children[tree, index, 1], time):
                return 0
            _begin(table, segment, time, size)
            table.lineages[size] -= 1
            table.first[tips + index] = size
            size += 1
    for index in range(size - 1):
        weigh(table, species, index)
    table.stop[size - 1] = math.inf
    return size


@inline
def _segment_at(species: Species, table: Intervals, node: Int, time: float) -> Int:
    segment = table.segment[table.first[node]]
    while species.end[segment] <= time:
        segment = species.parent[segment]
    return segment


@inline
def _arrive(species: Species, arrival: Int, table: Intervals, size: Int) -> Int:
    time, target = species.arrival_time[arrival], species.target[arrival]
    if table.latest[target] < 0 or table.start[table.latest[target]] < time:
        _begin(table, target, time, size)
        size += 1
    index = table.latest[target]
    if species.source[arrival] >= 0:
        _hand_over(table, table.latest[species.source[arrival]], index)
    for tip in range(species.tips[arrival, 0], species.tips[arrival, 1]):
        table.first[tip] = index
    table.lineages[index] += species.tips[arrival, 1] - species.tips[arrival, 0]
    return size


@inline
def _begin(table: Intervals, segment: Int, time: float, index: Int) -> None:
    table.start[index], table.segment[index], table.lineages[index] = time, segment, 0
    if table.latest[segment] >= 0:
        _hand_over(table, table.latest[segment], index)
    table.latest[segment] = index


@inline
def _hand_over(table: Intervals, earlier: Int, later: Int) -> None:
    table.stop[earlier], table.successor[earlier] = table.start[later], later
    table.lineages[later] += table.lineages[earlier]


@kernel
def embed_one(trees: Trees, tree: Int, species: Species, table: Intervals) -> Int:
    return embed(trees, tree, species, table)
