"""The observed data, as summaries that simulations can be compared with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.data import Data, Design, Genealogies, Loci, Summary, Variants
from coalfit.data.convert import convert
from coalfit.data.lengths import is_located, stated_loci
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit.protocols import ReadsSequences, SummaryStatistic
from coalfit.run import Run
from coalfit.tables.recipe import flatten, summarise
from coalfit.tables.storage import Table
from coalfit.workflows.stat import require_made_by
from coalfit_abc.features import Inputs
from coalfit_abc.individuals import each_individual, pick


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
        """With the loci's holes, if any statistic follows them."""
        return max((own.design for own in self.summaries[0]), key=lambda design: len(design.holes))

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
            raise CoalfitError(
                f"--stat {statistic.name} cannot measure loci. If it takes genealogies, give "
                "those to infer abc, with no statistic of another kind."
            )
    return statistics


def observe(data: Data, each: str | None, template: Table | None, run: Run) -> Observation:
    """Summarise the data. What the user left open is taken from a table that is to be reused."""
    if each and not isinstance(data, Variants | Genealogies):
        raise CoalfitError("--each needs individuals' genotypes. Start from the VCF.")
    if isinstance(data, Summary):
        if not data.design.loci:
            raise CoalfitError(
                "ABC simulates loci, and this summary is of whole genomes. Start from the VCF, or "
                "fit a spectrum with coalfit infer sfs."
            )
        for statistic in run.statistics(data.statistic):
            require_made_by(data, statistic)
        bound = run.registry.create("statistic", data.statistic, data.settings)
        return Observation([""], [[data]], [bound], data.tally)

    statistics = run.statistics("fdss")
    if (
        isinstance(data, Genealogies)
        and not each
        and all(s.accepts == (Genealogies,) for s in statistics)
    ):
        statistics = [statistic.bind(data) for statistic in statistics]
        measured = summarise(data, statistics)
        if not measured[0].design.loci:
            raise CoalfitError(
                f"ABC cannot simulate --stat {statistics[0].name} with these options."
            )
        return Observation([""], [measured], statistics, measured[0].tally)

    statistics = loci_statistics(run)
    if template:
        statistics = _as_in_table(template, statistics if run.statistic_specs else None, run)
    if isinstance(data, Loci):
        data_sets = {"": data}
    else:
        variants = convert(data, (Variants,))
        if template:
            variants = Variants.select(variants.source, _filled(variants, template.design))
        followed = any(isinstance(statistic, ReadsSequences) for statistic in statistics)
        if followed and stated_loci(variants):
            raise CoalfitError(
                "A statistic that follows sequences must know where the loci lie. Give --loci with "
                "a BED, or use another --stat."
            )
        data_sets = each_individual(variants, each) if each else {"": pick(variants, not followed)}
    first = next(iter(data_sets.values()))
    most_diverse = max(data_sets.values(), key=lambda loci: len(loci.positions))
    if not len(most_diverse.positions):
        run.note_tally(first.tally)
        raise CoalfitError(
            "No site varies within the loci, so there is nothing to fit. Check the population "
            "map, the masks and the VCF's FILTER column."
        )
    statistics = [statistic.bind(most_diverse) for statistic in statistics]
    summaries = [summarise(loci, statistics) for loci in data_sets.values()]
    return Observation(list(data_sets), summaries, statistics, first.tally)


def _as_in_table(
    table: Table, chosen: Sequence[SummaryStatistic] | None, run: Run
) -> list[SummaryStatistic]:
    stored = [run.registry.create("statistic", *entry) for entry in table.job["statistics"]]
    if chosen is None or [type(statistic)() for statistic in stored] == chosen:
        return stored
    return list(chosen)


def _filled(variants: Variants, design: Design) -> Selection:
    """A table may choose among the loci, but cannot say how many were sequenced."""
    selection = variants.selection
    if is_located(variants) or selection.sequence_length:
        selection = _with_loci_of(design, selection)
    return attrs.evolve(selection, haplotypes=selection.haplotypes or design.samples)


def _with_loci_of(design: Design, selection: Selection) -> Selection:
    if not isinstance(selection.loci, str):
        alike = len(set(design.lengths)) == 1
        length = selection.locus_length or (design.lengths[0] if alike else None)
        selection = attrs.evolve(selection, loci=selection.loci or design.loci, locus_length=length)
    return selection
