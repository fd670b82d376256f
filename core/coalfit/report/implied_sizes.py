"""The size through time that a history implies for two lineages from one deme."""

from __future__ import annotations

from collections.abc import Sequence

import demes
import numpy as np
from scipy import linalg, special

from coalfit.errors import CoalfitError
from coalfit.model.placement import Placement
from coalfit.toolkit.epochs import epoch_table

MAX_DEMES_EXCHANGING = 20
_ALL_COALESCED = 1e-9


def implied_sizes(
    graph: demes.Graph, names: Sequence[str], edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[deme, interval]: 1 / 2λ, for the mean rate λ of coalescence between two `edges`, and the
    share of pairs that have coalesced by the later one.

    Pairs are taken at each deme's end, and sizes are NaN until then. This is what a method that
    assumes one closed population estimates.
    """
    table = epoch_table(graph, [Placement(name, graph[name].end_time, 2, 0) for name in names])
    count = table.size.shape[1]
    cuts = np.union1d(edges, table.start[table.start < edges[-1]])
    # [pair's origin, deme of one lineage, deme of the other], given that they have not coalesced.
    where, hazard = np.zeros((len(names), count, count)), np.full((len(names), len(cuts)), np.nan)
    total = np.full(len(names), np.nan)
    for index, (start, end) in enumerate(zip(cuts[:-1], cuts[1:], strict=True)):  # noqa: RUF007
        epoch = np.searchsorted(table.start, start, side="right") - 1
        if start == table.start[epoch]:
            where = table.moves[epoch].T @ where @ table.moves[epoch]
            for origin in np.flatnonzero(table.sample_epoch == epoch):
                where[origin, table.sample_deme[origin], table.sample_deme[origin]] = 1
                total[origin] = hazard[origin, index] = 0
        living, growth = np.flatnonzero(table.size[epoch]), table.growth[epoch]
        # ∫ dt / 2N(t) over the step.
        exposure = (end - start) * np.exp(growth * (start - table.start[epoch]))
        exposure *= special.exprel(growth * (end - start))
        cells = np.ix_(np.arange(len(names)), living, living)
        where[cells] = _advanced(
            where[cells],
            table.migration[epoch][np.ix_(living, living)] * (end - start),
            exposure[living] / (2 * table.size[epoch, living]),
        )
        left = np.maximum(where.sum(axis=(1, 2)), 1e-300)
        where /= left[:, None, None]
        hazard[:, index + 1] = total = total - np.log(left)
        if (total > -np.log(_ALL_COALESCED)).all():
            break
    hazard = hazard[:, np.searchsorted(cuts, edges)]
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.diff(edges) / (2 * np.diff(hazard))
    return np.where((sizes > 0) & (sizes < np.inf), sizes, np.nan), -np.expm1(-hazard[:, 1:])


def _advanced(where: np.ndarray, migration: np.ndarray, coalescence: np.ndarray) -> np.ndarray:
    """Through a step whose rates are given as their integrals."""
    count = len(coalescence)
    if not migration.any():
        return where * np.exp(-np.diag(coalescence))
    if count > MAX_DEMES_EXCHANGING:
        raise CoalfitError(f"it has migration among more than {MAX_DEMES_EXCHANGING} demes.")
    one, identity = migration - np.diag(migration.sum(axis=1)), np.eye(count)
    both = np.kron(one, identity) + np.kron(identity, one) - np.diag(np.diag(coalescence).ravel())
    # The two lineages are alike, so each unordered pair of demes is one state.
    first, second = np.triu_indices(count)
    state = np.zeros((count, count), dtype=int)
    state[first, second] = state[second, first] = np.arange(len(first))
    merge = np.eye(len(first))[state.ravel()]
    moved = (
        where.reshape(len(where), -1) @ merge @ linalg.expm(both[first * count + second] @ merge)
    )
    return moved[:, state] / (2 - identity)
