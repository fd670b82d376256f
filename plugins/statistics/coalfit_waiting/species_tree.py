"""Species trees: demes of piecewise-constant size, with no gene flow between them."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import demes
import numpy as np

from coalfit.errors import CoalfitError, listing
from coalfit.flags import UNNAMED, Sample
from coalfit.model import Model
from coalfit.model.features import require_species_tree
from coalfit.model.placement import place_samples
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.newick_model import Sizes, newick_model


class Segment(NamedTuple):
    """An epoch of a deme, from `start` back to `end` generations ago."""

    deme: str
    start: float
    end: float
    size: float


@attrs.frozen(eq=False)
class SpeciesTree:
    """Make one with `from_demes` or `from_newick`."""

    graph: demes.Graph
    """In generations."""
    segments: Sequence[Segment]

    @classmethod
    def from_demes(cls, graph: demes.Graph | Model | str | os.PathLike[str]) -> SpeciesTree:
        """From a graph, or from any model that has no free parameter."""
        if not isinstance(graph, demes.Graph):
            from coalfit.workflows.inputs import load_model

            model = load_model(graph)
            if model.prior.free:
                raise CoalfitError(
                    f"{model.source} leaves {listing(p.name for p in model.prior.free)} free. "
                    "Give every size, in diploids, and every time, in generations."
                )
            graph = model.typical.graph
        if graph.time_units != "generations":
            graph = graph.in_generations()
        _require_tree(graph)
        segments = [
            Segment(deme.name, epoch.end_time, epoch.start_time, epoch.start_size)
            for deme in graph.demes
            for epoch in deme.epochs
        ]
        return cls(graph, segments)

    @classmethod
    def from_newick(cls, text: str, sizes: Sizes = None) -> SpeciesTree:
        """Lengths are generations. Sizes are one number, one for each name, or `A[&Ne=1e4]`."""
        return cls.from_demes(newick_model(text, "The species tree", sizes))

    def arrays(self, samples: Sequence[Sample]) -> Species:
        """The form that kernels take, for tips that follow the order of these samples."""
        own: dict[str, list[int]] = {}
        for index, segment in enumerate(self.segments):
            own.setdefault(segment.deme, []).append(index)

        def segment_at(deme: str, time: float) -> int:
            if time == self.graph[deme].start_time:
                deme = self.graph[deme].ancestors[0]
            return next(index for index in own[deme] if self.segments[index].start <= time)

        parents = [0 if math.isinf(s.end) else segment_at(s.deme, s.end) for s in self.segments]
        arrivals, occupied, first = [], set(), 0
        for deme, age, count, _ in place_samples(self.graph, self._named(samples), {}):
            index = segment_at(deme, age)
            arrivals.append((age, index, -1, first, first + count))
            first += count
            while index not in occupied and math.isfinite(end := self.segments[index].end):
                occupied.add(index)
                arrivals.append((end, parents[index], index, 0, 0))
                index = parents[index]
        table = np.array(sorted(arrivals), dtype=float)
        numbers = table[:, 1:].astype(np.int64)
        return Species(
            end=np.array([segment.end for segment in self.segments], dtype=float),
            rate=0.5 / np.array([segment.size for segment in self.segments], dtype=float),
            parent=np.array(parents, dtype=np.uint32),
            arrival_time=table[:, 0].copy(),
            target=numbers[:, 0].astype(np.uint32),
            source=numbers[:, 1].copy(),
            tips=numbers[:, 2:].copy(),
        )

    def _named(self, samples: Sequence[Sample]) -> Sequence[Sample]:
        """tskit makes up the name of a population that has none."""
        if {sample.population for sample in samples} == {"pop_0"} and "pop_0" not in self.graph:
            return [attrs.evolve(sample, population=UNNAMED) for sample in samples]
        return samples


def _require_tree(graph: demes.Graph) -> None:
    require_species_tree(graph, "the MS-SMC'")
    for deme in graph.demes:
        for epoch in deme.epochs:
            if epoch.start_size != epoch.end_size:
                raise CoalfitError(
                    f'the deme "{deme.name}" changes its size within an epoch, and the MS-SMC\' '
                    "needs constant ones. Write the change as several epochs of constant size."
                )
            if epoch.selfing_rate or epoch.cloning_rate:
                raise CoalfitError(
                    f'the deme "{deme.name}" selfs or clones, which the MS-SMC\' cannot do. Remove '
                    "the rate, and read the sizes and the recombination rate as effective ones."
                )
