"""A species tree holds genealogies only if no split is older than a coalescence across it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.kernels.meetings import youngest_meetings
from coalfit_waiting.sequence import GenealogySequence


class Split(NamedTuple):
    segment: int
    time: float
    pair: tuple[int, int]
    """The samples, one from each side, that coalesce soonest."""


@attrs.frozen(eq=False)
class Support:
    """The youngest coalescence between each two of a sequence's samples, and its stretch."""

    sequence: GenealogySequence
    youngest: np.ndarray
    where: np.ndarray
    sample_of: np.ndarray
    """[tip]"""

    @classmethod
    def of(cls, sequence: GenealogySequence, start: int = 0, stop: int | None = None) -> Support:
        """That of all stretches, or of those in a range."""
        counts = [sample.haplotypes for sample in sequence.samples]
        sample_of = np.repeat(np.arange(len(counts)), counts)
        rows = sequence.stretches.tree[start:stop]
        youngest, where = youngest_meetings(sequence.trees, rows, sample_of)
        return cls(sequence, youngest, where + start, sample_of)

    def slack(self, species: Species) -> np.ndarray:
        """[segment]: the log of the factor by which its end could be older; inf if by any."""
        slack = np.full(len(species.end), np.inf)
        for split in self.splits(species):
            slack[split.segment] = math.log(self.youngest[split.pair] / split.time)
        return slack

    def misfit(self, species: Species) -> str | None:
        """The worst conflict with the genealogies, in words, if there is any."""
        splits = [own for own in self.splits(species) if self.youngest[own.pair] < own.time]
        if not splits:
            return None
        worst = min(splits, key=lambda split: self.youngest[split.pair] / split.time)
        one, other = (self.sequence.samples[index].population for index in worst.pair)
        place = self.sequence.place(self.sequence.stretches, self.where[worst.pair])
        return (
            f"at {place}, lineages of {one} and {other} coalesce "
            f"{self.youngest[worst.pair]:,.8g} generations ago, but their populations are apart "
            f"until {worst.time:,.8g}"
        )

    def require_fit(self, species: Species) -> None:
        if conflict := self.misfit(species):
            raise CoalfitError(
                f"A genealogy does not fit the species tree: {conflict}. Check the populations "
                "and the units of time, or make that split younger."
            )

    def splits(self, species: Species) -> Iterator[Split]:
        """Each end of a segment at which its lineages meet others."""
        held: dict[int, list[int]] = {}
        columns = species.arrival_time, species.target, species.source, species.tips[:, 0]
        for time, target, source, tip in zip(*(own.tolist() for own in columns), strict=True):
            arriving = held[source] if source >= 0 else [self.sample_of[tip]]
            if source >= 0 and target in held:
                across = self.youngest[arriving][:, held[target]]
                row, column = divmod(int(across.argmin()), across.shape[1])
                yield Split(source, time, (arriving[row], held[target][column]))
            held[target] = held.get(target, []) + arriving
