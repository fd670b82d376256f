"""Runs the chains of all chunks, in legs that are kept on disk so that a stopped run resumes."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from coalfit.run import Run
from coalfit.run.checkpoints import checkpoint_path
from coalfit.run.outputs import staged
from coalfit_arg.chain import SUBTREES, Chain
from coalfit_arg.chunks import Chunk
from coalfit_arg.kernels.layout import Evidence, Moves
from coalfit_arg.preparation import Problem
from coalfit_arg.prior import Ancestry
from coalfit_arg.states import UNREADABLE, State, load_states, save_states
from coalfit_arg.time_grid import TimeGrid

TRACED = ("log_likelihood", "recombinations", "branch_length", "tmrca")
"""Sums over the kept bases. The last two become means once they are divided by that length."""
PROBES = 20
"""The positions in each chunk at which the tree's height is traced too."""

_LEAF_SHARE, _LEAF_SHARE_UNPHASED = 0.1, 0.4
_WORK_IN_A_LEG = 3e8
"""In branches × steps of the forward algorithm: about five seconds."""
_CHUNKS_AT_ONCE = 256


class Plan(NamedTuple):
    """A sweep is a step for each branch of a tree. Sweep 0 threads the first ARG."""

    chains: int
    sweeps: int
    burn_in: int
    samples: int

    def sampled(self, chain: int) -> np.ndarray:
        """The sweeps after which this chain gives a sample: evenly spread, and its last too."""
        count = len(range(chain, self.samples, self.chains))
        return self.burn_in + np.arange(1, count + 1) * (self.sweeps - self.burn_in) // max(
            count, 1
        )


class Walk(NamedTuple):
    """What some consecutive sweeps of one chain gave."""

    states: list[State]
    """Its samples, and then the state from which it goes on."""
    traces: np.ndarray
    """[sweep, quantity]: those of `TRACED`, and then the probes."""
    failures: int

    def then(self, later: Walk) -> Walk:
        traces = np.concatenate([self.traces, later.traces])
        return Walk(self.states[:-1] + later.states, traces, self.failures + later.failures)


class Leg(NamedTuple):
    """A task, which holds all that a worker needs."""

    evidence: Evidence
    kept: tuple[int, int]
    ancestry: Ancestry
    times: TimeGrid
    moves: Moves
    start: State | None
    sweeps: range
    sampled: np.ndarray
    seed: np.random.SeedSequence


def sweep(chain: Chain) -> None:
    """Subtrees mix much the faster, but only a leaf's thread can cross over with its phase."""
    steps, rng = 2 * chain.leaves - 2, chain.rng
    share = _LEAF_SHARE_UNPHASED if chain.evidence.unphased.any() else _LEAF_SHARE
    leaves = rng.integers(chain.leaves, size=steps)
    chain.rethread(np.where(rng.random(steps) < share, leaves, SUBTREES))


def walk_leg(leg: Leg) -> Walk:
    evidence = leg.evidence._replace(alleles=leg.evidence.alleles.copy())
    chain = Chain(evidence, leg.ancestry, leg.times, leg.moves, np.random.default_rng(leg.seed))
    if leg.start is not None:
        chain.adopt(leg.start.first, leg.start.events)
        evidence.alleles[evidence.unphased] = leg.start.phase

    def state() -> State:
        return State(
            chain.arg.first.copy(), chain.events.copy(), evidence.alleles[evidence.unphased]
        )

    states, traces = [], []
    for number in leg.sweeps:
        if number:
            sweep(chain)
        elif leg.start is None:
            chain.thread_sequentially()
        traces.append(_trace(chain, *leg.kept))
        states += [state()] * int((leg.sampled == number).sum())
    return Walk([*states, state()], np.array(traces), chain.failures)


