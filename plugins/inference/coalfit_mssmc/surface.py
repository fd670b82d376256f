"""A model's likelihood over its search space, with its slopes and the edge of its support."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import Walls
from coalfit_mssmc.likelihood import Likelihood
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.species_tree import SpeciesTree

_NUDGE, _LEAST_SPAN = 1e-6, 1e-5
_EVENTS_IN_SECANT = 300
_TAIL_SCORE = 5.5
"""Further out, a quantile is too near 1 to be nudged."""


class Point(NamedTuple):
    species: Species
    rate: float
    slack: np.ndarray
    """See `Support.slack`."""
    spans: np.ndarray
    """The log of the factor between the two ends of each segment, where both are finite."""

    @property
    def room(self) -> np.ndarray:
        return np.r_[self.slack, self.spans - _LEAST_SPAN]

    @property
    def fits(self) -> bool:
        return bool(self.slack.min() >= 0 and self.rate > 0)


class Neighbours(NamedTuple):
    """A point, and a nudge from it along each coordinate."""

    centre: Point
    points: list[Point]
    steps: np.ndarray

    def slopes(self, quantity: Callable[[Point], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Those entries of a quantity that are finite, and their slopes [entry, coordinate]."""
        values = np.array([quantity(own) for own in (self.centre, *self.points)])
        values = values[:, np.isfinite(values[0])]
        slopes = (values[1:] - values[0]).T / self.steps
        return values[0], np.nan_to_num(slopes, posinf=0, neginf=0)

    @property
    def walls(self) -> Walls:
        """The steps within which the genealogies fit, and each epoch keeps some length."""
        room, slopes = self.slopes(lambda point: point.room)
        return Walls(-slopes, np.maximum(room, 0))

    @property
    def time_slopes(self) -> np.ndarray:
        """Those of the log of each segment's end."""
        return self.slopes(lambda point: np.log(point.species.end))[1]


@attrs.frozen(eq=False)
class Surface:
    space: Space
    likelihood: Likelihood

    @classmethod
    def of(cls, model: Model, likelihood: Likelihood) -> Surface:
        """An unbounded prior keeps its tails, into which the data may push the posterior."""
        space = Space.of(model, likelihood.sequence.design)
        unbounded = np.array([axis.offset is axis.scale is None for axis in space.axes], dtype=bool)
        lower = np.where(unbounded, -_TAIL_SCORE, space.lower)
        upper = np.where(unbounded, _TAIL_SCORE, space.upper)
        return cls(attrs.evolve(space, lower=lower, upper=upper), likelihood)

    def point(self, x: np.ndarray) -> Point | None:
        """None outside the ranges and the constraints."""
        if (x < self.space.lower).any() or (x > self.space.upper).any():
            return None
        if (draw := self.space.draw(x)) is None:
            return None
        return self.point_of(SpeciesTree.from_demes(draw.graph), draw.recombination_rate)

    def point_of(self, species_tree: SpeciesTree, rate: float) -> Point | None:
        try:
            species = species_tree.arrays(self.likelihood.sequence.samples)
        except CoalfitError:  # An ancient sample is older than its deme.
            return None
        spans = [math.log(s.end / s.start) if s.start else math.inf for s in species_tree.segments]
        return Point(species, rate, self.likelihood.support.slack(species), np.array(spans))

    def height(self, x: np.ndarray) -> float:
        """The log-likelihood."""
        return self.height_of(self.point(x))

    def height_of(self, point: Point | None) -> float:
        if point is None or not point.fits:
            return -math.inf
        return float(self.likelihood.weights @ self.likelihood.terms(point.species, point.rate))

    def neighbours(self, x: np.ndarray) -> Neighbours:
        """The point must be valid, though it need not fit."""
        centre, points, steps = self.point(x), [], np.full(len(x), -_NUDGE)
        assert centre is not None
        for index, axis in enumerate(np.eye(len(x))):
            if not (nudged := self.point(x - _NUDGE * axis)):
                nudged, steps[index] = self.point(x + _NUDGE * axis), _NUDGE
            points.append(nudged or centre)
        return Neighbours(centre, points, steps)

    @property
    def narrowest(self) -> float:
        """The least change in a log time over which its jumps average out."""
        return float(np.clip(_EVENTS_IN_SECANT / self.likelihood.weights.sum(), 1e-4, 0.2))

    def scores(self, x: np.ndarray, near: Neighbours, width: float) -> np.ndarray:
        """[term, coordinate]: the slopes of the terms.

        A term jumps when a time passes its coalescence, which no derivative sees. So the part that
        is due to times is a secant, over this `width` in their logs. A width of 0 leaves it out.
        """
        (species, rate), terms = near.centre[:2], self.likelihood.terms
        base, speeds = terms(species, rate), np.abs(near.time_slopes).max(axis=0, initial=0)
        scores = np.zeros((len(x), len(base)))
        for index, (nudged, step) in enumerate(zip(near.points, near.steps, strict=True)):
            if nudged.rate != rate or (nudged.species.rate != species.rate).any():
                resized = species._replace(rate=nudged.species.rate)
                scores[index] = (terms(resized, nudged.rate) - base) / step
            if width and speeds[index] > 1e-6:
                reach = min(width / speeds[index], 1) * np.eye(len(x))[index]
                scores[index] += self._secant(x, reach, near.centre, base)
        return scores.T

    def _secant(
        self, x: np.ndarray, reach: np.ndarray, centre: Point, base: np.ndarray
    ) -> np.ndarray:
        for share in (1, 0.25, 0.05):
            sides = [self.point(x + sign * share * reach) for sign in (1, -1)]
            fitting = [own if own and own.fits else None for own in sides]
            if count := sum(own is not None for own in fitting):
                upper, lower = (
                    self.likelihood.terms(
                        own.species._replace(rate=centre.species.rate), centre.rate
                    )
                    if own
                    else base
                    for own in fitting
                )
                return (upper - lower) / (count * share * reach.sum())
        return np.zeros_like(base)

    def quadratic(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient, and the information that the scores' spread stands for."""
        weights = self.likelihood.weights
        gradient = weights @ scores
        spread = (scores.T * weights) @ scores
        return gradient, spread - np.outer(gradient, gradient) / (weights.sum() + 1)
