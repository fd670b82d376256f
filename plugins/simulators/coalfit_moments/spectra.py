"""Branch lengths from moments, and their changes by finite differences."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import moments
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.model import Draw
from coalfit.protocols import Expectation
from coalfit_moments.limits import seconds, working_sizes
from coalfit_sfs.cells import Cells


def expectation(draw: Draw, nudged: Sequence[Draw], cells: Cells) -> Expectation:
    values = _branch_lengths(draw, cells)
    changes = np.zeros((len(values), len(nudged)))
    for change, other in zip(changes.T, nudged, strict=True):
        if other.graph != draw.graph:
            change[:] = _branch_lengths(other, cells) - values
    return Expectation(values, changes, seconds(draw, cells.design) * (1 + len(nudged)))


def _branch_lengths(draw: Draw, cells: Cells) -> np.ndarray:
    """With a mutation rate of 1, moments' sites are generations."""
    demes, ages, haplotypes, populations = map(list, zip(*draw.place(cells.design), strict=True))
    sizes, ghost_size = working_sizes(draw, cells.design)
    try:
        with warnings.catch_warnings(action="ignore"):
            spectrum = moments.Demes.SFS(
                draw.graph, demes, sizes, ages, unsampled_n=ghost_size, u=1
            ).project(haplotypes)
    except ValueError as error:
        raise CoalfitError(f"moments failed ({error}). Use --simulator coalescent.") from None
    lengths = np.nan_to_num(spectrum.data).ravel()
    lengths[[0, -1]] = 0
    members = np.arange(len(cells.design.samples))[:, None] == populations
    return cells.sum_branches(members @ np.indices(spectrum.shape).reshape(len(sizes), -1), lengths)
