"""Turns tree sequences into a `GenealogySequence`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import tskit

from coalfit.data import Genealogies
from coalfit.data.convert import convert
from coalfit.data.extents import Extent, by_region, find_extents, recombining
from coalfit.data.genealogies import own_metadata
from coalfit.data.tips import choose_tips
from coalfit.data.tree_spans import with_trees
from coalfit.errors import CoalfitError
from coalfit_waiting.kernels.local_trees import (
    RECOMBINATION,
    TOPOLOGY,
    TREE,
    UNFINISHED,
    Edges,
    Trees,
    read_trees,
)
from coalfit_waiting.sequence import CENSORED, GenealogySequence, Stretches, Track

MAX_NODES = 500_000_000
"""Trees times tips. Each takes 12 bytes."""
UNSELECTED_BASES = "bases outside the selection"
UNMAPPED_BASES = "bases left out for having no rate, or a rate of 0, in the map"
_RECOMBINATION_FLAG = 1 << 17  # msprime.NODE_IS_RE_EVENT, without the time that its import takes.


def read_genealogies(
    data: Any, recombination_map: str | None = None, *, dated: bool = True, **selection: Any
) -> GenealogySequence:
    """Read files, a tree sequence or `Genealogies`. Other keywords are those of `load_data`.

    Distances alone need not be `dated`, and then times may be in any unit.
    """
    if selection or not isinstance(data, Genealogies):
        from coalfit.workflows.inputs import load_data

        data = convert(load_data(data, **selection), (Genealogies,))
    tips, extents = choose_tips(data), find_extents(data, recombination_map)
    every = [ts for region in data.regions for ts in region.samples]
    most = sum(ts.num_trees for ts in every)
    if most * len(tips.columns) > MAX_NODES:
        raise CoalfitError(
            f"{most:,} trees of {len(tips.columns):,} tips pass the limit of {MAX_NODES:,} nodes. "
            "Give fewer tree sequences, or fewer --haplotypes."
        )
    changing = [ts for ts in every if len(np.unique(ts.edges_left)) > len(with_trees(ts))]
    recorded = bool(changing) and all((t.nodes_flags & _RECOMBINATION_FLAG).any() for t in changing)
    trees, filled = Trees.empty(most, len(tips.columns)), 0
    tracks: list[Track] = []
    parts: list[Stretches] = []
    for region, own in by_region(data, extents):
        for ts in region.samples:
            nodes = tips.nodes(ts, region.name, dated)
            if any(len(extent.kept) for extent in own):
                rows, changes = read_trees(edges_of(ts), nodes, trees.part(filled))
                breakpoints = ts.breakpoints(as_array=True)
                # Where two chunks of an inferred ARG meet, the tree changes by no recombination.
                joins = own_metadata(ts).get("prior", {}).get("joins", [])
                changes[np.isin(breakpoints[:-1], joins)] = CENSORED
                part = _cut(breakpoints, rows, changes, own)
                part = part.until(RECOMBINATION if recorded else TREE)
                parts.append(part._replace(track=part.track + len(tracks), tree=part.tree + filled))
                filled += max(int(rows.max()) + 1, 0)
            tracks += [Track(extent.contig, 1 / len(region.samples)) for extent in own]
    if not any(len(part.tree) for part in parts):
        raise CoalfitError(
            "No position with a genealogy of all the samples is left. Check --callable, --exclude, "
            "--region and any recombination map."
        )
    stretches = Stretches(*map(np.concatenate, zip(*parts, strict=True)))
    mean_rate = None
    if recombination_map:
        mean_rate = float(stretches.length.sum() / (stretches.right - stretches.left).sum())
        stretches = stretches._replace(length=stretches.length / mean_rate)
    tally = _tally(stretches, tracks, extents, recorded)
    maps = [extent.rate_map for extent in extents if extent.rate_map is not None]
    shared = len(maps) > 1 and maps[0] is maps[1]
    return GenealogySequence(
        trees.part(0, filled), stretches, tracks, tips.samples, recorded, tally, mean_rate, shared
    )


def edges_of(ts: tskit.TreeSequence) -> Edges:
    columns = ts.edges_left, ts.edges_right, ts.edges_parent, ts.edges_child
    orders = ts.indexes_edge_insertion_order, ts.indexes_edge_removal_order
    return Edges(*columns, *orders, ts.nodes_time, ts.breakpoints(as_array=True))


def _cut(
    breakpoints: np.ndarray, rows: np.ndarray, changes: np.ndarray, extents: Sequence[Extent]
) -> Stretches:
    """A stretch for each tree in each unmasked run. Under a map, lengths are in Morgans."""
    starts = np.cumsum([0, *(extent.length for extent in extents)])
    runs = np.concatenate([recombining(e) + at for e, at in zip(extents, starts, strict=False)])
    runs = np.minimum(runs, breakpoints[-1])
    edges = np.union1d(breakpoints, runs)
    passed = np.searchsorted(runs.ravel(), edges[:-1], side="right")
    index = np.searchsorted(breakpoints, edges[:-1], side="right") - 1
    inside = passed % 2 == 1
    track = np.searchsorted(starts, edges[:-1], side="right") - 1
    left, right = edges[:-1] - starts[track], edges[1:] - starts[track]
    if (unfinished := inside & (rows[index] == UNFINISHED)).any():
        raise CoalfitError(
            f"The genealogy at position {left[unfinished][0]:,.0f} of "
            f"{extents[track[unfinished][0]].contig} has several roots. Complete it, as "
            "pyslim.recapitate does."
        )
    kept = inside & (rows[index] >= 0)
    continues = kept[1:] & (passed[1:] == passed[:-1])
    ending = np.r_[np.where(continues, changes[index[1:]], CENSORED), CENSORED].astype(np.int8)
    length, bounds = right - left, np.searchsorted(track, np.arange(len(extents) + 1))
    for extent, own in zip(extents, map(slice, bounds[:-1], bounds[1:]), strict=True):
        if extent.rate_map is not None:
            length[own] = extent.rate_map.morgans(right[own]) - extent.rate_map.morgans(left[own])
    return Stretches(*(own[kept] for own in (track, left, right, length, rows[index], ending)))


def _tally(
    stretches: Stretches, tracks: Sequence[Track], extents: Sequence[Extent], recorded: bool
) -> dict[str, int]:
    """Means over posterior samples."""
    weights = np.array([track.weight for track in tracks])[stretches.track]
    used = float(weights @ (stretches.right - stretches.left))
    bases: Counter[str] = Counter()
    for extent in extents:
        bases["all"] += extent.length - extent.empty
        bases["empty"] += extent.empty
        bases["kept"] += np.diff(extent.kept).sum()
        bases["mapped"] += np.diff(recombining(extent)).sum()
    counts = {
        "bases with a genealogy": used,
        UNSELECTED_BASES: bases["all"] - bases["kept"],
        UNMAPPED_BASES: bases["kept"] - bases["mapped"],
        "bases at which a sample has no genealogy": bases["empty"] + bases["mapped"] - used,
        "recombinations": recorded * (weights @ (stretches.ending >= RECOMBINATION)),
        "tree changes": weights @ (stretches.ending >= TREE),
        "of them topology changes": weights @ (stretches.ending >= TOPOLOGY),
        "distances censored by an end or a mask": weights @ stretches.censored,
    }
    return {what: round(count) for what, count in counts.items() if round(count)}
