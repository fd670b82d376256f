"""Finds the top of a composite likelihood, by Newton's method on its exact gradient.

An HMM's expected counts give that gradient. With a curvature as well, a dozen passes do what takes
Baum-Welch iterations hundreds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol, Self

import attrs
import numpy as np
from scipy import linalg

from coalfit.protocols import Point

Likelihood = Callable[[np.ndarray], Point]

ROUGH, EXACT = 0.3, 0.005
"""Tolerances, as the log-likelihood that a further step is expected to gain."""
LEAST_REGIONS = 10
"""With fewer, their scatter is not trusted, and all pairs together count as one."""
MOST_STEPS = 200
_ROUNDING = 0.02
"""What float32 may take from a log-likelihood."""
_LEAST_SHARE_MEASURED = 0.1
_LEAST_SHARE_KEPT = 0.3


def count_regions(blocks: int) -> int:
    """Enough to measure their scatter, and each long beside the reach of linkage."""
    return min(blocks, int(np.clip(blocks // 5, 30, 200)))


def gather(scores: np.ndarray, places: np.ndarray, regions: int) -> np.ndarray:
    """Rows for blocks, whose `places` run from 0 to 1, summed into that many equal regions."""
    sums = np.zeros((regions, scores.shape[1]))
    np.add.at(sums, np.minimum(places * regions, regions - 1).astype(int), scores)
    return sums


class Shape(Protocol):
    """A family of histories, with a Gaussian prior on its coordinates."""

    @property
    def centre(self) -> np.ndarray: ...

    @property
    def precision(self) -> np.ndarray: ...

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood's parameters, and their Jacobian [parameter, coordinate]."""

    def step(
        self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, radius: float
    ) -> np.ndarray:
        """The best allowed step on a quadratic."""

    def centred(self, centre: np.ndarray) -> Self:
        """The shape with its prior moved."""

    def adapted(self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> Self:
        """The shape with the prior that best suits a likelihood that is quadratic about x."""


@attrs.frozen(eq=False)
class Position:
    """Where a climb stands."""

    shape: Shape
    x: np.ndarray
    parameters: np.ndarray
    jacobian: np.ndarray
    point: Point
    curvature: np.ndarray
    """Of the likelihood, in its own parameters."""
    weight: float = 1.0
    """What a unit of composite log-likelihood is worth."""
    converged: bool = False

    @classmethod
    def at(cls, likelihood: Likelihood, shape: Shape, x: np.ndarray, weight: float) -> Position:
        parameters, jacobian = shape.expand(x)
        point = likelihood(parameters)
        return cls(shape, x, parameters, jacobian, point, point.information, weight)

    @property
    def height(self) -> float:
        away = self.x - self.shape.centre
        return self.weight * self.point.log_likelihood - away @ self.shape.precision @ away / 2

    @property
    def slope(self) -> np.ndarray:
        """The weighted likelihood's gradient in x."""
        return self.weight * self.point.gradient @ self.jacobian

    @property
    def bend(self) -> np.ndarray:
        """Its curvature."""
        return self.weight * self.jacobian.T @ self.curvature @ self.jacobian

    @property
    def scatter(self) -> np.ndarray:
        """[region, coordinate], whose outer products sum to the variance of the gradient."""
        scores = self.point.scores @ self.jacobian
        return (scores - scores.mean(axis=0)) * np.sqrt(len(scores) / max(len(scores) - 1, 1))

    def reweighted(self) -> Position:
        """Pairs share their genealogy, and real genomes vary more than the model allows. The ratio
        of the curvature to the variance of the gradient says by how much."""
        if len(self.point.scores) < LEAST_REGIONS or not len(self.x):
            return self
        covariance, scatter = np.linalg.inv(self.bend + self.shape.precision), self.scatter
        expected = np.trace(covariance @ self.bend) / self.weight
        ratio = expected / np.trace(scatter @ covariance @ scatter.T)
        return attrs.evolve(self, weight=float(np.clip(ratio, 1e-6, 1)))

    def adapted(self) -> Position:
        return attrs.evolve(self, shape=self.shape.adapted(self.x, self.slope, self.bend))

    def best_step(self, radius: float) -> tuple[np.ndarray, float]:
        """With the gain that it promises."""
        gradient = self.slope - self.shape.precision @ (self.x - self.shape.centre)
        curvature = self.bend + self.shape.precision
        step = self.shape.step(self.x, gradient, curvature, radius)
        return step, float(gradient @ step - step @ curvature @ step / 2)


def quadratic(about: np.ndarray, point: Point, curvature: np.ndarray) -> Likelihood:
    """A stand-in for a likelihood, near the parameters at which it gave this point."""

    def at(parameters: np.ndarray) -> Point:
        away = parameters - about
        bent = curvature @ away
        gain = (point.gradient - bent / 2) @ away
        return Point(
            point.log_likelihood + gain, point.scores - bent / len(point.scores), curvature
        )

    return at


def climb(
    likelihood: Likelihood, here: Position, tolerance: float, exploring: bool, guarded: bool = True
) -> Position:
    """Step until less than `tolerance` is left to gain.

    While `exploring`, the weight adapts and each point's own information is used. Otherwise the
    given curvature is kept, and mended along each step. A `guarded` climb never steps downhill.
    """
    radius, scale = 4.0, 1.0
    for _ in range(MOST_STEPS):
        here = here.reweighted() if exploring else here
        step, promised = here.best_step(radius)
        if promised < tolerance:
            return attrs.evolve(here, converged=radius > 0.01 or promised < tolerance / 100)
        there = Position.at(likelihood, here.shape, here.x + step, here.weight)
        gained = there.height - here.height if guarded else promised
        if not gained > -_ROUNDING:
            radius = float(np.linalg.norm(step)) / 3
            continue
        radius = min(radius * 2, 8.0) if gained > promised / 2 else radius
        moved, turned = (
            there.parameters - here.parameters,
            here.point.gradient - there.point.gradient,
        )
        if exploring:
            # Real data scatter more than the model allows, which inflates the information.
            expected = moved @ (here.point.information + there.point.information) @ moved / 2
            scale = float(np.sqrt(scale * np.clip(moved @ turned / expected, 0.05, 2)))
        curvature = scale * there.point.information if exploring else here.curvature
        here = attrs.evolve(there, curvature=_mended(curvature, moved, turned))
    return here


def _mended(curvature: np.ndarray, moved: np.ndarray, turned: np.ndarray) -> np.ndarray:
    """The BFGS update, with Powell's damping."""
    pushed = curvature @ moved
    expected, found = moved @ pushed, moved @ turned
    if expected <= 1e-12:
        return curvature
    if found < 0.2 * expected:
        share = 0.8 * expected / (expected - found)
        turned = share * turned + (1 - share) * pushed
    return (
        curvature
        - np.outer(pushed, pushed) / expected
        + np.outer(turned, turned) / (moved @ turned)
    )


def measured_curvature(likelihood: Likelihood, here: Position, prior: np.ndarray) -> np.ndarray:
    """Minus the Hessian, by a further pass along each direction that the data inform.

    Directions in which they add little to the precision of the `prior` keep their stand-in.
    """
    guess = here.weight * here.curvature
    shares, directions = linalg.eigh(guess, guess + prior)  # Each is one standard error long.
    inner, informed = np.diag(shares), shares > _LEAST_SHARE_MEASURED
    for index in np.flatnonzero(informed):
        nearby = likelihood(here.parameters + 0.1 * directions[:, index])
        inner[index] = here.weight * (here.point.gradient - nearby.gradient) @ directions / 0.1
    inner[np.ix_(~informed, informed)] = inner[np.ix_(informed, ~informed)].T
    # Scores that scatter show information, even where the likelihood is locally flat or convex.
    values, vectors = np.linalg.eigh((inner + inner.T) / 2 - _LEAST_SHARE_KEPT * np.diag(shares))
    root = (guess + prior) @ directions @ vectors * np.sqrt(np.maximum(values, 0))
    return (root @ root.T + _LEAST_SHARE_KEPT * guess) / here.weight
