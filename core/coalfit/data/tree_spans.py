"""The positions at which a tree sequence says something."""

import numpy as np
import tskit

from coalfit.data import intervals
from coalfit.data.genealogies import own_metadata


def with_trees(ts: tskit.TreeSequence) -> np.ndarray:
    """The bases that some edge touches: all but empty flanks and gaps."""
    left = np.floor(ts.edges_left[ts.indexes_edge_insertion_order]).astype(np.int64)
    right = np.ceil(ts.edges_right[ts.indexes_edge_removal_order]).astype(np.int64)
    # With both in order, a gap is where as many edges have ended as have begun.
    gap = np.flatnonzero(left[1:] > right[:-1])
    return np.column_stack([np.r_[left[:1], left[gap + 1]], np.r_[right[gap], right[-1:]]])


def with_genotypes(ts: tskit.TreeSequence, nodes: np.ndarray) -> np.ndarray:
    """The bases that were called, and at which none of these sample nodes is isolated."""
    stride = int(ts.sequence_length) + 2
    shift = np.full(ts.num_nodes, -1)
    shift[nodes] = np.arange(len(nodes)) * stride
    spans = np.column_stack([np.floor(ts.edges_left), np.ceil(ts.edges_right)]).astype(np.int64)
    ends = shift[ts.edges_child], shift[ts.edges_parent]
    # Each node's spans are laid on a stretch of their own, so that one union serves all nodes.
    attached = intervals.union(*(spans[at >= 0] + at[at >= 0, None] for at in ends))
    left, right = np.sort(attached % stride, axis=0).T
    whole = intervals.union(
        np.column_stack([left[len(nodes) - 1 :], right[: max(len(right) - len(nodes) + 1, 0)]])
    )
    stated = stated_callable(ts)
    return whole if stated is None else intervals.intersect(whole, stated)


def stated_callable(ts: tskit.TreeSequence) -> np.ndarray | None:
    """Where the genotypes behind inferred trees were called, if that is recorded."""
    rows = own_metadata(ts).get("callable")
    return None if rows is None else intervals.union(np.array(rows, np.int64).reshape(-1, 2))
