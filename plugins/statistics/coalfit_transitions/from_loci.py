"""Pairs of sequences from loci, observed or simulated, each with the gaps of its mask."""

from __future__ import annotations

import functools

import numpy as np

from coalfit.data import Design, Loci
from coalfit.data.sequences import callable_axis, pair_counts
from coalfit.errors import CoalfitError
from coalfit_transitions.pairing import Differences
from coalfit_transitions.tracks import SEGMENT, Layout

_LEAST_OUTBRED = 0.75
"""Heterozygosity, over that expected from the allele counts."""


@functools.lru_cache(maxsize=1)
def _axis(design: Design) -> tuple[np.ndarray, np.ndarray]:
    return callable_axis(design)


@functools.lru_cache(maxsize=1)
def sequence_layout(design: Design, step: int) -> Layout:
    if np.mean(design.lengths) < SEGMENT * step / 2:
        raise CoalfitError(
            f"The statistic transitions follows genealogies along loci, and these are too short "
            f"({design}). Give --locus-length {500 * step:,} or so, and fewer --loci."
        )
    return Layout.of(*_axis(design), step)


def pairs_of_loci(loci: Loci) -> dict[str, list[Differences]]:
    """The diploids of each population, or its haploids two by two."""
    design, counts = loci.design, pair_counts(loci.design)
    differs = (
        loci.counts[design.haplotypes == 2] == 1 if design.haplotypes.max() == 2 else loci.differs
    )
    if differs is None or not 0 < len(differs) == sum(counts):
        raise CoalfitError(
            "The statistic transitions needs diploids, or pairs of haploids. With --each, for "
            "power or for polyploids, take two haplotypes from each population, or another --stat."
        )
    callable, _ = _axis(design)
    through = np.cumsum(np.diff(callable)[:, 0])
    ranks = np.repeat(design.length_array.cumsum() - design.length_array, np.diff(loci.offsets))
    order = np.argsort(ranks := ranks + loci.positions, kind="stable")
    part = np.searchsorted(through, ranks[order], side="right")
    positions = callable[part, 1] - (through[part] - ranks[order])
    pairs = [Differences(callable, positions[row[order]]) for row in differs]
    ends = np.cumsum(counts)
    return {
        name: pairs[end - count : end]
        for name, count, end in zip(design.populations, counts, ends, strict=True)
        if count
    }


def refuse_inbred_loci(loci: Loci) -> None:
    """Simulated diploids are outbred, and observed ones must be like them."""
    for copies, sample in zip(loci.counts.astype(float), loci.design.samples, strict=True):
        n, pairs = sample.haplotypes, pairs_of_loci(loci).get(sample.population, [])
        expected = (2 * copies * (n - copies)).sum() / max(n * (n - 1), 1)
        if pairs and np.mean([len(pair.positions) for pair in pairs]) < _LEAST_OUTBRED * expected:
            raise CoalfitError(
                f'The individuals of "{sample.population}" are inbred or from several populations, '
                "which transitions would take for a small size. Split them with --popmap, give "
                "inbred lines as haploids, or use coalfit infer smc."
            )
