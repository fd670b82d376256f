"""Whether Markov chains have mixed, by the measures of Vehtari et al. (2021).

Each function takes the draws [chain, draw] of one quantity. It splits every chain in two, so that
a drift shows as a disagreement, and works on ranks, so that heavy tails hide nothing.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

LEAST_DRAWS = 8
"""Shorter chains count as unmixed."""


class Mixing(NamedTuple):
    r_hat: float
    effective_samples: float
    tail_effective_samples: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Mixing:
        return cls(r_hat(draws), effective_sample_size(draws), tail_effective_sample_size(draws))


def r_hat(draws: np.ndarray) -> float:
    """How far the chains differ in place or in spread: under 1.01 once mixed, and inf if stuck."""
    if draws.shape[1] < LEAST_DRAWS:
        return math.inf
    halves = _split(draws)
    spreads = np.abs(halves - np.median(halves))
    ratios = []
    for own in (halves, spreads) if np.ptp(spreads) else (halves,):
        within, total = _variances(_normal_scores(own))
        ratios.append(math.sqrt(total / within) if np.ptp(own, axis=1).any() else math.inf)
    return max(ratios)


def effective_sample_size(draws: np.ndarray) -> float:
    """The independent draws that would place the centre as well; 0 if the chains are stuck."""
    return _effective_size(_normal_scores(_split(draws))) if draws.shape[1] >= LEAST_DRAWS else 0.0


def tail_effective_sample_size(draws: np.ndarray) -> float:
    """The same for the worse of the 5% and 95% quantiles."""
    if draws.shape[1] < LEAST_DRAWS:
        return 0.0
    low, high = np.quantile(draws, [0.05, 0.95])
    return min(_effective_size(_split(tail * 1.0)) for tail in (draws <= low, draws >= high))


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    _, index, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[index].reshape(draws.shape)


def _variances(draws: np.ndarray) -> tuple[float, float]:
    """That within chains, and the estimate of the whole that their disagreement adds to."""
    within = float(draws.var(axis=1, ddof=1).mean())
    return within, within * (1 - 1 / draws.shape[1]) + float(draws.mean(axis=1).var(ddof=1))


def _effective_size(draws: np.ndarray) -> float:
    """By Geyer's initial monotone sequence of sums of neighbouring autocorrelations."""
    if not np.ptp(draws, axis=1).any():
        return 0.0
    length, (within, total) = draws.shape[1], _variances(draws)
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length)
    covariances = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(axis=0) / length
    correlations = np.r_[1, 1 - (within - covariances[1:]) / total]
    pairs = correlations[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(draws.size / max(time, 1 / math.log10(draws.size)))