def _trace(chain: Chain, start: int, stop: int) -> np.ndarray:
    (trees, sites), knots = chain.measure(), chain.evidence.knots
    changes, positions = chain.events["position"], chain.evidence.sites["position"]
    edges = np.r_[start, changes.clip(start, stop), stop]
    exposures = np.diff(np.interp(edges, knots["position"], knots["exposure"]))
    likelihood = sites[(start <= positions) & (positions < stop)].sum() - exposures @ trees[:, 0]
    probes = start + (np.arange(PROBES) + 0.5) / PROBES * (stop - start)
    heights = trees[np.searchsorted(changes, probes, side="right"), 1]
    count = ((start < changes) & (changes < stop)).sum()
    return np.r_[likelihood, count, np.diff(edges) @ trees, heights]


def sample_args(
    problem: Problem, plan: Plan, run: Run, starts: Sequence[State] = ()
) -> list[list[Walk]]:
    """[chunk][chain]. `starts` may give each its first ARG, in that order."""
    chunks, legs = problem.chunks, _legs(problem, plan)
    batches = [
        range(len(chunks))[at : at + _CHUNKS_AT_ONCE]
        for at in range(0, len(chunks), _CHUNKS_AT_ONCE)
    ]
    total = len(chunks) * plan.chains * len(legs)
    done = itertools.chain.from_iterable(
        _walk_batch(problem, plan, own, legs, starts, run) for own in batches
    )
    latest = dict(run.track(done, total, "Threading"))
    return [[latest[index, chain] for chain in range(plan.chains)] for index in range(len(chunks))]


def _legs(problem: Problem, plan: Plan) -> list[range]:
    """The sweeps, cut by the job's size alone, so that any number of workers gives one result."""
    branches = 2 * problem.ancestry.haplotypes
    steps = max(_steps(chunk, problem.moves) for chunk in problem.chunks)
    length = math.ceil(_WORK_IN_A_LEG / (branches**2 * steps))
    return [range(plan.sweeps + 1)[at : at + length] for at in range(0, plan.sweeps + 1, length)]


def _steps(chunk: Chunk, moves: Moves) -> float:
    morgans = np.diff(chunk.recombination.morgans(np.array([chunk.start, chunk.stop])))[0]
    return 4 * morgans * moves.chances_per_morgan + chunk.sites.stop - chunk.sites.start + 10


def _walk_batch(
    problem: Problem,
    plan: Plan,
    indices: range,
    legs: Sequence[range],
    starts: Sequence[State],
    run: Run,
) -> Iterator[tuple[tuple[int, int], Walk]]:
    """After each leg of each chain, all that it has given so far."""
    individuals = problem.observation.leaf_individuals
    evidence = {index: problem.chunks[index].evidence(individuals) for index in indices}
    keys = list(itertools.product(indices, range(plan.chains)))
    fresh_starts: Sequence[State | None] = [None] * (len(problem.chunks) * plan.chains)
    first = starts or fresh_starts
    so_far: dict[tuple[int, int], Walk] = {}
    for sweeps in legs:
        paths = {key: checkpoint_path(run, "arg", *key, sweeps.start) for key in keys}
        stored = {key: _load(path) for key, path in paths.items()}
        if not sweeps.start and any(stored.values()):
            run.note("Threading: resuming the chains that were saved.")
        tasks = [
            Leg(
                evidence[index],
                problem.chunks[index].kept_within,
                problem.ancestry,
                problem.times,
                problem.moves,
                so_far[index, chain].states[-1]
                if sweeps.start
                else first[index * plan.chains + chain],
                sweeps,
                plan.sampled(chain),
                run.seed_for("continued" if starts else "arg", index, chain, sweeps.start),
            )
            for index, chain in keys
            if stored[index, chain] is None
        ]
        fresh = run.map(walk_leg, tasks, threads=True, ship=True)
        for key in keys:
            if (walk := stored[key]) is None:
                _save(walk := next(fresh), paths[key])
            so_far[key] = so_far[key].then(walk) if sweeps.start else walk
            yield key, so_far[key]
        next(fresh, None)


def _save(walk: Walk, path: Path) -> None:
    with staged(path) as temporary:
        save_states(temporary, walk.states, traces=walk.traces, failures=walk.failures)


def _load(path: Path) -> Walk | None:
    with contextlib.suppress(*UNREADABLE):
        states, more = load_states(path)
        return Walk(states, more["traces"], int(more["failures"]))
    return None
