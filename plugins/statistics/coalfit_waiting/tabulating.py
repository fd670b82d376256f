"""Waiting distances as the values of a summary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from coalfit_waiting.sequence import EVENTS, GenealogySequence

Table = tuple[np.ndarray, dict[str, Sequence[Any]]]
"""Values and their axes."""


def binned(sequence: GenealogySequence, events: Sequence[str], bins: int) -> Table:
    """Counts [event, ending, bin]. Bin b starts at 2^b bases; the outer ones take the rest."""
    values = np.zeros((len(events), 2 * bins))
    for row, event in zip(values, events, strict=True):
        own = sequence.distances(event)
        places = np.clip(np.frexp(own.length)[1] - 1, 0, bins - 1) + bins * own.censored
        row += np.bincount(places, sequence.weights(own), 2 * bins)
    starts = [0, *(2**index for index in range(1, bins))]
    axes = {"event": events, "ending": ("observed", "censored"), "from": starts}
    return values.reshape(len(events), 2, bins), dict(axes)


def listed(sequence: GenealogySequence, events: Sequence[str]) -> Table:
    """A row for each distance, with the height and length of the genealogy at its left end."""
    parts = []
    for event in events:
        own = sequence.distances(event)
        columns = {
            "event": np.full(len(own.tree), EVENTS[event]),
            "locus": own.track,
            "left": own.left,
            "distance": own.length,
            "censored": own.censored,
            "height": sequence.trees.times[own.tree, -1],
            "branch_length": sequence.branch_lengths(own.tree),
        }
        parts.append(np.column_stack(list(columns.values())))
    values = np.concatenate(parts)
    return values, {"row": range(len(values)), "column": list(columns)}


def smooth_features(values: np.ndarray) -> np.ndarray:
    """For each event and ending, the log count and the mean, spread and skew of the bins."""
    counts = values + 0.5 / values.shape[-1]
    total, places = counts.sum(axis=-1, keepdims=True), np.arange(values.shape[-1])
    mean = (counts * places).sum(axis=-1, keepdims=True) / total
    second, third = ((counts * (places - mean) ** n).sum(axis=-1, keepdims=True) for n in (2, 3))
    parts = np.log(total), mean, np.sqrt(second / total), np.cbrt(third / total)
    return np.concatenate(parts, axis=-1).reshape(len(values), -1)
