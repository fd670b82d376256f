"""Whether the youngest coalescence across a split, which sets its time, can be trusted to.

An average or a power of the likelihood leaves its edge where it is, so no interval shows this.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from coalfit_mssmc.surface import Surface
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.sequence import GenealogySequence
from coalfit_waiting.support import Support

_PRESSING_SLACK = 0.01
_BLOCKS, _MOST_STRAYS, _GAPS_IN_SCALE = 60, 5, 12
_NOTABLE_GAP = 18
"""One exponential gap is this many times the mean of 12 others once in 60,000 times."""


def doubtful_splits(surface: Surface, x: np.ndarray) -> Iterator[str]:
    """A warning for each free split that presses on a coalescence which the rest contradict."""
    support, near = surface.likelihood.support, surface.neighbours(x)
    sequence, species = support.sequence, near.centre.species
    slack, slopes = near.slopes(lambda point: point.slack)
    segments = np.flatnonzero(np.isfinite(near.centre.slack))
    pressing = set(segments[(slack < _PRESSING_SLACK) & slopes.any(axis=1)].tolist())
    if not pressing:
        return
    sampled = any(track.weight < 1 for track in sequence.tracks)
    youngest = (_by_posterior_sample if sampled else _by_block)(sequence, species)
    for split in (own for own in support.splits(species) if own.segment in pressing):
        one, other = (sequence.samples[index].population for index in split.pair)
        times = np.unique(youngest[:, split.segment])
        if sampled and len(times) > 1:
            yield (
                f"The posterior samples put the youngest coalescence of {one} with {other} from "
                f"{times[0]:,.6g} to {times[-1]:,.6g} generations ago. Their split must fit every "
                "sample, so its estimate and interval follow the least of these, and are likely "
                "too young. Fit the samples one by one for its range."
            )
        # Above the ancestor's epoch, another size sets another scale for the gaps.
        elif strays := _count_strays(times[times < species.end[species.parent[split.segment]]]):
            place = sequence.place(sequence.stretches, support.where[split.pair])
            yield (
                f"The split of {one} from {other} rests on a coalescence {times[0]:,.6g} "
                f"generations ago, at {place}, while in all but {strays} of {len(youngest)} blocks "
                f"of the data it could be as old as {times[strays]:,.6g}. Gene flow or a misdated "
                "node does that, and then the estimate and its interval are too young."
            )


def _count_strays(times: np.ndarray) -> int:
    """How many of these sorted times lie below a gap that is too wide for chance.

    Just above a split, each block's youngest coalescence is about exponential. So the gaps between
    them, times the number of blocks that are left, are exponential with one mean.
    """
    gaps = np.diff(times) * (_BLOCKS - np.arange(1, len(times)))
    for count in range(min(_MOST_STRAYS, len(gaps) - _GAPS_IN_SCALE), 0, -1):
        if gaps[count - 1] > _NOTABLE_GAP * gaps[count : count + _GAPS_IN_SCALE].mean():
            return count
    return 0


def _by_block(sequence: GenealogySequence, species: Species) -> np.ndarray:
    bounds = np.linspace(0, len(sequence.stretches.tree), _BLOCKS + 1).astype(int)
    return _youngest(sequence, species, np.unique(bounds))


def _by_posterior_sample(sequence: GenealogySequence, species: Species) -> np.ndarray:
    """A region with fewer samples than another repeats its own."""
    bounds = np.searchsorted(sequence.stretches.track, np.arange(len(sequence.tracks) + 1))
    regions = defaultdict(list)
    for track, row in zip(sequence.tracks, _youngest(sequence, species, bounds), strict=True):
        regions[track.contig].append(row)
    shape = max(map(len, regions.values())), len(species.end)
    return np.min([np.resize(rows, shape) for rows in regions.values()], axis=0)


def _youngest(sequence: GenealogySequence, species: Species, bounds: np.ndarray) -> np.ndarray:
    """[part, segment]: the youngest coalescence across its end, in the stretches between bounds."""
    times = np.full((len(bounds) - 1, len(species.end)), np.inf)
    for row, (start, stop) in zip(times, itertools.pairwise(bounds), strict=True):
        part = Support.of(sequence, start, stop)
        for split in part.splits(species):
            row[split.segment] = part.youngest[split.pair]
    return times
