"""Groups neighbouring cells into bins, which few genealogies suffice to estimate.

Cells are split along each population in turn: first those where the allele is absent, then those
where it is fixed, and then by halves of the log odds of its frequency. A bin is split only while it
holds enough sites. As that looks at its total and never at its parts, the score stays unbiased.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit_sfs_likelihood.observation import Observation


def bin_cells(observation: Observation, least_to_split: float) -> np.ndarray:
    """The bin of each cell that is used, counted from 0, and −1 for the others."""
    home, used = observation.home, observation.used
    cells = np.flatnonzero(used & (home == np.arange(len(home))))
    counts = np.bincount(home, observation.counts, len(home))[cells]
    pooled = counts < observation.pool
    labels = 2 * observation.group[cells] + pooled
    for key in _keys(observation.copies[:, cells], observation.sizes[:, cells]):
        splits = (np.bincount(labels, counts)[labels] >= least_to_split) & ~pooled
        labels = np.unique(labels * (key.max() + 1) + key * splits, return_inverse=True)[1]
    of_cell = np.full(len(home), -1)
    of_cell[cells] = labels
    return np.where(used, of_cell[home], -1)


def _keys(copies: np.ndarray, sizes: np.ndarray) -> Iterator[np.ndarray]:
    yield from copies > 0
    yield from copies == sizes
    place = np.log((copies + 0.5) / (sizes - copies + 0.5)) / np.log(2 * sizes + 2) / 2 + 0.5
    for depth in range(1, int(np.log2(sizes.max())) + 2):
        yield from (place * 2**depth).astype(np.int64)
    yield from copies
