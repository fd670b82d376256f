"""From counts per locus to histograms, moments and smooth features."""

import math

import numpy as np

from coalfit.toolkit.jit import kernel

_DECAY_RATES = np.array([0.25, 0.7, 2.0, 6.0])


def choose_cap(per_locus: np.ndarray) -> int:
    """A multiple of 10, half as large again as the count that one locus in 1,000 passes."""
    tail = np.quantile(per_locus, 0.999, axis=-1).max()
    return 10 * max(math.ceil(1.5 * tail / 10), 1)


def histograms(per_locus: np.ndarray, cap: int) -> np.ndarray:
    """Replace the last axis, of loci, by one of `cap + 1` bins."""
    rows = per_locus.reshape(-1, per_locus.shape[-1])
    return _fill_histograms(rows, cap).reshape(*per_locus.shape[:-1], cap + 1)


@kernel
def _fill_histograms(rows: np.ndarray, cap: int) -> np.ndarray:
    # Most loci share a bin. Four copies of it let their increments overlap in the processor.
    copies, result = np.zeros((cap + 1, 4), np.int32), np.zeros((len(rows), cap + 1), np.int32)
    for row in range(len(rows)):
        for locus in range(rows.shape[1]):
            copies[np.uint32(min(rows[row, locus], cap)), locus & 3] += 1
        for count in range(cap + 1):
            for copy in range(4):
                result[row, count] += copies[count, copy]
                copies[count, copy] = 0
    return result


def moments(per_locus: np.ndarray) -> np.ndarray:
    """The mean, variance, skewness and kurtosis; the last two are 0 where nothing varies."""
    rows = per_locus.reshape(-1, per_locus.shape[-1])
    return _standard_moments(rows).reshape(*per_locus.shape[:-1], 4)


@kernel
def _standard_moments(rows: np.ndarray) -> np.ndarray:
    result, loci = np.zeros((len(rows), 4)), rows.shape[1]
    for row in range(len(rows)):
        total, second, third, fourth = 0, 0.0, 0.0, 0.0
        for count in rows[row]:
            total += count
        mean = total / loci
        for count in rows[row]:
            square = (count - mean) ** 2
            second, third = second + square, third + square * (count - mean)
            fourth += square * square
        result[row, 0], result[row, 1] = mean, second / loci
        if second > 0:
            result[row, 2] = third / loci / (second / loci) ** 1.5
            result[row, 3] = fourth / loci / (second / loci) ** 2
    return result


def moment_features(values: np.ndarray) -> np.ndarray:
    """Moments on scales where they vary evenly."""
    return np.arcsinh(values * [100, 100, 1, 1]).reshape(len(values), -1)


def smooth_features(values: np.ndarray) -> np.ndarray:
    """A few numbers that carry nearly all of each histogram's information.

    They are its mean m on two scales, its dispersion, and its Laplace transform E[exp(−s·X)] at
    several s that shrink as m grows. The transform is taken as a ratio of logs to that of a Poisson
    distribution with the same mean, which leaves the shape alone.
    """
    bins = values.shape[-1]
    features = _histogram_features(values.reshape(-1, bins).astype(np.float64), _DECAY_RATES)
    return features.reshape(len(values), -1)


@kernel
def _histogram_features(counts: np.ndarray, decay_rates: np.ndarray) -> np.ndarray:
    features = np.zeros((len(counts), 3 + len(decay_rates)), np.float32)
    for row in range(len(counts)):
        loci, sites, squares, used = 0.0, 0.0, 0.0, 0
        for x in range(counts.shape[1]):
            if counts[row, x]:
                loci, sites = loci + counts[row, x], sites + x * counts[row, x]
                squares, used = squares + x * x * counts[row, x], x + 1
        mean = sites / loci
        floor = 3 / loci  # Keeps the ratios calm where a class has hardly any sites.
        features[row, 0], features[row, 1] = math.log(mean + floor), math.sqrt(mean)
        features[row, 2] = math.log((max(squares / loci - mean**2, 0) + floor) / (mean + floor))
        for index, rate in enumerate(decay_rates):
            ratio, transform = math.exp(-rate / (mean + 0.5)), 0.0
            for x in range(used - 1, -1, -1):
                transform = transform * ratio + counts[row, x]
            observed, poisson = -math.log(transform / loci), mean * (1 - ratio)
            features[row, 3 + index] = math.log((observed + floor) / (poisson + floor))
    return features
