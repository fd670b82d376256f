"""What a learner must do: choose among models, and estimate one model's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.run import Run
from coalfit_abc.posterior import Posterior


class Training(NamedTuple):
    """One model's simulations, a row each."""

    inputs: np.ndarray
    quantiles: np.ndarray
    """In the order of the model's free parameters."""


class Choice(NamedTuple):
    """The support for each model, and how well the learner tells them apart."""

    probabilities: np.ndarray
    """[data set, model]"""
    chosen: np.ndarray
    confusion: np.ndarray
    """[true model, chosen model], over simulations that the learner was not fitted to."""
    votes: np.ndarray | None = None

    @property
    def prior_error_rate(self) -> float:
        return float(1 - np.trace(self.confusion) / self.confusion.sum())


class Learner(Protocol):
    @property
    def uses_features(self) -> bool:
        """Whether its inputs are the statistics' smooth features, or their raw values."""

    @property
    def joint(self) -> bool: ...

    def choose(self, inputs: Sequence[np.ndarray], observed: np.ndarray, run: Run) -> Choice:
        """Compare the models that made each set of `inputs`, which are equally likely a priori."""

    def estimate(
        self, model: Model, training: Training, observed: np.ndarray, run: Run
    ) -> list[Posterior]:
        """A posterior for each row of `observed`."""


def confusion_matrix(truth: np.ndarray, chosen: np.ndarray, models: int) -> np.ndarray:
    return np.bincount(truth * models + chosen, minlength=models**2).reshape(models, models)


def varying_columns(inputs: Sequence[np.ndarray]) -> np.ndarray:
    """Which columns are not constant over all the simulations."""
    lowest = np.min([rows.min(axis=0) for rows in inputs], axis=0)
    varying = np.max([rows.max(axis=0) for rows in inputs], axis=0) > lowest
    if not varying.any():
        raise CoalfitError(
            "Every simulation gave the same statistics, so nothing can be learnt. Check the "
            "mutation rate, and that sizes and times are in diploids and generations."
        )
    return varying
