"""What an analysis found, before it is put into words and pictures."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.model import Draw, Model
from coalfit.report import Estimate
from coalfit.tables.storage import Table
from coalfit_abc.learning import Choice
from coalfit_abc.observation import Observation
from coalfit_abc.posterior import Posterior


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    """Arrays have a row for each observed data set."""

    learner: str
    joint: bool
    rounds: int
    observation: Observation
    models: Sequence[Model]
    tables: Sequence[Table]
    features: Sequence[np.ndarray]
    choice: Choice | None
    best: int
    posteriors: Sequence[Posterior]
    fit: np.ndarray
    """[data set, model]: goodness-of-fit p-values under each prior."""
    predicted: np.ndarray
    """Statistics simulated from the best model's posterior."""
    predictive_fit: np.ndarray

    @property
    def model(self) -> Model:
        return self.models[self.best]

    @functools.cached_property
    def values(self) -> np.ndarray:
        """The posterior samples of all data sets, pooled."""
        return np.concatenate([posterior.values for posterior in self.posteriors])

    def estimates(self, values: np.ndarray) -> dict[str, Estimate]:
        """The median and central 95% interval of each reported parameter."""
        points = np.quantile(values, [0.5, 0.025, 0.975], axis=0, method="inverted_cdf")
        return {name: Estimate(*points[:, c].tolist()) for name, c in self.model.reported.items()}

    def history(self) -> Draw:
        """The history at the free parameters' medians or, if that is invalid, the nearest one."""
        medians = self.estimates(self.values)
        with contextlib.suppress(CoalfitError):
            return self.model.fix(
                {p.name: medians[p.name].estimate for p in self.model.prior.free}
            ).typical
        quantiles = np.concatenate([posterior.quantiles for posterior in self.posteriors])
        nearest = np.square(quantiles - np.median(quantiles, axis=0)).sum(axis=1).argmin()
        return self.model.draw(self.model.prior.transform(quantiles[[nearest]])[0][0].tolist())
