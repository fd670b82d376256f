"""The line of segments that each group of tips descends from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coalfit_waiting.kernels.embedding import Species


class Line(NamedTuple):
    """The ancestry of the tips of one population and age, from the youngest segment."""

    tips: range
    segments: list[int]
    knots: np.ndarray
    """The times at which it is sampled, enters a segment, or is joined by other lineages."""


def lines_of(species: Species) -> list[Line]:
    """In the order of the tips."""
    lines = []
    for arrival in sorted(np.flatnonzero(species.source < 0), key=lambda a: species.tips[a, 0]):
        segments, entries = [int(species.target[arrival])], [species.arrival_time[arrival]]
        while np.isfinite(end := species.end[segments[-1]]):
            segments.append(int(species.parent[segments[-1]]))
            entries.append(end)
        knots = [
            species.arrival_time[(species.target == segment) & (species.arrival_time >= entry)]
            for segment, entry in zip(segments, entries, strict=True)
        ]
        lines.append(Line(range(*species.tips[arrival]), segments, np.concatenate(knots)))
    return lines


def shape_of(species: Species) -> list[list[int]]:
    """Which segments the lines share. It is the same whatever the demes' names and order."""
    numbers: dict[int, int] = {}
    return [
        [numbers.setdefault(segment, len(numbers)) for segment in line.segments]
        for line in lines_of(species)
    ]


def log_values(species: Species) -> np.ndarray:
    """The logs of the rates and the times along the lines, alike for trees of one shape."""
    own = [(species.rate[s], species.end[s[:-1]]) for _, s, _ in lines_of(species)]
    return np.log(np.concatenate([values for pair in own for values in pair]))
