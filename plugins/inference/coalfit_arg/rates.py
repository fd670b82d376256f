"""The rates of recombination and mutation along each contig."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from coalfit.data import intervals
from coalfit.data.rate_maps import RateMap, map_of, read_rate_map
from coalfit.errors import CoalfitError
from coalfit_arg.kernels.layout import KNOT
from coalfit_arg.observation import Contig


def local_rates(
    contigs: Sequence[Contig], path: str | None, mean: float | None, tally: Counter[str]
) -> list[RateMap]:
    """For each contig, a map with no gaps. Where the file is silent, the rate is its mean.

    Means are over the callable bases. A `mean` that is given rescales the file's rates.
    """
    if path is None:
        return [RateMap(np.array([0, contig.length]), np.array([mean])) for contig in contigs]
    read = read_rate_map(path)
    maps = [map_of(read, contig.name, path) for contig in contigs]
    covered, total = 0, 0.0
    for contig, own in zip(contigs, maps, strict=True):
        known = intervals.intersect(contig.callable, own.known.astype(np.int64))
        covered += intervals.total_length(known)
        total += np.diff(own.morgans(known)).sum()
    bases = sum(intervals.total_length(contig.callable) for contig in contigs)
    if covered < bases / 2 or not total:
        raise CoalfitError(
            f"{path} gives a rate above 0 to {covered * bool(total) / bases:.0%} of the callable "
            "bases. Check that it is for this assembly, or keep to its range with --region."
        )
    tally[f"callable bases given the mean rate of {path}, which lacks them"] = bases - covered
    own_mean = total / covered
    scale = 1 if mean is None else mean / own_mean
    return [
        RateMap(
            np.r_[own.edges, max(own.edges[-1], contig.length) + 1].astype(np.int64),
            scale * np.nan_to_num(np.r_[own.rates, np.nan], nan=own_mean),
        )
        for contig, own in zip(contigs, maps, strict=True)
    ]


def rates_at(rate_map: RateMap, positions: np.ndarray) -> np.ndarray:
    return rate_map.rates[np.searchsorted(rate_map.edges, positions, side="right") - 1]


def knots_between(
    start: int, stop: int, callable: np.ndarray, recombination: RateMap, mutation: RateMap
) -> np.ndarray:
    """The places in this range at which a rate or the mask changes, counted from its start."""
    changes = [callable.ravel(), recombination.edges, mutation.edges]
    inside = (own[slice(*np.searchsorted(own, [start, stop]))] for own in changes)
    edges = np.unique(np.concatenate([[start, stop], *inside]))
    knots, lengths = np.zeros(len(edges), KNOT), np.diff(edges)
    knots["position"] = edges - start
    called = intervals.contains(callable, edges[:-1])
    knots["recombination_rate"][:-1] = rates_at(recombination, edges[:-1])
    knots["mutation_rate"][:-1] = rates_at(mutation, edges[:-1]) * called
    knots["morgans"][1:] = np.cumsum(knots["recombination_rate"][:-1] * lengths)
    knots["exposure"][1:] = np.cumsum(knots["mutation_rate"][:-1] * lengths)
    return knots
