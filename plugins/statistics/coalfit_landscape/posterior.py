"""Means and intervals over posterior samples."""

import numpy as np

from coalfit_landscape.layout import ratio


def mean_and_interval(values: np.ndarray, level: float) -> np.ndarray:
    """[..., 3] from [sample, ...]: the mean and the central quantiles of those that are not NaN."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    figures = [ratio(np.nansum(values, axis=0, dtype=float), count)]
    for share in ((1 - level) / 2, (1 + level) / 2):
        place = share * np.maximum(count - 1, 0)
        below, above = (
            np.take_along_axis(ordered, rounded(place).astype(int)[None], axis=0)[0]
            for rounded in (np.floor, np.ceil)
        )
        figures.append(below + (above - below) * (place % 1))
    return np.stack(figures, axis=-1)
