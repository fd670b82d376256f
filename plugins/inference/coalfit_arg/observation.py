"""Reads the variants, a contig at a time, into what threading needs of them."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coalfit.data import Block, Variants, intervals
from coalfit.data.bed import contig_key, parse_regions
from coalfit.data.masking import callable_blocks, refuse_picked_loci, require_located_bases
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit_arg.gaps import differences, find_gaps

MAX_HAPLOTYPES = 500
MAX_CONTIGS = 2000
MAX_CALLS = 2_000_000_000
POLARISATION_ERROR = 0.01
_FEW_UNPHASED_SITES = 0.05


class Individual(NamedTuple):
    name: str
    population: str
    columns: range
    """Those of its haplotypes that are used, among a block's."""
    ploidy: int


class Contig(NamedTuple):
    """Its variable sites, and invariant ones that stand for the bases with missing calls."""

    name: str
    length: int
    callable: np.ndarray
    region_starts: np.ndarray
    """Where each separate range of `--region` begins."""
    positions: np.ndarray
    alleles: np.ndarray
    """int8 [site, haplotype]"""
    unphased: np.ndarray
    """bool [site, haplotype]: whether its individual is heterozygous there, in an unknown order."""
    varies: np.ndarray
    copies: np.ndarray
    ancestral: np.ndarray
    """The chance that allele 0 is."""


class Observation(NamedTuple):
    source: str
    individuals: Sequence[Individual]
    samples: Sequence[Sample]
    contigs: Sequence[Contig]
    tally: Counter[str]

    @property
    def leaf_individuals(self) -> np.ndarray:
        counts = [len(individual.columns) for individual in self.individuals]
        return np.repeat(np.arange(len(counts)), counts)

    @property
    def is_unphased(self) -> bool:
        """Whether more than a few sites have an unphased call."""
        unphased = sum(int(own.unphased.any(axis=1).sum()) for own in self.contigs)
        return unphased > _FEW_UNPHASED_SITES * self.tally["variable sites"]

    def differences(self, leaves: np.ndarray) -> float:
        """The mean number of sites at which two of these haplotypes differ."""
        return sum(differences(own.alleles[np.ix_(own.varies, leaves)]) for own in self.contigs)


def observe(variants: Variants, ancestral: str | None) -> Observation:
    refuse_picked_loci(variants)
    individuals, name = _choose_haplotypes(variants), variants.source.name
    tally: Counter[str] = Counter()
    contigs: list[Contig] = []
    blocks = callable_blocks(variants, tally, ancestral)
    for _, own in itertools.groupby(blocks, lambda block: block.contig):
        room = MAX_CALLS - sum(contig.alleles.size for contig in contigs)
        if contig := _read_contig(own, variants, individuals, room, tally):
            contigs.append(contig)
        if len(contigs) > MAX_CONTIGS:
            raise CoalfitError(
                f"{name} has over {MAX_CONTIGS:,} contigs, and each gets its own files. An ARG "
                "says little on short ones, so choose the longest with --region or --callable."
            )
    require_located_bases(variants, tally)
    if not contigs:
        raise CoalfitError(f"No position of {name} has a call. Check the samples and the masks.")
    tally["variable sites"] = sum(int(contig.varies.sum()) for contig in contigs)
    if ancestral and all((contig.ancestral == 0.5).all() for contig in contigs):
        raise CoalfitError(f"{name} gives no site's ancestral allele. Leave out --ancestral.")
    counts = Counter(own.population for own in individuals for _ in own.columns)
    return Observation(name, individuals, variants.samples(list(counts.values())), contigs, +tally)


