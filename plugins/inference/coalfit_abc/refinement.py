"""Confines further simulations to where the posterior is.

Cutting a prior down to a region that holds the whole posterior leaves the posterior as it was, so
the new simulations need no weights.
"""

from __future__ import annotations

import hashlib

import attrs
import numpy as np
from scipy.special import ndtr

from coalfit_abc.posterior import normal_scores

MARGIN = 1.5
"""The region's radius, relative to that which holds 99.5% of the current posterior."""
LEAST_PRIOR_SHARE = 5e-4
"""Draws are made by rejection, so the region is widened until it holds this much of the prior."""
MOST_PRIOR_SHARE = 0.8
"""A wider region than this would gain nothing."""


@attrs.frozen(eq=False, repr=False)
class Ellipsoid:
    """The normal scores z with |(z − centre) · whitening| ≤ 1. It serves as a `Proposal`."""

    centre: np.ndarray
    whitening: np.ndarray
    prior_share: float

    def __call__(self, rng: np.random.Generator, count: int) -> np.ndarray:
        tries = min(int(count / self.prior_share) + 1, 100_000)
        scores = rng.standard_normal((tries, len(self.centre)))
        return ndtr(scores[_radii(scores, self.centre, self.whitening) <= 1])

    def __repr__(self) -> str:
        digest = hashlib.sha256(self.centre.tobytes() + self.whitening.tobytes()).hexdigest()
        return f"an ellipsoid with {self.prior_share:.2g} of the prior ({digest[:12]})"


def region_around(quantiles: np.ndarray, rng: np.random.Generator) -> Ellipsoid | None:
    """A region that holds these posterior samples with room to spare, if that narrows the prior."""
    scores = normal_scores(quantiles)
    centre, identity = scores.mean(axis=0), np.eye(scores.shape[1])
    covariance = np.atleast_2d(np.cov(scores.T)) + 1e-8 * identity
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    prior = _radii(rng.standard_normal((200_000, len(centre))), centre, whitening)
    radius = MARGIN * np.quantile(_radii(scores, centre, whitening), 0.995)
    radius = max(radius, np.quantile(prior, LEAST_PRIOR_SHARE))
    share = float((prior <= radius).mean())
    return Ellipsoid(centre, whitening / radius, share) if share < MOST_PRIOR_SHARE else None


def _radii(scores: np.ndarray, centre: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    return np.linalg.norm((scores - centre) @ whitening, axis=1)
