"""Many starts, raced on growing batches of genealogies, and the best ones climbed to the top."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.climbing import Summit, climb
from coalfit_sfs_likelihood.runners import (
    Runner,
    flat_coordinates,
    hopeful,
    merged,
    off_plateau,
    ranked,
)
from coalfit_sfs_likelihood.surface import LEAST_THREADED_EFFORT, Surface

HEATS = ((1000, 16), (4000, 12), (16_000, 10))
"""The genealogies for each step of a heat, and the most steps in it."""
CANDIDATES_PER_START = 4
MOST_WAVES, MOST_STARTS_IN_A_WAVE = 4, 24
ENOUGH_AGREEING = 3
MOST_FINALISTS = 3
LEAST_FINAL_EFFORT = 64_000
MOST_SECONDS_PER_STEP = 15.0
"""By the engines' own reckoning, which does not depend on the machine."""
MOST_FINAL_STEPS = 40
ENOUGH_BINS, ENOUGH_BINS_PER_PARAMETER = 250, 30
"""These hold nearly all the information on a model that fits. More would add mostly noise."""

Entrant = tuple[tuple[int, ...], np.ndarray]
"""The numbers of some starts, and where they are."""
SurfaceAt = Callable[[float], Surface]
"""The surface whose bins suit an effort."""


