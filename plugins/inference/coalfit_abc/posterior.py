"""One data set's posterior, as either learner gives it."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from coalfit.model import Model
from coalfit.model.model import InvalidHistory

POSTERIOR_SAMPLES = 2000


class Posterior(NamedTuple):
    """Equally weighted samples. Each column of either array is one parameter's own posterior."""

    quantiles: np.ndarray
    """[sample, free parameter]: whole points that the prior allows, as its quantiles."""
    values: np.ndarray
    """[sample, parameter], for summaries. Rows are whole points only if the learner is `joint`."""

    @classmethod
    def at(cls, model: Model, quantiles: np.ndarray) -> Posterior:
        return cls(quantiles, model.prior.transform(quantiles)[0])


def normal_scores(quantiles: np.ndarray) -> np.ndarray:
    """The scale on which each prior is a standard normal, and no value is out of bounds."""
    return ndtri(np.clip(quantiles, 1e-9, 1 - 1e-9))


def valid_part(model: Model, adjusted: np.ndarray, unadjusted: np.ndarray) -> Posterior:
    """The adjusted points that the prior allows or, if that leaves few, the unadjusted ones."""
    adjusted = np.clip(adjusted, 1e-9, 1 - 1e-9)
    values, valid = model.prior.transform(adjusted)
    if _may_be_invalid_within_constraints(model):
        candidates, valid = np.flatnonzero(valid), np.zeros_like(valid)
        for row in candidates:
            with contextlib.suppress(InvalidHistory):
                valid[row] = bool(model.draw(values[row].tolist()))
    if valid.mean() < 0.1:
        return Posterior.at(model, unadjusted)
    return Posterior(adjusted[valid], values[valid])


def _may_be_invalid_within_constraints(model: Model) -> bool:
    """Only then is each point's history built, which costs far more than testing constraints."""
    constraints = tuple(f"{each.place}: {each.text}" for each in model.prior.constraints)
    return not all(reason.startswith(constraints) for reason in model.trial.rejections)
