"""The posterior of a tiny ARG, by brute force."""

import functools
import itertools
import math
from collections import Counter

import numpy as np


class Enumeration:
    """The stated posterior, by listing every tree and recombination. It shares no kernel's code.

    A tree is a leaf's number, or (point, frozenset of two trees).
    """

    def __init__(self, ancestry, times):
        grid, count = times.tabulated(ancestry), len(times.points)
        self.weight, self.hazard = (grid.populations[n].astype(float) for n in ("weight", "hazard"))
        self.together, self.points = grid.pairs["together"] > 0, range(count)
        self.times, self.tied = times.points, (times.highs - times.lows) / 3
        self.populations = ancestry.leaf_populations
        self.leaf_points = np.searchsorted(times.points, ancestry.ages)[self.populations]
        self.trees = [0]
        for leaf in range(1, ancestry.haplotypes):
            self.trees = [new for tree in self.trees for new, *_ in self.graftings(tree, leaf)]

    def point(self, tree):
        return tree[0] if isinstance(tree, tuple) else self.leaf_points[tree]

    @functools.cache  # noqa: B019
    def clade(self, tree):
        return frozenset().union(*map(self.clade, tree[1])) if isinstance(tree, tuple) else {tree}

    def population(self, tree):
        return self.populations[min(self.clade(tree))]

    def branches(self, tree, end=math.inf):
        yield tree, end
        for child in tree[1] if isinstance(tree, tuple) else ():
            yield from self.branches(child, tree[0])

    def replaced(self, tree, old, new):
        if tree == old or not isinstance(tree, tuple):
            return new if tree == old else tree
        return tree[0], frozenset(self.replaced(child, old, new) for child in tree[1])

    def graftings(self, tree, piece):
        own = self.population(piece)
        for host, end in self.branches(tree):
            for k in self.points:
                possible = self.together[own, self.population(host), k] and self.weight[own, k]
                if possible and max(self.point(host), self.point(piece)) <= k <= end:
                    tie = 0.5 if k in (self.point(host), end) else 1
                    yield self.replaced(tree, host, (k, frozenset([host, piece]))), k, tie

    @functools.cache  # noqa: B019
    def lineages(self, tree, own, step):
        if step >= len(self.points):
            return 1
        return sum(
            self.point(node) < step <= end and self.together[own, self.population(node), step]
            for node, end in self.branches(tree)
        )

    @functools.cache  # noqa: B019
    def floating(self, tree, node, end, point):
        own, mass = self.population(node), 0.0
        for step in range(self.point(node) + 1, point + 1):
            hazard = self.lineages(tree, own, step) * self.hazard[own, step]
            duration = self.times[step] - self.times[step - 1]
            mass = (
                mass * math.exp(-hazard) - (step <= end) * duration * math.expm1(-hazard) / hazard
            )
        return mass

    def recombinations(self, tree):
        """The cut clade, the new tree and the rate."""
        for parent in (node for node, _ in self.branches(tree) if isinstance(node, tuple)):
            for node, sibling in itertools.permutations(parent[1]):
                for new, k, tie in self.graftings(self.replaced(tree, parent, sibling), node):
                    rate = self.weight[self.population(node), k] * tie
                    if new != tree and k > self.point(node) < parent[0]:
                        yield (
                            frozenset(self.clade(node)),
                            new,
                            rate * self.floating(tree, node, parent[0], k),
                        )

    def change_rate(self, tree):
        rate = 0.0
        for node, end in list(self.branches(tree))[1:]:
            own = self.population(node)
            for k in self.points[self.point(node) + 1 :]:
                hosts = (self.lineages(tree, own, k) + self.lineages(tree, own, k + 1)) / 2
                idle = 1.5 if k == end else k < end
                rate += self.weight[own, k] * self.floating(tree, node, end, k) * (hosts - idle)
        return rate

    def prior(self, tree):
        weight = 1.0
        for node, end in self.branches(tree):
            own = self.population(node)
            if isinstance(node, tuple):
                weight *= self.weight[own, node[0]] * (0.5 if node[0] == end else 1)
            for step in self.points[self.point(node) + 1 : min(end + 1, len(self.points))]:
                weight *= math.exp(
                    -(self.lineages(tree, own, step) - 1) / 2 * self.hazard[own, step]
                )
        return weight

    def length(self, tree):
        edges = list(self.branches(tree))[1:]
        return sum(self.times[end] - self.times[self.point(node)] for node, end in edges)

    def chance(self, tree, alleles, rate, ancestral):
        """By listing the alleles of all nodes."""
        nodes = [node for node, _ in self.branches(tree)]
        choices = [
            (0, 1) if isinstance(n, tuple) or alleles[n] < 0 else (alleles[n],) for n in nodes
        ]
        total = 0.0
        for states in itertools.product(*choices):
            state = dict(zip(nodes, states, strict=True))
            weight = 1 - ancestral if state[tree] else ancestral
            for parent in (node for node in nodes if isinstance(node, tuple)):
                for child in (child for child in parent[1] if state[child] != state[parent]):
                    length = self.times[parent[0]] - self.times[self.point(child)]
                    weight *= rate * (length or self.tied[parent[0]])
            total += weight
        return total

    def likelihood(self, tree, evidence, base):
        knot = evidence.knots[base]
        weight = math.exp(-knot.mutation_rate * self.length(tree))
        weight *= math.exp(-knot.recombination_rate * self.change_rate(tree))
        for site, alleles, flags in zip(*evidence[:3], strict=True):
            if site.position == base:
                phases = {tuple(own) for own in self.phases(alleles, np.flatnonzero(flags))}
                chance = sum(self.chance(tree, own, site.rate, site.ancestral) for own in phases)
                weight *= chance if site.varies else (chance / site.ancestral) ** site.copies
        return weight

    def phases(self, alleles, open_leaves):
        for order in itertools.permutations(open_leaves):
            own = alleles.copy()
            own[open_leaves] = alleles[list(order)]
            yield own

    def posterior(self, evidence):
        """For each boundary between bases, the chance of (tree, cut clade or None, next tree)."""
        moves = [(tree, *move) for tree in self.trees for move in self.recombinations(tree)]
        bases = range(len(evidence.knots) - 1)
        local = [{tree: self.likelihood(tree, evidence, b) for tree in self.trees} for b in bases]
        links = [
            {(tree, None, tree): 1.0 for tree in self.trees}
            | {move[:3]: move[3] * evidence.knots[base].recombination_rate for move in moves}
            for base in bases[:-1]
        ]
        forward = [{tree: self.prior(tree) * local[0][tree] for tree in self.trees}]
        backward = [local[-1]]
        for base in bases[:-1]:
            ahead, behind = Counter(), Counter()
            for (tree, _, new), rate in links[base].items():
                ahead[new] += forward[-1][tree] * rate * local[base + 1][new]
            for (tree, _, new), rate in links[-1 - base].items():
                behind[tree] += local[-2 - base][tree] * rate * backward[0][new]
            forward, backward = [*forward, ahead], [behind, *backward]
        whole = sum(forward[-1].values())
        return [
            {
                key: forward[b][key[0]] * rate * backward[b + 1][key[2]] / whole
                for key, rate in links[b].items()
            }
            for b in bases[:-1]
        ]
