"""Tells inbred individuals from outbred ones of several populations, which have as high an F."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalfit_transitions.genome import Genome

NOTABLE_INBREEDING = 0.15
_MOST_SITES = 200_000
_WINDOW_DIFFERENCES = 100
_AUTOZYGOUS = 0.08
"""The most heterozygosity in such a window, over the divergence. It leaves room for miscalls."""


class Inbreeding(NamedTuple):
    coefficient: float
    """F = 1 − (differences within diploids) / (differences between them)."""
    autozygous: float
    """The share of their genomes that has next to no heterozygosity."""

    @property
    def is_real(self) -> bool:
        """Inbreeding lowers heterozygosity in tracts, and structure lowers it everywhere."""
        return self.coefficient > NOTABLE_INBREEDING and self.autozygous > self.coefficient / 2

    @property
    def is_structure(self) -> bool:
        return self.coefficient > NOTABLE_INBREEDING and not self.is_real


def measure_inbreeding(genome: Genome, members: Sequence[str]) -> Inbreeding | None:
    """It takes two diploids or more. Each is compared with the next."""
    firsts = [genome.haplotypes_of(name).start for name in members if genome.ploidies[name] == 2]
    if len(firsts) < 2:
        return None
    thinned = genome.genotypes[:, :: len(genome.positions) // _MOST_SITES + 1]
    a, b = thinned[firsts], thinned[np.add(firsts, 1)]
    dosage = np.where((a >= 0) & (b >= 0), (a + b).astype(np.float32) / 2, np.nan)
    other = np.roll(dosage, 1, axis=0)
    between = np.nan_to_num(dosage + other - 2 * dosage * other)
    within = (dosage == 0.5) & ~np.isnan(other)
    if not between.any():
        return None
    windows = max(int(between.sum() / len(firsts) / _WINDOW_DIFFERENCES), 1)
    starts = np.arange(windows) * within.shape[1] // windows
    own, apart = (
        np.add.reduceat(sites, starts, axis=1, dtype=float) for sites in (within, between)
    )
    quiet = own <= _AUTOZYGOUS * apart.mean(axis=1, keepdims=True)
    return Inbreeding(float(1 - own.sum() / apart.sum()), float(quiet.mean()))
