"""Chooses the sample nodes of tree sequences, and groups them by population and age."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tskit

from coalfit.data import Genealogies, Variants
from coalfit.data.from_trees import TreeSource
from coalfit.errors import CoalfitError
from coalfit.flags import Sample

MAX_TIPS = 5000


class Tips(NamedTuple):
    """`columns` gives each tip's place among the sample nodes, in the order of `samples`."""

    columns: np.ndarray
    samples: tuple[Sample, ...]

    @classmethod
    def grouped(cls, tips: Iterable[tuple[int, str, float]]) -> Tips:
        """From the column, population and age of each."""
        groups: dict[tuple[str, float], list[int]] = {}
        for column, population, age in tips:
            groups.setdefault((population, float(age)), []).append(column)
        columns = np.array([column for own in groups.values() for column in own])
        if not 2 <= len(columns) <= MAX_TIPS:
            raise CoalfitError(
                f"A genealogy may have 2 to {MAX_TIPS:,} tips, not {len(columns):,}. Choose that "
                "many with --haplotypes."
            )
        return cls(columns, tuple(Sample(p, len(own), age) for (p, age), own in groups.items()))

    def nodes(self, ts: tskit.TreeSequence, name: str, dated: bool) -> np.ndarray:
        """The tips' nodes in a tree sequence, which must agree with the first on their ages.

        Its times must be in generations if it is to be `dated`, or if a sample is ancient.
        """
        ages = [sample.age for sample in self.samples for _ in range(sample.haplotypes)]
        generations = ts.time_units in ("generations", tskit.TIME_UNITS_UNKNOWN, "ticks")
        if (dated or any(ages)) and not generations:
            raise CoalfitError(
                f'{name} gives its times in the units "{ts.time_units}". Date it in generations.'
            )
        nodes = ts.samples()[self.columns]
        if ts.nodes_time[nodes].tolist() != ages:
            raise CoalfitError(f"The samples of {name} differ in age from the others. Give either.")
        if np.bincount(ts.edges_parent, minlength=ts.num_nodes)[nodes].any():
            raise CoalfitError(
                f"A sample of {name} is the ancestor of other nodes, so it is no tip. Leave it "
                "out with --popmap."
            )
        return nodes


def choose_tips(genealogies: Genealogies) -> Tips:
    """Those of the design, or else those that the selection asks for."""
    first = genealogies.regions[0].samples[0]
    ages, labels = first.nodes_time[first.samples()], first.nodes_population[first.samples()]
    for region in genealogies.regions:
        for ts in region.samples:
            if not np.array_equal(ts.nodes_population[ts.samples()], labels):
                raise CoalfitError(
                    f"{region.name} and {genealogies.regions[0].name} differ in their samples or "
                    "in their order. Give tree sequences of the same samples."
                )
    if genealogies.design is not None:
        names = [s.population for s in genealogies.design.samples for _ in range(s.haplotypes)]
        return Tips.grouped((column, name, ages[column]) for column, name in enumerate(names))
    source = TreeSource(genealogies)
    variants = Variants.select(source, genealogies.selection)
    for name in variants.individuals:
        if name in variants.ages and not np.isclose(variants.ages[name], source.ages.get(name, 0)):
            raise CoalfitError(
                f'The population map and the tree sequence give "{name}" different ages. Leave the '
                "age out of the map."
            )
    wanted = genealogies.selection.haplotypes
    tips = []
    for index, (population, members) in enumerate(variants.populations.items()):
        columns = source.columns(members)[: wanted[index].haplotypes if wanted else None]
        if wanted and wanted[index].age is not None and (ages[columns] != wanted[index].age).any():
            raise CoalfitError(
                f'--haplotypes {wanted}: the tree sequence gives "{population}" another age. '
                "Leave the age out."
            )
        tips += [(column, population, ages[column]) for column in columns]
    return Tips.grouped(tips)
