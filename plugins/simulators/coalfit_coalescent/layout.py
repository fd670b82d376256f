"""The records that the kernels share. Times are in generations, and rates per generation."""

from typing import NamedTuple

import numpy as np

from coalfit.toolkit.jit import Records, record

UNCERTAIN = 2**32 - 1

EPOCH = record(
    start=np.float64,
    step=np.float64,  # The time that the ladder's lowest rung spans.
    steps_per_generation=np.float64,
    coalescences=np.float64,  # Roughly how many it will see.
    mixed_steps=np.int64,  # After this many steps, a lineage has forgotten where it was.
    clusters=np.uint32,
    slots=np.uint32,  # The hidden demes that are not forgetful.
    ladder=np.uint32,  # The index of its ladder, if it has slots.
    levels=np.uint32,
    regroups=np.bool_,  # Whether lineages may change cluster at its start.
    hides=np.bool_,  # Whether some cluster has several demes.
    has_moves=np.bool_,
    has_samples=np.bool_,
)
STAGE = record(
    end=np.float64,
    lone_growth=np.float64,  # If one growing deme holds all lineages, its rate. It needs no bound.
    final_pair_rate=np.float64,  # That deme's coalescence rate at the end.
    epoch=np.uint32,
    opens_epoch=np.bool_,
)
DEME = record(
    coalescence_rate=np.float64,  # For one pair, at the epoch's start.
    log_coalescence_rate=np.float64,
    growth=np.float64,
    exit_rate=np.float64,  # Of migration to other clusters.
    hop_rate=np.float64,  # Of migration within its cluster.
    cluster=np.uint32,
    destination=np.uint32,  # Where its lineages go at the epoch's start, or UNCERTAIN.
    slot=np.uint32,  # Its row in the ladder.
    forgetful=np.bool_,  # Whether a hop, which may be to itself, ends alike from all its cluster.
)
CLUSTER = record(
    coalescence_bound=np.float64,  # For one pair, over the cluster's demes and the whole stage.
    log_coalescence_bound=np.float64,
    exit_bound=np.float64,
    hidden=np.bool_,  # Whether it has several demes.
    thinned=np.bool_,  # Whether a proposed coalescence may be rejected.
)
SAMPLE = record(
    packed=np.uint64,  # A count of one for its population, in that word of the descendants.
    word=np.uint32,
    epoch=np.uint32,
    deme=np.uint32,
    haplotypes=np.uint32,
)

POPULATIONS_PER_WORD = 4
COUNT_BITS = 16

SEGMENT = record(
    birth=np.float64,  # When its set of descendants formed.
    descendants=np.uint64,  # How many there are in each of the first populations, packed.
    haplotypes=np.uint32,  # How many there are in all.
    clade=np.uint32,  # Names that set, and gives its row of further descendants.
    left=np.uint32,
    right=np.uint32,
    next=np.uint32,  # 0 ends the list.
)
LINEAGE = record(
    located=np.float64,  # When it was last known to be in `deme`.
    deme=np.uint32,
    head=np.uint32,
    left=np.uint32,
    right=np.uint32,
)
CLOCK = record(time=np.float64, events=np.int64)
STATE = record(
    seed=np.uint64,
    length=np.uint32,  # Of this locus.
    mutation_rate=np.float64,  # Per base.
    mutation_gap=np.float64,  # The expected mutations left before the next one occurs.
    links=np.int64,  # The places, over all lineages, where a crossover would split one.
    lineages=np.int64,
    haplotypes=np.int64,
    segments=np.int64,
    sites=np.int64,
)


class Schedule(NamedTuple):
    """A history, prepared for simulation. A stage is an epoch, or a part of one with growth."""

    epochs: Records
    stages: Records
    samples: Records
    demes: Records
    """[epoch, deme]"""
    clusters: Records
    """[stage, cluster]"""
    moves: np.ndarray
    """[epoch, deme, deme], cumulative along the last axis, as are the next three."""
    exits: np.ndarray
    hops: np.ndarray
    ladders: np.ndarray
    """[ladder, level, digit, slot, slot]: exp(Q · step · digit · RADIX^level)."""
    deme_in_slot: np.ndarray
    """[epoch, slot]"""


class Workspace(NamedTuple):
    """The memory of one locus in progress, and the sites of those before it."""

    state: Records
    """One STATE."""
    lineages: Records
    """[cluster, lineage], and a last row for regrouping."""
    occupancy: np.ndarray
    """How many lineages each cluster holds."""
    rates: np.ndarray
    """The cumulative rates of the possible events."""
    segments: Records
    further_descendants: np.ndarray
    """[clade, word]: packed counts for the populations that do not fit in a segment."""
    positions: np.ndarray
    counts: np.ndarray
    """[word, site], packed."""


def make_workspace(
    haplotypes: int, populations: int, demes: int, lineages: int, segments: int, sites: int
) -> Workspace:
    words = -(-populations // POPULATIONS_PER_WORD)
    state = np.zeros(1, STATE)
    state["haplotypes"] = haplotypes
    return Workspace(
        state=state,
        lineages=np.empty((demes + 1, lineages), LINEAGE),
        occupancy=np.zeros(demes + 1, np.uint32),
        rates=np.zeros(2 * demes),
        segments=np.empty(segments, SEGMENT),
        further_descendants=np.empty((segments, words - 1), np.uint64),
        positions=np.empty(sites, np.uint32),
        counts=np.empty((words, sites), np.uint64),
    )
