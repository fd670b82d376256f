"""Sets of positions, as sorted arrays [interval, 2] of disjoint half-open intervals."""

import numpy as np

OPEN_END = 1 << 62
"""Stands for the end of a contig whose length is unknown."""


def interval(start: int, stop: int) -> np.ndarray:
    return np.array([[start, stop]] if start < stop else [], dtype=np.int64).reshape(-1, 2)


def union(*sets: np.ndarray) -> np.ndarray:
    """Merge intervals that may be unsorted, empty, touching or overlapping."""
    rows = np.concatenate([interval(0, 0), *sets])
    rows = rows[rows[:, 0] < rows[:, 1]]
    if not len(rows):
        return rows
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    reach = np.maximum.accumulate(rows[:, 1])
    gap_follows = rows[1:, 0] > reach[:-1]
    return np.column_stack([rows[np.r_[True, gap_follows], 0], reach[np.r_[gap_follows, True]]])


def complement(rows: np.ndarray) -> np.ndarray:
    edges = np.concatenate(([0], rows.ravel(), [OPEN_END])).reshape(-1, 2)
    return edges[edges[:, 0] < edges[:, 1]]


def intersect(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    """The positions in both sets, in a time that hardly depends on the size of the second."""
    if len(few) == len(many) == 1:  # As for each of many short contigs.
        return interval(max(few[0, 0], many[0, 0]), min(few[0, 1], many[0, 1]))
    first = np.searchsorted(many[:, 1], few[:, 0], side="right")
    counts = np.searchsorted(many[:, 0], few[:, 1], side="left") - first
    ours = np.repeat(np.arange(len(few)), counts)
    theirs = np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    starts = np.maximum(few[ours, 0], many[theirs, 0])
    return np.column_stack([starts, np.minimum(few[ours, 1], many[theirs, 1])])


def contains(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.searchsorted(rows.ravel(), positions, side="right") % 2 == 1


def total_length(rows: np.ndarray) -> int:
    return int((rows[:, 1] - rows[:, 0]).sum())


def length_before(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """How many of the set's positions lie before each of these."""
    if len(rows) == 1:
        return np.minimum(np.maximum(positions, rows[0, 0]), rows[0, 1]) - rows[0, 0]
    through = np.r_[0, np.cumsum(rows[:, 1] - rows[:, 0])]
    begun = np.searchsorted(rows[:, 0], positions, side="right")
    return through[begun] - np.maximum(np.r_[0, rows[:, 1]][begun] - positions, 0)
