"""The records that the kernels share.

Times are points of the grid. Step k is the time between points k − 1 and k. A branch bears the
number of the node below it, and leaves come first. Positions count from the start of a chunk.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from coalfit.toolkit.jit import Records, record

NONE = -1

NODE = record(
    parent=np.int32,
    left=np.int32,
    right=np.int32,
    time=np.int32,
    population=np.int32,  # Any sampled population whose ancestors were in the node's deme.
)
EVENT = record(
    position=np.int64,  # The first base of the new tree.
    cut=np.int32,  # This branch leaves its parent, which goes with it,
    target=np.int32,  # and joins this one
    time=np.int32,
)
SITE = record(
    position=np.int64,
    rate=np.float64,  # Of mutation.
    copies=np.float64,  # The bases that it stands for: several only if it is invariant.
    ancestral=np.float64,  # The chance that the root has allele 0.
    varies=np.bool_,  # If not, it is listed for its missing calls, and the rest are 0.
)
KNOT = record(
    position=np.int64,
    morgans=np.float64,  # Summed over the bases before it.
    exposure=np.float64,  # The mutation rate, summed over the callable bases before it.
    recombination_rate=np.float64,  # Up to the next knot.
    mutation_rate=np.float64,
)
STEP = record(
    position=np.int64,
    morgans=np.float64,
    exposure=np.float64,
    weight=np.float64,  # Of a recombination on the thread here. It is 0 where the forest changes.
    cut=np.int32,  # The forest's change,
    target=np.int32,
    time=np.int32,
    sibling=np.int32,  # and what undoes it.
    old_time=np.int32,
    old_top=np.int32,
    old_root=np.int32,
    spare=np.int32,  # The number of the node that the change moves.
    branch=np.int32,  # The state that the traceback gave the thread, from here on.
    point=np.int32,
    by_sibling=np.int32,  # Whether it came by a cut of the branch that the thread joins.
)
CURSOR = record(
    top=np.int64,  # The node from which the thread hangs.
    root=np.int64,  # That of the main tree.
    hook=np.int64,  # The number left over for the thread's parent.
    main=np.int64,  # `Work.order` lists this many nodes of the main tree,
    nodes=np.int64,  # and then the subtree's, up to this many.
    hosts=np.int64,
    scale=np.float64,  # What normalises the forward weights.
    site=np.int64,
    knot=np.int64,  # That of the last step,
    site_knot=np.int64,  # and of the last site.
    event=np.int64,  # The next of the old ARG.
    chance=np.int64,
    first_leaf=np.int64,  # The two haplotypes whose phase is summed over.
    second_leaf=np.int64,
)
MESSAGE = record(
    below_0=np.float64,  # The chance of the alleles below a node, if it has allele 0.
    below_1=np.float64,
    sent_0=np.float64,  # The same, if its parent has.
    sent_1=np.float64,
    above_0=np.float64,  # The chance of all other alleles, and of allele 0 in its parent.
    above_1=np.float64,
    mutations=np.float64,  # Expected on its branch.
)


class Arg(NamedTuple):
    """The first local tree, and the `used[0]` events that change it along the chunk."""

    first: Records
    events: Records
    used: np.ndarray


class Evidence(NamedTuple):
    """A chunk's data. Its last knot marks its end."""

    sites: Records
    alleles: np.ndarray
    """int8 [site, haplotype]. The chain swaps those of unphased individuals."""
    unphased: np.ndarray
    """bool [site, haplotype]"""
    individuals: np.ndarray
    """[haplotype, 2]: the range of the haplotypes of its individual."""
    knots: Records


class Grid(NamedTuple):
    """The time grid and the prior on it, as profiles. `grid_arrays` lists their fields."""

    axis: Records
    points: Records
    """One more than a profile has: the last stands for the end of the root's branch."""
    populations: Records
    pairs: Records


class Moves(NamedTuple):
    """Settings that change how fast the chain mixes, and not what it converges to."""

    chances_per_morgan: float
    stay_below: float


class Work(NamedTuple):
    """Scratch space. `work_arrays` lists the fields."""

    cursor: Records
    old: Records
    """The local tree of the ARG that is being replaced."""
    new: Records
    forest: Records
    to_forest: np.ndarray
    """Each node's number in `forest`, by its number in `old`."""
    to_new: np.ndarray
    order: np.ndarray
    hosts: np.ndarray
    """The branches that the thread may join."""
    chances: np.ndarray
    steps: Records
    thread: Records
    populations: Records
    branches: Records
    messages: Records
    at_chances: Records
    at_changes: Records


def profiles(width: int, shape: Any, *names: str, **others: Any) -> Records:
    """Zeroed records of profiles, which start on cache lines."""
    fields = record(**dict.fromkeys(names, (np.float32, width)), **others)
    size = -(-fields.itemsize // 64) * 64
    layout = {"names": fields.names, "formats": [fields[name] for name in fields.names or ()]}
    dtype = np.dtype((np.record, np.dtype({**layout, "itemsize": size}, align=True)))  # type: ignore
    length = size * math.prod(np.atleast_1d(shape).tolist())
    memory = np.zeros(length + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + length].view(dtype).reshape(shape)


def grid_arrays(width: int, populations: int) -> Grid:
    return Grid(
        axis=profiles(width, 1, "times", "durations", "last"),
        # Flags for the points above this one and for itself, and a branch's length to each.
        points=profiles(width, width + 1, "above", "only", "length"),
        # A pair's hazard of coalescing in each step, and the weight of doing so at each point.
        populations=profiles(width, populations, "hazard", "weight"),
        # Flags for the steps in which two populations' ancestors share a deme.
        pairs=profiles(width, (populations, populations), "together"),
    )


def work_arrays(grid: Grid, nodes: int, events: int, chances: int) -> Work:
    """For an ARG of up to that many events, and a thread with that many chances to recombine."""
    width, populations = len(grid.points) - 1, len(grid.populations)
    passage = "decay", "gain", "threaded_decay", "threaded_gain"
    return Work(
        cursor=np.zeros(1, CURSOR),
        old=np.zeros(nodes, NODE),
        new=np.zeros(nodes, NODE),
        forest=np.zeros(nodes, NODE),
        to_forest=np.zeros(nodes, np.int32),
        to_new=np.zeros(nodes, np.int32),
        order=np.zeros(nodes + 2, np.int32),
        hosts=np.zeros(nodes, np.int32),
        chances=np.zeros(chances + 1, np.int64),
        steps=np.zeros(events + chances + 1, STEP),
        thread=profiles(width, 1, "floating", "change_rate", "length", "draws"),
        populations=profiles(width, populations, "branches", *passage),
        branches=profiles(
            width, nodes, "forward", "floating", "change_rate", "joining", "rejoining", "draws"
        ),
        messages=np.zeros((2, nodes), MESSAGE),
        at_chances=profiles(width, (events + chances, nodes), "before", "inflow"),
        at_changes=profiles(width, events, "lower", "upper", "left_behind", "carried", "joined"),
    )
