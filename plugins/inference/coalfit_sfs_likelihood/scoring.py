"""Log-likelihoods over all cells, on one engine, precise enough to rank the models."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.run import Run
from coalfit_sfs_likelihood.fits import Fit
from coalfit_sfs_likelihood.likelihood import Likelihood
from coalfit_sfs_likelihood.observation import Observation
from coalfit_sfs_likelihood.search import MOST_SECONDS_PER_STEP
from coalfit_sfs_likelihood.surface import Point

ERRORS_PER_DIFFERENCE = 5


@attrs.frozen(eq=False)
class Score:
    """A fit, judged cell by cell."""

    log_likelihood: float
    saturated: float
    """That of a perfect fit."""
    point: Point
    expected: np.ndarray
    """In the shape of the observed spectrum, with 0 where cells are not used."""


def score_fits(
    fits: Sequence[Fit],
    observation: Observation,
    likelihood: Likelihood,
    tolerance: float,
    run: Run,
) -> list[Score]:
    """Each error ends below the tolerance or, among several models, far below each difference."""

    def measure(fit: Fit, effort: int) -> Point:
        surface = attrs.evolve(fit.surface, likelihood=likelihood)
        return surface.measure(fit.x, effort, run.seed_for("score", fit.model.name, effort), False)

    points = [measure(fit, max(fit.point.effort // 4, 1)) for fit in fits]
    for _ in range(2):
        for index, (fit, point) in enumerate(zip(fits, points, strict=True)):
            gaps = [abs(point.fit - other.fit) for other in points if other is not point]
            allowed = max(
                2 * tolerance, min(gaps, default=0) / ERRORS_PER_DIFFERENCE / math.sqrt(2)
            )
            if not gaps or point.fit == max(other.fit for other in points):
                allowed = min(allowed, max(2 * tolerance, abs(point.fit) / 500))
            growth = min(1.3 * (point.error / allowed) ** 2, _most_growth(point, len(fits)))
            if growth > 1.5:
                points[index] = measure(fit, round(point.effort * growth))
    return list(map(functools.partial(_score, observation, likelihood), points))


def _most_growth(point: Point, models: int) -> float:
    """A lone model's score decides nothing, and so gets less time."""
    return MOST_SECONDS_PER_STEP / (1 if models > 1 else 10) / max(point.seconds, 1e-9)


def _score(observation: Observation, likelihood: Likelihood, point: Point) -> Score:
    """A folded spectrum splits a tie over two cells, which halves the probability of each."""
    counts, used, bins = observation.counts, observation.used, likelihood.bin_of_cell
    shared = observation.copies.sum(axis=0) == observation.minor_copies
    if observation.folded:
        twins = shared & shared[observation.mirror] & (observation.mirror != np.arange(len(used)))
        pooled = (
            np.bincount(observation.home, counts, len(used))[observation.home] < observation.pool
        )
        constant = -math.log(2) * counts[twins & used & ~pooled].sum()
        used = used & shared
    else:
        constant = 0.0
    expected = used * point.expected[bins] / np.maximum(np.bincount(bins, used)[bins], 1)
    saturated = likelihood.saturated + constant
    return Score(
        point.fit + saturated, saturated, point, expected.reshape(observation.summary.values.shape)
    )
