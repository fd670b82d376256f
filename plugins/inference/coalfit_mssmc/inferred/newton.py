"""A step of Newton's method on the sequences' likelihood, with the covariance of where it leads.

The curvature is Louis': that of the joint density, less the posterior variance of its score. The
variance of the mean score shows in how that varies along the genome. It holds both the noise of the
chains and what the SMC' misses of real linkage. Variances are taken from the slowest cosine waves
along the genome: like as many blocks, they are nearly independent, and they lose less at the edges.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import fft, linalg

from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import best_step, damped_step, valid_step
from coalfit_mssmc.inferred.scores import Terms
from coalfit_waiting.sequence import GenealogySequence

_MOST_WAVES, _BINS_IN_WAVE = 200, 8
_MORE_WAVES_IN_POSTERIOR, _MORE_WAVES_IN_MIXING = 2, 6
_LEAST_INFORMATION = 0.01
"""It gives a parameter that the data ignore an interval as wide as its range."""
_LEAST_SIGNAL = 0.1
_CURVATURE_OVER_SCATTER = 0.4, 4.0
"""Louis' formula is a difference of large terms, and far from the top it need not be positive."""
_RADIUS = 1.0


class Score(NamedTuple):
    """The gradient of the sequences' log-likelihood, and what is needed to judge it."""

    gradient: np.ndarray
    curvature: np.ndarray
    variance: np.ndarray
    """That of the gradient."""
    noise: np.ndarray
    """The chains' part of it, from the difference between the halves of the samples."""
    effective_samples: np.ndarray
    """Of each coordinate's score."""

    @classmethod
    def of(cls, terms: Terms, sequence: GenealogySequence) -> Score:
        size = terms.slopes.shape[1]
        waves = max(independent_waves(sequence), least_waves(size))
        series = _binned(terms, sequence, _BINS_IN_WAVE * waves)
        mean, (first, second) = series.mean(axis=0), np.array_split(series, 2)
        variance = _variance(mean[None], waves) + _LEAST_INFORMATION * np.eye(size)
        gap = (first.mean(axis=0) - second.mean(axis=0))[None] / 2
        noise = _variance(gap, waves)
        posterior = _variance(series - mean, _MORE_WAVES_IN_POSTERIOR * waves) + noise
        signal = _held_near(variance - noise, variance, _LEAST_SIGNAL, 1)
        curvature = _held_near(terms.curvature - posterior, signal, *_CURVATURE_OVER_SCATTER)
        # A few waves can scatter little by chance, so the curvature sets a floor.
        variance = _held_near(variance, curvature + noise, 1, np.inf)
        single, averaged = [
            np.diag(_variance(own, _MORE_WAVES_IN_MIXING * waves)) for own in (series - mean, gap)
        ]
        effective = 1 + np.divide(single, averaged, where=averaged > 0, out=np.full(size, np.inf))
        return cls(mean.sum(axis=1), curvature, variance, noise, effective)

    @property
    def noise_shares(self) -> np.ndarray:
        """The chains' share in the variance of each estimate."""
        inverse = np.linalg.inv(self.curvature)
        return np.diag(inverse @ self.noise @ inverse) / np.diag(inverse @ self.variance @ inverse)


class Step(NamedTuple):
    change: np.ndarray
    covariance: np.ndarray
    statistic: float
    """Rao's score statistic: the squared length of the step, in standard errors."""
    limit: float
    """One for each parameter, and what the noise of the chains adds."""

    @classmethod
    def of(cls, score: Score, space: Space, x: np.ndarray) -> Step:
        gradient, curvature, variance, noise, _ = score
        damped = curvature + noise  # Or the chains' noise would drive what the data hardly tell.
        change = valid_step(space, x, lambda own: damped_step(gradient, damped, own, _RADIUS))
        test = valid_step(space, x, lambda own: best_step(gradient, variance, own))
        statistic = float(2 * gradient @ test - test @ variance @ test)
        inverse = np.linalg.inv(curvature)
        limit = len(x) + float(np.trace(np.linalg.solve(variance, noise)))
        return cls(change, inverse @ variance @ inverse, statistic, limit)

    @property
    def converged(self) -> bool:
        return self.statistic < self.limit


def independent_waves(sequence: GenealogySequence) -> int:
    """As many as linkage allows. They grow in number, and in length, with the genome."""
    renewals = sequence.tally.get("tree changes", 0) / sequence.trees.times.shape[1]
    return min(round(0.4 * renewals ** (2 / 3)), _MOST_WAVES)


def least_waves(parameters: int) -> int:
    return 3 * parameters + 4


def _variance(series: np.ndarray, waves: int) -> np.ndarray:
    """That of a sum over the bins, from some series [series, coordinate, bin]."""
    slowest = fft.dct(series, norm="ortho")[..., 1 : waves + 1]
    return (slowest @ slowest.transpose(0, 2, 1)).mean(axis=0) * series.shape[2] / waves


def _held_near(matrix: np.ndarray, other: np.ndarray, least: float, most: float) -> np.ndarray:
    """The matrix, kept between these multiples of a positive definite one in every direction."""
    ratios, directions = linalg.eigh(matrix, other)
    loadings = other @ directions
    return loadings * np.clip(ratios, least, most) @ loadings.T


def _binned(terms: Terms, sequence: GenealogySequence, bins: int) -> np.ndarray:
    """[sample, coordinate, bin], in bins of one genetic length. The regions lie end to end."""
    stretches, samples = sequence.stretches, round(1 / sequence.tracks[0].weight)
    span, ruler = stretches.right.max() + 1, stretches.track % samples == 0
    marks = (stretches.track // samples * span + stretches.right)[ruler]
    through = np.r_[0, np.cumsum(stretches.length[ruler])]
    regions, sample = np.divmod(terms.track, samples)
    places = np.interp(regions * span + terms.position, np.r_[0, marks], through / through[-1])
    cells = sample * bins + np.minimum(places * bins, bins - 1).astype(int)
    sums = [np.bincount(cells, own, samples * bins) for own in terms.slopes.T]
    return np.reshape(sums, (-1, samples, bins)).transpose(1, 0, 2)
