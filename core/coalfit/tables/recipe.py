"""How a table's rows are made."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from coalfit.data import Data, Design, Loci, Summary
from coalfit.data.convert import convert
from coalfit.data.sequences import Sequencing
from coalfit.data.stand_ins import design_of_pools, draw_from_pools
from coalfit.model import Draw, Model
from coalfit.model.model import Proposal
from coalfit.options import settings_of
from coalfit.protocols import ReadsSequences, Simulator, SummaryStatistic
from coalfit.run import Run
from coalfit.run.checks import check_simulation, require_mutation_rate

_HAPLOTYPE_LOCI_PER_CHUNK = 4_000_000


class Rows(NamedTuple):
    """A row for each simulation."""

    quantiles: np.ndarray
    parameters: np.ndarray
    statistics: np.ndarray


@attrs.frozen(eq=False)
class Recipe:
    """A model, a design, a simulator and bound statistics that were checked to fit together."""

    model: Model
    design: Design
    statistics: Sequence[SummaryStatistic]
    simulator: Simulator
    level: type
    proposal: Proposal | None = None
    """Confines the draws to a part of the prior."""

    @classmethod
    def prepare(
        cls, model: Model, design: Design, statistics: Sequence[SummaryStatistic], run: Run
    ) -> Recipe:
        """Choose the simulator, and refuse all that can be known to fail."""
        simulator, level = run.simulator(*(statistic.accepts for statistic in statistics))
        require_mutation_rate(model)
        check_simulation(model, design, simulator, run)
        # A copy leaves the cached trial draws behind, which workers need not be sent.
        return cls(attrs.evolve(model), design, statistics, simulator, level)

    @property
    def chunk_rows(self) -> int:
        """The rows in a unit of work. It depends on the design alone, never on the workers."""
        size = self.design.loci * int(self.design.haplotypes.sum())
        return int(np.clip(_HAPLOTYPE_LOCI_PER_CHUNK // size, 16, 500))

    def describe(self) -> dict[str, Any]:
        """All that decides the distribution of a row."""
        return {
            "model": self.model.fingerprint,
            "rates": {k: v for k, v in self.model.rates.items() if k != "generation_time"},
            "design": self.design.to_dict(),
            "statistics": [[plugin.name, settings_of(plugin)] for plugin in self.statistics],
            "simulator": [self.simulator.name, settings_of(self.simulator)],
            "proposal": self.proposal and repr(self.proposal),
        }

    def simulate(self, task: tuple[int, np.random.SeedSequence]) -> Rows:
        """That many rows from that seed."""
        count, seed = task
        for_draws, for_data = seed.spawn(2)
        draws = self.model.sample(count, np.random.default_rng(for_draws), self.proposal)
        parameters = draws.values[:, list(self.model.reported.values())]
        return Rows(draws.quantiles, parameters, self.measure(draws.draws, for_data))

    def measure(self, draws: Sequence[Draw], seed: np.random.SeedSequence) -> np.ndarray:
        """The statistics of one simulation from each draw, a flat row each."""
        with self.model.blamed():
            data_sets = self._data_sets(draws, seed)
            return np.array([flatten(summarise(data, self.statistics)) for data in data_sets])

    def _data_sets(self, draws: Sequence[Draw], seed: np.random.SeedSequence) -> Iterator[Data]:
        if self.design.gaps.pool:
            rng = np.random.default_rng(seed.spawn(1)[0])
            pools = self.simulator.simulate(draws, design_of_pools(self.design), self.level, seed)
            return (draw_from_pools(convert(data, (Loci,)), self.design, rng) for data in pools)
        if not any(isinstance(statistic, ReadsSequences) for statistic in self.statistics):
            return self.simulator.simulate(draws, self.design, self.level, seed)
        route = Sequencing.of(self.design)
        whole = self.simulator.simulate(draws, route.simulated, self.level, seed)
        return (route.observe(convert(data, (Loci,))) for data in whole)

    def example(self) -> list[Summary]:
        """The summaries of one simulation, which show their shapes and names."""
        seed = np.random.SeedSequence(0)
        draws = self.model.sample(1, np.random.default_rng(seed)).draws
        with self.model.blamed():
            return summarise(next(self._data_sets(draws, seed)), self.statistics)


def summarise(data: Any, statistics: Sequence[SummaryStatistic]) -> list[Summary]:
    """Each statistic of the data, which are converted once for each level needed."""
    if len(statistics) == 1:
        return [statistics[0].compute(convert(data, statistics[0].accepts))]
    at_level = functools.cache(lambda accepts: convert(data, accepts))
    return [statistic.compute(at_level(statistic.accepts)) for statistic in statistics]


def flatten(summaries: Sequence[Summary]) -> np.ndarray:
    """The row that these summaries make."""
    return np.concatenate([summary.values.ravel() for summary in summaries])
