"""Maximum likelihood, by Fisher scoring up to the edge that the genealogies set to split times."""

from __future__ import annotations

import math
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit_mssmc.edge import moved, step_within, to_edge
from coalfit_mssmc.starts import starting_points
from coalfit_mssmc.surface import Neighbours, Surface

MOST_STEPS = 100
_SEARCH_TERMS = 4000
_RIDGE, _RADIUS, _WIDEST = 1e-2, 1.5, 0.3
_TOLERANCE = 0.01


class Summit(NamedTuple):
    x: np.ndarray
    height: float
    converged: bool = True


def find_summit(surface: Surface, starts: int, run: Run) -> Summit:
    """The best of several climbs on a part of the data, finished on all of them.

    Its height is −inf if no point in range fits the genealogies; it is then the nearest to fitting.
    """
    name = surface.space.model.name
    if not len(surface.space.axes):
        return Summit(np.zeros(0), surface.height(np.zeros(0)))
    rough = attrs.evolve(surface, likelihood=surface.likelihood.thinned(_SEARCH_TERMS))
    points = starting_points(rough, starts, np.random.default_rng(run.seed_for("starts", name)))
    if not math.isfinite(rough.height(points[0])):
        return Summit(points[0], -math.inf)

    def best(own: Surface, points: list[np.ndarray], tolerance: float, label: str) -> Summit:
        def task(start: tuple[np.ndarray, float]) -> list:
            x, height, converged = climb(own, start[0], tolerance)
            return [x.tolist(), height, converged]

        # The height ties a checkpoint to data that are in memory, and so have no checksum.
        tasks = [(x, own.height(x)) for x in points]
        found = resumable_map(run, task, tasks, f"{label} {name}", threads=True)
        x, height, converged = max(found, key=lambda summit: summit[1])
        return Summit(np.array(x), height, converged)

    return best(surface, [best(rough, points, 0.1, "Searching").x], _TOLERANCE, "Fitting")


def climb(surface: Surface, x: np.ndarray, tolerance: float) -> Summit:
    """Secants in the times narrow as the steps do. At the end, the times are held."""
    height, width = surface.height(x), max(_WIDEST / 3, surface.narrowest)
    for _ in range(MOST_STEPS):
        near = surface.neighbours(x)
        timed = bool(near.time_slopes.any())
        gradient, information = surface.quadratic(surface.scores(x, near, width))
        information += _RIDGE * np.eye(len(x))
        if timed and not width:
            information += 1e4 * information.max() * near.time_slopes.T @ near.time_slopes
        step = step_within(surface, x, gradient, information, near.walls, _RADIUS)
        promised = gradient @ step - step @ information @ step / 2
        reached, higher = x, height
        if promised > tolerance / 10:
            reached, higher = _search_line(surface, x, near, height, step, promised)
        shift = np.abs(near.time_slopes @ (reached - x)).max(initial=0)
        x, gain, height = reached, higher - height, higher
        if gain < tolerance and not (timed and width):
            return Summit(x, height)
        if gain < 10 * tolerance and width <= surface.narrowest:
            width = 0.0
        elif width:
            width = max(min(4 * shift, _WIDEST), width / 4, surface.narrowest)
    return Summit(x, height, converged=False)


def _search_line(
    surface: Surface,
    x: np.ndarray,
    near: Neighbours,
    height: float,
    step: np.ndarray,
    promised: float,
) -> tuple[np.ndarray, float]:
    """Shorten a step that loses, and lengthen one that gains more than it promised."""

    def at(share: float) -> tuple[np.ndarray, float]:
        reached = to_edge(surface, moved(surface, x, share * step), near)
        return reached, surface.height(reached)

    best = at(1)
    if best[1] - height > 1.3 * promised:
        for share in (2.0, 4.0, 8.0, 16.0, 32.0):
            if (further := at(share))[1] <= best[1]:
                break
            best = further
    elif best[1] - height < 0.3 * promised:
        for share in (0.5, 0.2, 0.05, 0.01):
            best = max(best, at(share), key=lambda own: own[1])
            if best[1] > height:
                break
    return best if best[1] > height else (x, height)
