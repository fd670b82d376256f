"""The exact spectrum of one population whose size changes in steps (Polanski and Kimmel 2003).

The mean length of the branches above b of n haplotypes is Σⱼ W(b, j) eⱼ, where eⱼ is the mean time
until the first of j lineages coalesce.
"""

from __future__ import annotations

import math

import numpy as np


def branch_weights(haplotypes: int, rows: np.ndarray) -> np.ndarray:
    """W [row, j − 2], summed over the allele counts b = 0...n that `rows` puts in each row.

    It falls as exp(−j²/2n), so the columns stop where that is nothing.
    """
    n, count = haplotypes, rows.max() + 1
    away = n - 2.0 * np.arange(1, n)
    here, ahead = np.full(n - 1, 6 / (n + 1)), 30 * away / ((n + 1) * (n + 2))
    columns = []
    for j in range(2, min(n, 10 * math.isqrt(n) + 10) + 1):
        columns.append(np.bincount(rows[1:-1], here, count))
        back = (1 + j) * (n - j) / (2 * j - 1) * here
        here, ahead = ahead, (3 + 2 * j) / (j * (n + j + 1)) * (away * ahead - back)
    return np.transpose(columns)


def first_coalescences(
    edges: np.ndarray, rates: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """eⱼ for that many j from 2, and its derivatives [j − 2, step] in the logs of the rates."""
    lineages = np.arange(2, count + 2)[:, None]
    speed = lineages * (lineages - 1) / 2 * rates
    hazard = speed[:, :-1] * np.diff(edges)
    reached = np.exp(-np.cumsum(np.pad(hazard, ((0, 0), (1, 0))), axis=1))
    spent = reached / speed
    spent[:, :-1] *= -np.expm1(-hazard)
    later = np.cumsum(spent[:, :0:-1], axis=1)[:, ::-1]
    slopes = -spent
    slopes[:, :-1] += reached[:, 1:] * np.diff(edges) - hazard * later
    return spent.sum(axis=1), slopes
