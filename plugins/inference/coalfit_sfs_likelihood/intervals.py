"""95% intervals that allow for linkage and for Monte Carlo error.

The estimates' covariance is Godambe's H⁻¹·K·H⁻¹, for the information H and the covariance K of the
score. An interval that this makes wide lies where the likelihood is no longer quadratic, so it is
traced along the profile likelihood, with a threshold that K/H raises to match.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.report import Estimate
from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import Walls, best_step, valid_step
from coalfit_sfs_likelihood.fits import Fit, score_covariance
from coalfit_sfs_likelihood.surface import Point

WIDEST_QUADRATIC = 0.25
"""The half-width, in coordinates, past which an interval is traced. It is up to doubled where the
likelihood's Monte Carlo error is as large as the drop, as noise would outweigh the correction."""
MOST_PROFILE_STEPS = 10
PROFILE_REACH = 2.0
MOST_PROFILE_SECONDS = 0.4
"""For one step, by the engines' own reckoning."""


class Uncertainty(NamedTuple):
    """For each reported parameter."""

    estimates: dict[str, Estimate]
    ends: dict[str, list[np.ndarray]]
    """The points at the lower and upper end of its interval."""
    covariance: np.ndarray
    """Of the coordinates."""
    wide: frozenset[str] = frozenset()
    """Those whose intervals were traced."""


def uncertainty_of(fit: Fit, run: Run) -> Uncertainty:
    space, point, quantile = fit.surface.space, fit.point, fit.scatter.quantile
    reported = fit.model.reported
    if not len(fit.x):
        fixed = {name: Estimate(*[float(fit.values[c])] * 3) for name, c in reported.items()}
        return Uncertainty(fixed, {}, np.zeros((0, 0)))
    spread = score_covariance(point, fit.scatter) + point.gradient_errors.T @ point.gradient_errors
    inverse, measured = (np.linalg.inv(point.information(share, 0.2)) for share in (0, 1))
    covariance = inverse @ spread @ inverse

    ends: dict[str, list[np.ndarray]] = {}
    traced: dict[tuple[str, int], _Trace] = {}
    for name, column in reported.items():
        if (normal := _direction(space, fit.x, column)) is None:
            continue
        error = np.sqrt(normal @ covariance @ normal)
        reach = covariance @ normal * (quantile / error)
        ends[name] = [np.clip(fit.x + side * reach, space.lower, space.upper) for side in (-1, 1)]
        along = measured @ normal
        drop = quantile**2 / 2 * (along @ spread @ along) / (along @ normal)
        if quantile * error > WIDEST_QUADRATIC * (1 + min(point.error / drop, 1)):
            traced |= {(name, end): _Trace(column, 2 * end - 1, drop) for end in (0, 1)}
    tasks = [(trace, run.seed_for("profile", *key)) for key, trace in traced.items()]
    task = functools.partial(_trace, fit)
    found = run.map(task, tasks, "Tracing the wide intervals", fit.surface.threads)
    for (name, end), x in zip(traced, found, strict=True):
        ends[name][end] = x

    estimates = {}
    for name, column in reported.items():
        points = [fit.x, *ends.get(name, _whole_range(space, fit.x)), *fit.rivals]
        values = space.values(np.array(points))[:, column]
        estimates[name] = Estimate(*map(float, (values[0], np.nanmin(values), np.nanmax(values))))
    return Uncertainty(estimates, ends, covariance, frozenset(name for name, _ in traced))


def _whole_range(space: Space, x: np.ndarray) -> Sequence[np.ndarray]:
    """A parameter that changes the model's shape has no derivative, and so no interval."""
    held = np.isinf(space.neighbourhood(x, 1e-6).steps)
    return np.where(held, space.lower, x), np.where(held, space.upper, x)


def _direction(space: Space, x: np.ndarray, column: int) -> np.ndarray | None:
    """The unit vector along which a parameter grows fastest, if it changes at all."""
    near = space.neighbourhood(x, 1e-6)
    slopes = (near.values[1:, column] - near.values[0, column]) / near.steps
    return slopes / np.linalg.norm(slopes) if slopes.any() else None


class _Trace(NamedTuple):
    column: int
    side: int
    drop: float
    """How far the log-likelihood has fallen at the interval's end."""


def _trace(fit: Fit, task: tuple[_Trace, np.random.SeedSequence]) -> np.ndarray:
    """The farthest point, in one parameter, whose spectrum is within `drop` of the fitted one.

    Taking the fitted spectrum as the data keeps their misfit from multiplying the noise.
    """
    (column, side, drop), seed = task
    surface, first = attrs.evolve(fit.surface, mapper=map).fitting(fit.point.expected), fit.point
    share = min(MOST_PROFILE_SECONDS / max(first.seconds, 1e-9), 1)
    effort = max(round(first.effort * max(share, 0.25)), 1)
    level = -drop - float(first.expected @ np.square(first.errors).sum(axis=0)) / 2
    point = attrs.evolve(first, observed=first.expected, errors=0 * first.errors)
    space, outside, height = surface.space, [], drop
    for _ in range(MOST_PROFILE_STEPS):
        if (normal := _direction(space, point.x, column)) is None:
            return point.x
        choose = functools.partial(_farthest, point, side * normal, height)
        step = valid_step(space, point.x, choose, PROFILE_REACH)
        travelled = abs(normal @ (point.x - first.x))
        if abs(normal @ step) < 0.03 + 0.05 * travelled and height > -drop:
            return point.x + step
        if height < 0:
            outside.append(point.x)
        point = surface.measure(point.x + step, effort, seed)
        height = point.fit - level
    return _outermost(space, outside, column, side, point.x)


def _farthest(point: Point, normal: np.ndarray, height: float, walls: Walls) -> np.ndarray:
    """The step that goes farthest along the normal while the quadratic model loses `height`."""
    curvature = point.information(0.1)
    unit = 1 / np.sqrt(normal @ np.linalg.solve(curvature, normal))

    def attempt(pull: float) -> tuple[np.ndarray, bool]:
        step = best_step(point.gradient + pull * unit * normal, curvature, walls)
        return step, point.gradient @ step - step @ curvature @ step / 2 >= -height

    best, inside = attempt(0)
    low, high = -3.0, 5.0  # Powers of ten.
    for _ in range(12 * inside):
        step, within = attempt(10 ** ((low + high) / 2))
        best, low, high = (
            (step, (low + high) / 2, high) if within else (best, low, (low + high) / 2)
        )
    return best


def _outermost(
    space: Space, outside: Sequence[np.ndarray], column: int, side: int, last: np.ndarray
) -> np.ndarray:
    """For a trace that did not close: the farthest point beyond it, or else the range's end."""
    points = np.array([last, *outside])
    if not outside:
        normal = _direction(space, last, column)
        if normal is not None:
            points = np.clip([last + 100 * side * np.sign(normal)], space.lower, space.upper)
    return points[np.nanargmax(side * space.values(points)[:, column])]
