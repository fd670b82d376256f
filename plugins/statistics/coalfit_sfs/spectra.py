"""Spectra from allele counts. The cell with no copies counts the monomorphic bases."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from coalfit.data import Loci

Axes = dict[str, Sequence[Any]]


def joint_spectrum(loci: Loci, folded: bool) -> tuple[np.ndarray, Axes]:
    """An axis for each population."""
    axes: Axes = {sample.population: range(sample.haplotypes + 1) for sample in loci.design.samples}
    return _spectrum(loci, list(range(len(loci.counts))), folded), axes


def pairwise_spectra(loci: Loci, folded: bool) -> tuple[np.ndarray, Axes]:
    """[pair, first, second], padded with zeros to the largest sample. Each pair folds alone."""
    names, size = loci.design.populations, int(loci.design.haplotypes.max()) + 1
    pairs = list(itertools.combinations(range(len(names)), 2))
    values = np.zeros((len(pairs), size, size))
    for padded, pair in zip(values, pairs, strict=True):
        spectrum = _spectrum(loci, list(pair), folded)
        padded[: spectrum.shape[0], : spectrum.shape[1]] = spectrum
    labels = [f"{names[first]}-{names[second]}" for first, second in pairs]
    return values, {"pair": labels, "first": range(size), "second": range(size)}


def _spectrum(loci: Loci, populations: list[int], folded: bool) -> np.ndarray:
    shape = tuple(loci.design.haplotypes[populations] + 1)
    cells = np.ravel_multi_index(tuple(loci.counts[populations]), shape)
    flat = np.bincount(cells, minlength=int(np.prod(shape))).astype(float)
    flat[-1] = 0  # Sites that do not vary among these populations.
    bases = round(loci.design.length_array.sum() * loci.design.gaps.visible)
    flat[0] = max(bases - flat[1:].sum(), 0)
    return fold(flat.reshape(shape)) if folded else flat.reshape(shape)


def fold(spectrum: np.ndarray) -> np.ndarray:
    """Move each site to the cell of its minor allele in the pooled sample. Ties split in half."""
    copies = np.indices(spectrum.shape).sum(axis=0)
    return (spectrum + np.flip(spectrum)) * np.heaviside(copies.max() - 2 * copies, 0.5)
