"""Takes a rough climb to the top, and works out how uncertain the top is."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np

from coalfit.curves.climbing import (
    EXACT,
    LEAST_REGIONS,
    ROUGH,
    Likelihood,
    Position,
    Shape,
    climb,
    measured_curvature,
)
from coalfit.curves.free_curve import FreeCurve

_DRAWS = 4000
_LEAST_INFORMATION = 10.0
"""About the size of all earlier times, and of all later ones: a standard error of a third."""


def explore(likelihood: Likelihood, shape: Shape, x: np.ndarray, weight: float) -> Position:
    return climb(likelihood, Position.at(likelihood, shape, x, weight), ROUGH, exploring=True)


def finish(likelihood: Likelihood, rough: Position, reference: np.ndarray) -> Position:
    """The top, with the true curvature there. `reference` is a prior on its parameters."""
    here = climb(likelihood, rough.adapted(), ROUGH, exploring=True)
    curvature = measured_curvature(likelihood, here, reference)
    here = attrs.evolve(here, curvature=curvature).reweighted()
    return attrs.evolve(climb(likelihood, here, EXACT, exploring=False), curvature=curvature)


def reference_prior(edges: np.ndarray, scaffold_groups: int, nuisances: int = 1) -> np.ndarray:
    """Light smoothing, for telling which directions the data inform."""
    shares = [1.0] * scaffold_groups * (scaffold_groups > 1)
    return FreeCurve.of(edges, None, 0.7, [1] * (1 + nuisances), scaffold_shares=shares).precision


def effective_parameters(here: Position) -> float:
    return float(np.trace(np.linalg.solve(here.bend + here.shape.precision, here.bend)))


def prior_noise(shape: Shape, count: int, rng: np.random.Generator) -> np.ndarray:
    """[draw, coordinate]: the pull of a prior whose centre was itself drawn from the prior."""
    return rng.standard_normal((count, len(shape.centre))) @ np.linalg.cholesky(shape.precision).T


def sandwich_draws(here: Position, stream: int) -> np.ndarray:
    """[draw, coordinate] about the top, with Godambe's covariance and the prior's uncertainty.

    All fits give each region the same random weights, so fits to one genome stay correlated.
    """
    covariance = np.linalg.inv(here.bend + here.shape.precision)
    own = np.random.default_rng([1, stream])
    if len(here.point.scores) < LEAST_REGIONS:
        return own.multivariate_normal(here.x, covariance, _DRAWS, method="eigh")
    scatter = here.weight * here.scatter
    pulls = np.random.default_rng(0).standard_normal((_DRAWS // 2, len(scatter))) @ scatter
    moves = (pulls + prior_noise(here.shape, _DRAWS // 2, own)) @ covariance
    # A few regions can scatter little by chance, so the curvature sets a floor.
    moves *= np.maximum(np.sqrt(np.diag(covariance)) / moves.std(axis=0), 1)
    return here.x + np.r_[moves, -moves]


def informed_range(here: Position, edges: np.ndarray) -> tuple[float, float] | None:
    """The times between which the data, and not the smoothing, decide the size."""
    states = len(edges)
    curvature = here.weight * here.curvature[:states, :states]
    younger = np.tri(states, k=-1)[1:]
    enough = [
        (own @ curvature * own).sum(axis=1) >= _LEAST_INFORMATION for own in (younger, 1 - younger)
    ]
    informed = edges[1:][enough[0] & enough[1]]
    return (float(informed[0]), float(informed[-1])) if len(informed) > 1 else None


def fit_cautions(top: Position, informed: tuple[float, float] | None) -> Iterator[str]:
    if not informed:
        yield "The data are too few to inform the size at any one time. Give more of the genome."
    if len(top.point.scores) < LEAST_REGIONS:
        yield "The data are too short to show how far they scatter, so the bands are rough."
