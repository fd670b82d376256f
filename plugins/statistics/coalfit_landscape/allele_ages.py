"""When each derived allele arose.

A mutation with no time of its own is equally likely anywhere on its branch, so an allele's
posterior is a mixture of uniform distributions, one from each sample.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tskit

from coalfit_landscape.layout import Draw

_HALVINGS, _CELLS_AT_ONCE = 30, 200_000


class Origins(NamedTuple):
    """The sites that one mutation explains, in one sample."""

    position: np.ndarray
    allele: np.ndarray
    carriers: np.ndarray
    earliest: np.ndarray
    latest: np.ndarray


class Ages(NamedTuple):
    """A row for each site, about the allele that most samples take as derived."""

    position: np.ndarray
    allele: np.ndarray
    carriers: np.ndarray
    support: np.ndarray
    """The share of samples in which that allele arose once. The ages are theirs."""
    figures: np.ndarray
    """[site, 3]: the mean and the interval."""


def origins(draw: Draw) -> Origins:
    ts = draw.ts
    position = ts.sites_position[ts.mutations_site]
    alone = np.bincount(ts.mutations_site, minlength=ts.num_sites)[ts.mutations_site] == 1
    alone &= ts.mutations_derived_state != ts.sites_ancestral_state[ts.mutations_site]
    chosen = np.flatnonzero(alone & (ts.mutations_edge >= 0) & draw.counts(position))
    node, time = ts.mutations_node[chosen], ts.mutations_time[chosen]
    tree, carriers = ts.first(), []
    for index, own in zip(draw.tree_at(position[chosen]).tolist(), node.tolist(), strict=True):
        while tree.index < index:
            tree.next()
        carriers.append(tree.num_samples(own))
    ends = ts.edges_parent[ts.mutations_edge[chosen]], node
    bounds = (np.where(tskit.is_unknown_time(time), ts.nodes_time[end], time) for end in ends)
    alleles = ts.mutations_derived_state[chosen]
    return Origins(position[chosen], alleles, np.array(carriers, np.int32), *bounds)


def allele_ages(samples: Sequence[Origins], level: float) -> Ages:
    positions = np.unique(np.concatenate([np.unique(own.position) for own in samples]))
    alleles = np.unique(np.concatenate([np.unique(own.allele) for own in samples]))
    size = _CELLS_AT_ONCE // len(samples) + 1
    parts = [
        _ages_at(positions[start : start + size], alleles, samples, level)
        for start in range(0, len(positions), size)
    ]
    none = Ages(positions, alleles, positions, positions, np.zeros((0, 3)))
    return Ages(*map(np.concatenate, zip(*parts, strict=True))) if parts else none


def _ages_at(
    positions: np.ndarray, alleles: np.ndarray, samples: Sequence[Origins], level: float
) -> Ages:
    allele = np.full((len(samples), len(positions)), -1)
    carriers, earliest, latest = np.zeros((3, *allele.shape))
    for row, own in enumerate(samples):
        part = slice(
            np.searchsorted(own.position, positions[0]),
            np.searchsorted(own.position, positions[-1], side="right"),
        )
        cell = row, np.searchsorted(positions, own.position[part])
        names, which = np.unique(own.allele[part], return_inverse=True)
        allele[cell] = np.array([alleles.tolist().index(name) for name in names], int)[which]
        carriers[cell] = own.carriers[part]
        earliest[cell], latest[cell] = own.earliest[part], own.latest[part]
    votes = np.array([(allele == k).sum(axis=0) for k in range(len(alleles))])
    derived, count = votes.argmax(axis=0), votes.max(axis=0)
    weight = (allele == derived) / count
    figures = [(weight * (earliest + latest) / 2).sum(axis=0)]
    figures += [_quantile(latest, earliest, weight, (1 + side * level) / 2) for side in (-1, 1)]
    copies = (weight * carriers).sum(axis=0).round()
    return Ages(positions, alleles[derived], copies, count / len(samples), np.transpose(figures))


def _quantile(lower: np.ndarray, upper: np.ndarray, weight: np.ndarray, share: float) -> np.ndarray:
    """Of each column's mixture of uniform distributions, by bisection."""
    low, high = np.where(weight > 0, lower, np.inf).min(axis=0), (upper * (weight > 0)).max(axis=0)
    slope = 1 / np.maximum(upper - lower, 1e-200)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        short = (weight * np.clip((middle - lower) * slope, 0, 1)).sum(axis=0) < share - 1e-12
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2
