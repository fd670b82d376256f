"""What the flags say of how much was sequenced."""

from __future__ import annotations

from collections import Counter

from coalfit.data.chromosomes import NONAUTOSOMAL_SITES, LeftOut
from coalfit.data.screening import RAD_REMEDY
from coalfit.data.variants import Variants
from coalfit.errors import CoalfitError

MOST_SITES_LEFT_OUT = 0.05
"""Up to this share, contigs that are left out are taken to be as diverse as the rest."""


def _has_mask(variants: Variants) -> bool:
    selection = variants.selection
    listed = bool(selection.callable) or isinstance(selection.loci, str)
    return listed or variants.source.states_callable


def stated_loci(variants: Variants) -> tuple[int, int] | None:
    """`--loci N --locus-length L` describe all the data, where nothing else gives a length."""
    selection = variants.selection
    if _has_mask(variants) or selection.assume_callable or selection.sequence_length:
        return None
    if isinstance(selection.loci, int) and selection.locus_length:
        return selection.loci, selection.locus_length
    return None


def stated_length(variants: Variants) -> int | None:
    """`--sequence-length` or that of the stated loci, where no mask says what was callable."""
    if loci := stated_loci(variants):
        return loci[0] * loci[1]
    return None if _has_mask(variants) else variants.selection.sequence_length


def unlocated_length(variants: Variants) -> int | None:
    """`stated_length`, unless it is that of the contigs, which then are callable whole."""
    length, contigs = stated_length(variants), variants.source.contig_lengths
    if not length or stated_loci(variants):
        return length
    left_out = LeftOut(variants.selection, contigs)
    autosomes = sum(size for contig, size in contigs.items() if not left_out(contig))
    return None if length in (autosomes, sum(contigs.values())) else length


def is_located(variants: Variants) -> bool:
    """Whether it is known which bases were callable."""
    if stated_length(variants):
        return not unlocated_length(variants)
    return _has_mask(variants) or variants.selection.assume_callable


def without_left_out(variants: Variants, sites: int, tally: Counter[str]) -> int:
    """The part of an unlocated length that belongs to the `sites` that were kept, or 0."""
    stated, selection = unlocated_length(variants), variants.selection
    if not stated:
        return 0
    flags = "--loci with --locus-length" if stated_loci(variants) else "--sequence-length"
    if selection.region or selection.exclude or selection.exclude_cpg:
        raise CoalfitError(
            f"{flags} does not say how many callable bases --region or --exclude leave. Give "
            "--callable, or filter the file first and give the length of what remains."
        )
    share = tally[NONAUTOSOMAL_SITES] / max(sites + tally[NONAUTOSOMAL_SITES], 1)
    if share > MOST_SITES_LEFT_OUT:
        raise CoalfitError(
            f"{share:.0%} of the sites of {variants.source.name} lie on sex chromosomes or "
            f"organelles, which are left out, and {flags} does not say how many bases remain. Give "
            "--callable, or a file of autosomes with their length, or else --all-contigs."
        )
    return round(stated * (1 - share))


def unknown_length(variants: Variants) -> CoalfitError:
    return CoalfitError(
        f"{variants.source.name} holds variable sites only, so it does not say how much was "
        "sequenced, and a guess would scale every estimate. Give --callable with a BED of the "
        "positions that could be called, --assume-callable if all could, or an all-sites VCF. For "
        "RAD data, give the number and mean length of all loci as --loci N --locus-length BASES. "
        "For a spectrum, --sequence-length or --monomorphic false will do."
    )


def not_located(variants: Variants) -> CoalfitError:
    return CoalfitError(
        f"A length of {stated_length(variants):,} says how many bases were callable, but loci need "
        f"to know which, and it is not that of the contigs of {variants.source.name}. Give "
        "--callable, or --loci with a BED of the sequenced loci. For RAD data, leave out "
        f"--sequence-length. {RAD_REMEDY.partition(' For a')[0]}"
    )
