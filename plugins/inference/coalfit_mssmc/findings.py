"""All that an analysis found, before it is put into words."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.model import Draw, Model
from coalfit.report import Estimate
from coalfit_mssmc.adequacy import Comparison
from coalfit_mssmc.climbing import Summit
from coalfit_mssmc.likelihood import Likelihood
from coalfit_mssmc.sampling import Posterior
from coalfit_mssmc.slices import Slice
from coalfit_mssmc.surface import Surface

_REACH = 0.1
"""An interval presses on an edge that is within this share of its width."""


class Fit(NamedTuple):
    """One model at its maximum."""

    surface: Surface
    summit: Summit

    @property
    def model(self) -> Model:
        return self.surface.space.model

    @property
    def possible(self) -> bool:
        return math.isfinite(self.summit.height)

    @property
    def values(self) -> np.ndarray:
        return self.surface.space.values(self.summit.x[None])[0]

    @property
    def conflict(self) -> str:
        """Why an impossible model is so, at the point where it comes nearest."""
        point = self.surface.point(self.summit.x)
        conflict = point and self.surface.likelihood.support.misfit(point.species)
        return conflict or "a sample is older than its deme"

    def aic(self, variance_factor: float) -> float:
        return 2 * len(self.summit.x) - 2 * self.summit.height / variance_factor


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    fits: Sequence[Fit]
    best: Fit
    history: Draw
    """At the maximum."""
    edge: np.ndarray
    """The parameters' values with each split as old as it can be."""
    variance_factor: float
    calibrated: bool
    posterior: Posterior | None
    slices: Sequence[Slice]
    comparisons: Sequence[Comparison]

    @property
    def likelihood(self) -> Likelihood:
        return self.best.surface.likelihood

    @property
    def maximum(self) -> dict[str, float]:
        values = self.best.values.tolist()
        return {name: values[column] for name, column in self.best.model.reported.items()}

    @property
    def draws(self) -> dict[str, np.ndarray]:
        """[chain, step] for each reported parameter."""
        if self.posterior is None:
            return {}
        return {n: self.posterior.values[:, :, c] for n, c in self.best.model.reported.items()}

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Posterior medians, and central intervals that reach any edge on which they press.

        A split's posterior is highest at the edge, and a central interval would leave out its most
        likely values. Weibull's quantiles are those whose expected level is exact for few draws.
        """
        estimates = {}
        for name, own in self.draws.items():
            median, low, high = np.quantile(own, [0.5, 0.025, 0.975], method="weibull").tolist()
            edge, reach = float(self.edge[self.best.model.reported[name]]), _REACH * (high - low)
            if low - reach < edge < high + reach:
                low, high = min(low, edge), max(high, edge)
            estimates[name] = Estimate(median, low, high)
        return estimates
