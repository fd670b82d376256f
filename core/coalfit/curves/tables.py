"""Curves in words and in tables."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from coalfit.curves.curve import Curve
from coalfit.report import Grid
from coalfit.report.result import readable


def rounded(value: float) -> str:
    return readable(float(f"{value:.2g}"))


def range_sentence(subject: str, curve: Curve) -> str:
    if not curve.informed:
        return f"{subject} is not informed at any one time."
    sizes, (first, last) = curve.values[0, curve.is_informed], curve.informed
    return (
        f"{subject} ranged from {rounded(sizes.min())} to {rounded(sizes.max())} between "
        f"{rounded(first)} and {rounded(last)} generations ago, the time that the data inform."
    )


def sizes_table(curves: Mapping[str, Curve], quantity: str, years: float | None) -> Grid:
    """At round times within the informed range."""
    rows, several = [], len(curves) > 1
    for name, curve in curves.items():
        first, last = curve.informed or (0, 0)
        columns = np.array([curve.values[0], *curve.band])
        for time in (lead * 10**power for power in range(10) for lead in (1, 3)):
            if first <= time <= last:
                state = np.searchsorted(curve.times, time, side="right") - 1
                times = [time, round(time * years)] if years else [time]
                rows.append([name] * several + times + columns[:, state].tolist())
    header = ["Population"] * several + ["Generations ago"] + ["Years"] * bool(years)
    return Grid([*header, quantity.capitalize(), "2.5%", "97.5%"], rows)


def curves_table(curves: Mapping[str, Curve]) -> Grid:
    """Every step, for `curves.tsv`."""
    rows = []
    for name, curve in curves.items():
        columns = curve.times, curve.values[0], *curve.band, curve.is_informed
        rows += [[name, *row] for row in zip(*(own.tolist() for own in columns), strict=True)]
    return Grid(["curve", "generations_ago", "estimate", "low", "high", "informed"], rows)
