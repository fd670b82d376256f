"""Starting points with sizes, split times and a rate on the scale of the genealogies.

From sizes that are far too small, the quickest gain is to shrink their branches to nothing, and a
search never comes back from there.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from coalfit.toolkit.space import Space
from coalfit_mssmc.edge import reduce_errors, to_edge
from coalfit_mssmc.surface import Point, Surface

_SPARE_STARTS, _ROUNDS = 20, 4
_SIZE_SPREAD = 0.7
"""The deviation of the log sizes, in all starts but the first."""


def starting_points(surface: Surface, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Points that fit the genealogies, or else the one that comes nearest."""
    fitting: list[np.ndarray] = []
    candidates = Space.of(surface.space.model, surface.space.design).starts(
        count + _SPARE_STARTS, rng
    )
    nearest, most_slack = candidates[0], -math.inf
    for x in candidates:
        if surface.point(x) is None:
            continue
        x = to_edge(surface, _approach(surface, x, lambda point: point.slack))
        point = surface.point(x)
        assert point is not None
        if not point.fits:
            if point.slack.min() > most_slack:
                nearest, most_slack = x, point.slack.min()
            continue
        noise = rng.normal(0, _SIZE_SPREAD * bool(fitting), len(point.species.rate) + 1)
        aim = functools.partial(_errors, target=_rough_rates(surface, point) + noise)
        fitting.append(max(x, to_edge(surface, _approach(surface, x, aim)), key=surface.height))
        if len(fitting) == count:
            break
    return fitting or [nearest]


def _errors(point: Point, target: np.ndarray) -> np.ndarray:
    return np.r_[np.log(np.r_[point.species.rate, point.rate]) - target, point.slack]


def _approach(surface: Surface, x: np.ndarray, errors: Callable[[Point], np.ndarray]) -> np.ndarray:
    """Bring the finite errors as near to 0 as the model lets them come."""
    for _ in range(_ROUNDS):
        near = surface.neighbours(x)
        x, before = reduce_errors(surface, x, *near.slopes(errors), near), x
        if np.abs(x - before).max() < 0.01:
            break
    return x


def _rough_rates(surface: Surface, point: Point) -> np.ndarray:
    """The logs of the best coalescence rate that all segments could share, and of r."""
    likelihood, species = surface.likelihood, point.species
    sequence, stretches = likelihood.sequence, likelihood.sequence.distances("tree")
    exposure = sequence.branch_lengths(stretches.tree) @ stretches.length
    rate = (np.sum(~stretches.censored) + 1) / (exposure / 2)
    height = sequence.trees.times[likelihood.stretches.tree, -1].mean()
    shared = [np.full(len(species.rate), own / height) for own in np.geomspace(0.3, 3e4, 12)]
    heights = [likelihood.terms(species._replace(rate=own), rate).sum() for own in shared]
    return np.log(np.r_[shared[int(np.argmax(heights))], rate])
