"""The chance of a site's alleles on a local tree, by Felsenstein's pruning.

Each branch that changes the allele costs its expected number of mutations. The chance of no other
mutation is the same as at an invariant base, and is counted with those. So a site that fits no
tree takes several mutations, and is merely improbable.
"""

import numpy as np

from coalfit.toolkit.jit import Int, Records, inline
from coalfit_arg.kernels.layout import NONE, Evidence, Grid


@inline
def prune_alleles(
    tree: Records,
    order: np.ndarray,
    nodes: Int,
    messages: Records,
    grid: Grid,
    evidence: Evidence,
    site: Int,
) -> None:
    """Fill in `below` and `sent` for the first `nodes` of `order`, which lists parents first."""
    rate = evidence.sites[site].rate
    for index in range(nodes - 1, -1, -1):
        number = order[index]
        node, own = tree[number], messages[number]
        if node.left == NONE:
            allele = evidence.alleles[site, number]
            zero, one = 1.0 * (allele != 1), 1.0 * (allele != 0)
        else:
            left, right = messages[node.left], messages[node.right]
            zero, one = left.sent_0 * right.sent_0, left.sent_1 * right.sent_1
        mutations = 0.0
        if node.parent != NONE:
            mutations = rate * grid.points[node.time].length[tree[node.parent].time]
        own.below_0, own.below_1, own.mutations = zero, one, mutations
        own.sent_0, own.sent_1 = zero + mutations * one, one + mutations * zero


@inline
def root_chance(messages: Records, root: Int, evidence: Evidence, site: Int) -> float:
    """The chance of the alleles below the root, once they are pruned."""
    own, ancestral = messages[root], evidence.sites[site].ancestral
    own.above_0, own.above_1 = ancestral, 1 - ancestral
    return own.below_0 * own.above_0 + own.below_1 * own.above_1


@inline
def spread_alleles(tree: Records, order: np.ndarray, nodes: Int, messages: Records) -> None:
    """Fill in `above`, after `root_chance`. Siblings stand side by side in `order`."""
    for index in range(1, nodes, 2):
        left, right = messages[order[index]], messages[order[index + 1]]
        parent = messages[tree[order[index]].parent]
        zero = parent.above_0 + parent.mutations * parent.above_1
        one = parent.above_1 + parent.mutations * parent.above_0
        left.above_0, left.above_1 = zero * right.sent_0, one * right.sent_1
        right.above_0, right.above_1 = zero * left.sent_0, one * left.sent_1


@inline
def has_two_phases(evidence: Evidence, site: Int, first: Int, second: Int) -> bool:
    alleles = evidence.alleles
    return bool(evidence.unphased[site, first]) and alleles[site, first] != alleles[site, second]


@inline
def swap_phase(evidence: Evidence, site: Int, first: Int, second: Int) -> None:
    alleles = evidence.alleles
    alleles[site, first], alleles[site, second] = alleles[site, second], alleles[site, first]
