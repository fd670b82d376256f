"""The best step on a quadratic likelihood, within a model's ranges and constraints."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from coalfit.toolkit.space import Space

_BISECTIONS = 8
_MOST_WALLS = 4


class Walls(NamedTuple):
    """The steps δ with normals @ δ ≤ room."""

    normals: np.ndarray
    room: np.ndarray

    @classmethod
    def of_box(cls, space: Space, x: np.ndarray, reach: float = np.inf) -> Walls:
        room = np.clip(np.r_[space.upper - x, x - space.lower], 0, reach)
        return cls(np.r_[np.eye(len(x)), -np.eye(len(x))], room)


def best_step(gradient: np.ndarray, curvature: np.ndarray, walls: Walls) -> np.ndarray:
    """Maximise g·δ − δ·H·δ / 2, as a least-distance problem solved through its dual."""
    root = np.linalg.cholesky(curvature)
    free = linalg.cho_solve((root, True), gradient, check_finite=False)
    excess = walls.normals @ free - walls.room
    if (excess <= 0).all():
        return free
    normals = linalg.solve_triangular(root, walls.normals.T, lower=True, check_finite=False)
    lengths = np.linalg.norm(normals, axis=0)
    unit = (excess / lengths).max()
    system, target = np.r_[-normals, [excess / unit]] / lengths, np.eye(len(free) + 1)[-1]
    residual = system @ optimize.nnls(system, target, maxiter=100 * len(free))[0] - target
    return free - linalg.solve_triangular(root.T, residual[:-1] / residual[-1] * unit)


def damped_step(
    gradient: np.ndarray, curvature: np.ndarray, walls: Walls, radius: float
) -> np.ndarray:
    """The best step, shortened as by Levenberg and Marquardt until it is within the radius."""
    step, damping = best_step(gradient, curvature, walls), 0.0
    while np.linalg.norm(step) > radius:
        damping = 2 * damping or 0.1 * float(step @ curvature @ step / (step @ step))
        step = best_step(gradient, curvature + damping * np.eye(len(step)), walls)
    return step


def valid_step(
    space: Space, x: np.ndarray, choose: Callable[[Walls], np.ndarray], reach: float = np.inf
) -> np.ndarray:
    """The step that `choose` takes, with a further wall for each constraint that it runs into."""
    walls = Walls.of_box(space, x, reach)
    for _ in range(_MOST_WALLS):
        step = np.clip(x + choose(walls), space.lower, space.upper) - x
        if space.draw(x + step):
            return step
        step *= _valid_share(space, x, step)
        normal = _normal(space, x + step * 0.9, max(np.abs(step).max(), 0.02))
        if not normal.any():
            break
        walls = Walls(
            np.r_[walls.normals, [normal]], np.r_[walls.room, max(normal @ step, 0) * 0.9]
        )
    return step


def _valid_share(space: Space, x: np.ndarray, step: np.ndarray) -> float:
    """How much of a step that ends outside stays inside."""
    share = 0.0
    for halving in range(1, _BISECTIONS + 1):
        if space.draw(x + (share + 0.5**halving) * step):
            share += 0.5**halving
    return share


def _normal(space: Space, x: np.ndarray, reach: float) -> np.ndarray:
    """The outward normal of the boundary near x: the inverse of its distance along each axis."""
    normal = np.zeros(len(x))
    for index, axis in enumerate(np.eye(len(x))):
        for sign in (1, -1):
            step = np.clip(x + sign * reach * axis, space.lower, space.upper) - x
            if not space.draw(x + step):
                share = _valid_share(space, x, step) + 0.5 ** (_BISECTIONS + 1)
                normal[index] += 1 / (share * step[index])
    return normal
