"""Expected spectra, and their derivatives, as means over genealogies."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from coalfit.errors import CoalfitError
from coalfit.model import Draw
from coalfit.protocols import Expectation
from coalfit.toolkit.epochs import EpochTable, epoch_table
from coalfit.toolkit.jit import inline, kernel
from coalfit_coalescent import score
from coalfit_coalescent.branches import WEIGHT_SHIFT, Branches
from coalfit_coalescent.genealogy import MAX_EVENTS, simulate_locus
from coalfit_coalescent.layout import CLOCK, Schedule, Workspace, make_workspace
from coalfit_coalescent.schedule import make_schedule
from coalfit_sfs.cells import Cells
from coalfit_sfs.spectra import groups_of

EVENTS_PER_HAPLOTYPE = 15
"""A batch ends early if its genealogies average more, so that no history takes very long."""
SECONDS_PER_EVENT = 3e-8


@kernel
def sum_genealogies(
    table: EpochTable,
    codes: np.ndarray,
    work: Workspace,
    branches: Branches,
    count: int,
) -> int:
    """Returns how many were summed. Any `codes` replace the samples' packed counts."""
    # The score needs each migration event, so none may be hidden.
    schedule = make_schedule(table, len(branches.score.value) == 0)
    for index in range(len(schedule.samples) if len(codes) else 0):
        schedule.samples[index].word = 0
        schedule.samples[index].packed = codes[table.sample_population[index]]
    return _each_genealogy(schedule, work, branches, count)


@inline
def _each_genealogy(schedule: Schedule, work: Workspace, branches: Branches, count: int) -> int:
    clock, done = branches.clock[0], 0
    budget = count * EVENTS_PER_HAPLOTYPE * (work.state[0].haplotypes + 20)
    while done < count and clock.events < budget:
        clock.time = 0.0
        score.clear(branches.score)
        if not simulate_locus(schedule, work, 0.0, branches):
            return 0
        done += 1
    return done


class BranchSampler:
    """One history and its neighbours, prepared for any number of batches."""

    def __init__(self, draw: Draw, nudged: Sequence[Draw], cells: Cells) -> None:
        design = cells.design
        self.cells, self.table = cells, epoch_table(draw.graph, draw.place(design))
        tables = [epoch_table(other.graph, other.place(design)) for other in nudged]
        self.parameters = len(tables)
        self.score = score.make_score(self.table, tables)

        populations, width = len(design.samples), cells.shape[-1]
        self.pair_slots = np.diag(np.arange(populations) * width)
        if cells.pairwise:
            pairs = np.array(groups_of(populations, True))
            self.pair_slots[tuple(pairs.T)] = (populations + np.arange(len(pairs)) * width) * width
            self.codes, self.slots = np.zeros(0, np.uint64), np.zeros(0, np.int32)
            self.slot_count = (populations + len(pairs) * width) * width
        else:
            self.codes = np.cumprod([1, *cells.shape[:0:-1]], dtype=np.uint64)[::-1].copy()
            self.codes[cells.ascertained] += 1 << WEIGHT_SHIFT
            self.slots, self.slot_count = cells.rows, cells.row_count

    def __call__(self, effort: int, seed: np.random.SeedSequence) -> Expectation:
        cells, lanes = self.cells, self.score.value.shape
        haplotypes = cells.design.haplotypes
        total, populations = int(haplotypes.sum()), len(haplotypes)
        work = make_workspace(
            total,
            populations if cells.pairwise else 1,
            self.table.size.shape[1],
            total,
            total + 1,
            1,
        )
        work.state["seed"], work.state["length"] = seed.generate_state(1, np.uint64), 1
        branches = Branches(
            clock=np.zeros(1, CLOCK),
            score=score.Score(self.score.slopes, *map(np.zeros_like, self.score[1:])),
            births=np.zeros((total + 1, *lanes)),
            lengths=np.zeros(self.slot_count),
            derivatives=np.zeros((self.slot_count, *lanes)),
            slots=self.slots,
            pair_slots=self.pair_slots,
            pair_width=cells.shape[-1],
            carriers=np.zeros((populations, 2), np.uint32),
            ascertained=cells.ascertained,
            weights=cells.weights,
        )
        count = sum_genealogies(self.table, self.codes, work, branches, effort)
        if not count:
            raise CoalfitError(
                f"one genealogy needs over {MAX_EVENTS:,} events. Narrow the priors on migration "
                "rates and times."
            )
        values, changes = branches.lengths, branches.derivatives.reshape(self.slot_count, -1)
        changes = changes[:, : self.parameters]
        if cells.pairwise:
            gather = _rows_from_slots(cells)
            values, changes = np.maximum(gather @ values, 0), gather @ changes
        seconds = int(branches.clock[0]["events"]) * SECONDS_PER_EVENT * (1 + 2 * cells.pairwise)
        return Expectation(values / count, changes / count, seconds, count)


@functools.lru_cache(maxsize=4)
def _rows_from_slots(cells: Cells) -> sparse.csr_array:
    """A pair's cell (i, 0) is the first population's margin at i, less the cells (i, j > 0)."""
    populations, width = len(cells.design.samples), cells.shape[-1]
    pair, i, j = (axis.ravel() for axis in np.indices(cells.shape))
    first, second = np.array(groups_of(populations, True))[pair].T
    rows, slot = cells.rows.reshape(cells.shape), populations * width + np.arange(len(pair))
    inside = (i > 0) & (j > 0)
    terms = [
        (inside, cells.rows, slot, 1.0),
        (inside, rows[pair, i, 0], slot, -1.0),
        (inside, rows[pair, 0, j], slot, -1.0),
        ((i > 0) & (j == 0), cells.rows, first * width + i, 1.0),
        ((i == 0) & (j > 0), cells.rows, second * width + j, 1.0),
    ]
    shape = cells.row_count, populations * width + len(pair)
    return sum(
        sparse.csr_array((np.full(where.sum(), sign), (row[where], column[where])), shape)
        for where, row, column, sign in terms
    )
