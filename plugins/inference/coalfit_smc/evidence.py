"""The likelihood of a size history, from sequences or from counted moves.

Both take the logs of each state's coalescence rate and of the recombination rate, in the time of
the given mutation rate. Sequences may take two more for each group of scaffolds.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import attrs
import numpy as np

from coalfit.curves.climbing import count_regions
from coalfit.model.model import RATE_LIMITS
from coalfit.protocols import Nuisance, Point
from coalfit_transitions.chain import Chain
from coalfit_transitions.hmm import Hmm, Mapper, Sequences, central_differences
from coalfit_transitions.tracks import BLOCK, Tracks


def recombination_nuisance(start: float) -> Nuisance:
    return Nuisance("recombination_rate", start, RATE_LIMITS["recombination_rate"])


class Evidence(Protocol):
    @property
    def edges(self) -> np.ndarray:
        """The lower edge of each state."""

    @property
    def pairs(self) -> int:
        """How many likelihoods of the same genome it adds up."""

    @property
    def complete(self) -> bool:
        """Whether its scores are the gradient of its log-likelihood."""

    def at(self, parameters: np.ndarray) -> Point: ...

    def moves(self, parameters: np.ndarray) -> np.ndarray:
        """[region, from, to]"""

    def resampled(self, rng: np.random.Generator) -> Evidence:
        """As many regions, drawn with replacement."""


@attrs.frozen(eq=False)
class SequenceEvidence:
    hmm: Hmm
    mutation_rate: float
    groups: Sequence[Tracks]
    """Scaffolds that share their rates."""
    complete: bool = True
    mapper: Mapper = map
    packed: Sequence[Sequences] = attrs.field(init=False)

    @packed.default
    def _pack(self) -> list[Sequences]:
        return [Sequences.of(self.hmm, tracks, self.mapper) for tracks in self.groups]

    @property
    def edges(self) -> np.ndarray:
        return self.hmm.edges

    @property
    def pairs(self) -> int:
        return len(self.groups[0].symbols)

    def of_group(self, parameters: np.ndarray, group: int) -> tuple[np.ndarray, np.ndarray]:
        """A group's parameters for the HMM, and their Jacobian."""
        shared = len(self.edges) + 1
        jacobian = np.eye(shared + 1, len(parameters))
        jacobian[shared] = 0
        if len(self.groups) > 1:
            jacobian[[shared - 1, shared], shared + 2 * group + np.arange(2)] = 1
        own = jacobian @ parameters
        own[-1] += math.log(self.mutation_rate)
        return own, jacobian

    def _regions(self) -> list[np.ndarray]:
        """The region of each block, group by group."""
        ends = np.cumsum([tracks.blocks for tracks in self.groups])
        return np.split(np.arange(ends[-1]) * count_regions(ends[-1]) // ends[-1], ends[:-1])

    def at(self, parameters: np.ndarray) -> Point:
        point, regions = self.by_block(parameters), np.concatenate(self._regions())
        starts = np.flatnonzero(np.diff(regions, prepend=-1))
        return point._replace(scores=np.add.reduceat(point.scores, starts))

    def by_block(self, parameters: np.ndarray) -> Point:
        scores = []
        log_likelihood, information = 0.0, np.zeros((len(parameters),) * 2)
        for group, sequences in enumerate(self.packed):
            own, jacobian = self.of_group(parameters, group)
            part = sequences.scores(own, self.complete)
            log_likelihood += part.log_likelihood
            scores.append(part.scores.sum(axis=0) @ jacobian)
            # The covariance of blocks' scores estimates the information, at no further pass.
            flat = part.scores.reshape(-1, len(own))
            centred = flat - flat.mean(axis=0) * (len(flat) > 10)
            information += jacobian.T @ (centred.T @ centred) @ jacobian
        return Point(log_likelihood, np.concatenate(scores), information)

    def moves(self, parameters: np.ndarray) -> np.ndarray:
        regions = self._regions()
        moves = np.zeros((regions[-1][-1] + 1, *self.edges.shape * 2))
        for group, (sequences, region) in enumerate(zip(self.packed, regions, strict=True)):
            own = sequences.expected_moves(self.of_group(parameters, group)[0], region - region[0])
            moves[region[0] : region[-1] + 1] += own
        return moves

    def resampled(self, rng: np.random.Generator) -> SequenceEvidence:
        groups = []
        for tracks, region in zip(self.groups, self._regions(), strict=True):
            # A scaffold with rates of its own is resampled within itself, in shorter stretches.
            count = min(max(len(set(region)), 4), len(tracks.fresh) // BLOCK + 1)
            parts = np.array_split(np.arange(len(tracks.fresh)), count)
            chosen = [parts[index] for index in rng.integers(count, size=count)]
            groups.append(tracks.take(np.concatenate(chosen)))
        return attrs.evolve(self, groups=groups)


@attrs.frozen(eq=False)
class CountEvidence:
    """Σ N(j→i) ln P(j→i), over the moves from each base to the next."""

    edges: np.ndarray
    counts: np.ndarray
    """[region, from, to]"""
    lineages: int
    pairs: int
    complete = True

    def _log_matrix(self, parameters: np.ndarray) -> np.ndarray:
        values = np.exp(parameters)
        moves = Chain.of(self.edges, values[..., :-1], self.lineages).per_base(values[..., -1:])
        return np.log(np.maximum(moves.matrix(), 1e-300))

    def at(self, parameters: np.ndarray) -> Point:
        log_matrix, total = self._log_matrix(parameters), self.counts.sum(axis=0)
        slopes = central_differences(self._log_matrix, parameters).reshape(len(parameters), -1)
        expected = total.sum(axis=1, keepdims=True) * np.exp(log_matrix)
        scores = self.counts.reshape(len(self.counts), -1) @ slopes.T
        return Point((total * log_matrix).sum(), scores, slopes * expected.ravel() @ slopes.T)

    def moves(self, parameters: np.ndarray) -> np.ndarray:
        return self.counts

    def resampled(self, rng: np.random.Generator) -> CountEvidence:
        chosen = rng.integers(len(self.counts), size=len(self.counts))
        return attrs.evolve(self, counts=self.counts[chosen])
