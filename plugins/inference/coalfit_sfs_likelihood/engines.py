"""Which simulator gives the expected spectra, and how one that gives only genealogies can."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from coalfit.data import Design, Genealogies
from coalfit.errors import CoalfitError
from coalfit.model import Draw, Model
from coalfit.protocols import Estimator, Expectation, Expecting, Priced, Simulator
from coalfit.run import Run
from coalfit.run.checks import check_simulation
from coalfit.run.context import DEFAULT_SIMULATOR
from coalfit_sfs import Sfs
from coalfit_sfs.cells import Cells

SECONDS_PER_GENEALOGY = 3e-4
_GENEALOGIES_AT_ONCE = 1000


@attrs.frozen
class Engines:
    """The engine that races the starts, and the one that the user chose for the answer, if any."""

    searcher: Any
    chosen: Any | None


def prepare_engines(models: Sequence[Model], design: Design, run: Run) -> Engines:
    """Refuse any model that the simulator cannot do. The default one searches wherever it can."""
    default = run.registry.create("simulator", DEFAULT_SIMULATOR)
    simulator = run.registry.create("simulator", run.simulator_spec or DEFAULT_SIMULATOR)
    if not _expects_spectra(simulator) and Genealogies not in simulator.produces:
        raise CoalfitError(
            f"The simulator {simulator.name} gives neither spectra nor genealogies. Use "
            f"--simulator {DEFAULT_SIMULATOR}."
        )
    for model in models:
        check_simulation(model, design, simulator, run)
    guide = default if all(_can_do(default, model, design) for model in models) else None
    engine = simulator if _expects_spectra(simulator) else FromGenealogies(simulator, guide)
    return Engines(guide or engine, engine if run.simulator_spec else None)


def _expects_spectra(simulator: Any) -> bool:
    return isinstance(simulator, Expecting) and Sfs.name in simulator.expects


def _can_do(simulator: Any, model: Model, design: Design) -> bool:
    with contextlib.suppress(CoalfitError):
        simulator.check(model, design)
        return True
    return False


def exact_rivals(
    fits: Sequence[tuple[Model, Draw]], design: Design, run: Run
) -> list[tuple[float, Any]]:
    """Each exact simulator that can do these histories, and its seconds for all their gradients."""
    rivals = []
    for name in sorted(run.registry.plugins["simulator"]):
        simulator = run.registry.create("simulator", name)
        if _expects_spectra(simulator) and simulator.exact and isinstance(simulator, Priced):
            costs = (simulator.seconds(draw, design) * (1 + len(m.prior.free)) for m, draw in fits)
            seconds = sum(costs)
            if np.isfinite(seconds) and all(_can_do(simulator, m, design) for m, _ in fits):
                rivals.append((seconds, simulator))
    return rivals


@attrs.frozen
class FromGenealogies:
    """Sums the branches of a simulator's trees.

    Derivatives steer the climb but do not move its end. So they come from the `guide`, as shares of
    each value, or failing one from differences over wide steps.
    """

    expects: ClassVar[tuple[str, ...]] = (Sfs.name,)
    exact: ClassVar[bool] = False

    simulator: Simulator
    guide: Expecting | None

    @property
    def name(self) -> str:
        return self.simulator.name

    @property
    def step(self) -> float:
        return self.guide.step if self.guide else 0.25

    def expect(self, draw: Draw, nudged: Sequence[Draw], cells: Cells) -> Estimator:
        guided = self.guide.expect(draw, nudged, cells) if self.guide and nudged else None
        return functools.partial(self._estimate, draw, nudged, cells, guided)

    def _estimate(
        self,
        draw: Draw,
        nudged: Sequence[Draw],
        cells: Cells,
        guided: Estimator | None,
        effort: int,
        seed: np.random.SeedSequence,
    ) -> Expectation:
        values, seconds = (
            self._mean_lengths(draw, cells, effort, seed),
            SECONDS_PER_GENEALOGY * effort,
        )
        if guided:
            guess = guided(20 * effort, seed.spawn(1)[0])
            shares = guess.changes / np.maximum(guess.values, 1e-300)[:, None]
            return Expectation(values, shares * values[:, None], seconds + guess.seconds, effort)
        others = [self._mean_lengths(other, cells, effort, seed) - values for other in nudged]
        changes = np.reshape(others, (len(nudged), len(values))).T
        return Expectation(values, changes, seconds * (1 + len(nudged)), effort)

    def _mean_lengths(
        self, draw: Draw, cells: Cells, count: int, seed: np.random.SeedSequence
    ) -> np.ndarray:
        from coalfit_sfs_likelihood.tree_branches import branches_of

        bare, total = attrs.evolve(draw, mutation_rate=0, recombination_rate=0), np.zeros(1)
        for start in range(0, count, _GENEALOGIES_AT_ONCE):
            design = Design(cells.design.samples, [1] * min(count - start, _GENEALOGIES_AT_ONCE))
            own = np.random.SeedSequence([*seed.generate_state(2).tolist(), start])
            data = next(self.simulator.simulate([bare], design, Genealogies, own))
            assert isinstance(data, Genealogies)
            total = total + cells.sum_branches(*branches_of(data, design))
        return total / count
