"""Spectra from allele counts. The first cell of each holds its monomorphic bases."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from coalfit.data import Design, Summary
from coalfit.options import settings_of
from coalfit_sfs.projection import MOST_AVERAGED_CELLS, average_projection, random_projection
from coalfit_sfs.statistic import MAX_CELLS, Sfs, joint_cells, too_many_cells

MAX_PAIRWISE_CELLS = 20 * MAX_CELLS


class Counts(NamedTuple):
    """Sites that have enough calls in the populations of one spectrum, sorted by block."""

    copies: np.ndarray
    """[population, site]"""
    called: np.ndarray | None
    """[population, site], unless all sites have just the haplotypes wanted."""
    weights: np.ndarray | None
    """How many sites each stands for, unless all stand for one."""
    offsets: np.ndarray
    """Block b owns sites `offsets[b]:offsets[b + 1]`."""
    bases: np.ndarray
    """Of each block, monomorphic or not."""


def groups_of(populations: int, pairwise: bool | None) -> list[list[int]]:
    """The populations of each spectrum."""
    members = range(populations)
    return list(map(list, itertools.combinations(members, 2))) if pairwise else [list(members)]


def shape_of(haplotypes: Sequence[int], pairwise: bool | None) -> tuple[int, ...]:
    """Pairs are padded with zeros to the largest sample."""
    if not pairwise:
        return tuple(count + 1 for count in haplotypes)
    return len(groups_of(len(haplotypes), True)), max(haplotypes) + 1, max(haplotypes) + 1


def axes_of(design: Design, pairwise: bool | None) -> dict[str, Sequence[Any]]:
    counts = list(map(range, shape_of(design.haplotypes.tolist(), pairwise)))
    if not pairwise:
        return dict(zip(design.populations, counts, strict=True))
    pairs = list(map("-".join, itertools.combinations(design.populations, 2)))
    return {"pair": pairs, "first": counts[1], "second": counts[2]}


def summarise(
    groups: Sequence[Counts],
    design: Design,
    statistic: Sfs,
    shared_length: bool = False,
    **more: Any,
) -> Summary:
    """The spectrum of each group of populations, as one summary.

    `shared_length` records that the blocks' lengths are not known, but shared out by their sites.
    """
    sizes = design.haplotypes.tolist()
    shape = shape_of(sizes, statistic.pairwise)
    members = groups_of(len(sizes), statistic.pairwise)
    if statistic.pairwise and np.prod(shape) > MAX_PAIRWISE_CELLS:
        raise too_many_cells(int(np.prod(shape)))
    if not statistic.pairwise and joint_cells(sizes) > MAX_CELLS:
        more["cells"], more["blocks"] = _sparse_blocks(groups[0], sizes, statistic)

    def of_block(block: int) -> np.ndarray:
        if not statistic.pairwise:
            return _dense(groups[0], block, sizes, statistic)
        padded = np.zeros(shape)
        for target, counts, (first, second) in zip(padded, groups, members, strict=True):
            own = _dense(counts, block, [sizes[first], sizes[second]], statistic)
            target[: sizes[first] + 1, : sizes[second] + 1] = own
        return padded

    count = len(groups[0].bases)
    if "cells" in more:
        values = more["blocks"].sum(axis=0)
    elif count > 1:
        from scipy import sparse

        rows = [sparse.csr_array(of_block(block).reshape(1, -1)) for block in range(count)]
        more["blocks"] = sparse.vstack(rows, format="csr")
        values = more["blocks"].sum(axis=0).reshape(shape)
    else:
        values = of_block(0)
    if count == 1:
        more["blocks"] = None
    settings = {**settings_of(statistic), "blocks": count if count > 1 else 0}
    if shared_length and count > 1:
        settings["shared_length"] = True
    return Summary(Sfs.name, values, axes_of(design, statistic.pairwise), settings, design, **more)


def _dense(counts: Counts, block: int, sizes: list[int], statistic: Sfs) -> np.ndarray:
    own, shape = slice(*counts.offsets[block : block + 2]), shape_of(sizes, False)
    copies = counts.copies[:, own]
    weights = None if counts.weights is None else counts.weights[own]
    if counts.called is not None and joint_cells(sizes) <= MOST_AVERAGED_CELLS:
        flat = average_projection(copies, counts.called[:, own], weights, sizes)
    else:
        if counts.called is not None:
            copies, weights, _ = random_projection(
                copies, counts.called[:, own], weights, sizes, block
            )
        cells = np.ravel_multi_index(tuple(copies), shape)
        flat = np.bincount(cells, weights, joint_cells(sizes)).astype(float)
    flat[0] = flat[-1] = 0
    if statistic.monomorphic:
        flat[0] = max(counts.bases[block] - flat.sum(), 0)
    return fold(flat.reshape(shape)) if statistic.folded else flat.reshape(shape)


def fold(spectrum: np.ndarray) -> np.ndarray:
    """Move each site to the cell of its minor allele in the pooled sample. Ties split in half."""
    copies = sum(np.indices(spectrum.shape, sparse=True))
    return (spectrum + np.flip(spectrum)) * _minor_share(copies, np.max(copies))


def _minor_share(copies: Any, haplotypes: int) -> np.ndarray:
    return np.heaviside(haplotypes - 2 * copies, 0.5)


def _sparse_blocks(counts: Counts, sizes: list[int], statistic: Sfs) -> tuple[np.ndarray, Any]:
    """The cells that hold any site, and each block's count in them."""
    from scipy import sparse

    copies, total, blocks = counts.copies, sum(sizes), np.arange(len(counts.bases))
    block, weights = np.repeat(blocks, np.diff(counts.offsets)), counts.weights
    if counts.called is not None:
        copies, weights, row = random_projection(copies, counts.called, weights, sizes, 0)
        block = block[row]
    pooled = copies.sum(axis=0, dtype=np.int64)
    weights = ((pooled > 0) & (pooled < total)) * (1 if weights is None else weights)
    left = np.maximum(counts.bases - np.bincount(block, weights, len(blocks)), 0)
    parts = [(np.zeros((len(sizes), len(blocks))), blocks, left * bool(statistic.monomorphic))]
    if statistic.folded:
        minor = _minor_share(pooled, total)
        parts.append((np.array(sizes)[:, None] - copies, block, weights * (1 - minor)))
        weights = weights * minor
    parts.append((copies, block, weights))
    listed = [(c[:, w > 0].T.astype(np.uint16), b[w > 0], w[w > 0]) for c, b, w in parts]
    places, block, weights = map(np.concatenate, zip(*listed, strict=True))
    cells, column = np.unique(places, axis=0, return_inverse=True)
    return cells, sparse.csr_array((weights, (block, column)), (len(blocks), len(cells)), float)
