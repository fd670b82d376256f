"""Exact counts of moves, from genealogies."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np
import tskit

from coalfit.data import Design, Genealogies, intervals
from coalfit.data.extents import Extent, by_region, find_extents, kept_in_region
from coalfit.data.genealogies import CLOCKS, own_metadata
from coalfit.data.tips import choose_tips
from coalfit.errors import CoalfitError
from coalfit_transitions import TransitionOptions
from coalfit_transitions.pairing import evenly_across, evenly_paired

BLOCKS = 50


class Runs(NamedTuple):
    """Stretches with one coalescence time, in order along the callable bases of all regions."""

    start: np.ndarray
    length: np.ndarray
    time: np.ndarray
    """NaN where a sample has no genealogy, or the lineages have not met."""
    joined: np.ndarray
    """Whether it follows the one before with no gap."""
    weight: float


@attrs.frozen(eq=False)
class Lineages:
    """The sets of sample nodes whose first coalescence is followed."""

    genealogies: Genealogies
    design: Design
    sets: dict[str, Sequence[Sequence[int]]]
    """Under the name of each population, or of two."""
    time_units: str

    @classmethod
    def of(cls, genealogies: Genealogies, options: TransitionOptions) -> Lineages:
        first_coalescence, most_pairs = options.first_coalescence, options.max_pairs
        tips = choose_tips(genealogies)
        design = Design(tips.samples, ())
        if len(set(design.populations)) < len(design.samples):
            raise CoalfitError(
                "The samples of one population differ in age. Select one age with --popmap."
            )
        members = [own.tolist() for own in np.split(tips.columns, design.haplotypes.cumsum()[:-1])]
        members = [own[:: 2 if options.pairs == "lines" else 1] for own in members]
        sets: dict[str, Sequence[Sequence[int]]] = {}
        for name, own in zip(design.populations, members, strict=True):
            count = min(len(own) // 2, most_pairs) if options.pairs == "within" else most_pairs
            if len(own) > 1:
                sets[name] = [own] if first_coalescence else evenly_paired(own)[:count]
        if (
            len(members) == len(sets) == 2
            and not first_coalescence
            and len({s.age for s in design.samples}) == 1
        ):
            sets["-".join(design.populations)] = evenly_across(*members)[:most_pairs]
        if not sets:
            raise CoalfitError("No population has two haplotypes. Group them with --popmap.")
        units = {ts.time_units for region in genealogies.regions for ts in region.samples}
        units = {"generations" if u in (tskit.TIME_UNITS_UNKNOWN, "ticks") else u for u in units}
        if len(units) > 1 or not units <= {"generations", *CLOCKS.values()}:
            raise CoalfitError(
                f"The genealogies give their times in {' and '.join(sorted(units))}. Date them all "
                "in generations."
            )
        return cls(genealogies, design, sets, units.pop())

    @property
    def are_inferred(self) -> bool:
        """Whether any are posterior samples, which lean to their prior."""
        regions = self.genealogies.regions
        return any(len(r.samples) > 1 or "prior" in own_metadata(r.samples[0]) for r in regions)

    @functools.cached_property
    def extents(self) -> list[Extent]:
        return find_extents(self.genealogies, None)

    def runs(self, columns: Sequence[int]) -> Iterator[Runs]:
        """Those of each tree sequence. Times count from the samples' age."""
        passed = 0
        for region, own in by_region(self.genealogies, self.extents):
            kept = kept_in_region(own)
            for ts in region.samples if len(kept) else ():
                simple = ts.simplify(ts.samples()[list(columns)], record_provenance=False)
                breaks = simple.breakpoints(as_array=True)
                edges = np.union1d(breaks, np.minimum(kept, breaks[-1]))
                part = np.searchsorted(kept.ravel(), edges[:-1], side="right")
                inside, left = part % 2 == 1, edges[:-1]
                # Where two chunks of an inferred ARG meet, the tree changes by no recombination.
                joins = np.isin(left, own_metadata(ts).get("prior", {}).get("joins", []))
                yield Runs(
                    passed + intervals.length_before(kept, left[inside]),
                    np.diff(edges)[inside],
                    _first_coalescence(simple, left[inside]),
                    (np.diff(part[inside], prepend=-1) == 0) & ~joins[inside],
                    1 / len(region.samples),
                )
            passed += intervals.total_length(kept)

    def mean_time(self) -> float:
        """Over the first set of each name."""
        runs = [own for sets in self.sets.values() for own in self.runs(sets[0])]
        time = sum(np.nansum(own.time * own.length) * own.weight for own in runs)
        if not time:
            raise CoalfitError(
                "No position with a genealogy of the samples is left. Check --callable, --exclude "
                "and --region."
            )
        return time / sum(own.length[~np.isnan(own.time)].sum() * own.weight for own in runs)

    def count_moves(self, edges: np.ndarray) -> np.ndarray:
        """[block, name, from, to], for the moves from each base to the next."""
        counts = np.zeros((BLOCKS, len(self.sets), len(edges), len(edges)))
        total = sum(intervals.total_length(e.kept) for e in self.extents)
        for index, sets in enumerate(self.sets.values()):
            for runs in (own for columns in sets for own in self.runs(columns)):
                known = ~np.isnan(runs.time)
                state = np.searchsorted(edges, runs.time, side="right") - 1
                block = (runs.start * BLOCKS / total).astype(int)
                stays = (block[known], state[known], state[known])
                np.add.at(counts[:, index], stays, (runs.length[known] - 1) * runs.weight)
                to = np.flatnonzero(runs.joined & known & np.roll(known, 1))
                np.add.at(counts[:, index], (block[to], state[to - 1], state[to]), runs.weight)
        return counts


def _first_coalescence(ts: tskit.TreeSequence, positions: np.ndarray) -> np.ndarray:
    """In a simplified tree sequence, it is the youngest parent of a sample."""
    first = np.full(len(positions), np.inf)
    for sample in ts.samples():
        own = np.flatnonzero(ts.edges_child == sample)
        own = own[np.argsort(ts.edges_left[own])]
        last = np.searchsorted(ts.edges_left[own], positions, side="right")
        covered = positions < np.r_[0, ts.edges_right[own]][last]
        time = np.r_[0, ts.nodes_time[ts.edges_parent[own]] - ts.nodes_time[sample]][last]
        first = np.minimum(first, np.where(covered, time, np.nan))
    return first
