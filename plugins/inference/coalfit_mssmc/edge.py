"""Steps that respect the edge which the genealogies set to split times."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coalfit.toolkit.steps import Walls, damped_step, valid_step
from coalfit_mssmc.surface import Neighbours, Point, Surface

_INSIDE = 1e-9
"""The slack that is kept, so that rounding leaves a point on the right side of the edge."""
_MOST_CORRECTIONS, _ROUNDS = 12, 4


def step_within(
    surface: Surface,
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    walls: Walls,
    radius: float,
) -> np.ndarray:
    """The best step on a quadratic, within these walls and the model's ranges and constraints."""
    movable = walls.normals.any(axis=1)
    normals, room = walls.normals[movable], np.maximum(walls.room[movable] - _INSIDE, 0)

    def choose(own: Walls) -> np.ndarray:
        joined = Walls(np.r_[own.normals, normals], np.r_[own.room, room])
        return damped_step(gradient, curvature, joined, radius)

    return valid_step(surface.space, x, choose)


def moved(surface: Surface, x: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.clip(x + step, surface.space.lower, surface.space.upper)


def _reduce_errors(
    surface: Surface, x: np.ndarray, errors: np.ndarray, slopes: np.ndarray, near: Neighbours
) -> np.ndarray:
    """A step of Gauss and Newton that keeps the order of the times; x itself if none is valid."""
    spans, span_slopes = near.slopes(lambda point: point.spans)
    # A span may shrink by most of itself only, so that a curved order is kept too.
    walls = Walls(-span_slopes, 0.9 * spans)
    curvature = slopes.T @ slopes + 1e-8 * np.eye(len(x))
    step = step_within(surface, x, -slopes.T @ errors, curvature, walls, radius=20)
    return x if surface.point(moved(surface, x, step)) is None else moved(surface, x, step)


def to_edge(surface: Surface, x: np.ndarray, near: Neighbours | None = None) -> np.ndarray:
    """Make younger the splits that are too old, by the slopes at x or at a point `near` it."""
    for _ in range(_MOST_CORRECTIONS):
        point = surface.point(x)
        if point is None or point.fits:
            break
        own = near or surface.neighbours(x)
        slack = point.slack[np.isfinite(own.centre.slack)]
        slopes, tight = own.slopes(lambda point: point.slack)[1], slack < 2 * _INSIDE
        x, before = _reduce_errors(surface, x, slack[tight] - 2 * _INSIDE, slopes[tight], own), x
        if np.abs(x - before).max() < _INSIDE / 10:
            break
    return x


def approach(surface: Surface, x: np.ndarray, errors: Callable[[Point], np.ndarray]) -> np.ndarray:
    """Bring the finite errors as near to 0 as the model lets them come."""
    for _ in range(_ROUNDS):
        near = surface.neighbours(x)
        x, before = _reduce_errors(surface, x, *near.slopes(errors), near), x
        if np.abs(x - before).max() < 0.01:
            break
    return x


def oldest_splits(surface: Surface, x: np.ndarray) -> np.ndarray:
    """The point near x at which each split is as old as the genealogies and the model allow."""
    return to_edge(surface, approach(surface, x, lambda point: point.slack))
