"""The Markov chain of coalescence times along a genome, under the SMC'.

Its state is the bin of time in which the first two of n lineages coalesce. With λ a pair's
coalescence rate, r the recombination rate, S(t) the chance that none has coalesced by t, and
A(t) = ∫₀ᵗ exp(−n∫ᵤᵗλ) du, the chance per base of a move from bin j to bin i is

    r (n − 1) (Δᵢ − A(Tᵢ₊₁) + A(Tᵢ))    for i < j,
    2r A(tⱼ) πᵢ / S(tⱼ)                 for i > j,

where π is a bin's probability, Δ its width and t its mean time. For a pair these are the formulas
of eSMC (Sellinger et al. 2020). Any unit of time will do. Leading axes are batches.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_MOST_HAZARD = 24.0
"""Past this, bins are kept from becoming less likely still, which float32 could not hold."""
_DAMPING = 0.2
"""The value at which, in simulations, the estimate of r does not depend on the length of a step."""


class Chain(NamedTuple):
    """Each array is [..., state]. Moves are per unit of recombination rate."""

    probability: np.ndarray
    mean_time: np.ndarray
    fall_to: np.ndarray
    rise_from: np.ndarray
    """A rise's chance is this times the `probability` of where it ends."""
    lineages: int

    @classmethod
    def of(cls, edges: np.ndarray, rates: np.ndarray, lineages: int = 2) -> Chain:
        """From the lower edge of each bin and a pair's coalescence rate within it."""
        n, widths, pairs = lineages, np.diff(edges), lineages * (lineages - 1) / 2
        hazard = _capped(pairs * rates[..., :-1] * widths)
        rate = np.concatenate([hazard / widths, pairs * rates[..., -1:]], axis=-1)
        survival = np.exp(-_running(hazard))
        probability = survival * _with_last(-np.expm1(-hazard), 1.0)
        within = _with_last(widths * _mean_share(hazard), 1 / rate[..., -1:])

        decay = hazard * n / pairs
        growth = np.exp(_running(decay))
        floating = _running(growth[..., 1:] * widths * _mean_survival(decay)) / growth
        fall = -np.expm1(-decay) * floating[..., :-1] + widths * _mean_loss(decay)
        decay = rate * within * n / pairs
        floating = floating * np.exp(-decay) + within * _mean_survival(decay)
        rise = 2 * floating / (survival * np.exp(-rate * within))
        return cls(probability, edges + within, _with_last((n - 1) * fall, 1.0), rise, n)

    def per_base(self, recombination: np.ndarray) -> Moves:
        """eSMC's matrix, in which a base sees one recombination at most."""
        events = self.lineages * recombination * self.mean_time
        return self._moves(recombination * _mean_survival(events), 1.0)

    def per_step(self, recombination: np.ndarray) -> Moves:
        """For a step of many bases, whose `recombination` rates add up.

        Moves from and to the fast-changing old states are damped alike, so that each state keeps
        its probability however long the step is.
        """
        leaving = 1 - self._moves(recombination * np.ones_like(self.mean_time), 1.0).stay
        damping = (1 + 4 * _DAMPING * leaving + leaving**4) ** -0.25
        return self._moves(recombination * damping, damping)

    def _moves(self, origin: np.ndarray, target: np.ndarray | float) -> Moves:
        fall_to, rise_to = self.fall_to * target, self.probability * target
        rise_from = self.rise_from * origin
        older = _running(rise_to[..., :0:-1])[..., ::-1]
        stay = 1 - origin * _running(fall_to[..., :-1]) - rise_from * older
        return Moves(stay, origin, fall_to, rise_from, rise_to)


class Moves(NamedTuple):
    """A transition matrix, as its diagonal and the row and column factors of each triangle."""

    stay: np.ndarray
    fall_from: np.ndarray
    fall_to: np.ndarray
    rise_from: np.ndarray
    rise_to: np.ndarray

    def matrix(self) -> np.ndarray:
        """[..., from, to]"""
        falls = np.tril(self.fall_from[..., :, None] * self.fall_to[..., None, :], -1)
        rises = np.triu(self.rise_from[..., :, None] * self.rise_to[..., None, :], 1)
        return falls + rises + self.stay[..., None] * np.eye(self.stay.shape[-1])


def _capped(hazard: np.ndarray) -> np.ndarray:
    states = hazard.shape[-1]
    ceiling = _MOST_HAZARD + 6 * np.arange(1, states + 1) / states
    total = np.cumsum(hazard, axis=-1)
    excess = np.maximum.accumulate(np.maximum(total - ceiling, 0), axis=-1)
    return hazard - np.diff(excess, axis=-1, prepend=0)


def _running(values: np.ndarray) -> np.ndarray:
    """Cumulative sums that start with 0."""
    return np.cumsum(np.concatenate([np.zeros_like(values[..., :1]), values], axis=-1), axis=-1)


def _with_last(values: np.ndarray, last: np.ndarray | float) -> np.ndarray:
    return np.concatenate([values, np.broadcast_to(last, (*values.shape[:-1], 1))], axis=-1)


def _mean_survival(x: np.ndarray) -> np.ndarray:
    return -np.expm1(-x) / x


def _mean_loss(x: np.ndarray) -> np.ndarray:
    """1 − `_mean_survival`, without the cancellation."""
    return np.where(x < 1e-3, x / 2 - x**2 / 6 + x**3 / 24, 1 - _mean_survival(x))


def _mean_share(x: np.ndarray) -> np.ndarray:
    """How far into a bin of hazard x its coalescences lie, on average."""
    return np.where(x < 1e-2, 0.5 - x / 12 + x**3 / 720, 1 / x - 1 / np.expm1(x))
