"""Smaller samples from larger ones, so that sites with missing calls can be used.

Of n haplotypes drawn from c that were called, of which k carry an allele, j carry it with the
hypergeometric probability C(k, j) · C(c − k, n − j) / C(c, n).
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

MOST_AVERAGED_CELLS = 200_000
"""A site spreads over a number of cells that is exponential in the number of populations. In a
larger spectrum each site is subsampled once, which is as unbiased and a little noisier."""
_NUMBERS_PER_CHUNK = 2_000_000


def average_projection(
    copies: np.ndarray, called: np.ndarray, weights: np.ndarray | None, sizes: Sequence[int]
) -> np.ndarray:
    """The flat spectrum, averaged over every way of drawing these sizes at each site."""
    half = len(sizes) // 2
    shape = [math.prod(size + 1 for size in part) for part in (sizes[:half], sizes[half:])]
    spectrum, step = np.zeros(shape), max(_NUMBERS_PER_CHUNK // max(shape), 1)
    weights = np.ones(copies.shape[1]) if weights is None else weights
    for start in range(0, copies.shape[1], step):
        own = slice(start, start + step)
        chances = list(map(_hypergeometric, copies[:, own], called[:, own], sizes))
        rows = functools.reduce(_outer_by_site, chances[:half], weights[own, None])
        spectrum += rows.T @ functools.reduce(_outer_by_site, chances[half:])
    return spectrum.ravel()


def _outer_by_site(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _hypergeometric(copies: np.ndarray, called: np.ndarray, size: int) -> np.ndarray:
    """[site, j]"""
    from scipy.special import gammaln

    def log_choose(n: np.ndarray, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    keys, kind = np.unique(called.astype(np.int64) << 16 | copies, return_inverse=True)
    c, k, j = keys[:, None] >> 16, keys[:, None] & 0xFFFF, np.arange(size + 1)
    chances = np.exp(log_choose(k, j) + log_choose(c - k, size - j) - log_choose(c, size))
    return np.where(c == size, j == k, chances)[kind]


def random_projection(
    copies: np.ndarray,
    called: np.ndarray,
    weights: np.ndarray | None,
    sizes: Sequence[int],
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One draw of these sizes at each site: its copies, its weight, and the row that it came from.

    A row that stands for several sites gets a draw for each.
    """
    weights = np.ones(copies.shape[1]) if weights is None else weights
    draws = np.ceil(weights * copies.any(axis=0)).astype(np.int64)
    row = np.repeat(np.arange(len(draws)), draws)
    copies, called, rng = copies[:, row], called[:, row], np.random.default_rng(seed)
    drawn = rng.hypergeometric(copies, called - copies, np.array(sizes)[:, None])
    return drawn.astype(np.uint16), weights[row] / draws[row], row
