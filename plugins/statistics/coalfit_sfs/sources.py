"""A spectrum from loci, or from whole genomes."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from coalfit.data import Design, Loci, Summary, Variants
from coalfit.data.coverage import Coverage
from coalfit.data.doubts import RAREST_COPIES
from coalfit.data.rare_alleles import SITES_TO_EXPECT_SINGLETONS
from coalfit.data.sample_sizes import best_sizes, preview
from coalfit.data.visibility import Visibility
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit_sfs.blocks import TILE_BASES, Tiles, cut_blocks
from coalfit_sfs.reading import Sites, read_sites
from coalfit_sfs.spectra import Counts, groups_of, summarise
from coalfit_sfs.statistic import LEAST_POLARISED_SHARE, Sfs


def from_loci(loci: Loci, statistic: Sfs) -> Summary:
    design, copies = loci.design, loci.counts
    offsets, bases = loci.offsets[[0, -1]], design.length_array.sum(keepdims=True)
    if statistic.blocks:
        tiles = Tiles.of_loci(design)
        tile = np.repeat(tiles.contig_starts, np.diff(loci.offsets)) + loci.positions // TILE_BASES
        order, cuts = np.argsort(tile, kind="stable"), cut_blocks(tiles, statistic.blocks)
        copies, offsets = copies[:, order], np.r_[np.searchsorted(tile[order], cuts), len(tile)]
        bases = np.add.reduceat(tiles.bases, cuts, dtype=np.int64)
    bases = np.round(bases * design.gaps.visible)
    members = groups_of(len(copies), statistic.pairwise)
    groups = [Counts(copies[own], None, None, offsets, bases) for own in members]
    return summarise(groups, design, statistic, tally=loci.tally)


def from_genomes(variants: Variants, statistic: Sfs) -> Summary:
    """Sites with too few calls, or no ancestral allele, are dropped with their share of bases."""
    sites = read_sites(variants, statistic.ancestral, bool(statistic.monomorphic))
    design = Design(_samples(variants, sites, bool(statistic.pairwise)), ())
    cuts, all_sites = (
        cut_blocks(sites.tiles, statistic.blocks or 1),
        variants.source.states_callable,
    )
    bases = np.add.reduceat(sites.tiles.bases, cuts, dtype=np.int64).astype(float)
    variable, block = sites.variable, np.searchsorted(cuts, sites.tile, side="right") - 1
    if sites.stated_bases:
        bases = sites.stated_bases * np.bincount(block, minlength=len(cuts)) / max(len(block), 1)
    if sites.stated_bases and sites.stated_bases < variable.sum():
        raise CoalfitError(
            f"--sequence-length {sites.stated_bases:,} is less than the {variable.sum():,} "
            f"variable sites of {variants.source.name}. Give the bases that were sequenced."
        )
    usable = variable & (sites.polarised | bool(statistic.folded))
    complete = sites.called >= design.haplotypes[:, None]
    groups, coverage = [], Coverage(variants, sites.tally, sites.copies, sites.called)
    if statistic.monomorphic and not all_sites:
        coverage.require_measurable()
    for own in groups_of(len(design.samples), statistic.pairwise):
        sizes = design.haplotypes[own, None]
        enough = np.logical_and.reduce(complete[own])
        kept = np.flatnonzero(enough & usable)
        if not len(kept):
            raise _no_sites(variants, [design.samples[p] for p in own], sites)
        if all_sites:
            left = bases - np.bincount(block[~enough], sites.repeats[~enough], len(bases))
        else:
            by_chain_rule = functools.partial(_share_by_chain_rule, sites, complete, own)
            left = bases * (coverage.share(enough, by_chain_rule) if statistic.monomorphic else 1)
        called = sites.called[own].take(kept, axis=1)
        groups.append(
            Counts(
                sites.copies[own].take(kept, axis=1),
                None if (called == sizes).all() else called,
                None,
                np.searchsorted(block[kept], np.arange(len(bases) + 1)),
                left * (len(kept) / (enough & variable).sum()),
            )
        )
    kept_count = round(np.mean([counts.copies.shape[1] for counts in groups]))
    for_a_pair = " for the mean pair" if statistic.pairwise else ""
    tally = sites.tally.copy()
    tally["callable bases"] = round(bases.sum()) if statistic.monomorphic else 0
    tally["sites with no usable ancestral allele"] = int((variable & ~usable).sum())
    tally[f"sites with too few calls{for_a_pair}"] = int(usable.sum()) - kept_count
    if not variants.selection.assume_complete:
        tally[RAREST_COPIES] = max(tally[RAREST_COPIES], _suspect_least_copies(sites))
    return summarise(
        groups,
        design,
        statistic,
        shared_length=bool(sites.stated_bases),
        tally={f"sites kept{for_a_pair}": kept_count, **+tally},
        notes=[*_unused_tags(sites, statistic), *_preview(sites, design.samples)],
    )


def _share_by_chain_rule(sites: Sites, complete: np.ndarray, own: list[int]) -> float:
    visibility = Visibility(own)
    visibility.add(sites.copies, sites.called, complete)
    return visibility.share()


def _suspect_least_copies(sites: Sites) -> int:
    """The count of the rarest allele before any projection, if many sites hold no singleton."""
    copies, called = (own.sum(axis=0, dtype=np.int32) for own in (sites.copies, sites.called))
    minor = np.minimum(copies, called - copies)[sites.variable]
    return int(minor.min()) if len(minor) > SITES_TO_EXPECT_SINGLETONS and minor.min() > 1 else 0


def _unused_tags(sites: Sites, statistic: Sfs) -> list[str]:
    if not statistic.folded or not 0 < sites.polarised_share < LEAST_POLARISED_SHARE:
        return []
    share = sites.polarised_share
    return [
        f"It is folded, as only {share:.0%} of sites have a usable AA. --folded false keeps those."
    ]


def _samples(variants: Variants, sites: Sites, pairwise: bool) -> Sequence[Sample]:
    wanted = variants.selection.haplotypes
    if wanted:
        return variants.samples([sample.haplotypes for sample in wanted])
    if not sites.variable.any():
        raise _no_sites(variants, [], sites)
    members = variants.populations.values()
    ploidies = [min(variants.source.ploidies[name] for name in own) for own in members]
    sizes = best_sizes(sites.called[:, sites.variable], ploidies, pairwise)
    if not all(sizes):
        raise CoalfitError(
            f"No variable site of {variants.source.name} is called in the population "
            f'"{list(variants.populations)[sizes.index(0)]}". List the others in --haplotypes.'
        )
    return variants.samples(sizes)


def _no_sites(variants: Variants, samples: Sequence[Sample], sites: Sites) -> CoalfitError:
    name = variants.source.name
    if not sites.variable.any():
        return CoalfitError(f"No site of {name} varies in the selection. Check the map and masks.")
    advice = f"No variable site of {name} has enough calls for {', '.join(map(str, samples))}. "
    advice += "Ask for fewer with --haplotypes."
    everyone = [Sample(population, 0) for population in variants.populations]
    return CoalfitError("\n".join([advice, *_preview(sites, everyone)]))


def _preview(sites: Sites, samples: Sequence[Sample]) -> list[str]:
    """What each population alone would keep at several sample sizes, if any call is missing."""
    called = sites.called[:, sites.variable]
    if (called == called[:, :1]).all():
        return []
    lines = ["The share of sites with enough calls, by haplotypes. --haplotypes sets the sizes."]
    for sample, own in zip(samples, called, strict=True):
        lines.append(f"{sample.population}  {preview(own, sample.haplotypes)}")
    return ["\n".join(lines)]
