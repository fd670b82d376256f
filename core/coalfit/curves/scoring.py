"""How near a fitted curve comes to a known history."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np


def sizes_at(curve: Mapping[str, Any], times: np.ndarray) -> np.ndarray:
    """[estimate | low | high, time], of a curve as `result.json` holds it.

    They are NaN before its first step, and the band is NaN if it has none.
    """
    steps = np.searchsorted(curve["time"], times, side="right") - 1
    rows = [curve.get(key, [np.nan] * len(curve["time"])) for key in ("size", "low", "high")]
    return np.where(steps >= 0, np.array(rows, dtype=float)[:, steps], np.nan)


def accuracy(sizes: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The RMSE of log10 size, and the share of the times at which the band holds the truth.

    Times that lack an estimate or a truth do not count. With no time or no band left, it is NaN.
    """
    known = np.isfinite(sizes[0] * truth)
    if not known.any():
        return np.nan, np.nan
    size, low, high = sizes[:, known] / truth[known]
    coverage = np.mean((low <= 1) & (high >= 1)) if np.isfinite(low).all() else np.nan
    return float(np.sqrt(np.mean(np.log10(size) ** 2))), float(coverage)
