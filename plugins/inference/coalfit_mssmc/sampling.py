"""Metropolis–Hastings in the coordinates of a `Transport`.

A proposal keeps part of the last point and draws the rest from a Student's t, in such a way that
it leaves that t invariant (preconditioned Crank–Nicolson). Where the t fits the posterior, nothing
is kept, and most steps give an independent draw. Where it does not, warm-up refits it and shortens
the stride, down to a random walk. The chains run on the exact likelihood either way.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit.toolkit.chains import Mixing, effective_sample_size
from coalfit_mssmc.surface import Surface
from coalfit_mssmc.transport import Transport, log_prior

_FIRST_STEPS, _MOST_STEPS_IN_ROUND = 30, 1000
_GOOD_EFFICIENCY, _TARGET_ACCEPTANCE = 0.15, 0.3


class Goal(NamedTuple):
    chains: int
    effective_samples: int
    max_steps: int

    def is_met(self, mixing: Sequence[Mixing]) -> bool:
        """A smaller goal than 400 allows for the noise in R-hat that comes with it."""
        return all(
            own.r_hat < 1 + max(0.01, 4 / self.effective_samples)
            and own.effective_samples >= self.effective_samples
            and own.tail_effective_samples >= self.effective_samples / 2
            for own in mixing
        )


class Proposal(NamedTuple):
    mean: np.ndarray
    root: np.ndarray
    stride: float
    """From 1, which keeps nothing of the last point, down to 0."""
    leaps: float
    """The share of proposals that keep nothing, whatever the stride."""


class Walk(NamedTuple):
    """Each is [chain, step, ...]."""

    u: np.ndarray
    x: np.ndarray
    log_likelihood: np.ndarray
    accepted: np.ndarray


@attrs.frozen(eq=False)
class Posterior:
    values: np.ndarray
    """[chain, step, parameter]: all of the model's."""
    walk: Walk
    mixing: dict[str, Mixing]
    """Of the free parameters."""
    warm_up_steps: int
    converged: bool


@attrs.frozen(eq=False)
class Target:
    """The prior times a power of the likelihood."""

    surface: Surface
    transport: Transport
    power: float

    def at(self, u: np.ndarray) -> tuple[float, np.ndarray, float]:
        """The log density, the point and its log-likelihood."""
        x, jacobian = self.transport(u)
        height = self.surface.height(x)
        return self.power * height + log_prior(self.surface.space, x).sum() + jacobian, x, height


def sample_posterior(target: Target, goal: Goal, run: Run) -> Posterior:
    """Warm up, and then extend the chains until they meet the goal or reach their limit."""
    size, rounds = len(target.transport.mean), iter(range(2**31))
    rng = np.random.default_rng(run.seed_for("chain starts"))
    states = np.array([_dispersed_start(target, rng) for _ in range(goal.chains)])

    def advance(proposal: Proposal, steps: int, label: str) -> Walk:
        def task(chain: tuple[np.ndarray, Proposal, int, int, int, float]) -> list:
            rng = np.random.default_rng(run.seed_for("chain", *chain[3:5]))
            return _run_chain(target.at, *chain[:3], rng)

        number = next(rounds)
        tasks = [(u, proposal, steps, number, i, target.power) for i, u in enumerate(states)]
        walk = Walk(*map(np.array, zip(*resumable_map(run, task, tasks, label, True), strict=True)))
        states[:] = walk.u[:, -1]
        return walk

    proposal, warm_up = Proposal(np.zeros(size), np.eye(size), 1.0, leaps=1.0), _FIRST_STEPS
    advance(proposal, _FIRST_STEPS, "Warming up")
    space, walks = target.surface.space, []
    free = {p.name: space.model.prior.names.index(p.name) for p in space.model.prior.free}
    done, wanted = 0, min(1.5 * goal.effective_samples / goal.chains, 5 * _FIRST_STEPS)
    while True:
        steps = min(max(math.ceil(wanted - done), 20), _MOST_STEPS_IN_ROUND, goal.max_steps - done)
        walks.append(advance(proposal, steps, "Sampling"))
        walk, done = Walk(*(np.hstack(own) for own in zip(*walks, strict=True))), done + steps
        values = space.values(walk.x.reshape(-1, size)).reshape(goal.chains, done, -1)
        mixing = {name: Mixing.of(values[:, :, column]) for name, column in free.items()}
        if (converged := goal.is_met(list(mixing.values()))) or done == goal.max_steps:
            return Posterior(values, walk, mixing, warm_up, converged)
        least = min(own.effective_samples for own in mixing.values())
        wanted = done * np.clip(goal.effective_samples / (least + 1), 1.2, 2)
        # Steps that mixed badly, and so are worth little, become warm-up for a better proposal.
        poor = least < min(_GOOD_EFFICIENCY * done * goal.chains, goal.effective_samples / 3)
        if poor and warm_up + done <= goal.max_steps / 2:
            proposal, warm_up, walks, done = _refitted(proposal, walk), warm_up + done, [], 0


