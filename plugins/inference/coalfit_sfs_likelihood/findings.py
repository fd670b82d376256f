"""What an analysis found, before it is put into words and pictures."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.report import Estimate
from coalfit.report.result import LEAST_REPLICATES
from coalfit_sfs_likelihood.comparison import Comparison
from coalfit_sfs_likelihood.fits import Fit
from coalfit_sfs_likelihood.intervals import Uncertainty
from coalfit_sfs_likelihood.observation import Observation
from coalfit_sfs_likelihood.scatter import known_blocks
from coalfit_sfs_likelihood.scoring import Score

_NORMAL_QUANTILE = 1.959964


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    observation: Observation
    engine: str
    fits: Sequence[Fit]
    scores: Sequence[Score]
    dispersion: float
    """How many sites are worth one independent site."""
    comparison: Comparison
    uncertainty: Uncertainty
    """Of the best model."""

    @property
    def replicates(self) -> np.ndarray | None:
        return self.comparison.replicates

    @property
    def fit(self) -> Fit:
        return self.fits[self.comparison.best]

    @property
    def score(self) -> Score:
        return self.scores[self.comparison.best]

    @property
    def blocks(self) -> int:
        known = known_blocks(self.observation.summary) is not None
        return len(self.fit.scatter.blocks) if known else 0

    @property
    def uses_replicates(self) -> bool:
        return self.replicates is not None and len(self.replicates) >= LEAST_REPLICATES

    @functools.cached_property
    def resampled(self) -> np.ndarray:
        """[replicate, parameter]"""
        assert self.replicates is not None
        return self.fit.surface.space.values(self.replicates)

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Bootstrap intervals are percentiles, stretched as Student's are if blocks are few."""
        fit, space = self.fit, self.fit.surface.space
        if not self.uses_replicates:
            return self.uncertainty.estimates
        points = fit.x + (self.replicates - fit.x) * fit.scatter.quantile / _NORMAL_QUANTILE
        values = space.values(np.clip(points, space.lower, space.upper))
        ends = np.nanquantile(values, [0.025, 0.975], axis=0, method="weibull")
        ends = np.r_[ends, space.values(np.array([fit.x, *fit.rivals]))]
        estimates = {}
        for name, column in fit.model.reported.items():
            traced = self.uncertainty.estimates[name]
            # Refits start from the estimate, and do not roam where the likelihood is flat.
            own = [
                *ends[:, column],
                *([traced.low, traced.high] if name in self.uncertainty.wide else []),
            ]
            estimates[name] = Estimate(traced.estimate, float(min(own)), float(max(own)))
        return estimates
