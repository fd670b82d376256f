"""Restricts a stream of variants to the callable positions that the user selected."""

from __future__ import annotations

import itertools
import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from coalfit.data import intervals
from coalfit.data.bed import Mask, contig_key, parse_regions, read_exclusions, read_mask
from coalfit.data.chromosomes import NONAUTOSOMAL_SITES, LeftOut
from coalfit.data.cpg import outside_cpg
from coalfit.data.deserts import LEAST_SHARE
from coalfit.data.doubts import EMPTY_FRAGMENT_BASES, RAREST_COPIES, SHORT_LOCI
from coalfit.data.lengths import (
    is_located,
    not_located,
    stated_length,
    unknown_length,
    unlocated_length,
    without_left_out,
)
from coalfit.data.screening import Screen, frequency_fault
from coalfit.data.variants import MISSING, Block, Variants
from coalfit.errors import CoalfitError, listing

_NOWHERE = intervals.interval(0, 0)

FRAGMENT_CONTIGS, FRAGMENT_SITES, FRAGMENT_BASES = 20, 50, 100_000
"""A reference of at least that many contigs, most with fewer sites and bases than these, is one of
short fragments. There, and only there, a listed contig with no records is taken to be invariant."""


def callable_blocks(
    variants: Variants,
    tally: Counter[str],
    ancestral: str | None = None,
    *,
    located: bool = True,
    needs_rare_alleles: bool = True,
) -> Iterator[Block]:
    """The selected individuals' blocks, cut down to callable positions.

    After the last, data that cannot be taken as complete are refused. Without `located`, the caller
    does not use the blocks' callable intervals, and the tally gives any length that was stated.
    """
    stated = unlocated_length(variants)
    if located and not stated and not is_located(variants):
        raise unknown_length(variants)
    screen = Screen(variants, not stated and is_located(variants), stated)
    for block in selected_blocks(variants, tally, ancestral):
        if located and stated:
            block = _end_at_stated_length(block, stated, variants, tally)
        screen.add(block)
        yield block
    screen.record(tally)
    for fault in screen.faults(tally):
        raise CoalfitError(fault)
    if needs_rare_alleles and tally[RAREST_COPIES]:
        raise CoalfitError(frequency_fault(variants.source.name, tally[RAREST_COPIES]))
    if not located and not screen.located:
        tally["callable bases"] = without_left_out(variants, screen.spacing.sites, tally)


def selected_blocks(
    variants: Variants, tally: Counter[str], ancestral: str | None = None
) -> Iterator[Block]:
    """As `callable_blocks`, unscreened. If nothing says what was callable, all of it is."""
    source, selection = variants.source, variants.selection
    listed = _listed_as_callable(variants)
    masks = {"--region": parse_regions(selection.region)} if selection.region else {}
    if listed is not None:
        masks["the callable BED"] = listed
    excluded = read_exclusions(selection.exclude)
    allowed = {key: intervals.complement(rows) for key, rows in excluded.items()}
    sites_of: Counter[str] = Counter()
    left_out, dropped = LeftOut(selection, source.contig_lengths), set()

    def autosomal() -> Iterator[Block]:
        for block in source.blocks(variants.individuals, tally, ancestral):
            if left_out.drops(block.contig):
                dropped.add(contig_key(block.contig))
                tally[NONAUTOSOMAL_SITES] += len(block.positions)
            else:
                sites_of[contig_key(block.contig)] += len(block.positions)
                yield block

    def are_fragments() -> bool:
        many = len(sites_of) >= FRAGMENT_CONTIGS
        return many and bool(np.median(list(sites_of.values())) < FRAGMENT_SITES)

    def invariant_contigs() -> list[str]:
        if not are_fragments():
            return []
        longest = max(lengths.get(key, 0) for key in sites_of)
        short = (key for key, length in lengths.items() if length <= 2 * longest)
        unseen = (key for key in short if key not in sites_of and key not in dropped)
        keys = [key for key in unseen if not left_out(f"chr{key}")]
        tally["short contigs with no records, taken as invariant"] = len(keys)
        sites_of.update(dict.fromkeys(keys, 0))
        return keys

    blocks = autosomal()
    if listed is not None and not source.states_callable and len(listed) >= FRAGMENT_CONTIGS:
        lengths = {key: intervals.total_length(rows) for key, rows in listed.items()}
        if np.median(list(lengths.values())) < FRAGMENT_BASES:
            blocks = _with_invariant(blocks, invariant_contigs)
    for block in blocks:
        key, kept = contig_key(block.contig), block.callable
        if listed is not None and not source.states_callable:
            kept = intervals.interval(block.start, block.stop)
        for reason, mask in masks.items():
            kept = intervals.intersect(kept, mask.get(key, _NOWHERE))
            block = _keep(block, kept, f"sites outside {reason}", tally)
        if key in allowed:
            kept = intervals.intersect(kept, allowed[key])
            block = _keep(block, kept, "sites in --exclude", tally)
        if selection.exclude_cpg and len(kept):
            length = source.contig_lengths.get(block.contig)
            kept = outside_cpg(selection.exclude_cpg, block.contig, kept, length)
            block = _keep(block, kept, "sites in a CpG", tally)
        tally["callable bases"] += intervals.total_length(kept)
        yield block
    tally.update(left_out.tally)
    if dropped and not sites_of:
        raise left_out.nothing_else(source.name)

    stated = {contig_key(contig): size for contig, size in source.contig_lengths.items()}
    unseen = [key for key in listed or stated if key not in sites_of and key not in dropped]
    if listed is None and selection.assume_callable and not selection.region and are_fragments():
        longest = max(stated.get(key, 0) for key in sites_of)
        lost = sum(stated[k] for k in unseen if stated[k] <= longest and k not in excluded)
        tally[EMPTY_FRAGMENT_BASES] = lost * (lost > LEAST_SHARE * tally["callable bases"])
    tally["contigs left out for having no records"] = len(unseen)
    known = {*sites_of, *dropped, *stated}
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


