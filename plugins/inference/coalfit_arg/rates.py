"""The rates of recombination and mutation along each contig."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from coalfit.data import intervals
from coalfit.data.rate_maps import ANY_CONTIG, RateMap, map_of, read_rate_map
from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit_arg.kernels.layout import KNOT
from coalfit_arg.observation import Contig


def local_rates(
    contigs: Sequence[Contig], path: str | None, mean: float | None, run: Run, tally: Counter[str]
) -> list[RateMap]:
    """For each contig, a map with no gaps. Where the file is silent, the rate is its mean.

    A `mean` that is given rescales the whole file, so that no choice of region changes a rate.
    """
    if path is None:
        return [RateMap(np.array([0, contig.length]), np.array([mean])) for contig in contigs]
    read = read_rate_map(path, relative=mean is not None)
    if ANY_CONTIG in read and len(contigs) > 1:
        raise CoalfitError(
            f"{path} names no contig, and the data have {len(contigs):,}. Add a column of contigs, "
            "or choose the one that it is for with --region."
        )
    own_mean = np.average(
        [own.mean_rate for own in read.values()],
        weights=[np.diff(own.known).sum() for own in read.values()],
    )
    if not own_mean:
        raise CoalfitError(f"{path} gives every base a rate of 0. Check its columns.")
    maps = [map_of(read, contig.name, path) for contig in contigs]
    bases = sum(intervals.total_length(contig.callable) for contig in contigs)
    covered = sum(
        intervals.total_length(intervals.intersect(contig.callable, own.known.astype(np.int64)))
        for contig, own in zip(contigs, maps, strict=True)
    )
    if covered < bases / 2:
        raise CoalfitError(
            f"{path} gives a rate to only {covered / bases:.0%} of the callable bases. Check that "
            "it is for this assembly, or keep to its range with --region."
        )
    tally[f"callable bases given the mean rate of {path}, which lacks them"] = bases - covered
    if mean is not None:
        run.note(f"{path} has a mean rate of {own_mean:.3g}, which is rescaled to {mean:.3g}.")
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
