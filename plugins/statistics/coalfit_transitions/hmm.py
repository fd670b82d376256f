"""The PSMC' hidden Markov model: its likelihood, scores, expected moves and posterior."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from coalfit_transitions.chain import Chain, Moves
from coalfit_transitions.sweep import LANES, ROWS, START, Batch, Totals, sweep
from coalfit_transitions.tracks import BLOCK, SEGMENT, Tracks

NUDGE = 1e-4
_LEAST_FACTOR = 1e-20

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Scores(NamedTuple):
    log_likelihood: float
    scores: np.ndarray
    """[pair, block, parameter]"""


@attrs.frozen(eq=False)
class Hmm:
    """Its parameters are the logs of each state's coalescence rate, then of r and of μ."""

    edges: np.ndarray
    step: int
    binary: bool = False
    """Whether a step says only if it has any difference."""

    def factors(self, parameters: np.ndarray) -> np.ndarray:
        """[..., row, state], as `sweep` names them."""
        values = np.exp(parameters)
        chain = Chain.of(self.edges, values[..., :-2])
        # Jukes and Cantor's chance that a base differs, as diverse species have repeated hits.
        differs = -0.75 * np.expm1(-2 * values[..., -1:] * chain.mean_time / 0.75)
        log_same = self.step * np.log1p(-differs)
        odds = (
            np.expm1(-np.maximum(log_same, -20))
            if self.binary
            else self.step * differs / (1 - differs)
        )
        moves = chain.per_step(self.step * values[..., -2:-1])
        # Ten times the odds keeps their seventh power within float32, and changes only a constant.
        rows = [*moves, chain.probability, np.exp(log_same), 10 * odds]
        return np.maximum(np.stack(rows, axis=-2), _LEAST_FACTOR)

    def slopes(self, parameters: np.ndarray) -> np.ndarray:
        """[parameter, row, state]: the derivatives of the factors' logs."""
        return central_differences(lambda points: np.log(self.factors(points)), parameters)


def central_differences(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """[coordinate, ...], for a function of a stack of points."""
    nudges = NUDGE * np.eye(len(x))
    above, below = np.split(function(np.r_[x + nudges, x - nudges]), 2)
    return (above - below) / (2 * NUDGE)


@attrs.frozen(eq=False)
class Sequences:
    """Tracks, packed for the HMM's passes."""

    hmm: Hmm
    batches: Sequence[Batch]
    pairs: int
    blocks: int
    mapper: Mapper = map

    @classmethod
    def of(cls, hmm: Hmm, tracks: Tracks, mapper: Mapper = map) -> Sequences:
        return cls(hmm, list(tracks.batches()), len(tracks.symbols), tracks.blocks, mapper)

    def scores(self, parameters: np.ndarray, complete: bool = True) -> Scores:
        """Unless `complete`, the scores leave out the emissions and the first state."""
        exact = self.hmm.factors(parameters)
        factors, slopes = exact.astype(np.float32), self.hmm.slopes(parameters)
        if not complete:
            slopes[:, START:] = 0
        uses = np.where(np.arange(ROWS)[:, None] < START, factors, 1)
        # Rounding the factors to float32 would add up over a genome. The last column undoes it.
        weights = (np.r_[slopes, [np.log(exact / factors)]] * uses).reshape(len(slopes) + 1, -1).T

        def score(batch: Batch) -> tuple[float, np.ndarray]:
            log_likelihood, totals = self._sweep(factors, batch)
            return log_likelihood, _by_lane(totals.tallies).reshape(-1, len(weights)) @ weights

        log_likelihoods, scores = zip(*self.mapper(score, self.batches), strict=True)
        by_pair = np.concatenate(scores)[: self.pairs * self.blocks].reshape(
            self.pairs, self.blocks, -1
        )
        return Scores(sum(log_likelihoods) + by_pair[..., -1].sum(), by_pair[..., :-1])

    def expected_moves(self, parameters: np.ndarray, group: np.ndarray) -> np.ndarray:
        """[group, from, to]: the expected moves onto called steps, in each block's `group`."""
        factors = self.hmm.factors(parameters).astype(np.float32)
        sums, done = np.zeros((group.max() + 1, *factors.shape[1:] * 2)), 0
        for moves in self.mapper(
            lambda batch: _by_lane(self._sweep(factors, batch, moves=True)[1].moves), self.batches
        ):
            blocks = np.arange(done, done + len(moves)) % self.blocks
            sums += np.tensordot(np.eye(len(sums), dtype=np.float32)[group[blocks]], moves, (0, 0))
            done += len(moves)
        return sums * Moves(*factors[:START]).matrix()

    def posteriors(self, parameters: np.ndarray, window: int) -> Iterator[np.ndarray]:
        """[window, state], by batch, pair after pair. A `window` of steps divides a segment."""
        factors = self.hmm.factors(parameters).astype(np.float32)
        for batch in self.batches:
            yield _by_lane(self._sweep(factors, batch, window=window)[1].posterior) / window

    def _sweep(
        self, factors: np.ndarray, batch: Batch, moves: bool = False, window: int = 0
    ) -> tuple[float, Totals]:
        segments, states = len(batch.fresh), factors.shape[1]
        shapes = (
            (segments // BLOCK, ROWS),
            (segments // BLOCK * moves, states),
            (window and segments * SEGMENT // window,),
        )
        totals = Totals(*(np.zeros((*shape, states, LANES), np.float32) for shape in shapes))
        return sweep(factors, batch, totals), totals


def _by_lane(values: np.ndarray) -> np.ndarray:
    """From [part, ..., lane] to the parts of one lane after another."""
    return np.moveaxis(values, -1, 0).reshape(-1, *values.shape[1:-1])
