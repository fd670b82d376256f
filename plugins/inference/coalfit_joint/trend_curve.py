"""A free curve that expects growth or decline to last a while.

The log of the coalescence rate is the random walk of a `FreeCurve` plus a trend, whose slope
changes smoothly with the log of time. The data decide how much of each there is, and where: a
sudden change goes to the walk, and sustained growth to the trend, which a walk would flatten.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.curves.free_curve import FreeCurve, Spread

_BUMP_WIDTH = 0.5
"""In e-folds of time."""
_WALK = Spread(usual=0.1, most_overall=1.5, most_local=6.0, reach=0.6)
_TREND = Spread(usual=1.0, most_overall=6.0, most_local=10.0, reach=1.2)
"""Of the slope, in e-folds of size for each e-fold of time."""
_ROUNDS = 30


@attrs.frozen(kw_only=True, eq=False, slots=False)
class TrendCurve(FreeCurve):
    slopes: np.ndarray
    """The variance of the trend's slope, between each level and the next."""

    @classmethod
    def on(cls, edges: np.ndarray, smoothing: float | None, start: Sequence[float]) -> TrendCurve:
        """A given `smoothing` is the walk's, and leaves no trend."""
        walk = FreeCurve.of(edges, None, smoothing, start)
        slopes = np.full(len(walk.variances), _TREND.usual * walk.adapts)
        return cls(**attrs.asdict(walk, recurse=False), slopes=slopes)

    @functools.cached_property
    def _effects(self) -> np.ndarray:
        """[step, component]: the walk's own steps, and then the bumps that make up the slope."""
        widths = np.sqrt(np.diff(self.log_times))
        bumps = self.nearness(_BUMP_WIDTH) * widths
        bumps *= (widths / np.linalg.norm(bumps, axis=1))[:, None]
        return np.c_[np.eye(len(bumps)), bumps]

    @functools.cached_property
    def change_precision(self) -> np.ndarray:
        return np.linalg.inv(self._effects * np.r_[self.variances, self.slopes] @ self._effects.T)

    def doubting(self) -> TrendCurve:
        return attrs.evolve(self, variances=FreeCurve.doubting(self).variances)

    def adapted(self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> TrendCurve:
        """MacKay's updates, for the walk and for the trend."""
        if not self.adapts:
            return self
        curvature, pull = self.evidence(x, gradient, curvature)
        curve, walk = self, slice(len(self.variances))
        for _ in range(_ROUNDS):
            prior = np.r_[curve.variances, curve.slopes]
            seen = curve.change_precision @ curve._effects
            pushes = self.changes.T @ seen
            moves = np.linalg.solve(curvature + curve.precision, pushes)
            squares = (prior * (pull @ moves)) ** 2
            determined = prior * ((curve._effects * seen).sum(0) - (pushes * moves).sum(0))
            trend = slice(walk.stop, None)
            curve = attrs.evolve(
                curve,
                variances=self.updated(_WALK, prior[walk], squares[walk], determined[walk]),
                slopes=self.updated(_TREND, prior[trend], squares[trend], determined[trend]),
            )
        return curve
