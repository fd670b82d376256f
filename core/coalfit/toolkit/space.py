"""Coordinates in which to search a model's ranges: about natural logs, within a box."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.special import ndtr, ndtri

from coalfit.data import Design
from coalfit.errors import CoalfitError
from coalfit.model import Draw, Model
from coalfit.model.model import InvalidHistory
from coalfit.model.prior import Parameter

TAIL = 0.001
"""An unbounded distribution is searched between this quantile and its counterpart."""
LEAST_ABOVE_ZERO = 1e-5
"""A range from 0 is searched from this share of it, as a rate of 0 has no events to learn from."""
MARGIN = 1e-3
"""The share of a range that is kept from a bound at which an epoch or a proportion vanishes."""
OPEN_FACTOR = 100
"""How far a search may pass an upper bound that is open."""
_MOST_START_SPAN = 8.0
_APART = 2e-4
"""Keeps two times that reach the same bound from becoming one event, which has no derivative."""


class Axis(NamedTuple):
    """A quantile u has the coordinate log(u + offset), u · scale, or else its normal score."""

    offset: float | None
    scale: float | None
    lowest: float
    highest: float
    grain: float = 0.0
    """The step in u between whole numbers."""

    @classmethod
    def of(cls, parameter: Parameter, typical: dict[str, float], fixed: set[str]) -> Axis:
        if parameter.family not in ("uniform", "loguniform", "integer"):
            return cls(None, None, TAIL, 1 - TAIL)
        low, high = (float(argument.evaluate(typical)) for argument in parameter.arguments)
        moving = [not argument.names <= fixed for argument in parameter.arguments]
        lowest = MARGIN if moving[0] else LEAST_ABOVE_ZERO if low == 0 else 1e-9
        highest = 1 - (MARGIN if moving[1] or high == 1 else 1e-9)
        if parameter.family == "loguniform":
            span = math.log(high / low)
            return cls(
                None,
                span,
                lowest,
                1 + math.log(OPEN_FACTOR) / span if parameter.open_above else highest,
            )
        if parameter.open_above and high > 0:
            highest = (OPEN_FACTOR * high - low) / (high - low)
        grain = 1 / (high - low + 1) if parameter.family == "integer" else 0.0
        if low < 0 or grain > 0.02:
            return cls(None, 4.0, lowest, highest, grain)
        return cls(low / (high - low), None, lowest, highest, grain)

    def coordinate(self, u: np.ndarray | float) -> np.ndarray:
        if self.offset is not None:
            return np.log(u + self.offset)
        return ndtri(u) if self.scale is None else np.multiply(u, self.scale)

    def quantile(self, x: np.ndarray) -> np.ndarray:
        if self.offset is not None:
            return np.exp(x) - self.offset
        return ndtr(x) if self.scale is None else x / self.scale


class Neighbourhood(NamedTuple):
    """A point, and a small step from it along each coordinate."""

    draws: list[Draw]
    values: np.ndarray
    """[draw, parameter]"""
    steps: np.ndarray
    """Infinite where no step keeps the history's events and their order."""


