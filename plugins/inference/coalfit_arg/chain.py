"""One Markov chain on the ARG of one chunk."""

from __future__ import annotations

import math

import numpy as np

from coalfit_arg.kernels.layout import EVENT, NODE, NONE, Arg, Evidence, Moves, work_arrays
from coalfit_arg.kernels.measuring import measure_trees
from coalfit_arg.kernels.threading import rethread
from coalfit_arg.prior import Ancestry
from coalfit_arg.time_grid import TimeGrid

SUBTREES = -1
"""Stands in a list of leaves for a step that rethreads internal branches."""


class Chain:
    """It starts with the first leaf alone. It changes the phase of `evidence` as it goes."""

    def __init__(
        self,
        evidence: Evidence,
        ancestry: Ancestry,
        times: TimeGrid,
        moves: Moves,
        rng: np.random.Generator,
    ) -> None:
        self.evidence, self.times, self.moves, self.rng = evidence, times, moves, rng
        self.grid, self.leaves = times.tabulated(ancestry), ancestry.haplotypes
        self.failures = 0
        first = np.zeros(2 * self.leaves - 1, NODE)
        first["parent"] = first["left"] = first["right"] = NONE
        populations = first["population"][: self.leaves] = ancestry.leaf_populations
        first["time"][: self.leaves] = np.searchsorted(times.points, ancestry.ages)[populations]
        self.adopt(first, np.zeros(0, EVENT))

    @property
    def events(self) -> np.ndarray:
        return self.arg.events[: self.arg.used[0]]

    def adopt(self, first: np.ndarray, events: np.ndarray) -> None:
        """Go on from this ARG, with room for it to grow."""
        expected = self.evidence.knots[-1]["morgans"] * self.moves.chances_per_morgan
        chances, room = int(expected + 10 * math.sqrt(expected) + 10), 2 * len(events) + 100
        self.work = work_arrays(self.grid, len(first), room, chances)
        self.arg, self._fresh = (
            Arg(first.copy(), np.zeros(room + chances + 1, EVENT), np.array([len(events)]))
            for _ in range(2)
        )
        self.arg.events[: len(events)] = events

    def rethread(self, leaves: np.ndarray) -> None:
        """A Gibbs step for each of these."""
        while len(leaves):
            fixed = self.evidence, self.grid, self.work, self.moves
            done, failed = rethread(self.arg, self._fresh, *fixed, leaves, self.rng)
            leaves, self.failures = leaves[done:], self.failures + failed
            if len(leaves):
                self.adopt(self.arg.first, self.events)

    def add_leaf(self, leaf: int) -> None:
        """Hang it from above every root, and thread it from there."""
        tree, root = self.arg.first, 0
        while tree[root]["parent"] != NONE:
            root = tree[root]["parent"]
        hook = self.leaves + leaf - 1
        tree[hook] = NONE, leaf, root, len(self.times.points) - 1, tree[leaf]["population"]
        tree["parent"][[leaf, root]] = hook
        self.rethread(np.array([leaf]))

    def thread_sequentially(self) -> None:
        """The first ARG."""
        for leaf in range(1, self.leaves):
            self.add_leaf(leaf)

    def measure(self) -> tuple[np.ndarray, np.ndarray]:
        """The branch length and height of each local tree, and the log chance of each site."""
        trees, sites = np.empty((len(self.events) + 1, 2)), np.empty(len(self.evidence.sites))
        measure_trees(self.arg, self.evidence, self.grid, self.work, trees, sites)
        return trees, sites
