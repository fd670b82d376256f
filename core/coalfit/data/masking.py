"""Restricts a stream of variants to the callable positions that the user selected."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from coalfit.data import intervals
from coalfit.data.bed import Mask, contig_key, parse_regions, read_exclusions, read_mask
from coalfit.data.deserts import LEAST_SHARE, Deserts
from coalfit.data.doubts import DESERT_BASES, EMPTY_FRAGMENT_BASES
from coalfit.data.variants import MISSING, Block, Variants
from coalfit.errors import CoalfitError, listing

_NOWHERE = intervals.interval(0, 0)

FRAGMENT_CONTIGS, FRAGMENT_SITES = 20, 50
"""A reference of at least that many contigs, most with fewer sites than this, is one of short
fragments. There, and only there, a listed contig with no records is taken to be invariant."""


def callable_blocks(
    variants: Variants, tally: Counter[str], ancestral: str | None = None
) -> Iterator[Block]:
    """The selected individuals' blocks, cut down to callable positions."""
    source, selection = variants.source, variants.selection
    listed = _listed_as_callable(variants)
    masks = {"--region": parse_regions(selection.region)} if selection.region else {}
    if listed is not None:
        masks["the callable BED"] = listed
    excluded = read_exclusions(selection.exclude)
    allowed = {key: intervals.complement(rows) for key, rows in excluded.items()}
    sites_of: Counter[str] = Counter()
    deserts = Deserts()

    def restrict(block: Block) -> Block:
        key, kept = contig_key(block.contig), block.callable
        if listed is not None and not source.states_callable:
            kept = intervals.interval(block.start, block.stop)
        for reason, mask in masks.items():
            kept = intervals.intersect(kept, mask.get(key, _NOWHERE))
            block = _keep(block, kept, f"sites outside {reason}", tally)
        if key in allowed:
            kept = intervals.intersect(kept, allowed[key])
        block = _keep(block, kept, "sites in --exclude", tally)
        tally["callable bases"] += intervals.total_length(kept)
        return block

    for block in source.blocks(variants.individuals, tally, ancestral):
        sites_of[contig_key(block.contig)] += len(block.positions)
        if stated_length(variants) and block.stop == intervals.OPEN_END:
            block = _end_at_stated_length(block, variants)
        block = restrict(block)
        if listed is None and selection.assume_callable and not source.states_callable:
            deserts.add(block)
        yield block
    tally[DESERT_BASES] = deserts.suspect_bases()

    unseen = [
        key for key in listed or map(contig_key, source.contig_lengths) if key not in sites_of
    ]
    fragments = len(sites_of) >= FRAGMENT_CONTIGS
    fragments = fragments and np.median(list(sites_of.values())) < FRAGMENT_SITES
    if listed is not None and fragments and not source.states_callable:
        longest = max(intervals.total_length(listed.get(key, _NOWHERE)) for key in sites_of)
        invariant = {key for key in unseen if intervals.total_length(listed[key]) <= 2 * longest}
        empty = _keep(block, _NOWHERE, "", Counter())._replace(start=0, stop=intervals.OPEN_END)
        yield from (restrict(empty._replace(contig=key)) for key in unseen if key in invariant)
        tally["short contigs with no records, taken as invariant"] = len(invariant)
        unseen = [key for key in unseen if key not in invariant]
    elif fragments and selection.assume_callable and not selection.region:
        lengths = {contig_key(contig): size for contig, size in source.contig_lengths.items()}
        longest = max(lengths.get(key, 0) for key in sites_of)
        lost = sum(
            lengths[k] for k in unseen if 0 < lengths.get(k, 0) <= longest and k not in excluded
        )
        tally[EMPTY_FRAGMENT_BASES] = lost * (lost > LEAST_SHARE * tally["callable bases"])
    tally["contigs left out for having no records"] = len(unseen)
    known = {*sites_of, *map(contig_key, source.contig_lengths)}
    for reason, mask in {**masks, **({"--exclude": excluded} if excluded else {})}.items():
        if known.isdisjoint(mask):
            raise CoalfitError(
                f"The contigs of {reason} ({listing(mask, 5) or 'none'}) are not those of "
                f"{source.name} ({listing(sites_of, 5)}). Use the same names in both."
            )
    if absent := [key for key in masks.get("--region", ()) if key not in known]:
        raise CoalfitError(f'--region: {source.name} has no contig "{absent[0]}". Leave it out.')
    if not tally["callable bases"]:
        raise CoalfitError(
            f"No position of {source.name} is left. Check --callable, --exclude and --region."
        )


