"""What a command or a method gets from the framework."""

from __future__ import annotations

import functools
import hashlib
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from coalfit.data import LEVELS
from coalfit.data.convert import level_name, reachable
from coalfit.data.doubts import doubts
from coalfit.errors import CoalfitError
from coalfit.flags import Execution, Rates, SimulatorChoice, StatisticChoice
from coalfit.options import take
from coalfit.registry import Registry, installed
from coalfit.run.cluster import cluster_map, connect
from coalfit.run.parallel import available_cores, ordered_map
from coalfit.run.progress import tracked

if TYPE_CHECKING:
    import numpy as np

    from coalfit.protocols import Simulator, SummaryStatistic

T = TypeVar("T")
R = TypeVar("R")

DEFAULT_SIMULATOR = "coalescent"
"""Wins a tie, so that installing another plugin changes no result."""


@attrs.define(kw_only=True)
class Run:
    """The registry, seeds, workers, a folder for checkpoints, and a voice."""

    execution: Execution = attrs.field(factory=Execution)
    rates: Rates = attrs.field(factory=Rates)
    """As given. Models already hold them; a method that needs no model finds them here."""
    mutation_share: float = 1.0
    """What the mutation rates here and in the models were multiplied by, for transversions."""
    simulator_spec: str | None = None
    statistic_specs: tuple[str, ...] = ()
    registry: Registry = attrs.field(factory=installed)
    seed: int = attrs.field()
    directory: Path = Path()
    """Where work that can be resumed is kept."""
    job: Mapping[str, Any] = attrs.field(factory=dict)
    """All that decides the result, once an output folder is claimed."""
    warnings: list[str] = attrs.field(factory=list)

    @seed.default
    def _given_or_new_seed(self) -> int:
        return secrets.randbits(32) if self.execution.seed is None else self.execution.seed

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Run:
        """The run that a command's shared flags describe."""
        run = cls(
            execution=take(Execution, options),
            rates=take(Rates, options),
            simulator_spec=take(SimulatorChoice, options).simulator,
            statistic_specs=take(StatisticChoice, options).stat,
        )
        for problem in run.registry.problems:
            run.note(problem)
        if run.execution.scheduler:
            connect(run.execution.scheduler)  # A wrong address shows before any work.
        return run

    def __reduce__(self) -> tuple[Any, ...]:
        """A task may hold its run. On a worker that gives the same seeds, and maps in place."""
        alone = attrs.evolve(self.execution, jobs=1, scheduler=None, quiet=True)
        fields: dict[str, Any] = attrs.asdict(self, recurse=False) | {"execution": alone}
        del fields["registry"]
        return functools.partial(type(self), **fields), ()

    def seed_for(self, *labels: str | int) -> np.random.SeedSequence:
        """A seed that depends on the run's and on these labels alone."""
        import numpy as np

        digest = hashlib.sha256(repr(labels).encode()).digest()
        return np.random.SeedSequence([self.seed, int.from_bytes(digest[:16])])

    def map(
        self,
        function: Callable[[T], R],
        tasks: Sequence[T],
        label: str | None = None,
        threads: bool = False,
        ship: bool = False,
    ) -> Iterator[R]:
        """Results in the order of the tasks, which carry their own seeds.

        Set `threads` for a function that spends its time with the GIL released. Progress
        shows under the `label`, if there is one.

        With a scheduler, the function and the tasks are pickled and run on the cluster. Only a map
        on threads that has no label stays here: it is a step of an inner loop, too short to ship.
        `ship` says that it is not.
        """
        if self.execution.scheduler and (label or ship or not threads):
            results = cluster_map(function, tasks, self.execution.scheduler, self.note)
        else:
            jobs = self.execution.jobs or available_cores()
            results = ordered_map(function, tasks, jobs, threads)
        return self.track(results, len(tasks), label) if label else results

    def track(self, items: Iterator[R], total: int, label: str) -> Iterator[R]:
        """The items, with progress and time left shown as they come."""
        return items if self.execution.quiet else tracked(items, total, label)

    def note(self, text: str) -> None:
        """Tell the user something in passing."""
        if not self.execution.quiet:
            print(text, file=sys.stderr, flush=True)

    def note_tally(self, tally: Mapping[str, int]) -> None:
        """Tell the user what was kept of their data, and why the rest was not."""
        for what, count in tally.items():
            self.note(f"{count:>15,}  {what}")
        for doubt in doubts(tally):
            self.warn(doubt)

    def warn(self, text: str) -> None:
        """Record something that affects how a result may be read."""
        if text not in self.warnings:
            self.warnings.append(text)
            print(f"Warning: {text}", file=sys.stderr, flush=True)

    def statistics(self, default: str) -> list[SummaryStatistic]:
        """The statistics that the user chose, not yet bound."""
        return [self.registry.create("statistic", s) for s in self.statistic_specs or [default]]

    def simulator(self, *needs: Sequence[type]) -> tuple[Simulator, type]:
        """A simulator, and its poorest level that converts to one of each set of levels.

        Unless the user chose one, it is the simulator whose level is poorest, as that is fastest.
        """
        offers = [
            (-LEVELS.index(level), name != DEFAULT_SIMULATOR, name, level)
            for name, cls in self.registry.plugins["simulator"].items()
            for level in cls.produces
            if all(reachable(level, need) for need in needs)
        ]
        offers.sort(key=lambda offer: offer[:3])
        wanted = " and ".join(sorted({level_name(need[-1]) for need in needs}))
        if not offers:
            raise CoalfitError(f"No installed simulator gives {wanted}.")
        simulator = self.registry.create("simulator", self.simulator_spec or offers[0][2])
        for *_, name, level in offers:
            if name == simulator.name:
                return simulator, level
        raise CoalfitError(
            f"The simulator {simulator.name} cannot give {wanted}. Use --simulator {offers[0][2]}."
        )
