"""The branches of simulated trees, one to a locus."""

import numpy as np

from coalfit.data import Design, Genealogies
from coalfit.toolkit.jit import kernel


def branches_of(genealogies: Genealogies, design: Design) -> tuple[np.ndarray, np.ndarray]:
    """The descendants [population, branch] and the length of every branch."""
    population = np.repeat(np.arange(len(design.samples)), design.haplotypes)
    counts, lengths = [], []
    for ts in (region.samples[0] for region in genealogies.regions):
        parents, children = ts.edges_parent, ts.edges_child
        below = np.zeros((ts.num_nodes, len(design.samples)), np.int32)
        below[ts.samples(), population] = 1
        _add_upward(below, parents, children)
        counts.append(below[children])
        lengths.append(ts.nodes_time[parents] - ts.nodes_time[children])
    return np.concatenate(counts).T, np.concatenate(lengths)


@kernel
def _add_upward(below: np.ndarray, parents: np.ndarray, children: np.ndarray) -> None:
    """tskit sorts edges by their parent's time, so each child is complete before it is added."""
    for edge in range(len(parents)):
        for population in range(below.shape[1]):
            below[parents[edge], population] += below[children[edge], population]