def refuse_picked_loci(variants: Variants) -> None:
    """For a method that follows whole contigs."""
    if isinstance(variants.selection.loci, int) or variants.selection.locus_length:
        raise CoalfitError(
            "This follows whole contigs, and picks no loci. Use --region or --callable in place "
            "of --loci and --locus-length."
        )


def without_incomplete_sites(block: Block, tally: Counter[str]) -> Block:
    """The block with each position at which a call is missing made uncallable."""
    gaps = block.positions[(block.genotypes == MISSING).any(axis=1)]
    complete = intervals.complement(intervals.union(np.column_stack([gaps, gaps + 1])))
    kept = intervals.intersect(block.callable, complete)
    return _keep(block, kept, "bases dropped for a missing call", tally)


def _keep(block: Block, kept: np.ndarray, reason: str, tally: Counter[str]) -> Block:
    inside = intervals.contains(kept, block.positions)
    if inside.all():
        return block._replace(callable=kept)
    tally[reason] += int((~inside).sum())
    return block._replace(
        positions=block.positions[inside],
        genotypes=block.genotypes[inside],
        phased=block.phased[inside],
        callable=kept,
        ancestral=None if block.ancestral is None else block.ancestral[inside],
    )


def _listed_as_callable(variants: Variants) -> Mask | None:
    """The mask from BED files, or None where the source's own extent is to be used."""
    source, selection = variants.source, variants.selection
    if selection.callable:
        return read_mask(selection.callable)
    if isinstance(selection.loci, str):
        return read_mask([selection.loci])
    if stated_length(variants) and not unlocated_length(variants):
        return {contig_key(c): intervals.interval(0, n) for c, n in source.contig_lengths.items()}
    if source.states_callable or selection.assume_callable or selection.sequence_length:
        return None
    raise CoalfitError(
        f"{source.name} holds variable sites only, so it does not say how much was sequenced, and "
        "a guess would scale every estimate. Give --callable with a BED of the positions that "
        "could be called, --assume-callable if all could, or an all-sites VCF. For a spectrum, "
        "--sequence-length or --monomorphic false will do."
    )


def stated_length(variants: Variants) -> int | None:
    """`--sequence-length`, where nothing else says which positions are callable."""
    selection = variants.selection
    located = selection.callable or isinstance(selection.loci, str)
    return None if located or variants.source.states_callable else selection.sequence_length


def unlocated_length(variants: Variants) -> int | None:
    """`stated_length`, unless it is that of all the contigs, which then are callable whole."""
    length = stated_length(variants)
    return None if length == sum(variants.source.contig_lengths.values()) else length


def _end_at_stated_length(block: Block, variants: Variants) -> Block:
    """Extend the last block of a contig of unknown length, as is right if it is the only one."""
    stop = max(stated_length(variants) or 0, int(block.callable[-1, 1]))
    return block._replace(callable=intervals.interval(block.start, stop))


def require_located_bases(variants: Variants, tally: Counter[str]) -> None:
    """After a full pass, refuse a `--sequence-length` that does not cover the contigs whole."""
    stated, selection = stated_length(variants), variants.selection
    found = tally["callable bases"]
    trimmed = bool(selection.region or selection.exclude)
    if stated and (trimmed or abs(found - stated) > 0.001 * stated):
        raise CoalfitError(
            f"--sequence-length {stated:,} says how many bases were callable, but loci need to "
            f"know which: {variants.source.name} spans {found:,}. Give --callable, or --loci with "
            "a BED of the sequenced loci."
        )