@attrs.define(kw_only=True, eq=False)
class Search:
    """The state of one model's search."""

    name: str
    run: Run
    tolerance: float
    runners: list[Runner] = attrs.field(factory=list)
    """Those still in the race, the best first."""
    paths: list[list[float]] = attrs.field(factory=list)
    """For each start, its fit at each step."""
    probe: int | None = None
    """The number of the start that was run from beside a plateau, if one was."""

    def race(
        self, surface_at: SurfaceAt, wanted: int | None, given: Mapping[str, float] | None
    ) -> None:
        """Run the heats on `wanted` starts or else on waves of them, until enough agree.

        The first start takes any `given` values.
        """
        free = len(surface_at(HEATS[0][0]).space.axes)
        size = (wanted or min(8 + 2 * free, MOST_STARTS_IN_A_WAVE)) if free else 1
        for wave in range(MOST_WAVES if free and not wanted else 1):
            earlier, first = self.runners, len(self.paths)
            picked = enumerate(self._pick(surface_at, size, wave), start=first)
            entrants: list[Entrant] = [((number,), x) for number, x in picked]
            if given and not wave:
                entrants[0] = (
                    (0,),
                    _given_start(surface_at(HEATS[0][0]).space, given, entrants[0][1]),
                )
            self.paths += [[] for _ in entrants]
            for heat, (effort, steps) in enumerate(HEATS):
                self._advance(surface_at(effort), entrants, effort, steps)
                if heat == len(HEATS) - 1:
                    self.runners = merged([*self.runners, *earlier], self.tolerance)
                kept = hopeful(self.runners, self.tolerance, 0.02 / 4**heat)
                self.runners = kept[: max(size * 2 // (3 + 2 * heat), MOST_FINALISTS)]
                entrants = _entrants(self.runners)
            if len(self.runners[0].starts) >= ENOUGH_AGREEING:
                break

    def finish(self, surface_at: SurfaceAt, slow: bool, dispersion: float) -> tuple[Surface, bool]:
        """Raise the effort until noise costs less than the tolerance.

        Returns the last surface, and whether the climb converged on it. A `slow` engine starts on
        fewer genealogies, and may take longer over them.
        """
        patience = 8 if slow else 1
        effort = least = LEAST_FINAL_EFFORT // patience
        surface = surface_at(effort)
        self.runners = self.runners[: 2 * MOST_FINALISTS]
        while True:
            self._advance(surface, _entrants(self.runners), effort, MOST_FINAL_STEPS)
            self._keep_finalists(self.runners)
            exact = surface.engine.exact
            if self.probe is None and (x := off_plateau(surface.space, self.best)) is not None:
                self._probe(surface, x, [effort] if exact else sorted({least, effort}))
            room = patience * MOST_SECONDS_PER_STEP / max(self.best.point.seconds, 1e-9)
            if self._loss <= self.tolerance or exact or room < 1.5:
                return surface, self.best.settled and self.best.loss <= 3 * self.tolerance
            growth = np.clip(1.5 * self._loss / self.tolerance, 2, 4)
            effort = round(effort * min(float(growth), room))
            if _needs_finer_bins(surface, self.best, dispersion):
                surface = surface_at(effort)

    @property
    def best(self) -> Summit:
        return self.runners[0].summit

    @property
    def winners(self) -> Sequence[int]:
        """The starts that agree. The probe set out from the leader, so it confirms nothing."""
        starts = self.runners[0].starts
        return [start for start in starts if start != self.probe] or starts

    @property
    def _loss(self) -> float:
        """The leader's. On a plateau it feels little noise, so there the others' count too."""
        counted = self.runners if flat_coordinates(self.best).any() else self.runners[:1]
        return max(runner.summit.loss for runner in counted)

    def _keep_finalists(self, runners: Sequence[Runner]) -> None:
        self.runners = hopeful(merged(runners, self.tolerance), self.tolerance, 0)[:MOST_FINALISTS]

    def _probe(self, surface: Surface, x: np.ndarray, efforts: Sequence[int]) -> None:
        """Let one more start catch up with the finalists."""
        finalists, self.probe = self.runners, len(self.paths)
        entrants: list[Entrant] = [((self.probe,), x)]
        self.paths.append([])
        for effort in efforts:
            self._advance(surface, entrants, effort, MOST_FINAL_STEPS)
            entrants = _entrants(self.runners)
        self._keep_finalists([*finalists, *self.runners])

    def _pick(self, surface_at: SurfaceAt, count: int, wave: int) -> np.ndarray:
        """The likelier of some random points."""
        surface, seed = surface_at(HEATS[0][0]), self.run.seed_for("starts", self.name, wave)
        points = surface.space.starts(CANDIDATES_PER_START * count, np.random.default_rng(seed))
        groups = points.reshape(count, CANDIDATES_PER_START, points.shape[1])
        fits = [[surface.measure(x, 160, seed, slopes=False).fit for x in own] for own in groups]
        return groups[np.arange(count), np.argmax(fits, axis=1)]

    def _advance(
        self,
        surface: Surface,
        entrants: Sequence[Entrant],
        effort: int,
        steps: int,
    ) -> None:
        tasks = [(x, self.run.seed_for("climb", self.name, own[0], effort)) for own, x in entrants]
        task = functools.partial(_climb, surface, effort, self.tolerance, steps)
        label = f"{self.name}: {len(tasks)} climbing on up to {effort:,} genealogies a step"
        if effort >= LEAST_THREADED_EFFORT and surface.threads:
            summits = list(self.run.track(map(task, tasks), len(tasks), label))
        else:
            summits = list(self.run.map(task, tasks, label, surface.threads))
        runners = [Runner(own, summit) for (own, _), summit in zip(entrants, summits, strict=True)]
        for runner in runners:
            self.paths[runner.starts[0]] += runner.summit.path
        self.runners = ranked(runners)


def _entrants(runners: Sequence[Runner]) -> list[Entrant]:
    return [(runner.starts, runner.summit.x) for runner in runners]


def _needs_finer_bins(surface: Surface, summit: Summit, dispersion: float) -> bool:
    """The optimum of a model that does not fit moves with the bins, however many there are."""
    bins, groups = len(surface.likelihood.observed), len(surface.likelihood.totals)
    enough = max(ENOUGH_BINS, ENOUGH_BINS_PER_PARAMETER * len(summit.x)) * groups
    return bins < enough or -summit.height > bins * dispersion


def _given_start(space: Space, values: Mapping[str, float], random: np.ndarray) -> np.ndarray:
    point = space.locate(values, random)
    if not space.draw(point):
        raise CoalfitError(f"{space.model.source}: the starting values make no valid history.")
    return point


def _climb(
    surface: Surface,
    effort: int,
    tolerance: float,
    steps: int,
    task: tuple[np.ndarray, np.random.SeedSequence],
) -> Summit:
    return climb(surface, task[0], effort, task[1], tolerance, steps)
