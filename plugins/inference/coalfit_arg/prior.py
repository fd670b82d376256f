"""The prior's history, as the line of demes that each sampled population descends from."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import demes
import numpy as np
from scipy.special import exprel

from coalfit.model.placement import Placement
from coalfit.toolkit.epochs import epoch_table


@attrs.frozen(eq=False)
class Ancestry:
    """A population here is all the haplotypes of one deme and one age."""

    graph: demes.Graph
    leaf_populations: np.ndarray
    ages: np.ndarray
    starts: np.ndarray
    """Of the epochs."""
    lines: np.ndarray
    """[population, epoch]: where its ancestors live, or −1 before it is sampled."""
    rates: np.ndarray
    """[population, epoch]: a pair's rate of coalescence at the epoch's start."""
    growth: np.ndarray

    @classmethod
    def of(cls, graph: demes.Graph, placements: Sequence[Placement]) -> Ancestry:
        """The graph has no gene flow, and the leaves follow the order of the placements."""
        distinct = list(dict.fromkeys((own.deme, own.age) for own in placements))
        leaves = [distinct.index(own[:2]) for own in placements for _ in range(own.haplotypes)]
        table = epoch_table(graph, [Placement(deme, age, 1, 0) for deme, age in distinct])
        lines = np.full((len(distinct), len(table.size)), -1)
        for line, first, deme in zip(lines, table.sample_epoch, table.sample_deme, strict=True):
            line[first] = deme
            for epoch in range(first + 1, len(line)):
                line[epoch] = table.moves[epoch, line[epoch - 1]].argmax()
        cells = np.arange(len(table.size)), lines
        sizes = np.where(lines < 0, np.inf, table.size[cells])
        growth = np.where(lines < 0, 0, table.growth[cells])
        ages = np.array([age for _, age in distinct], dtype=float)
        return cls(graph, np.array(leaves), ages, table.start[:-1], lines, 0.5 / sizes, growth)

    @property
    def haplotypes(self) -> int:
        return len(self.leaf_populations)

    @property
    def meetings(self) -> np.ndarray:
        """The times at which a population is sampled, or its ancestors join another's."""
        together = (self.lines[:, None] == self.lines) & (self.lines >= 0)
        return self.starts[np.diff(together, prepend=False).any(axis=(0, 1))]

    def demes_at(self, times: np.ndarray) -> np.ndarray:
        """[population, time]"""
        return self.lines[:, np.searchsorted(self.starts, times, side="right") - 1]

    def hazards(self, times: np.ndarray) -> np.ndarray:
        """[population, time]: a pair's rate of coalescence, integrated up to each time."""
        whole = self._within(np.arange(len(self.starts) - 1), np.diff(self.starts))
        before = np.cumsum(np.pad(whole, ((0, 0), (1, 0))), axis=1)
        epochs = np.searchsorted(self.starts, times, side="right") - 1
        return before[:, epochs] + self._within(epochs, times - self.starts[epochs])

    def pair_times(self, since: float = 0) -> np.ndarray:
        """For each population, the mean wait of two lineages to meet, from its age or `since`."""
        starts, reach = np.maximum(self.ages, since), self.starts[-1] + 20 / self.rates[:, -1].max()
        times = np.unique(starts[:, None] + np.r_[0, np.geomspace(1e-7 * reach, reach, 2000)])
        hazards = self.hazards(times) - self.hazards(starts).diagonal()[:, None]
        return np.trapezoid(np.exp(-hazards.clip(0)), times) - (starts - times[0])

    @property
    def size(self) -> float:
        """The constant diploid size with the longest such wait, which sets the pace of change."""
        return max(float(self.pair_times(time).max()) for time in self.meetings) / 2

    def _within(self, epochs: np.ndarray, durations: np.ndarray) -> np.ndarray:
        return self.rates[:, epochs] * durations * exprel(self.growth[:, epochs] * durations)
