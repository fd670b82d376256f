"""What each likelihood is worth, measured from how its regions scatter.

A composite likelihood counts a genealogy once for every pair or site that shares it. Its weight is
the ratio of its curvature to the variance of its gradient, which is 1 for a true likelihood.
"""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.curves.climbing import (
    LEAST_REGIONS,
    Likelihood,
    Position,
    measured_curvature,
    quadratic,
)
from coalfit.protocols import Point


@attrs.frozen(eq=False)
class Weighed:
    """A likelihood, and what it showed at one history, the `anchor`."""

    likelihood: Likelihood
    costly: bool
    anchor: np.ndarray
    point: Point
    curvature: np.ndarray
    weight: float
    step_weights: np.ndarray
    """For each parameter. All pairs share their old ancestors, but few share recent ones, so
    recent steps are worth up to several times the overall `weight`."""

    @classmethod
    def at(
        cls, likelihood: Likelihood, costly: bool, weight: float, here: Position, prior: np.ndarray
    ) -> Weighed:
        """`weight` is a first guess, and `prior` tells which directions are worth measuring."""
        own = Position.at(likelihood, here.shape, here.x, weight)
        if costly:
            own = attrs.evolve(own, curvature=measured_curvature(likelihood, own, prior))
        weight = own.reweighted().weight
        variances = len(own.point.scores) * own.point.scores.var(axis=0)
        ratios = np.diag(own.curvature) / np.maximum(variances, 1e-12)
        step_weights = np.clip(
            ratios, weight, 1 if len(own.point.scores) >= LEAST_REGIONS else weight
        )
        return cls(
            likelihood, costly, own.parameters, own.point, own.curvature, weight, step_weights
        )

    def near(self, about: np.ndarray) -> Likelihood:
        """Itself, or if it is costly a quadratic about these parameters.

        That is in the rates and not their logs, as data fix sums of rates over spans of time: a
        short, deep bottleneck is much like a longer and milder one.
        """
        if not self.costly:
            return self.likelihood
        point, scale = self.likelihood(about), np.exp(about - self.anchor)
        in_rates = quadratic(scale, point._replace(scores=point.scores / scale), self.curvature)

        def at(parameters: np.ndarray) -> Point:
            rates = np.exp(parameters - self.anchor)
            height, scores, curvature = in_rates(rates)
            return Point(height, scores * rates, curvature * np.outer(rates, rates))

        return at

    def calibrated(self, parameters: np.ndarray) -> Point:
        """The likelihood stretched about the anchor, after Chandler and Bate (2007), so that its
        gradient and its curvature along each parameter have that parameter's weight."""
        if not self.costly:
            return self.likelihood(parameters).times(self.weight)
        root, away = np.sqrt(self.step_weights), parameters - self.anchor
        point = self.likelihood(self.anchor + root * away) if away.any() else self.point
        tilt = (root - 1) * root
        return Point(
            point.log_likelihood + tilt * self.point.gradient @ away,
            root * point.scores + tilt * self.point.scores,
            self.curvature * np.outer(root, root),
        )
