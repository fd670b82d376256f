"""A free size curve, and the smoothing that keeps it from following noise.

The log of the coalescence rate is a random walk in the log of time. How far it may stray is learnt
from the data, and more is allowed where they show a fast change. Where they say nothing, the curve
stays level and its band widens, so there is no false recent peak.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import attrs
import numpy as np
from scipy.special import softmax

from coalfit.curves.curve import midpoints
from coalfit.toolkit.steps import Walls, damped_step


class Spread(NamedTuple):
    """How a variance is learnt."""

    usual: float
    """It counts as one observation."""
    most_overall: float
    most_local: float
    reach: float
    """The e-folds of time over which it is shared."""


LOOSE = 1 / 9
"""The precision of a log that has no other prior: within a factor of 20, at one deviation."""
_WALK = Spread(usual=0.5, most_overall=1.5, most_local=6.0, reach=0.6)
"""Of the log size over an e-fold of time. Hotspots make real genomes favour a comb of peaks, which
a looser walk would follow."""
_UNSMOOTHED_VARIANCE = 1000.0
_ROUNDS = 30


@attrs.frozen(kw_only=True, eq=False)
class FreeCurve:
    """Its coordinates are logs: each level, the free nuisances, then scaffolds' rates."""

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
        start: Sequence[float],
        free_recombination: bool = True,
        scaffold_shares: Sequence[float] = (),
    ) -> FreeCurve:
        """`start` is a coalescence rate and then the nuisances, of which only a lone recombination
        rate may be held."""
        sizes = pattern or [1] * len(edges)
        level_of_state = np.repeat(np.arange(len(sizes)), sizes)
        rate, *nuisances = np.log(start)
        variance = _WALK.usual if smoothing is None else 1 / (smoothing or 1e-300)
        return cls(
            level_of_state=level_of_state,
            log_times=np.bincount(level_of_state, np.log(midpoints(edges))) / sizes,
            centre=np.r_[
                [rate] * len(sizes),
                nuisances * free_recombination,
                [0] * 2 * len(scaffold_shares),
            ],
            log_recombination=None if free_recombination else nuisances[0],
            scaffold_shares=np.array(scaffold_shares),
            variances=np.full(len(sizes) - 1, min(variance, _UNSMOOTHED_VARIANCE)),
            adapts=smoothing is None,
        )

    @property
    def levels(self) -> int:
        return len(self.log_times)

    @property
    def changes(self) -> np.ndarray:
        """[step of the walk, coordinate], scaled to one e-fold of time."""
        steps = np.diff(np.eye(self.levels, len(self.centre)), axis=0)
        return steps / np.sqrt(np.diff(self.log_times))[:, None]

    @property
    def change_precision(self) -> np.ndarray:
        return np.diag(1 / self.variances)

    @property
    def precision(self) -> np.ndarray:
        own = np.full(len(self.centre), LOOSE)
        own[: self.levels] = 0
        own[len(own) - 2 * len(self.scaffold_shares) :] = 1
        precision = np.diag(own) + self.changes.T @ self.change_precision @ self.changes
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
        least = _WALK.usual * self.adapts
        return attrs.evolve(self, variances=np.maximum(self.variances, least))

    def centred(self, centre: np.ndarray) -> Self:
        return attrs.evolve(self, centre=centre)

    def adapted(self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> FreeCurve:
        """MacKay's updates of the marginal likelihood, for the whole walk and for each part."""
        if not self.adapts or self.levels < 2:
            return self
        curvature, pull = self.evidence(x, gradient, curvature)
        changes, curve = self.changes, self
        for _ in range(_ROUNDS):
            reach = np.linalg.solve(curvature + curve.precision, changes.T).T
            determined = 1 - (reach * changes).sum(axis=1) / curve.variances
            variances = self.updated(_WALK, curve.variances, (reach @ pull) ** 2, determined)
            curve = attrs.evolve(curve, variances=variances)
        return curve

    def evidence(
        self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The likelihood's curvature, and its gradient at the prior's centre."""
        # A rate that no coalescence supports can gain no more than its gradient by falling to 0.
        curvature = curvature + np.diag(np.maximum(-gradient, 0))
        return curvature, gradient + curvature @ (x - self.centre)

    def nearness(self, reach: float) -> np.ndarray:
        """[step, step] of the walk: a Gaussian of their distance in e-folds of time."""
        between = (self.log_times[1:] + self.log_times[:-1]) / 2
        return np.exp(-(((between[:, None] - between) / reach) ** 2) / 2)

    def updated(
        self, spread: Spread, variances: np.ndarray, squares: np.ndarray, determined: np.ndarray
    ) -> np.ndarray:
        """From the squares of the fitted values, and the share of each that the data determine."""
        near = self.nearness(spread.reach)
        overall = min((spread.usual + squares.sum()) / (1 + determined.sum()), spread.most_overall)
        local = np.minimum((overall + near @ squares) / (1 + near @ determined), spread.most_local)
        return np.sqrt(variances * local)
