"""Starting points with sizes, split times and a rate on the scale of the genealogies.

From sizes that are far too small, the quickest gain is to shrink their branches to nothing, and a
search never comes back from there.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from coalfit.toolkit.space import Space
from coalfit_mssmc.edge import approach, oldest_splits, to_edge
from coalfit_mssmc.surface import Point, Surface

_SPARE_STARTS = 20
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
        x = oldest_splits(surface, x)
        point = surface.point(x)
        assert point is not None
        if not point.fits:
            if point.slack.min() > most_slack:
                nearest, most_slack = x, point.slack.min()
            continue
        noise = rng.normal(0, _SIZE_SPREAD * bool(fitting), len(point.species.rate) + 1)
        aim = functools.partial(_errors, target=_rough_rates(surface, point) + noise)
        fitting.append(max(x, to_edge(surface, approach(surface, x, aim)), key=surface.height))
        if len(fitting) == count:
            break
    return fitting or [nearest]


def _errors(point: Point, target: np.ndarray) -> np.ndarray:
    return np.r_[np.log(np.r_[point.species.rate, point.rate]) - target, point.slack]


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
