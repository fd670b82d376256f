"""The positions of each unlinked locus that the selection and the recombination map leave."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from coalfit.data import Genealogies, Region, intervals
from coalfit.data.bed import contig_key, parse_regions, read_exclusions, read_mask
from coalfit.data.chromosomes import LeftOut
from coalfit.data.from_trees import TreeSource
from coalfit.data.rate_maps import RateMap, map_of, read_rate_map
from coalfit.data.tree_spans import with_trees
from coalfit.errors import CoalfitError, listing


class Extent(NamedTuple):
    """A contig, as masks and maps name it. Its positions count from its own start."""

    contig: str
    length: int
    kept: np.ndarray
    """The selected positions that have a tree."""
    rate_map: RateMap | None = None
    offset: int = 0
    """Where it starts in its region's tree sequences."""
    empty: int = 0
    """How many selected bases have no tree."""


def find_extents(
    genealogies: Genealogies, map_path: str | None, all_contigs: bool = False
) -> list[Extent]:
    """One for each locus of each region, in order."""
    selection, lengths = genealogies.selection, TreeSource(genealogies).contig_lengths
    if len(lengths) < sum(len(region.breaks) + 1 for region in genealogies.regions):
        raise CoalfitError("Two loci of the tree sequences have one name. Rename their files.")
    listed = selection.callable or ([selection.loci] if isinstance(selection.loci, str) else [])
    masks = {"--region": parse_regions(selection.region)} if selection.region else {}
    if listed:
        masks["the callable BED"] = read_mask(listed)
    excluded = read_exclusions(selection.exclude)
    for reason, mask in {**masks, **({"--exclude": excluded} if excluded else {})}.items():
        if mask.keys().isdisjoint(map(contig_key, lengths)):
            raise CoalfitError(
                f"The contigs of {reason} ({listing(mask, 5) or 'none'}) are not those of the "
                f"tree sequences ({listing(lengths, 5)}), which take their files' names unless "
                "they record one. Use the same names in both."
            )
    wanted = selection.loci if isinstance(selection.loci, int) else len(lengths)
    if wanted > len(lengths):
        raise CoalfitError(
            f"--loci {wanted:,}: the tree sequences hold {len(lengths):,}. Ask for that many or "
            "fewer."
        )
    left_out = () if all_contigs else left_out_of(genealogies).names
    maps = read_rate_map(map_path) if map_path else {}
    nowhere, extents = intervals.interval(0, 0), []
    loci = [
        (offset, spans)
        for region in genealogies.regions
        for spans in [with_trees(region.samples[0])]
        for offset in (0, *region.breaks)
    ]
    for index, (contig, length) in enumerate(lengths.items()):
        key, (offset, spans) = contig_key(contig), loci[index]
        covered = intervals.intersect(intervals.interval(offset, offset + length), spans) - offset
        kept = intervals.interval(0, length)
        if selection.locus_length and len(covered):
            kept = intervals.interval(0, min(length, covered[0, 0] + selection.locus_length))
        kept = kept if index < wanted and contig.partition(":")[0] not in left_out else nowhere
        for mask in masks.values():
            kept = intervals.intersect(kept, mask.get(key, nowhere))
        if key in excluded:
            kept = intervals.intersect(kept, intervals.complement(excluded[key]))
        selected, kept = intervals.total_length(kept), intervals.intersect(covered, kept)
        rate_map = map_of(maps, contig, map_path) if map_path and len(kept) else None
        empty = selected - intervals.total_length(kept)
        extents.append(Extent(contig, length, kept, rate_map, offset, empty))
    return extents


def left_out_of(genealogies: Genealogies) -> LeftOut:
    """The sex chromosomes and organelles that no fit uses."""
    source = TreeSource(genealogies)
    left_out = LeftOut(genealogies.selection, source.contig_lengths)
    if sum(map(left_out.drops, source.contig_lengths)) == len(source.contig_lengths):
        raise left_out.nothing_else(source.name.capitalize())
    return left_out


def selected_extents(genealogies: Genealogies) -> list[Extent]:
    """`find_extents` of all contigs, for tracks and files, refusing a selection of nothing."""
    extents = find_extents(genealogies, None, all_contigs=True)
    if not any(len(extent.kept) for extent in extents):
        raise CoalfitError(
            "No position with a genealogy is left. Check --callable, --exclude and --region."
        )
    return extents


def by_region(
    genealogies: Genealogies, extents: Sequence[Extent]
) -> Iterator[tuple[Region, list[Extent]]]:
    """Each region, with those of the extents that are its own."""
    remaining = iter(extents)
    for region in genealogies.regions:
        yield region, list(itertools.islice(remaining, len(region.breaks) + 1))


def kept_in_region(extents: Sequence[Extent]) -> np.ndarray:
    """A region's kept positions, in its tree sequences' coordinates. Loci touch but stay apart."""
    return np.concatenate([extent.kept + extent.offset for extent in extents])


def recombining(extent: Extent) -> np.ndarray:
    """The kept positions, less those to which the map gives no rate or a rate of 0.

    A change there would be counted against no distance, and raise the estimate of every rate.
    """
    if extent.rate_map is None:
        return extent.kept
    edges, rates = extent.rate_map
    return intervals.intersect(
        extent.kept, RateMap(edges, np.where(rates > 0, rates, np.nan)).known
    )
