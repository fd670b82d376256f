"""Many starts, raced on growing batches of genealogies, and the best ones climbed to the top."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.climbing import Summit, climb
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

Entrant = tuple[tuple[int, ...], np.ndarray]
"""The numbers of some starts, and where they are."""
SurfaceAt = Callable[[float], Surface]
"""The surface whose bins suit an effort."""


@attrs.frozen(eq=False)
class Runner:
    """A start's progress, with the others that reached the same place."""

    starts: tuple[int, ...]
    summit: Summit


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
                    self.runners = _merged([*self.runners, *earlier], self.tolerance)
                kept = _hopeful(self.runners, self.tolerance, 0.02 / 4**heat)
                self.runners = kept[: max(size * 2 // (3 + 2 * heat), MOST_FINALISTS)]
                entrants = [(runner.starts, runner.summit.x) for runner in self.runners]
            if len(self.runners[0].starts) >= ENOUGH_AGREEING:
                break

    def finish(self, surface_at: SurfaceAt, slow: bool) -> bool:
        """Raise the effort until noise costs less than the tolerance. Returns whether it does.

        A `slow` engine starts on fewer genealogies, and may take longer over them.
        """
        patience = 8 if slow else 1
        effort, self.runners = LEAST_FINAL_EFFORT // patience, self.runners[: 2 * MOST_FINALISTS]
        while True:
            surface = surface_at(effort)
            entrants = [(runner.starts, runner.summit.x) for runner in self.runners]
            self._advance(surface, entrants, effort, MOST_FINAL_STEPS)
            merged = _merged(self.runners, self.tolerance)
            self.runners = _hopeful(merged, self.tolerance, 0)[:MOST_FINALISTS]
            best = self.runners[0].summit
            room = patience * MOST_SECONDS_PER_STEP / max(best.point.seconds, 1e-9)
            if best.loss <= self.tolerance or surface.engine.exact or room < 1.5:
                return best.settled and best.loss <= 3 * self.tolerance
            growth = np.clip(1.5 * best.loss / self.tolerance, 2, 4)
            effort = round(effort * min(float(growth), room))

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
        self.runners = sorted(runners, key=lambda runner: -runner.summit.height)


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


def _hopeful(runners: Sequence[Runner], tolerance: float, share: float) -> list[Runner]:
    """Those that may yet prove as good as the best. Early on, `share` of its misfit is allowed."""
    best = runners[0].summit
    allowance = 8 * tolerance + share * abs(best.height)
    return [
        runner
        for runner in runners
        if best.height - runner.summit.height
        <= allowance + 3 * math.hypot(best.error, runner.summit.error)
    ]


def _merged(runners: Sequence[Runner], tolerance: float) -> list[Runner]:
    """Join those that differ by no more than noise, in the directions that are well measured."""
    kept: list[Runner] = []
    for runner in sorted(runners, key=lambda runner: -runner.summit.height):
        for index, leader in enumerate(kept):
            if _coincide(leader.summit, runner.summit, tolerance):
                kept[index] = Runner(leader.starts + runner.starts, leader.summit)
                break
        else:
            kept.append(runner)
    return kept


def _coincide(first: Summit, second: Summit, tolerance: float) -> bool:
    apart, slack = first.x - second.x, 4 * (first.loss + second.loss + tolerance)
    level = first.height - second.height <= slack + 3 * math.hypot(first.error, second.error)
    nearest = min(apart @ own.point.information(0, 0.5) @ apart / 2 for own in (first, second))
    return bool(first.settled and second.settled and level and nearest <= slack)
