"""The statistic `waiting-distances`."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar, Self

import attrs

from coalfit.data import Design, Genealogies, Summary
from coalfit.errors import CoalfitError
from coalfit.options import boolean, integer, option, settings_of

if TYPE_CHECKING:
    import numpy as np


@attrs.frozen(kw_only=True)
class WaitingDistances:
    """Distances to the next recombination, tree change and topology change, from genealogies."""

    name: ClassVar[str] = "waiting-distances"
    accepts: ClassVar[tuple[type, ...]] = (Genealogies,)

    bins: int | None = option(
        None,
        "Bins that double in width from 1 base (default: up to the longest locus).",
        integer(1, 64),
        metavar="N",
    )
    recombinations: bool = option(
        False, "Measure up to each recombination too, which a full ARG records.", boolean
    )
    listed: bool = option(False, "List every distance, in place of the bins.", boolean)

    def bind(self, source: Genealogies | Design) -> Self:
        if isinstance(source, Design):
            if self.listed or self.recombinations:
                raise CoalfitError(
                    "Simulations give bins of tree and topology changes only. Leave out listed "
                    "and recombinations."
                )
            longest = max(source.lengths)
        else:
            from coalfit.data.from_trees import TreeSource

            longest = max(TreeSource(source).contig_lengths.values())
        return attrs.evolve(self, bins=self.bins or longest.bit_length())

    def compute(self, data: Genealogies) -> Summary:
        from coalfit.data.extents import left_out_of
        from coalfit_waiting import tabulating
        from coalfit_waiting.reading import read_genealogies

        assert self.bins is not None, "bind the statistic first"
        sequence, design = read_genealogies(data, dated=False), data.design
        events = ["recombination"] * self.recombinations + ["tree", "topology"]
        notes = []
        if self.listed:
            values, axes = tabulating.listed(sequence, events)
            design = Design(sequence.design.samples, ())
        else:
            values, axes = tabulating.binned(sequence, events, self.bins)
        if sequence.records_recombination and not self.recombinations:
            notes.append("Every recombination is recorded, so --recombinations can measure them.")
        tally = {**sequence.tally, **left_out_of(data).tally}
        fields = settings_of(self), design or sequence.design, tally
        return Summary(self.name, values, axes, *fields, notes=notes)

    def features(self, values: np.ndarray) -> np.ndarray:
        from coalfit_waiting.tabulating import smooth_features

        return smooth_features(values)
