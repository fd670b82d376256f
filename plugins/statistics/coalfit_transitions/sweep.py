"""The forward-backward pass, on 16 stretches of genome at once, in float32.

The transition matrix has rank one on each side of its diagonal, so a step costs O(states). Forward
probabilities are kept only at the start of each segment, and redone on the way back, so that the
work stays in the processor's cache.
"""

import math
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Int, inline, kernel
from coalfit.toolkit.lanes import SINGLE_WIDTH, Lanes, load, singles, store, where

LANES = SINGLE_WIDTH
MOST_DIFFERENCES = 7
"""A symbol is 0 for a missing step, else 1 + 2 × its differences."""

STAY, FALL_FROM, FALL_TO, RISE_FROM, RISE_TO, START, CALLED, DIFFERENCE = range(8)
"""The rows of `factors` [row, state], which is the HMM, and of a tally of how often each is used.

P(j→i) is STAY[j] if i = j, FALL_FROM[j] × FALL_TO[i] if i < j, and else RISE_FROM[j] × RISE_TO[i].
A called step with d differences has the probability CALLED × DIFFERENCE^d, up to a constant.
"""
ROWS = 8

_SYMBOL_BITS = 4
_STEPS_PER_LOGARITHM = 8


class Batch(NamedTuple):
    symbols: np.ndarray
    """uint8 [segment, step, lane]"""
    fresh: np.ndarray
    """float32 [segment, lane]: 1 where a segment is unlinked to the one before."""


class Totals(NamedTuple):
    """Posterior sums, which the pass adds to. A block or a window is an equal share of a lane."""

    tallies: np.ndarray
    """[block, row, state, lane]. A factor's row still has to be multiplied by that factor."""
    moves: np.ndarray
    """[block, from, to, lane], still to be multiplied by P. It is empty if not wanted."""
    posterior: np.ndarray
    """[window, state, lane]: steps spent in each state. It is empty if not wanted."""


class _Work(NamedTuple):
    forward: np.ndarray
    """[step + 1, state, lane], not normalised."""
    shrink: np.ndarray
    """[step + 1, lane]: 1 over their sum."""
    backward: np.ndarray
    """[state, lane], scaled so that its product with `forward` sums to 1."""
    bits: np.ndarray
    """[step, bit, lane] of the symbols."""
    onward: np.ndarray
    """[step, state, lane]: `backward` times the emission."""


