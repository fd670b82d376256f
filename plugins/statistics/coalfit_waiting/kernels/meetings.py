"""The youngest coalescence between each two groups of tips, which bounds their split."""

import numpy as np

from coalfit.toolkit.jit import kernel
from coalfit_waiting.kernels.local_trees import Trees


def youngest_meetings(
    trees: Trees, rows: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The times [group, group] over these trees, and the index in `rows` at which each is."""
    shape, nodes = (group.max() + 1,) * 2, 2 * len(group) - 1
    times, where = np.full(shape, np.inf), np.zeros(shape, np.int64)
    below = np.zeros((nodes, shape[0]), np.int64)
    below[: len(group), 0] = group
    marks = np.full(shape[0], -1)
    _youngest_meetings(trees, rows, below, np.ones(nodes, np.int64), marks, times, where)
    return np.minimum(times, times.T), np.where(times <= times.T, where, where.T)


@kernel
def _youngest_meetings(
    trees: Trees,
    rows: np.ndarray,
    below: np.ndarray,
    counts: np.ndarray,
    marks: np.ndarray,
    times: np.ndarray,
    where: np.ndarray,
) -> None:
    """`below[node]` lists the `counts[node]` groups that have a tip below the node."""
    tips, mark = trees.times.shape[1] + 1, 0
    for row, tree in enumerate(rows):
        for index in range(tips - 1):
            one, other = trees.children[tree, index, 0], trees.children[tree, index, 1]
            for first in below[one, : counts[one]]:
                for second in below[other, : counts[other]]:
                    if trees.times[tree, index] < times[first, second]:
                        times[first, second], where[first, second] = trees.times[tree, index], row
            count, mark = 0, mark + 1
            for child in (one, other):
                for group in below[child, : counts[child]]:
                    if marks[group] != mark:
                        marks[group], below[tips + index, count] = mark, group
                        count += 1
            counts[tips + index] = count
