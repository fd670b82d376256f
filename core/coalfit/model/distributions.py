"""The distributions that a parameter may have, each as its quantile function."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Array = np.ndarray


class Family(NamedTuple):
    """`quantile` maps (0, 1) to values, for arguments that `accepts` allows."""

    arguments: tuple[str, ...]
    requirement: str
    accepts: Callable[..., Array]
    quantile: Callable[..., Array]


def _normal(u: Array, mean: Array, sd: Array) -> Array:
    from scipy.special import ndtri

    return mean + sd * ndtri(u)


def _gamma(u: Array, shape: Array, scale: Array) -> Array:
    from scipy.special import gammaincinv

    return scale * gammaincinv(shape, u)


def _beta(u: Array, a: Array, b: Array) -> Array:
    from scipy.special import betaincinv

    return betaincinv(a, b, u)


def _integer(u: Array, low: Array, high: Array) -> Array:
    first, last = np.ceil(low), np.floor(high)
    return np.minimum(first + np.floor(u * (last - first + 1)), last)


FAMILIES = {
    "uniform": Family(
        ("low", "high"),
        "low < high",
        lambda low, high: low < high,
        lambda u, low, high: low + u * (high - low),
    ),
    "loguniform": Family(
        ("low", "high"),
        "0 < low < high",
        lambda low, high: (low > 0) & (low < high),
        lambda u, low, high: low * (high / low) ** u,
    ),
    "integer": Family(
        ("low", "high"), "low <= high", lambda low, high: np.ceil(low) <= high, _integer
    ),
    "exponential": Family(
        ("mean",), "mean > 0", lambda mean: mean > 0, lambda u, mean: -mean * np.log1p(-u)
    ),
    "normal": Family(("mean", "sd"), "sd > 0", lambda mean, sd: sd > 0, _normal),
    "lognormal": Family(
        ("mean of the log", "sd of the log"),
        "sd > 0",
        lambda mean, sd: sd > 0,
        lambda u, mean, sd: np.exp(_normal(u, mean, sd)),
    ),
    "gamma": Family(
        ("shape", "scale"),
        "shape > 0 and scale > 0",
        lambda shape, scale: (shape > 0) & (scale > 0),
        _gamma,
    ),
    "beta": Family(("a", "b"), "a > 0 and b > 0", lambda a, b: (a > 0) & (b > 0), _beta),
}
