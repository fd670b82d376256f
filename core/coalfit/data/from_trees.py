"""The variants and loci that the mutations on genealogies make."""

from __future__ import annotations

import contextlib
import functools
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence

import attrs
import numpy as np
import tskit

from coalfit.data import Block, Design, Genealogies, Loci, intervals
from coalfit.data.genealogies import own_metadata
from coalfit.data.tree_spans import with_genotypes
from coalfit.errors import CoalfitError

_CALLS_PER_BLOCK = 2_000_000


def simulated_loci(genealogies: Genealogies, design: Design) -> Loci:
    """The counts of derived alleles, where each region is one locus of the design."""
    starts = np.cumsum(design.haplotypes) - design.haplotypes
    trees = [region.samples[0] for region in genealogies.regions]
    derived = np.concatenate([ts.genotype_matrix() for ts in trees]) > 0
    return Loci(
        design,
        offsets=np.cumsum([0, *(ts.num_sites for ts in trees)]),
        positions=np.concatenate([ts.sites_position for ts in trees]).astype(np.uint32),
        counts=np.ascontiguousarray(np.add.reduceat(derived, starts, axis=1, dtype=np.uint16).T),
    )


def individuals_of(ts: tskit.TreeSequence) -> dict[str, tuple[str, list[int]]]:
    """The population and sample columns of each. A node with no individual is haploid.

    Unless each has a name of its own in its metadata, they are numbered within their populations.
    """
    populations = {row.id: _name(row.metadata) or f"pop_{row.id}" for row in ts.populations()}
    columns: dict[tuple[str, int], list[int]] = {}
    for column, node in enumerate(ts.samples()):
        owner = int(ts.nodes_individual[node])
        population = populations.get(ts.nodes_population[node], "pop_0")
        columns.setdefault((population, owner if owner >= 0 else -1 - column), []).append(column)
    names = [_name(ts.individual(owner).metadata) if owner >= 0 else "" for _, owner in columns]
    if not all(names) or len(set(names)) < len(names):
        numbers = {population: itertools.count(1) for population, _ in columns}
        names = [f"{population}_{next(numbers[population])}" for population, _ in columns]
    return {name: (key[0], own) for name, (key, own) in zip(names, columns.items(), strict=True)}


def _name(metadata: object) -> str:
    if isinstance(metadata, bytes):  # JSON with no schema.
        with contextlib.suppress(ValueError):
            metadata = json.loads(metadata)
    return str(metadata.get("name") or "") if isinstance(metadata, dict) else ""


@attrs.frozen(eq=False)
class TreeSource:
    """A `VariantSource` with a contig for each unlinked locus, from each region's first sample.

    A position is callable where the samples have a genealogy, within any mask that is recorded.
    """

    genealogies: Genealogies
    name = "the tree sequence"
    states_callable = True

    @functools.cached_property
    def _individuals(self) -> dict[str, tuple[str, list[int]]]:
        return individuals_of(self.genealogies.regions[0].samples[0])

    @functools.cached_property
    def ploidies(self) -> dict[str, int]:
        return {name: len(columns) for name, (_, columns) in self._individuals.items()}

    @functools.cached_property
    def populations(self) -> dict[str, str]:
        return {name: population for name, (population, _) in self._individuals.items()}

    @functools.cached_property
    def ages(self) -> dict[str, float]:
        ts = self.genealogies.regions[0].samples[0]
        times = ts.nodes_time[ts.samples()].tolist()
        ages = {
            name: times[own[0]] for name, (_, own) in self._individuals.items() if times[own[0]]
        }
        if ages and ts.time_units not in ("generations", tskit.TIME_UNITS_UNKNOWN, "ticks"):
            raise CoalfitError(
                f"The tree sequence gives its samples' ages in {ts.time_units}. Convert its times "
                "to generations."
            )
        return ages

    @functools.cached_property
    def contig_lengths(self) -> dict[str, int]:
        return {contig: stop - start for contig, _, start, stop in self._contigs()}

    def _contigs(self) -> Iterator[tuple[str, tskit.TreeSequence, int, int]]:
        for region in self.genealogies.regions:
            ts = region.samples[0]
            edges = [0, *region.breaks, math.ceil(ts.sequence_length)]
            for number, (start, stop) in enumerate(itertools.pairwise(edges), start=1):
                yield f"{region.name}{number}" if region.breaks else region.name, ts, start, stop

    def columns(self, individuals: Sequence[str]) -> list[int]:
        """The places of these individuals' haplotypes among the sample nodes."""
        return [column for name in individuals for column in self._individuals[name][1]]

    def owners(self) -> dict[int, str]:
        """The individual of each sample node, by its place among them."""
        return {column: name for name, (_, own) in self._individuals.items() for column in own}

    def haplotype_names(self) -> list[str]:
        """One for each sample node: X for a haploid, and otherwise X_1, X_2 and so on."""
        names = {
            column: f"{name}_{copy}" if len(own) > 1 else name
            for name, (_, own) in self._individuals.items()
            for copy, column in enumerate(own, start=1)
        }
        return [names[column] for column in range(len(names))]

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        columns = self.columns(individuals)
        size = max(_CALLS_PER_BLOCK // len(columns), 1)
        for contig, ts, start, stop in self._contigs():
            if not start:
                if own_metadata(ts).get("callable") == []:
                    raise CoalfitError(
                        f"The genealogies of {contig} carry no genotypes. Give the VCF or the "
                        ".sites file from which they were inferred."
                    )
                called = intervals.interval(0, intervals.OPEN_END)
                if self.genealogies.design is None:
                    called = with_genotypes(ts, ts.samples()[columns])
            first, last = np.searchsorted(ts.sites_position, [start, stop])
            positions = _distinct_bases(ts.sites_position[first:last] - start, stop - start)
            variants = ts.variants(left=start, right=min(stop, ts.sequence_length), copy=False)
            edges = [0, *positions[size::size].tolist(), stop - start]
            for index, (left, right) in enumerate(itertools.pairwise(edges)):
                own = positions[index * size : (index + 1) * size]
                rows = [v.genotypes[columns] for v in itertools.islice(variants, len(own))]
                genotypes = np.array(rows, dtype=np.int8).reshape(len(own), len(columns))
                extent = (
                    intervals.intersect(intervals.interval(left, right) + start, called) - start
                )
                inside = intervals.contains(extent, own)
                kept = inside & (genotypes.max(axis=1, initial=0) <= 1)
                tally["sites with more than two alleles"] += int((inside & ~kept).sum())
                if not inside.all():
                    tally["sites masked, or with no genealogy"] += int((~inside).sum())
                phased = np.ones((kept.sum(), len(individuals)), dtype=bool)
                block = Block(contig, left, right, own[kept], genotypes[kept], phased, extent)
                # tskit numbers each site's ancestral state 0.
                yield block._replace(
                    ancestral=np.zeros(len(phased), np.int8) if ancestral else None
                )


def _distinct_bases(positions: np.ndarray, length: int) -> np.ndarray:
    """Whole positions in the same order. A site whose base is taken moves to the next one free."""
    if len(positions) > length:
        raise CoalfitError(
            f"A locus of {length:,} bases has {len(positions):,} variable sites. Check the "
            "mutation rate and the sizes."
        )
    rank = np.arange(len(positions))
    slack = np.maximum.accumulate(positions.astype(np.int64) - rank)
    return np.minimum(slack, length - len(positions)) + rank
