"""A first look at the genotypes, for individuals whose haplotypes are not separate draws."""

from __future__ import annotations

import contextlib
from collections import Counter
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data.heterozygosity import NOTABLE_INBREEDING, Coefficient, Heterozygosity
from coalfit.data.masking import selected_blocks
from coalfit.data.variants import Variants
from coalfit.errors import CoalfitError

_LEAST_SITES, _FIRST_LOOK, _MOST_SITES = 100, 2000, 128_000
_SITES_TO_EXPECT_A_HETEROZYGOTE = 1000
_FEW_INDIVIDUALS, _BEYOND_CHANCE = 4, 0.95
"""A short sequence has few genealogies, in which fewer individuals may have a high F by chance."""


class Homozygosity(NamedTuple):
    inbred: dict[str, Coefficient]
    """The populations in which F is clearly positive."""
    homozygous: list[str]
    """Individuals with many calls and no heterozygous one, as in pseudo-haploid data."""
    unphased: bool
    """Whether any heterozygous call lacks its phase."""


def survey_homozygosity(variants: Variants) -> Homozygosity:
    """It reads only as far as it takes to show that no individual is inbred."""
    sums = Heterozygosity(variants.populations, variants.source.ploidies)
    first, haploid = sums.columns.first, sums.columns.ploidy == 1
    calls, heterozygous = np.zeros((2, len(first)), dtype=int)
    sites, look, unphased, tally = 0, _FIRST_LOOK, False, Counter[str]()
    for block in () if haploid.all() else selected_blocks(variants, tally):
        varies = (block.genotypes == 0).any(axis=1) & (block.genotypes == 1).any(axis=1)
        sums.add(genotypes := block.genotypes[varies])
        zero, one = (np.logical_or.reduceat(genotypes == a, first, axis=1) for a in (0, 1))
        calls += (zero | one).sum(axis=0)
        heterozygous += (zero & one).sum(axis=0)
        unphased |= bool((zero & one & ~block.phased[varies]).any())
        if (sites := sites + len(genotypes)) >= look:
            found = sums.inbreeding().populations.values()
            doubted = any(f.estimate + 2 * f.error > NOTABLE_INBREEDING for f in found)
            if sites >= _MOST_SITES or not (doubted or (~haploid & (heterozygous == 0)).any()):
                break
            look = min(2 * sites, _MOST_SITES)
    if sites < _FIRST_LOOK and variants.selection.region:  # The rest of the genome tells more.
        everywhere = attrs.evolve(variants.selection, region=())
        with contextlib.suppress(CoalfitError):
            return survey_homozygosity(attrs.evolve(variants, selection=everywhere))
    populations = sums.inbreeding().populations if sites >= _LEAST_SITES else {}
    if sites < _FIRST_LOOK:
        populations = {
            name: f
            for name, f in populations.items()
            if len(variants.populations[name]) >= _FEW_INDIVIDUALS or f.estimate > _BEYOND_CHANCE
        }
    homozygous = ~haploid & (heterozygous == 0) & (calls >= _SITES_TO_EXPECT_A_HETEROZYGOTE)
    return Homozygosity(
        {name: f for name, f in populations.items() if f.clearly_positive},
        [name for name, own in zip(variants.individuals, homozygous, strict=True) if own],
        unphased,
    )
