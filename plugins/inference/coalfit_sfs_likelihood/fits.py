"""One model's maximum likelihood, and what the other steps need of it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.model import Draw, Model
from coalfit_sfs_likelihood.scatter import Scatter
from coalfit_sfs_likelihood.surface import RIDGE, Point, Surface


@attrs.frozen(kw_only=True, eq=False)
class Fit:
    surface: Surface
    x: np.ndarray
    point: Point
    """Measured at x, or one small step before it."""
    scatter: Scatter
    converged: bool
    paths: Sequence[Sequence[float]]
    winners: Sequence[int]
    """The starts that agree."""
    rivals: Sequence[np.ndarray]
    """Other optima that fit about as well."""

    @property
    def model(self) -> Model:
        return self.surface.space.model

    @functools.cached_property
    def draw(self) -> Draw:
        return self.surface.space.neighbourhood(self.x, 0).draws[0]

    @functools.cached_property
    def values(self) -> np.ndarray:
        return self.surface.space.values(self.x[None])[0]

    @property
    def effective_parameters(self) -> float:
        """The trace in the composite AIC: 1 for each parameter, if sites are independent."""
        return effective_parameters(self.point, self.scatter)


def score_covariance(point: Point, scatter: Scatter) -> np.ndarray:
    """With the information's own ridge, so that the two still match in a flat direction."""
    ridge = 2 * RIDGE * np.eye(len(point.x))
    return scatter.score_covariance(point.slopes, point.expected) + ridge


def effective_parameters(point: Point, scatter: Scatter) -> float:
    if not len(point.x):
        return 0.0
    return float(np.trace(np.linalg.solve(point.information(1), score_covariance(point, scatter))))
