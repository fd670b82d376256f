"""A model's log-likelihood at a point, with its gradient, its curvature and the noise in each."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import attrs
import numpy as np
from scipy import special

from coalfit.protocols import Expecting
from coalfit.toolkit.space import Neighbourhood, Space
from coalfit_sfs_likelihood.likelihood import Likelihood

BATCHES = 8
"""Independent batches of genealogies, whose spread gives every Monte Carlo error."""
MISIDENTIFICATION = "misidentification"
LEAST_THREADED_EFFORT = 30_000
RIDGE = 0.02
"""Added to the information, in units of log-likelihood per squared coordinate."""
_TINY_STEP = 1e-6


@attrs.frozen(kw_only=True, eq=False)
class Point:
    """What one evaluation showed. z is the derivative of a bin's log expectation."""

    x: np.ndarray
    effort: int
    seconds: float
    observed: np.ndarray
    expected: np.ndarray
    slopes: np.ndarray
    """[bin, coordinate]: z."""
    errors: np.ndarray
    """[batch, bin]: relative errors of `expected`, whose squares add up to its variance."""
    slope_errors: np.ndarray
    """[batch, bin, coordinate]: errors of z, scaled alike."""
    unreached: np.ndarray
    """The bins for which the engine gave nothing, so that a small number stands in."""

    @functools.cached_property
    def fit(self) -> float:
        """The log-likelihood less that of a perfect fit, with the bias of a noisy log removed."""
        bias = self.observed @ np.square(self.errors).sum(axis=0) / 2
        return float(bias - special.kl_div(self.observed, self.expected).sum())

    @functools.cached_property
    def error(self) -> float:
        """The standard error of `fit`. Its second-order part is better known, and gives a floor."""
        products = (self.errors * self.observed) @ self.errors.T
        second_order = np.linalg.norm(products - np.diag(products.diagonal()))
        return float(
            max(np.linalg.norm(self.errors @ (self.observed - self.expected)), second_order)
        )

    @functools.cached_property
    def gradient(self) -> np.ndarray:
        bias = np.einsum("rb,rbj->j", self.errors * self.observed, self.slope_errors)
        return (self.observed - self.expected) @ self.slopes + bias

    @functools.cached_property
    def gradient_errors(self) -> np.ndarray:
        """[batch, coordinate]"""
        residuals = self.observed - self.expected
        return residuals @ self.slope_errors - (self.errors * self.expected) @ self.slopes

    @functools.cached_property
    def _directions(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows D and shares s. The information is DᵀD as measured, and Dᵀ·diag(s)·D without noise.

        Weights between the observed and the expected keep steps in proportion far from the optimum.
        """
        weights, size = np.sqrt((self.observed + self.expected) / 2)[:, None], len(self.x)
        slopes, errors = self.slopes * weights, (self.slope_errors * weights).reshape(-1, size)
        root = np.linalg.cholesky(
            slopes.T @ slopes * (1 + 1e-9 * np.eye(size)) + RIDGE * np.eye(size)
        )
        whitening = np.linalg.inv(root)
        noise, axes = np.linalg.eigh(whitening @ (errors.T @ errors) @ whitening.T)
        return axes.T @ root.T, 1 - noise

    def information(self, least_share: float, doubt: float = 0.0) -> np.ndarray:
        """Fisher's information, less the part that noise in z adds and `doubt` times as much again.

        At least `least_share` of what was measured stays in each direction.
        """
        directions, shares = self._directions
        kept = np.maximum(shares - doubt * (1 - shares), least_share)
        return (directions.T * kept) @ directions + RIDGE * np.eye(len(self.x))


@attrs.frozen(kw_only=True, eq=False)
class Surface:
    """The likelihood of one model, by one engine."""

    space: Space
    likelihood: Likelihood
    engine: Expecting
    mapper: Callable[..., Iterable] = map
    """Runs the batches of a large evaluation."""

    @property
    def threads(self) -> bool:
        """Whether evaluations release the GIL, as simulations do."""
        return not self.engine.exact

    def measure(
        self, x: np.ndarray, effort: int, seed: np.random.SeedSequence, slopes: bool = True
    ) -> Point:
        """Simulate that many genealogies at a valid point."""
        engine, likelihood = self.engine, self.likelihood
        near = self.space.neighbourhood(x, engine.step * slopes)
        batches = 1 if engine.exact else BATCHES
        with self.space.model.blamed():
            estimator = engine.expect(near.draws[0], near.draws[1:], likelihood.cells)
            mapper = self.mapper if effort >= LEAST_THREADED_EFFORT else map
            task = functools.partial(estimator, max(effort // batches, 1))
            parts = list(mapper(task, seed.spawn(batches)))

        # Each nudge is scaled down to a tiny one, through which the likelihood is linear.
        shrink = np.r_[0, _TINY_STEP / near.steps]
        lengths = np.concatenate(
            [part.values[:, None] + np.c_[part.values, part.changes] * shrink for part in parts], 1
        )
        rates = (np.tile(own[0] + (own - own[0]) * shrink, batches) for own in self._rates(near))
        sites = likelihood.expected(lengths, *rates).T.reshape(batches, len(shrink), -1)
        values, changes = sites[:, 0], (sites[:, 1:] - sites[:, :1]).transpose(0, 2, 1) / _TINY_STEP

        genealogies = sum(part.genealogies for part in parts)
        branches = 2 * likelihood.cells.design.haplotypes.sum()
        least = 1e-6 if engine.exact else 0.1 * likelihood.sites / (genealogies * branches)
        unreached = values.mean(axis=0) < least
        expected = np.where(unreached, least * likelihood.varies + 1e-12, values.mean(axis=0))
        scale = ~unreached / expected
        z = changes.mean(axis=0) * scale[:, None]
        scale /= np.sqrt(batches * max(batches - 1, 1))
        return Point(
            x=x,
            effort=effort,
            seconds=sum(part.seconds for part in parts),
            observed=likelihood.observed,
            expected=expected,
            slopes=z,
            errors=(values - expected) * scale,
            slope_errors=(changes - z * values[:, :, None]) * scale[:, None],
            unreached=unreached & likelihood.varies,
        )

    def _rates(self, near: Neighbourhood) -> tuple[np.ndarray, np.ndarray]:
        named = dict(zip(self.space.model.prior.names, near.values.T, strict=True))
        nothing = np.zeros(len(near.values))
        return named.get("mutation_rate", nothing), named.get(MISIDENTIFICATION, nothing)

    def fitting(self, counts: np.ndarray) -> Surface:
        """The surface for other data in the same bins."""
        return attrs.evolve(self, likelihood=self.likelihood.with_data(counts))
