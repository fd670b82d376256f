"""Fisher scoring in a trust region, on a surface that is known only with noise."""

from __future__ import annotations

import functools

import attrs
import numpy as np

from coalfit.toolkit.steps import damped_step, valid_step
from coalfit_sfs_likelihood.surface import Point, Surface

RADIUS = 2.0
MOST_FAILURES = 2
LEAST_STEP_SHARE = 0.25
"""In a direction that noise hides, steps take this share of the measured information as real."""
LEAST_LOSS_SHARE = 0.03
UNCHECKED_RADIUS = 0.4
"""For the last step, which no trial checks. A longer one could leave a curved ridge."""


@attrs.frozen(kw_only=True, eq=False)
class Summit:
    """Where a climb ended: one step past the last point that it measured."""

    x: np.ndarray
    point: Point
    height: float
    """The fit expected at the true optimum nearby."""
    loss: float
    """How far below that optimum the noise in the last step is likely to leave x."""
    settled: bool
    """Whether no more could be gained at this effort."""
    path: list[float]
    """The fit at each point that was accepted."""

    @property
    def error(self) -> float:
        return float(np.hypot(self.point.error, self.loss))


def climb(
    surface: Surface,
    x: np.ndarray,
    effort: int,
    seed: np.random.SeedSequence,
    tolerance: float,
    most_steps: int,
) -> Summit:
    """Step until the gain in sight is below the tolerance, or no more than noise would promise."""
    point, radius = surface.measure(x, effort, seed), RADIUS
    path, failures = [point.fit], 0
    if not len(x):
        return Summit(x=x, point=point, height=point.fit, loss=0, settled=True, path=path)
    for taken in range(most_steps + 1):
        curvature = point.information(LEAST_STEP_SHARE)
        choose = functools.partial(damped_step, point.gradient, curvature, radius=radius)
        step = valid_step(surface.space, point.x, choose)
        gain = float(point.gradient @ step - step @ curvature @ step / 2)
        illusion, loss = _effects_of_noise(surface, point, step, curvature)
        # A gain that may be an illusion is still worth a try, if a trial would show it.
        worth_trying = gain > 3 * point.error + tolerance and failures < MOST_FAILURES
        is_short = np.linalg.norm(step) <= UNCHECKED_RADIUS
        # The step that led here was noisy too. A short one that mends it needs no check.
        inherited = 4 * min(illusion, tolerance) * is_short
        settled = bool(gain <= tolerance / 4 + 2 * illusion + inherited and not worth_trying)
        if settled or taken == most_steps:
            break
        trial = surface.measure(point.x + step, effort, seed)
        change, margin = trial.fit - point.fit, 2 * float(np.hypot(trial.error, point.error))
        failures = 0 if change > margin else failures + 1
        if change + margin < gain / 4:
            radius = float(np.linalg.norm(step)) / 3
        elif change > gain / 2:
            radius = min(2 * radius, RADIUS)
        if change > -min(margin, 4 * point.error):
            point = trial
            path.append(point.fit)
    if settled and not is_short:
        step = valid_step(
            surface.space, point.x, functools.partial(choose, radius=UNCHECKED_RADIUS)
        )
    return Summit(
        x=point.x + step if settled else point.x,
        point=point,
        height=point.fit + max(gain - illusion, 0) * settled,
        loss=loss if settled else max(loss, gain),
        settled=settled,
        path=path,
    )


def _effects_of_noise(
    surface: Surface, point: Point, step: np.ndarray, curvature: np.ndarray
) -> tuple[float, float]:
    """The gain that noise in the gradient would seem to offer, and what following it would lose.

    Coordinates that the step holds at a bound do neither.
    """
    space, end = surface.space, point.x + step
    free = np.flatnonzero((end > space.lower + 1e-6) & (end < space.upper - 1e-6))
    errors, own = point.gradient_errors[:, free], np.ix_(free, free)
    missteps = np.linalg.solve(curvature[own] + np.eye(len(free)) / RADIUS, errors.T)
    lost = point.information(LEAST_LOSS_SHARE)[own] @ missteps
    return float((errors.T * missteps).sum() / 2), float((missteps * lost).sum() / 2)