@attrs.frozen(eq=False)
class Space:
    """A coordinate for each free parameter."""

    model: Model
    design: Design
    axes: list[Axis]
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, model: Model, design: Design) -> Space:
        prior = model.prior
        typical = dict(zip(prior.names, np.median(model.trial.values, axis=0), strict=True))
        axes = [Axis.of(parameter, typical, set(prior.constants)) for parameter in prior.free]
        lower = np.array([axis.coordinate(axis.lowest) for axis in axes])
        upper = np.array([axis.coordinate(axis.highest) for axis in axes])
        apart = np.minimum(_APART * (1 + np.arange(len(axes))), (upper - lower) / 100)
        return cls(attrs.evolve(model), design, axes, lower + apart, upper - apart)

    def quantiles(self, points: np.ndarray) -> np.ndarray:
        columns = [axis.quantile(x) for axis, x in zip(self.axes, points.T, strict=True)]
        return np.reshape(columns, points.shape[::-1]).T

    def coordinates(self, quantiles: np.ndarray) -> np.ndarray:
        columns = [axis.coordinate(u) for axis, u in zip(self.axes, quantiles.T, strict=True)]
        return np.clip(np.reshape(columns, quantiles.shape[::-1]).T, self.lower, self.upper)

    def values(self, points: np.ndarray) -> np.ndarray:
        """All parameters' values [point, parameter], whether or not the constraints hold."""
        return self.model.prior.transform(self.quantiles(points))[0]

    def draws(self, points: np.ndarray) -> tuple[list[Draw | None], np.ndarray]:
        """The history at each point, or None where there is none, and the values."""
        values, valid = self.model.prior.transform(self.quantiles(points))
        return [
            self._draw(row) if ok else None for row, ok in zip(values, valid, strict=True)
        ], values

    def _draw(self, values: np.ndarray) -> Draw | None:
        try:
            return self.model.draw(values.tolist())
        except InvalidHistory:
            return None

    def draw(self, point: np.ndarray) -> Draw | None:
        return self.draws(point[None])[0][0]

    def starts(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Valid points. They lean to the top of a log scale, as a range from 0 has no bottom."""
        logarithmic = np.array([axis.offset is not None for axis in self.axes], dtype=bool)
        top = self.coordinates(np.full((1, len(self.axes)), 1 - 1e-9))[0]
        span = top - self.lower
        span[logarithmic] = np.minimum(span[logarithmic], _MOST_START_SPAN)

        def propose(rng: np.random.Generator, size: int) -> np.ndarray:
            depth = rng.random((size, len(span))) ** np.where(logarithmic, 1.3, 1)
            return self.quantiles(top - span * depth)

        try:
            return self.coordinates(self.model.sample(count, rng, propose, 0.01).quantiles)
        except CoalfitError:  # The constraints suit the priors, but not this spread of starts.
            return self.coordinates(self.model.sample(count, rng).quantiles)

    def locate(self, values: Mapping[str, float], near: np.ndarray) -> np.ndarray:
        """The point at which these free parameters have these values, or the nearest in range."""
        point, names = near.copy(), self.model.prior.names
        for index, parameter in enumerate(self.model.prior.free):
            low, high = self.lower[index], self.upper[index]
            for _ in range(40 * (parameter.name in values)):
                point[index] = (low + high) / 2
                below = (
                    self.values(point[None])[0, names.index(parameter.name)]
                    < values[parameter.name]
                )
                low, high = (point[index], high) if below else (low, point[index])
        return point

    def neighbourhood(self, point: np.ndarray, step: float) -> Neighbourhood:
        """The point must be valid. A `step` of 0 gives the point alone."""
        if not step or not len(point):
            draws, values = self.draws(point[None])
            return Neighbourhood([_valid(draws[0])], values, np.zeros(0))
        forward, backward = (self._steps(point, sign, step) for sign in (1, -1))
        inside = point + forward <= self.upper
        steps, reverse = np.where(inside, forward, backward), np.where(inside, backward, np.nan)
        draws, values = self.draws(np.r_[point[None], point + np.diag(steps)])
        centre = _valid(draws[0])
        order = self._order_of_events(centre)
        for index, (draw, instead) in enumerate(zip(draws[1:], reverse, strict=True)):
            if self._order_of_events(draw) != order:
                other = point + instead * (np.arange(len(point)) == index)
                (draw,), (row,) = self.draws(other[None])
                if self._order_of_events(draw) != order:
                    draw, row, instead = centre, values[0], math.inf
                draws[index + 1], values[index + 1], steps[index] = draw, row, instead
        return Neighbourhood(list(map(_valid, draws)), values, steps)

    def _steps(self, point: np.ndarray, sign: int, step: float) -> np.ndarray:
        steps = np.full(len(point), sign * step)
        for index, axis in enumerate(self.axes):
            if axis.grain:
                moved = max(float(axis.quantile(point[index])) + sign * axis.grain, 1e-12)
                steps[index] = axis.coordinate(moved) - point[index]
        return steps

    def _order_of_events(self, draw: Draw | None) -> object:
        if draw is None:
            return None
        graph, times = draw.graph, [placement.age for placement in draw.place(self.design)]
        spans: list[Any] = [epoch for deme in graph.demes for epoch in deme.epochs]
        for span in spans + graph.migrations:
            times += span.start_time, span.end_time
        times += [0, *(pulse.time for pulse in graph.pulses)]
        rank = {time: index for index, time in enumerate(sorted(set(times)))}
        return [deme.name for deme in graph.demes], [rank[time] for time in times]


def _valid(draw: Draw | None) -> Draw:
    assert draw is not None
    return draw
