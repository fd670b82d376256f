"""The relative cross-coalescence rate of two populations, and when it passes a half."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from coalfit.curves.curve import Curve, estimate_of
from coalfit.report import Estimate


def cross_coalescence(curves: Sequence[Curve], rates: np.ndarray) -> Curve:
    """2λ₀₁ / (λ₀₀ + λ₁₁), from the three curves' coalescence rates [curve, draw, state]."""
    ends = [time for curve in curves for time in curve.informed or ()]
    informed = (min(ends), max(ends)) if all(curve.informed for curve in curves[:2]) else None
    values = 2 * rates[2] / (rates[0] + rates[1])
    return Curve(age=curves[0].age, edges=curves[0].edges, values=values, informed=informed)


def split_time(relative: Curve) -> Estimate | None:
    """Going back, where the rate first reaches a half; None unless it starts below and does."""
    values, logs = (
        relative.values[:, relative.is_informed],
        np.log(relative.middles[relative.is_informed]),
    )
    if len(logs) < 2 or values[0, 0] >= 0.5 or values[0].max() < 0.5:
        return None
    reached = np.column_stack([values[:, :-1] >= 0.5, np.ones(len(values), dtype=bool)])
    after = np.maximum(reached.argmax(axis=1), 1)
    below, above = (values[np.arange(len(values)), index] for index in (after - 1, after))
    share = np.clip((0.5 - below) / np.maximum(above - below, 1e-9), 0, 1)
    return estimate_of(np.exp(logs[after - 1] + share * (logs[after] - logs[after - 1])))