def _with_invariant(blocks: Iterable[Block], find: Callable[[], list[str]]) -> Iterator[Block]:
    """The blocks, with the contigs that `find` names once all are read put at random among them.

    All at the end, those would pass for a long stretch of linked loci with no diversity.
    """
    with tempfile.SpooledTemporaryFile(max_size=32_000_000) as spool:
        count = 0
        for block in blocks:
            pickle.dump(block, spool)
            count += 1
        spool.seek(0)
        keys = find()
        before = np.bincount(np.random.default_rng(0).integers(0, count, len(keys)), None, count)
        waiting, due, contig = iter(keys), 0, None
        for more in before.tolist():
            block, due = pickle.load(spool), due + more
            if due and block.contig != contig:
                yield from _empty_contigs(block, itertools.islice(waiting, due))
                due = 0
            contig = block.contig
            yield block
        if keys:
            yield from _empty_contigs(block, waiting)


def _empty_contigs(like: Block, contigs: Iterable[str]) -> Iterator[Block]:
    ancestral = None if like.ancestral is None else like.ancestral[:0]
    sites = like.positions[:0], like.genotypes[:0], like.phased[:0]
    return (Block(name, 0, intervals.OPEN_END, *sites, _NOWHERE, ancestral) for name in contigs)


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
    return None


def _end_at_stated_length(
    block: Block, stated: int, variants: Variants, tally: Counter[str]
) -> Block:
    """Extend the last block of a contig of unknown length, as is right if it is the only one."""
    if block.stop == intervals.OPEN_END and len(block.callable):
        extended = intervals.interval(block.start, max(stated, int(block.callable[-1, 1])))
        tally["callable bases"] += int(extended[0, 1] - block.callable[-1, 1])
        block = block._replace(callable=extended)
    if tally["callable bases"] > 1.001 * stated:
        raise not_located(variants)
    return block


def require_stated_bases(variants: Variants, tally: Counter[str]) -> None:
    """After a full pass, refuse a `--sequence-length` that does not cover the contigs whole."""
    stated, selection = unlocated_length(variants), variants.selection
    trimmed = bool(selection.region or selection.exclude or selection.exclude_cpg)
    if stated and (trimmed or abs(tally["callable bases"] - stated) > 0.001 * stated):
        raise not_located(variants)


def require_located_bases(variants: Variants, tally: Counter[str]) -> None:
    """After a full pass, refuse what a method that follows whole contigs cannot use."""
    require_stated_bases(variants, tally)
    if loci := tally[SHORT_LOCI]:
        raise CoalfitError(
            f"{variants.source.name} holds {loci:,} short separate loci, of "
            f"{tally['callable bases'] // loci} bases on average, and this follows long stretches "
            "of genome. Use coalfit infer sfs or coalfit infer abc."
        )
