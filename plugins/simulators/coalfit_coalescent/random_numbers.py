"""Random numbers that inline into a kernel, where a call to numpy's generator would dominate.

`stream` is any record with a uint64 field `seed`. The generator is SplitMix64 (Steele, Lea and
Flood 2014), and exponentials come from a ziggurat of 256 layers (Marsaglia and Tsang 2000).
"""

import math
from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, inline

_TAIL_START = 7.69711747013104972


def _ziggurat_edges() -> np.ndarray:
    """The right edges of layers of equal area under exp(−x), from the base upward."""
    area = (_TAIL_START + 1) * math.exp(-_TAIL_START)
    edges = [_TAIL_START + 1, _TAIL_START]
    for _ in range(254):
        edges.append(-math.log(math.exp(-edges[-1]) + area / edges[-1]))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-_EDGES)


@inline
def random_bits(stream: Any) -> np.uint64:
    bits = stream.seed + np.uint64(0x9E3779B97F4A7C15)
    stream.seed = bits
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def _fraction(bits: np.uint64) -> float:
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@inline
def uniform(stream: Any) -> float:
    """A number in [0, 1)."""
    return _fraction(random_bits(stream))


@inline
def _scale(bits: np.uint64, limit: Int) -> np.uint32:
    return np.uint32(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(limit)) >> np.uint64(32))


@inline
def below(stream: Any, limit: Int) -> np.uint32:
    """A whole number in [0, limit), each with a chance within 2⁻³² of even."""
    return _scale(random_bits(stream), limit)


@inline
def distinct_pair(stream: Any, limit: Int) -> tuple[np.uint32, np.uint32]:
    """Two different numbers in [0, limit)."""
    bits = random_bits(stream)
    first, second = _scale(bits, limit), _scale(bits >> np.uint64(32), limit - 1)
    return first, np.uint32(second + np.uint32(second >= first))


@inline
def exponential(stream: Any) -> float:
    """An exponential variate with mean 1."""
    value, accepted = 0.0, False
    while not accepted:
        bits = random_bits(stream)
        layer = np.uint8(bits & np.uint64(255))
        value = _fraction(bits) * _EDGES[layer]
        accepted = value < _EDGES[np.int64(layer) + 1]
        if not accepted:
            if layer == 0:
                return _TAIL_START - math.log(1.0 - uniform(stream))
            low, high = _HEIGHTS[layer], _HEIGHTS[np.int64(layer) + 1]
            accepted = low + uniform(stream) * (high - low) < math.exp(-value)
    return value


@inline
def locate_in(cumulative: np.ndarray, size: Int, point: float) -> np.uint32:
    """The first of `size` cumulative weights that exceeds `point`, which the last one must."""
    index = 0
    for entry in range(size - 1):
        index += cumulative[entry] <= point
    return np.uint32(index)


@inline
def categorical(stream: Any, cumulative: np.ndarray, size: Int) -> np.uint32:
    """An index below `size`, drawn by its cumulative weight."""
    return locate_in(cumulative, size, uniform(stream) * cumulative[size - 1])
