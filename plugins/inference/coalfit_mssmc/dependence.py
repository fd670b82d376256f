"""How much less the data say than their likelihood claims.

The SMC' forgets a lineage once it leaves the genealogy. Real lineages come back, so one
coalescence is met again and again along a genome. Each term's score still has mean 0, but scores
are correlated, and their sum varies more than the curvature implies. Posterior samples of an ARG
add their own disagreement, by Rubin's rule. The likelihood is taken to the power of 1 over the
factor by which the variance of the estimates grows.

The correlation falls only as 1 over the distance, so the factor grows with the log of a locus's
length. Where a locus holds several blocks, its growth from finer blocks is carried on to the locus.
"""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from coalfit_mssmc.likelihood import Likelihood
from coalfit_mssmc.surface import Surface

_CHANGES_IN_BLOCK, _LEAST_BLOCKS, _MOST_BLOCKS = 800, 24, 400
_FINER = 4
_MOST_MEETINGS = 2.0
"""The coalescent gives about 1.5. Many more come from rounded times, which is no dependence."""


def variance_factor(surface: Surface, x: np.ndarray) -> float:
    """That of the worst size or rate, less the noise in picking the worst; 1 at least."""
    likelihood, near = surface.likelihood, surface.neighbours(x)
    scores = surface.scores(x, near, width=0)
    scores = scores[:, scores.any(axis=0)]
    if not scores.size:  # Only times are free, so a change in all sizes stands in for them.
        species, rate = near.centre[:2]
        resized = species._replace(rate=species.rate * (1 + 1e-6))
        scores = 1e6 * (likelihood.terms(resized, rate) - likelihood.terms(species, rate))[:, None]
    gradient, information = surface.quadratic(scores)
    scores -= gradient / likelihood.weights.sum()
    between = _between_samples(likelihood, scores)
    # A unit of information, about a prior's, gives what the data ignore a factor of 1.
    unit = np.eye(len(information))
    inverse = np.linalg.inv(information + unit)

    def factors_in(count: int) -> np.ndarray:
        sums = _sums(_blocks(likelihood, count), scores * np.sqrt(likelihood.weights)[:, None])
        variance = sums.T @ sums * count / (count - 1) + between
        return np.diag(inverse @ (variance + unit) @ inverse) / np.diag(inverse)

    count, blocks_in_locus = _block_counts(likelihood)
    factors = whole = factors_in(count)
    if blocks_in_locus >= 2:
        growth = np.maximum(factors - factors_in(_FINER * count), 0) / math.log(_FINER)
        whole = factors + growth * math.log(blocks_in_locus)
    worst = whole.max() * (1 - math.sqrt(2 / count))
    return float(max(_meetings_per_coalescence(likelihood), factors.mean(), worst))


def _meetings_per_coalescence(likelihood: Likelihood) -> float:
    """The factor that split times need, and a floor for blocks that are few or short."""
    if likelihood.moves is None or not (single := likelihood.moves.changes == 1).any():
        return 1.0
    times = likelihood.moves.time[single] + 1j * likelihood.stretches.track[single]
    return min(len(times) / len(np.unique(times)), _MOST_MEETINGS)


def _block_counts(likelihood: Likelihood) -> tuple[int, float]:
    """The blocks in one posterior sample, and those in the locus of a typical change."""
    trees = likelihood.sequence.distances("tree")
    weights = likelihood.sequence.weights(trees)
    count = int(np.clip(weights.sum() // _CHANGES_IN_BLOCK, _LEAST_BLOCKS, _MOST_BLOCKS))
    locus = np.average(np.bincount(trees.track)[trees.track], weights=weights)
    return count, float(count * locus / weights.sum())


def _blocks(likelihood: Likelihood, count: int) -> np.ndarray:
    """The block of each term, with this many in one posterior sample."""
    trees = likelihood.sequence.distances("tree")
    places = np.searchsorted(trees.tree, likelihood.stretches.tree)
    return (places * count // likelihood.sequence.weights(trees).sum()).astype(int)


def _between_samples(likelihood: Likelihood, scores: np.ndarray) -> np.ndarray:
    tracks = likelihood.sequence.tracks
    sums = _sums(likelihood.stretches.track, scores, len(tracks))
    samples = defaultdict(list)
    for track, own in zip(tracks, sums, strict=True):
        samples[track.contig].append(own)
    variance = np.zeros((scores.shape[1],) * 2)
    for rows in samples.values():
        if len(rows) > 1:
            variance += (1 + 1 / len(rows)) * np.cov(rows, rowvar=False)
    return variance


def _sums(groups: np.ndarray, scores: np.ndarray, count: int = 0) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column, count) for column in scores.T])