def _choose_haplotypes(variants: Variants) -> list[Individual]:
    """The first of each population, as many as `--haplotypes` asks for."""
    wanted = [sample.haplotypes for sample in variants.selection.haplotypes or ()]
    individuals, column = [], 0
    for index, (population, members) in enumerate(variants.populations.items()):
        left = wanted[index] if wanted else MAX_HAPLOTYPES + 1
        for name in members:
            ploidy = variants.source.ploidies[name]
            if used := min(ploidy, left):
                individuals.append(
                    Individual(name, population, range(column, column + used), ploidy)
                )
            column, left = column + ploidy, left - used
    if not 2 <= sum(len(individual.columns) for individual in individuals) <= MAX_HAPLOTYPES:
        raise CoalfitError(
            f"An ARG takes 2 to {MAX_HAPLOTYPES} haplotypes, and its cost grows with their square. "
            "Choose that many with --haplotypes or --popmap."
        )
    return individuals


def _read_contig(
    blocks: Iterable[Block],
    variants: Variants,
    individuals: Sequence[Individual],
    room: int,
    tally: Counter[str],
) -> Contig | None:
    owners = [variants.individuals.index(own.name) for own in individuals]
    parts, masks = [], []
    for block in blocks:
        masks.append(block.callable)
        parts.append(_sites_of(block, individuals, owners))
        if (room := room - parts[-1][1].size) < 0:
            raise CoalfitError(
                f"{variants.source.name} has over {MAX_CALLS:,} calls for these samples. Run one "
                "contig at a time, with --region."
            )
    positions, alleles, unphased, ancestral = map(np.concatenate, zip(*parts, strict=True))
    missing, callable = alleles == MISSING, intervals.union(*masks)
    varies = (alleles == 0).any(axis=1) & (alleles == 1).any(axis=1)
    uncalled = positions[missing.all(axis=1)]
    callable = intervals.intersect(
        callable, intervals.complement(intervals.union(np.column_stack([uncalled, uncalled + 1])))
    )
    if not len(callable):
        return None
    tally["heterozygous alleles of unknown phase"] += int(unphased[varies].sum())
    tally["missing alleles at variable sites"] += int(missing[varies].sum())

    listed = ~missing.all(axis=1)
    states_all = variants.source.states_callable
    gaps = find_gaps(positions[listed], alleles[listed], callable, states_all)
    order = np.argsort(np.r_[positions[varies], gaps.positions], kind="stable")

    def merged(at_sites: np.ndarray, at_gaps: np.ndarray | float) -> np.ndarray:
        filled = np.broadcast_to(at_gaps, (len(gaps.positions), *at_sites.shape[1:]))
        return np.concatenate([at_sites[varies], filled.astype(at_sites.dtype)])[order]

    return Contig(
        name=block.contig,
        length=max(variants.source.contig_lengths.get(block.contig, 0), int(callable[-1, 1])),
        callable=callable,
        region_starts=parse_regions(variants.selection.region).get(
            contig_key(block.contig), callable[:1]
        )[:, 0],
        positions=merged(positions, gaps.positions),
        alleles=merged(alleles, gaps.missing * MISSING),
        unphased=merged(unphased, False),
        varies=merged(varies, False),
        copies=merged(np.ones(len(varies)), gaps.bases),
        ancestral=merged(ancestral, 0.5),
    )


def _sites_of(
    block: Block, individuals: Sequence[Individual], owners: Sequence[int]
) -> tuple[np.ndarray, ...]:
    alleles = block.genotypes[:, [column for own in individuals for column in own.columns]]
    unphased = np.zeros(alleles.shape, dtype=bool)
    first = 0
    for own, owner in zip(individuals, owners, strict=True):
        whole = block.genotypes[:, own.columns.start : own.columns.start + own.ploidy]
        unknown = ~block.phased[:, owner] & (whole != whole[:, :1]).any(axis=1)
        if len(own.columns) < own.ploidy and unknown.any():
            raise CoalfitError(
                f'--haplotypes would split the unphased individual "{own.name}". Give multiples '
                "of the ploidy."
            )
        unphased[:, first : (first := first + len(own.columns))] = unknown[:, None]
    ancestral = np.full(len(alleles), 0.5)
    if block.ancestral is not None:
        ancestral[block.ancestral == 0] = 1 - POLARISATION_ERROR
        ancestral[block.ancestral == 1] = POLARISATION_ERROR
    return block.positions, alleles, unphased, ancestral
