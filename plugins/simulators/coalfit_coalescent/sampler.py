"""Simulates all the loci of a design, in a workspace that grows until they fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coalfit.data import Design, Loci
from coalfit.errors import CoalfitError
from coalfit.model import Draw
from coalfit.toolkit.epochs import EpochTable, epoch_table
from coalfit.toolkit.jit import inline, kernel
from coalfit_coalescent.genealogy import MAX_EVENTS, simulate_locus
from coalfit_coalescent.layout import (
    COUNT_BITS,
    POPULATIONS_PER_WORD,
    Schedule,
    Workspace,
    make_workspace,
)
from coalfit_coalescent.random_numbers import exponential
from coalfit_coalescent.schedule import make_schedule

MAX_SEGMENTS = 20_000_000
MAX_ALLELE_COUNTS = 200_000_000


class Job(NamedTuple):
    """One data set to simulate."""

    lengths: np.ndarray
    mutation_rates: np.ndarray
    recombination_rate: float


@kernel
def simulate_loci(table: EpochTable, job: Job, work: Workspace, offsets: np.ndarray) -> bool:
    """Fill the workspace's sites and each locus's offset. Returns whether all loci finished."""
    return _each_locus(make_schedule(table, True), job, work, offsets)


@inline
def _each_locus(schedule: Schedule, job: Job, work: Workspace, offsets: np.ndarray) -> bool:
    state = work.state[0]
    state.sites = offsets[0] = 0
    for cluster in range(len(work.occupancy)):
        work.occupancy[cluster] = 0
    state.mutation_gap = exponential(state)
    for locus in range(len(job.lengths)):
        state.length, state.mutation_rate = job.lengths[locus], job.mutation_rates[locus]
        if not simulate_locus(schedule, work, job.recombination_rate, None):
            return False
        offsets[locus + 1] = state.sites
    return True


@kernel
def unpack_counts(packed: np.ndarray, counts: np.ndarray) -> None:
    for population in range(len(counts)):
        word, place = divmod(population, POPULATIONS_PER_WORD)
        for site in range(counts.shape[1]):
            counts[population, site] = np.uint16(
                packed[word, site] >> np.uint64(COUNT_BITS * place)
            )


class LocusSampler:
    """Holds the workspace between draws. Its size never changes a result."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.haplotypes = int(design.haplotypes.sum())
        self.capacity = {
            "demes": 1,
            "lineages": 2 * self.haplotypes + 200,
            "segments": 4 * self.haplotypes + 20_000,
            "sites": min(50 * design.loci + 1000, 4_000_000),
        }
        self.work = self._allocate()

    def _allocate(self) -> Workspace:
        return make_workspace(self.haplotypes, len(self.design.samples), **self.capacity)

    def simulate(self, draw: Draw, rng: np.random.Generator) -> Loci:
        """One data set."""
        design = self.design
        table = epoch_table(draw.graph, draw.place(design))
        job = Job(
            design.length_array,
            draw.locus_mutation_rates(design, rng),
            draw.recombination_rate * design.spread,
        )
        if table.size.shape[1] > self.capacity["demes"]:
            self.capacity["demes"] = table.size.shape[1]
            self.work = self._allocate()
        offsets = np.empty(design.loci + 1, np.int64)
        seed = self.work.state["seed"] = rng.bit_generator.random_raw()
        while not simulate_loci(table, job, self.work, offsets):
            self._grow()
            self.work.state["seed"] = seed
        counts = np.empty((len(design.samples), offsets[-1]), np.uint16)
        unpack_counts(self.work.counts, counts)
        return Loci(design, offsets, self.work.positions[: offsets[-1]].copy(), counts)

    def _grow(self) -> None:
        state = self.work.state[0]
        needed = {
            "lineages": state.lineages + self.haplotypes,
            "segments": state.segments + self.haplotypes,
            "sites": state.sites,
        }
        full = [name for name, count in needed.items() if count >= self.capacity[name]]
        if "sites" in full and state.sites * len(self.design.samples) >= MAX_ALLELE_COUNTS:
            raise CoalfitError(
                f"one simulation has over {state.sites:,} variable sites. Check the mutation rate "
                "and the priors on sizes and times, or use fewer or shorter loci."
            )
        if not full or state.segments >= MAX_SEGMENTS:
            raise CoalfitError(
                f"one locus needs over {MAX_EVENTS:,} events or {MAX_SEGMENTS:,} segments. Check "
                "the recombination rate and the priors, or use shorter loci or --simulator msprime."
            )
        for name in full:
            self.capacity[name] *= 3
        self.work = self._allocate()
