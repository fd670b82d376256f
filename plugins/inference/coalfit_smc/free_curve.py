"""A free size curve, and the smoothing that keeps it from following noise.

The log of the coalescence rate is a random walk in the log of time. How far it may stray is learnt
from the data, and more is allowed where they show a fast change. Where they say nothing, the curve
stays level and its band widens, so there is no false recent peak.
"""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.special import softmax

from coalfit.toolkit.steps import Walls, damped_step
from coalfit_transitions.time_grid import midpoints

LOOSE = 1 / 9
"""The precision of a log that has no other prior: within a factor of 20, at one deviation."""
_USUAL_VARIANCE = 0.5
"""Of the log size over an e-fold of time. It counts as one observation."""
_MOST_OVERALL, _MOST_LOCAL = 1.5, 6.0
"""Hotspots make real genomes favour a comb of peaks, which a looser walk would follow."""
_UNSMOOTHED_VARIANCE = 1000.0
_LOCAL_REACH = 0.6
"""In e-folds of time."""
_ROUNDS = 30


@attrs.frozen(kw_only=True, eq=False)
class FreeCurve:
    """Its coordinates are logs: each level, any free recombination rate, then scaffolds' rates."""

    level_of_state: np.ndarray
    log_times: np.ndarray
    """Of each level."""
    centre: np.ndarray
    log_recombination: float | None
    """Where it is fixed."""
    scaffold_shares: np.ndarray
    variances: np.ndarray
    """Of the walk, between each level and the next."""
    adapts: bool

    @classmethod
    def of(
        cls,
        edges: np.ndarray,
        pattern: Sequence[int] | None,
        smoothing: float | None,
        start: tuple[float, float],
        free_recombination: bool = True,
        scaffold_shares: Sequence[float] = (),
    ) -> FreeCurve:
        """`start` is a coalescence rate and a recombination rate."""
        sizes = pattern or [1] * len(edges)
        level_of_state = np.repeat(np.arange(len(sizes)), sizes)
        rate, recombination = np.log(start)
        variance = _USUAL_VARIANCE if smoothing is None else 1 / (smoothing or 1e-300)
        return cls(
            level_of_state=level_of_state,
            log_times=np.bincount(level_of_state, np.log(midpoints(edges))) / sizes,
            centre=np.r_[
                [rate] * len(sizes),
                [recombination] * free_recombination,
                [0] * 2 * len(scaffold_shares),
            ],
            log_recombination=None if free_recombination else recombination,
            scaffold_shares=np.array(scaffold_shares),
            variances=np.full(len(sizes) - 1, min(variance, _UNSMOOTHED_VARIANCE)),
            adapts=smoothing is None,
        )

    @property
    def levels(self) -> int:
        return len(self.log_times)

    @property
    def _changes(self) -> np.ndarray:
        """[step of the walk, coordinate], scaled to one e-fold of time."""
        steps = np.diff(np.eye(self.levels, len(self.centre)), axis=0)
        return steps / np.sqrt(np.diff(self.log_times))[:, None]

    @property
    def precision(self) -> np.ndarray:
        own = np.full(len(self.centre), LOOSE)
        own[: self.levels] = 0
        own[len(own) - 2 * len(self.scaffold_shares) :] = 1
        precision = np.diag(own) + self._changes.T / self.variances @ self._changes
        precision[: self.levels, : self.levels] += LOOSE / self.levels**2
        return precision

    def parameters(self, points: np.ndarray) -> np.ndarray:
        """The likelihood's, for a stack of points. Scaffolds' rates average to the genome's."""
        columns = [points[:, self.level_of_state], points[:, self.levels :]]
        if self.log_recombination is not None:
            columns.insert(1, np.full((len(points), 1), self.log_recombination))
        parameters = np.concatenate(columns, axis=1)
        for own in self._scaffold_columns():
            mean = np.exp(parameters[:, own]) @ self.scaffold_shares
            parameters[:, own] -= np.log(mean)[:, None]
        return parameters

    def _scaffold_columns(self) -> list[slice]:
        first = len(self.level_of_state) + 1
        return [slice(first + kind, None, 2) for kind in (0, 1) if len(self.scaffold_shares)]

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.eye(len(x))
        fixed = np.zeros((int(self.log_recombination is not None), len(x)))
        jacobian = np.r_[rows[self.level_of_state], fixed, rows[self.levels :]]
        parameters = self.parameters(x[None])[0]
        for own in self._scaffold_columns():
            jacobian[own] -= softmax(parameters[own] + np.log(self.scaffold_shares)) @ jacobian[own]
        return parameters, jacobian

    def step(
        self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, radius: float
    ) -> np.ndarray:
        return damped_step(gradient, curvature, Walls(np.zeros((0, len(x))), np.zeros(0)), radius)

    def doubting(self) -> FreeCurve:
        """The prior for the band. Data that look level may hide a change of the usual size."""
        least = _USUAL_VARIANCE * self.adapts
        return attrs.evolve(self, variances=np.maximum(self.variances, least))

    def centred(self, centre: np.ndarray) -> FreeCurve:
        return attrs.evolve(self, centre=centre)

    def adapted(self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> FreeCurve:
        """MacKay's updates of the marginal likelihood, for the whole walk and for each part."""
        if not self.adapts or self.levels < 2:
            return self
        # A rate that no coalescence supports can gain no more than its gradient by falling to 0.
        curvature = curvature + np.diag(np.maximum(-gradient, 0))
        changes, pull = self._changes, gradient + curvature @ (x - self.centre)
        between = (self.log_times[1:] + self.log_times[:-1]) / 2
        near = np.exp(-(((between[:, None] - between) / _LOCAL_REACH) ** 2) / 2)
        curve = self
        for _ in range(_ROUNDS):
            reach = np.linalg.solve(curvature + curve.precision, changes.T).T
            squares = (reach @ pull) ** 2
            determined = 1 - (reach * changes).sum(axis=1) / curve.variances
            overall = min((_USUAL_VARIANCE + squares.sum()) / (1 + determined.sum()), _MOST_OVERALL)
            local = np.minimum((overall + near @ squares) / (1 + near @ determined), _MOST_LOCAL)
            curve = attrs.evolve(curve, variances=np.sqrt(curve.variances * local))
        return curve
