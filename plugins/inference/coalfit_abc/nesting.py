"""Many designs from one simulation.

The first loci of a data set, the first bases of each locus and the first haplotypes of each
sample are themselves exact simulations of the smaller design. So one simulation, with each
population's sample split into groups at the sizes wanted, serves a whole grid.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from coalfit.data import Design, Loci, Summary
from coalfit.flags import Sample
from coalfit.options import option, settings_of
from coalfit.protocols import SummaryStatistic
from coalfit.toolkit.jit import kernel


def enclosing_design(designs: Sequence[Design]) -> Design:
    """The smallest design of which all these are parts."""
    sizes: dict[tuple[str, float | None], set[int]] = {}
    for sample in (sample for design in designs for sample in design.samples):
        sizes.setdefault((sample.population, sample.age), {0}).add(sample.haplotypes)
    groups = [
        Sample(population, larger - smaller, age)
        for (population, age), own in sizes.items()
        for smaller, larger in itertools.pairwise(sorted(own))
    ]
    lengths = itertools.zip_longest(*(design.lengths for design in designs), fillvalue=0)
    return Design(groups, map(max, lengths))


@attrs.frozen
class Part:
    """A design within the enclosing one, and the statistics bound to it."""

    design: Design
    statistics: Sequence[SummaryStatistic]
    members: np.ndarray
    """[population, group]: whether the group belongs to that sample."""

    @classmethod
    def of(cls, design: Design, statistics: Sequence[SummaryStatistic], example: Loci) -> Part:
        """The statistics are bound to this design's part of an example of the whole."""
        members, whole = [], example.design
        for sample in design.samples:
            alike = [
                (g.population, g.age) == (sample.population, sample.age) for g in whole.samples
            ]
            members.append(alike & (np.cumsum(whole.haplotypes * alike) <= sample.haplotypes))
        own = cls(design, (), np.array(members)).cut_from(example)
        return cls(design, [statistic.bind(own) for statistic in statistics], np.array(members))

    def cut_from(self, whole: Loci) -> Loci:
        design, sites = self.design, whole.offsets[self.design.loci]
        offsets = np.empty(design.loci + 1, np.int64)
        kept = np.empty(sites + 1, np.int64)
        counts = _sum_groups(whole.counts, self.members, sites)
        total = int(design.haplotypes.sum())
        _select_sites(
            whole.offsets, whole.positions, counts, total, design.length_array, offsets, kept
        )
        kept = kept[: offsets[-1]]
        return Loci(design, offsets, whole.positions.take(kept), counts.take(kept, axis=1))

    def summarise(self, whole: Loci) -> list[Summary]:
        loci = self.cut_from(whole)
        return [statistic.compute(loci) for statistic in self.statistics]


@kernel
def _sum_groups(counts: np.ndarray, members: np.ndarray, sites: int) -> np.ndarray:
    sums = np.zeros((len(members), sites), np.uint16)
    for population in range(len(members)):
        for group in range(len(counts)):
            if members[population, group]:
                for site in range(sites):
                    sums[population, site] += counts[group, site]
    return sums


@kernel
def _select_sites(
    offsets: np.ndarray,
    positions: np.ndarray,
    counts: np.ndarray,
    haplotypes: int,
    lengths: np.ndarray,
    new_offsets: np.ndarray,
    kept: np.ndarray,
) -> None:
    """List the sites that lie within the shorter loci and vary in the smaller sample."""
    totals = np.zeros(counts.shape[1], np.uint16)
    for population in range(len(counts)):
        for site in range(len(totals)):
            totals[site] += counts[population, site]
    count = new_offsets[0] = 0
    for locus in range(len(lengths)):
        for site in range(np.uint64(offsets[locus]), np.uint64(offsets[locus + 1])):
            kept[np.uint64(count)] = site
            count += (
                (positions[site] < lengths[locus])
                & (totals[site] > 0)
                & (totals[site] < haplotypes)
            )
        new_offsets[locus + 1] = count


@attrs.frozen(kw_only=True, eq=False)
class Nested:
    """The statistics of every part, end to end, as one statistic of the enclosing design."""

    name: ClassVar[str] = "nested"
    accepts: ClassVar[tuple[type, ...]] = (Loci,)

    parts: Sequence[Part]
    layout: Any = option(None, "The parts, as a table records them.", lambda layout: layout)

    @classmethod
    def of(cls, parts: Sequence[Part]) -> Nested:
        layout = [
            [part.design.to_dict(), [[s.name, settings_of(s)] for s in part.statistics]]
            for part in parts
        ]
        return cls(parts=parts, layout=layout)

    def bind(self, source: object) -> Self:
        return self

    def compute(self, data: Loci) -> Summary:
        values = [s.values.ravel() for part in self.parts for s in part.summarise(data)]
        row = np.concatenate(values)
        return Summary(self.name, row, {"column": range(len(row))}, {}, data.design)

    def columns(self, example: Loci) -> list[list[tuple[slice, tuple[int, ...]]]]:
        """The columns and the shape of each statistic of each part."""
        start, layout = 0, []
        for part in self.parts:
            own = []
            for summary in part.summarise(example):
                stop = start + math.prod(summary.values.shape)
                own.append((slice(start, stop), summary.values.shape))
                start = stop
            layout.append(own)
        return layout
