"""Takes a rough climb to the top, and works out how uncertain the top is."""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit_smc.climbing import (
    EXACT,
    LEAST_REGIONS,
    ROUGH,
    Position,
    Shape,
    climb,
    measured_curvature,
)
from coalfit_smc.evidence import Evidence, SequenceEvidence
from coalfit_smc.free_curve import FreeCurve

_DRAWS = 4000
_LEAST_INFORMATION = 10.0
"""About the size of all earlier times, and of all later ones: a standard error of a third."""


def explore(evidence: Evidence, shape: Shape, x: np.ndarray) -> Position:
    start = Position.at(evidence.at, shape, x, 1 / evidence.pairs)
    return climb(evidence.at, start, ROUGH, exploring=True)


def finish(evidence: Evidence, rough: Position, reference: np.ndarray) -> Position:
    """The top, with the true curvature there. `reference` is a prior on its parameters."""
    here = climb(evidence.at, rough.adapted(), ROUGH, exploring=True)
    curvature = measured_curvature(evidence.at, here, reference)
    here = attrs.evolve(here, curvature=curvature).reweighted()
    return attrs.evolve(climb(evidence.at, here, EXACT, exploring=False), curvature=curvature)


def without_emissions(evidence: Evidence, top: Position) -> tuple[Evidence, Position]:
    """The fixed point of incomplete Baum-Welch, which lies near the top but maximises nothing."""
    if not isinstance(evidence, SequenceEvidence):
        return evidence, top
    evidence = attrs.evolve(evidence, complete=False)
    start = attrs.evolve(top, point=evidence.at(top.parameters))
    fixed = climb(evidence.at, start, EXACT, exploring=False, guarded=False)
    return evidence, attrs.evolve(fixed, curvature=top.curvature)


def reference_prior(edges: np.ndarray, scaffold_groups: int) -> np.ndarray:
    """Light smoothing, for telling which directions the data inform."""
    shares = [1.0] * scaffold_groups * (scaffold_groups > 1)
    return FreeCurve.of(edges, None, 0.7, (1, 1), scaffold_shares=shares).precision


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


def bootstrap_draws(
    evidence: Evidence, here: Position, count: int, name: str, run: Run
) -> np.ndarray:
    """[replicate, coordinate]. All fits of a run resample the same regions."""
    if len(here.point.scores) < LEAST_REGIONS:
        raise CoalfitError("The data are too short to resample. Leave out --bootstrap.")

    def replicate(number: int) -> list[float]:
        seeds = run.seed_for("regions", number), run.seed_for("prior", name, number)
        return _refit(evidence, here, *seeds).tolist()

    label = f"Bootstrapping {name}"
    return np.array(list(resumable_map(run, replicate, range(count), label, threads=True)))


def _refit(
    evidence: Evidence,
    here: Position,
    regions: np.random.SeedSequence,
    prior: np.random.SeedSequence,
) -> np.ndarray:
    """Redrawing the prior's centre puts the doubt that smoothing leaves into the replicates."""
    resampled = evidence.resampled(np.random.default_rng(regions))
    pull = prior_noise(here.shape, 1, np.random.default_rng(prior))[0]
    centre = here.shape.centre + np.linalg.solve(here.shape.precision, pull)
    start = Position.at(resampled.at, here.shape.centred(centre), here.x, here.weight)
    start = attrs.evolve(start, curvature=here.curvature)
    return climb(resampled.at, start, 10 * EXACT, False, resampled.complete).x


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