@kernel
def sweep(factors: np.ndarray, batch: Batch, totals: Totals) -> float:
    """Fill in the totals, and return the log-likelihood."""
    segments, steps, _ = batch.symbols.shape
    states = factors.shape[1]
    work = _Work(
        _aligned_zeros(steps + 1, states),
        _aligned_zeros(1, steps + 1)[0],
        _aligned_zeros(1, states)[0],
        _aligned_zeros(steps, _SYMBOL_BITS),
        _aligned_zeros(steps, states),
    )
    entering, tally = _aligned_zeros(segments, states), _aligned_zeros(ROWS, states)
    log_likelihood = 0.0
    for segment in range(segments):
        _enter(factors, load(batch.fresh[segment]), work, entering[segment])
        _forward(factors, batch.symbols[segment], entering[segment], work)
        log_likelihood -= _sum_of_logarithms(work.shrink[1:])

    per_block, next_is_fresh = segments // len(totals.tallies), singles(1.0)
    for segment in range(segments - 1, -1, -1):
        _forward(factors, batch.symbols[segment], entering[segment], work)
        _leave(next_is_fresh, work)
        for step in range(steps - 1, -1, -1):
            if len(totals.posterior):
                window = (segment * steps + step) * len(totals.posterior) // (segments * steps)
                _add_posterior(work, step + 1, singles(1.0), totals.posterior[window])
            _step_back(factors, step, work, tally)
        next_is_fresh = load(batch.fresh[segment])
        _add_posterior(work, 0, next_is_fresh, tally[START])
        if len(totals.moves):
            _add_moves(work, totals.moves[segment // per_block])
        if segment % per_block == 0:
            _empty_into(tally, totals.tallies[segment // per_block])
    return log_likelihood


@kernel
def _aligned_zeros(count: int, rows: int) -> np.ndarray:
    """[count, rows, lane], with each row on a cache line of its own."""
    flat = np.zeros((count * rows + 1) * LANES, np.float32)
    skipped = -(np.int64(flat.ctypes.data) // 4) % LANES
    return flat[skipped : skipped + count * rows * LANES].reshape(count, rows, LANES)


@inline
def _unpack(symbols: np.ndarray, bits: np.ndarray) -> None:
    for step in range(len(symbols)):
        for bit in range(_SYMBOL_BITS):
            for lane in range(LANES):
                bits[step, bit, lane] = np.int32(symbols[step, lane] >> bit & 1)


@inline
def _bits_of(rows: np.ndarray) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return load(rows[0]), load(rows[1]), load(rows[2]), load(rows[3])


@inline
def _emitted(weight: Lanes, factors: np.ndarray, state: Int, bits: tuple[Lanes, ...]) -> Lanes:
    """The weight times the probability of each lane's symbol."""
    called, one, two, four = bits
    once = factors[DIFFERENCE, state]
    twice = once * once
    weight = where(called, weight * factors[CALLED, state], weight)
    weight = where(one, weight * once, weight)
    weight = where(two, weight * twice, weight)
    return where(four, weight * (twice * twice), weight)


@inline
def _enter(factors: np.ndarray, fresh: Lanes, work: _Work, entering: np.ndarray) -> None:
    carried = load(work.shrink[-1]) * (singles(1.0) - fresh)
    for k in range(len(entering)):
        store(entering[k], load(work.forward[-1, k]) * carried + fresh * factors[START, k])


@inline
def _leave(next_is_fresh: Lanes, work: _Work) -> None:
    """Set `backward` for a segment's last step. Scaling it anew keeps rounding from adding up."""
    total = singles(0.0)
    for k in range(len(work.backward)):
        backward = load(work.backward[k]) * (singles(1.0) - next_is_fresh) + next_is_fresh
        store(work.backward[k], backward)
        total = total + backward * load(work.forward[-1, k])
    for k in range(len(work.backward)):
        store(work.backward[k], load(work.backward[k]) / total)


@inline
def _forward(factors: np.ndarray, symbols: np.ndarray, entering: np.ndarray, work: _Work) -> None:
    states = len(entering)
    k: Int
    _unpack(symbols, work.bits)
    for k in range(states):
        store(work.forward[0, k], load(entering[k]))
    shrink = singles(1.0)
    store(work.shrink[0], shrink)
    for step in range(len(symbols)):
        before, after = work.forward[step], work.forward[step + 1]
        bits = _bits_of(work.bits[step])
        falling = rising = total = singles(0.0)
        for flipped in range(states):
            k = np.uint64(states - 1 - flipped)
            here = load(before[k])
            store(after[k], here * factors[STAY, k] + falling * factors[FALL_TO, k])
            falling = falling + here * factors[FALL_FROM, k]
        for k in range(np.uint64(states)):
            emission = _emitted(shrink, factors, k, bits)
            arrived = (load(after[k]) + rising * factors[RISE_TO, k]) * emission
            rising = rising + load(before[k]) * factors[RISE_FROM, k]
            store(after[k], arrived)
            total = total + arrived
        shrink = singles(1.0) / total
        store(work.shrink[step + 1], shrink)


@inline
def _step_back(factors: np.ndarray, step: int, work: _Work, tally: np.ndarray) -> None:
    """Take `backward` over one step, and tally that step's emissions and moves."""
    states = len(work.backward)
    before, after, onward = work.forward[step], work.forward[step + 1], work.onward[step]
    bits = called, one, two, four = _bits_of(work.bits[step])
    differences = one + two * 2 + four * 4
    shrink = load(work.shrink[step])
    k: Int
    below = rising = above = falling = singles(0.0)
    for k in range(np.uint64(states)):
        backward, here = load(work.backward[k]), load(before[k])
        posterior = backward * load(after[k])
        ahead = _emitted(backward * shrink, factors, k, bits)
        _add(tally[DIFFERENCE, k], posterior * differences)
        _add(tally[CALLED, k], posterior * called)
        _add(tally[FALL_FROM, k], here * below)
        _add(tally[RISE_TO, k], ahead * rising)
        store(onward[k], ahead)
        store(work.backward[k], ahead * factors[STAY, k] + below * factors[FALL_FROM, k])
        below = below + ahead * factors[FALL_TO, k]
        rising = rising + here * factors[RISE_FROM, k]
    for flipped in range(states):
        k = np.uint64(states - 1 - flipped)
        ahead, here = load(onward[k]), load(before[k])
        _add(tally[STAY, k], here * ahead)
        _add(tally[RISE_FROM, k], here * above)
        _add(tally[FALL_TO, k], ahead * falling)
        _add(work.backward[k], above * factors[RISE_FROM, k])
        above = above + ahead * factors[RISE_TO, k]
        falling = falling + here * factors[FALL_FROM, k]


@inline
def _add_posterior(work: _Work, step: int, weight: Lanes, sums: np.ndarray) -> None:
    for k in range(len(sums)):
        _add(sums[k], load(work.forward[step, k]) * load(work.backward[k]) * weight)


@inline
def _add_moves(work: _Work, moves: np.ndarray) -> None:
    """Count a segment's moves onto called steps, eight steps at a time to stay in the cache."""
    states = len(moves)
    for step in range(len(work.bits)):
        called = load(work.bits[step, 0])
        for k in range(states):
            store(work.onward[step, k], load(work.onward[step, k]) * called)
    for first in range(len(work.bits) // 8):
        before, onward = work.forward[8 * first :], work.onward[8 * first :]
        for j in range(states):
            for i in range(states):
                total = load(moves[j, i])
                for step in range(8):
                    total = total + load(before[step, j]) * load(onward[step, i])
                store(moves[j, i], total)


@inline
def _empty_into(tally: np.ndarray, target: np.ndarray) -> None:
    for row in range(tally.shape[0]):
        for k in range(tally.shape[1]):
            store(target[row, k], load(tally[row, k]))
            store(tally[row, k], singles(0.0))


@inline
def _sum_of_logarithms(values: np.ndarray) -> float:
    total = 0.0
    for lane in range(LANES):
        product = 1.0
        for step in range(len(values)):
            product *= np.float64(values[step, lane])
            if (step + 1) % _STEPS_PER_LOGARITHM == 0:
                total, product = total + math.log(product), 1.0
    return total


@inline
def _add(row: np.ndarray, lanes: Lanes) -> None:
    store(row, load(row) + lanes)
