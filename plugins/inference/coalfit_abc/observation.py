"""The observed data, as summaries that simulations can be compared with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.data import Data, Design, Genealogies, Loci, Summary, Variants
from coalfit.data.convert import convert
from coalfit.data.subsets import take_loci
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Sample, Samples, Selection
from coalfit.protocols import SummaryStatistic
from coalfit.run import Run
from coalfit.tables.recipe import flatten, summarise
from coalfit.tables.storage import Table
from coalfit.workflows.stat import require_made_by
from coalfit_abc.features import Inputs

DEFAULT_MOST_LOCI = 10_000
"""The paper's largest design. Time grows with the loci, and power hardly does beyond this."""


@attrs.frozen
class Observation:
    """One data set, or one for each individual of a population. All share a design."""

    labels: Sequence[str]
    summaries: Sequence[Sequence[Summary]]
    """[data set][statistic]"""
    statistics: Sequence[SummaryStatistic]
    tally: Mapping[str, int]

    @property
    def design(self) -> Design:
        return self.summaries[0][0].design

    @property
    def rows(self) -> np.ndarray:
        return np.array([flatten(summaries) for summaries in self.summaries])

    @property
    def inputs(self) -> Inputs:
        return Inputs(self.statistics, [summary.values.shape for summary in self.summaries[0]])


def loci_statistics(run: Run) -> list[SummaryStatistic]:
    """The statistics that the user chose, all of which must work on loci."""
    statistics = run.statistics("fdss")
    for statistic in statistics:
        if Loci not in statistic.accepts:
            raise CoalfitError(f"ABC compares loci, which --stat {statistic.name} cannot measure.")
    return statistics


def observe(data: Data, each: str | None, template: Table | None, run: Run) -> Observation:
    """Summarise the data. What the user left open is taken from a table that is to be reused."""
    if each and not isinstance(data, Variants | Genealogies):
        raise CoalfitError("--each needs individuals' genotypes. Start from the VCF.")
    if isinstance(data, Summary):
        for statistic in run.statistics(data.statistic):
            require_made_by(data, statistic)
        bound = run.registry.create("statistic", data.statistic, data.settings)
        return Observation([""], [[data]], [bound], data.tally)

    statistics = loci_statistics(run)
    if template:
        statistics = _as_in_table(template, statistics if run.statistic_specs else None, run)
    if isinstance(data, Loci):
        data_sets = {"": data}
    else:
        variants = convert(data, (Variants,))
        if template:
            variants = Variants.select(
                variants.source, _filled(variants.selection, template.design)
            )
        data_sets = _each_individual(variants, each) if each else {"": _pick(variants)}
    first = next(iter(data_sets.values()))
    statistics = [statistic.bind(first) for statistic in statistics]
    summaries = [summarise(loci, statistics) for loci in data_sets.values()]
    return Observation(list(data_sets), summaries, statistics, first.tally)


def _as_in_table(
    table: Table, chosen: Sequence[SummaryStatistic] | None, run: Run
) -> list[SummaryStatistic]:
    stored = [run.registry.create("statistic", *entry) for entry in table.job["statistics"]]
    if chosen is None or [type(statistic)() for statistic in stored] == chosen:
        return stored
    return list(chosen)


def _filled(selection: Selection, design: Design) -> Selection:
    if not isinstance(selection.loci, str):
        length = selection.locus_length or design.lengths[0]
        selection = attrs.evolve(selection, loci=selection.loci or design.loci, locus_length=length)
    return attrs.evolve(selection, haplotypes=selection.haplotypes or design.samples)


def _pick(variants: Variants) -> Loci:
    loci = convert(variants, (Loci,))
    return loci if variants.selection.loci else take_loci(loci, DEFAULT_MOST_LOCI)


def _each_individual(variants: Variants, population: str) -> dict[str, Loci]:
    """Pick loci once, with each individual as a population, so that all get the same design."""
    if population not in variants.populations:
        advice = suggestion(population, variants.populations)
        raise CoalfitError(f"--each {population}: no such population is selected. {advice}")
    members, place = variants.populations[population], list(variants.populations).index(population)
    ploidies = {variants.source.ploidies[member] for member in members}
    wanted = variants.selection.haplotypes
    size = wanted[place].haplotypes if wanted else min(ploidies)
    if len(ploidies) > 1 or size > min(ploidies):
        raise CoalfitError(
            f"--each {population} takes one individual at a time. Give them all one ploidy, and "
            f"ask for no more than {population}={min(ploidies)} in --haplotypes."
        )
    others = {name: own for name, own in variants.populations.items() if name != population}
    singles = {f"individual {number}": [member] for number, member in enumerate(members)}
    if wanted:
        alone = [Sample(name, size, wanted[place].age) for name in singles]
        wanted = Samples([*wanted[:place], *wanted[place + 1 :], *alone])
    selection = attrs.evolve(variants.selection, haplotypes=wanted)
    loci = _pick(attrs.evolve(variants, populations=others | singles, selection=selection))

    data_sets = {}
    for number, member in enumerate(members):
        rows = list(range(len(others)))
        rows.insert(place, len(others) + number)
        samples = [loci.design.samples[row] for row in rows]
        samples[place] = attrs.evolve(samples[place], population=population)
        design = attrs.evolve(loci.design, samples=samples)
        data_sets[member] = attrs.evolve(loci, design=design, counts=loci.counts[rows])
    return data_sets