def _dispersed_start(target: Target, rng: np.random.Generator) -> np.ndarray:
    for spread in np.linspace(1.5, 0, 1000):
        u = spread * rng.normal(size=len(target.transport.mean))
        if math.isfinite(target.at(u)[0]):
            return u
    raise CoalfitError(
        f"{target.surface.space.model.source}: its constraints and the genealogies leave the "
        "chains no room to start. Loosen the constraints, or give --chains 0."
    )


def _run_chain(
    density: Callable[[np.ndarray], tuple[float, np.ndarray, float]],
    u: np.ndarray,
    proposal: Proposal,
    steps: int,
    rng: np.random.Generator,
) -> list:
    """The columns of a `Walk`, as lists."""
    size, (mean, root, stride, leaps) = len(u), proposal
    # Heavy tails guard against a poor fit, but in many dimensions they waste most proposals.
    freedom = max(12, 4 * size) if leaps == 1 else max(4, size)

    def excess(z: np.ndarray, log_density: float) -> float:
        return log_density + (freedom + size) / 2 * math.log1p(z @ z / freedom)

    z, state, rows = np.linalg.solve(root, u - mean), density(u), []
    for _ in range(steps):
        if rng.random() < leaps:
            new = rng.normal(size=size) * math.sqrt(freedom / rng.chisquare(freedom))
        else:
            scale = math.sqrt((freedom + z @ z) / rng.chisquare(freedom + size))
            # Strides of several lengths get a chain out of corners that one length would not.
            length = min(stride * math.exp(rng.normal(0, 0.5)), 1)
            new = math.sqrt(1 - length**2) * z + length * scale * rng.normal(size=size)
        reached = density(mean + root @ new)
        accepted = -rng.exponential() < excess(new, reached[0]) - excess(z, state[0])
        if accepted:
            z, state = new, reached
        rows.append(((mean + root @ z).tolist(), state[1].tolist(), state[2], bool(accepted)))
    return list(zip(*rows, strict=True))


def _refitted(proposal: Proposal, walk: Walk) -> Proposal:
    """Move toward the moments of a walk, as far as its effective size allows."""
    draws = walk.u[:, walk.u.shape[1] // 4 :]
    size = draws.shape[2]
    effective = np.mean([effective_sample_size(draws[:, :, index]) for index in range(size)])
    z = np.linalg.solve(proposal.root, (draws.reshape(-1, size) - proposal.mean).T)
    trust, covariance = (effective + 2) / (effective + 8), np.atleast_2d(np.cov(z))
    # Correlations outnumber variances, and so need more draws.
    covariance *= np.where(np.eye(size), 1, effective / (effective + 3 * size))
    root = proposal.root @ np.linalg.cholesky(trust * covariance + (1 - trust) * np.eye(size))
    gain = np.clip(walk.accepted.mean() / _TARGET_ACCEPTANCE, 0.5, 2)
    stride = float(min(proposal.stride * gain, 0.7))
    mean = proposal.mean + trust * proposal.root @ z.mean(axis=1)
    return Proposal(mean, root, stride, leaps=stride**2)
