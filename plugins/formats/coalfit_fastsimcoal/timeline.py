"""Plays a template's events back in time, and writes down what happens as a Demes graph.

fastsimcoal2's demes never end, and simultaneous events run in their file's order. Here a deme
starts where lineages leave it for good. Simultaneous events whose order matters are set a moment
apart, and an instantaneous bottleneck is a tiny size for such a moment.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs

from coalfit.model.model import InvalidHistory

MOMENT = 1e-7
"""As a share of the time, or of 10 generations if that is more."""
LEAST_SIZE = 1e-4
"""Gene copies. A deme that shrinks back in time stops here, where its lineages have surely met."""

MOST_ENDLESS_GROWTH = 0.03
"""Of N·r. A pair then never meets with a chance of exp(−1/Nr), which is below 1e-14."""

Matrix = dict[tuple[int, int], float]


class Step(NamedTuple):
    """An event in numbers. A growth rate or matrix of None is kept."""

    place: str
    time: float
    source: int
    sink: int
    proportion: float
    resize: float
    growth: float | None
    matrix: Matrix | None
    keywords: frozenset[str]


class Size(NamedTuple):
    """From `time` back, a deme has copies · exp(growth · (t − time)) gene copies."""

    time: float
    copies: float
    growth: float

    def at(self, time: float) -> float:
        return self.copies * math.exp(max(min(self.growth * (time - self.time), 300), -300))


class Move(NamedTuple):
    time: float
    source: int
    sink: int
    proportion: float


@attrs.define(kw_only=True)
class Timeline:
    names: Sequence[str]
    sizes: list[list[Size]]
    """For each deme, its changes so far."""
    arrivals: list[tuple[float, int]]
    """The ages and demes of the samples still to come, the next one last."""
    matrix: Matrix
    path: str
    time: float = 0.0
    migrating: bool = True
    occupied: set[int] = attrs.field(factory=set)
    """The demes that may hold lineages now."""
    visited: set[int] = attrs.field(factory=set)
    sampled_at: dict[int, float] = attrs.field(factory=dict)
    moves: list[Move] = attrs.field(factory=list)
    flows: dict[tuple[int, int], list[list[float]]] = attrs.field(factory=dict)
    """For each pair, the start, end and rate of each stretch of migration."""

    def play(self, steps: Sequence[Step]) -> dict[str, Any]:
        """The document of the graph."""
        for step in sorted(steps, key=lambda step: step.time):
            self._wait(step.time)
            self._apply(step)
        self._wait(math.inf)
        last = {move.source: move for move in self.moves}
        exits = {deme: last[deme] for deme in self.visited - self.occupied}
        starts = {d: exits[d].time if d in exits else math.inf for d in sorted(self.visited)}
        order = sorted(starts, key=lambda deme: -starts[deme])
        pulses = [move for move in reversed(self.moves) if exits.get(move.source) is not move]
        return {
            "time_units": "generations",
            "demes": [self._deme(deme, starts[deme], exits.get(deme)) for deme in order],
            "migrations": [
                {
                    "source": self.names[j],
                    "dest": self.names[i],
                    "rate": rate,
                    "start_time": end,
                    "end_time": start,
                }
                for (i, j), stretches in self.flows.items()
                for start, end, rate in stretches
            ],
            "pulses": [
                {
                    "sources": [self.names[m.sink]],
                    "dest": self.names[m.source],
                    "time": m.time,
                    "proportions": [m.proportion],
                }
                for m in pulses
            ],
        }

    def _wait(self, until: float) -> None:
        """Let samples arrive and lineages migrate."""
        while self.arrivals and self.arrivals[-1][0] <= max(until, self.time):
            age, deme = self.arrivals.pop()
            self._migrate(age)
            self._occupy({deme})
            self.sampled_at[deme] = age
        self._migrate(until)

    def _occupy(self, demes: set[int]) -> None:
        self.occupied |= demes
        self.visited |= demes

    def _migrate(self, until: float) -> None:
        if until <= self.time:
            return
        for deme in (deme for deme in self.occupied if not self.sizes[deme][-1].copies):
            raise InvalidHistory(
                f"{self.path}: {self.names[deme]} has a size of 0 while lineages may be in it"
            )
        rates = {k: m for k, m in self.matrix.items() if m and self.sizes[k[1]][-1].copies}
        while self.migrating and (
            new := {j for i, j in rates if i in self.occupied} - self.occupied
        ):
            self._occupy(new)
        for pair, rate in rates.items():
            if self.migrating and pair[0] in self.occupied:
                stretches = self.flows.setdefault(pair, [])
                if stretches and stretches[-1][1:] == [self.time, rate]:
                    stretches[-1][1] = until
                else:
                    stretches.append([self.time, until, rate])
        self.time = until

    def _pass_a_moment(self) -> float:
        before, self.time = self.time, self.time + MOMENT * max(self.time, 10)
        return self.time - before

    def _apply(self, step: Step) -> None:
        source, sink = step.source, step.sink
        if source != sink and step.proportion > 0 and source in self.occupied:
            now = [move for move in self.moves if move.time == self.time]
            if self.time in (0, self.sampled_at.get(source)) or any(
                source in (m.source, m.sink) or sink == m.source for m in now
            ):
                self._pass_a_moment()
            self.moves.append(Move(self.time, source, sink, step.proportion))
            self._occupy({sink})
            self.occupied -= {source} if step.proportion == 1 else set()
        current = self.sizes[sink][-1]
        copies, growth = (
            current.at(self.time),
            current.growth if step.growth is None else step.growth,
        )
        if "instbot" in step.keywords:
            if step.resize > 0:
                start = self.time
                self._resize(sink, Size(start, self._pass_a_moment() / step.resize, 0.0))
        else:
            copies = step.resize * (1 if "absoluteResize" in step.keywords else copies)
        if (copies, growth) != (self.sizes[sink][-1].at(self.time), self.sizes[sink][-1].growth):
            self._resize(sink, Size(self.time, copies, growth))
        self.matrix = self.matrix if step.matrix is None else step.matrix
        self.migrating &= "nomig" not in step.keywords

    def _resize(self, deme: int, size: Size) -> None:
        self.sizes[deme] = [*(own for own in self.sizes[deme] if own.time < size.time), size]

    def _deme(self, deme: int, start: float, exit: Move | None) -> dict[str, Any]:
        changes, epochs = [own for own in self.sizes[deme] if own.time < start], []
        for size, end in zip(changes, [*(own.time for own in changes[1:]), start], strict=True):
            if not size.copies:  # It holds no lineage then, and Demes needs some size.
                size = Size(size.time, 1.0, 0.0)
            if size.growth > 0 and end == math.inf:
                if size.growth * size.copies > MOST_ENDLESS_GROWTH:
                    raise InvalidHistory(
                        f"{self.path}: {self.names[deme]} grows without end back in time, so its "
                        "lineages may never meet. Stop its growth with an event"
                    )
                ceiling = size.time + 10 / size.growth
                epochs.append(_epoch(size, ceiling))
                size = Size(ceiling, size.at(ceiling), 0.0)
            if size.growth < 0 and size.copies > LEAST_SIZE > size.at(end):
                floor = size.time + math.log(LEAST_SIZE / size.copies) / size.growth
                epochs.append(_epoch(size, floor))
                size = Size(floor, LEAST_SIZE, 0.0)
            epochs.append(
                _epoch(size if size.copies > LEAST_SIZE else size._replace(growth=0.0), end)
            )
        origin = {"ancestors": [self.names[exit.sink]], "start_time": start} if exit else {}
        return {"name": self.names[deme], **origin, "epochs": epochs[::-1]}


def _epoch(size: Size, end: float) -> dict[str, float]:
    older = size.at(end) if size.growth else size.copies
    return {"end_time": size.time, "end_size": size.copies / 2, "start_size": older / 2}
