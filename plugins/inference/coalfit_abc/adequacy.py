"""Could the models have made the data at all? Model choice alone never asks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit.model import Model
from coalfit_abc.posterior import Posterior

SIGNIFICANCE = 0.01
PREDICTIVE_SIMULATIONS = 600

_NEIGHBOURS = 150
_NULL_ROWS = 400
_RIDGE = 0.01


def fit_p_values(features: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """For each data set, the chance that one of these simulations is as far from the rest.

    The distance is Mahalanobis's within the nearest simulations. It is short along the directions
    in which parameters move the statistics and long across them, so it sees data that lie just
    off the surface of what a model can make. The first rows, scored the same way, give the null.
    """
    tested = min(_NULL_ROWS, len(features) // 2)
    scale = features.std(axis=0)
    scale[scale == 0] = 1e-3
    reference = (features[tested:] - features.mean(axis=0)) / scale
    queries = (np.concatenate([features[:tested], observed]) - features.mean(axis=0)) / scale
    count = min(_NEIGHBOURS, len(reference))
    norms = np.square(reference).sum(axis=1)
    distances = np.empty(len(queries))
    for start in range(0, len(queries), 50):
        batch = queries[start : start + 50]
        nearest = np.argpartition(norms - 2 * batch @ reference.T, count - 1)[:, :count]
        for offset, (query, rows) in enumerate(zip(batch, nearest, strict=True)):
            distances[start + offset] = _mahalanobis(query, reference[rows].astype(float))
    as_far = distances[:tested] >= distances[tested:, None]
    return (1 + as_far.sum(axis=1)) / (1 + tested)


def _mahalanobis(query: np.ndarray, rows: np.ndarray) -> float:
    """The squared distance, with a ridge on the correlations since features may outnumber rows."""
    centre, scale = rows.mean(axis=0), rows.std(axis=0) + 0.01
    rows, query = (rows - centre) / (scale * np.sqrt(len(rows))), (query - centre) / scale
    if rows.shape[1] <= len(rows):
        return query @ np.linalg.solve(rows.T @ rows + _RIDGE * np.eye(len(query)), query)
    within = rows @ query  # Woodbury's identity keeps the system as small as the rows are few.
    explained = within @ np.linalg.solve(rows @ rows.T + _RIDGE * np.eye(len(rows)), within)
    return (query @ query - explained) / _RIDGE


def bounds_reached(model: Model, posterior: Posterior) -> Iterator[str]:
    """A warning for each parameter whose posterior piles up on a bound that could be widened.

    It piles up if half of it lies in the outer tenth of the prior, and the nearest tenth of it is
    far closer to the bound than that half is: a peak that merely lies near the bound is not. A wide
    and skewed posterior has that shape too, so its interval must also reach the bound, to within
    half of the bound's own size.
    """
    for quantiles, parameter in zip(posterior.quantiles.T, model.prior.free, strict=True):
        values = posterior.values[:, model.prior.names.index(parameter.name)]
        for side, bound in model.prior.movable_bounds(parameter).items():
            near, half = np.quantile(quantiles if side == "lower" else 1 - quantiles, [0.1, 0.5])
            reaches = np.quantile(np.abs(values - bound), 0.025) < abs(bound) / 2
            if reaches and half < 0.1 and (near < 0.45 * half or half < 0.002):
                yield (
                    f"The posterior of {parameter.name} piles up on its prior's {side} bound, "
                    f"{bound:g}, so the estimates may be held there. Widen the prior and run again."
                )
