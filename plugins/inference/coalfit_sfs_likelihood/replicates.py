"""Parametric bootstraps: of the estimates, of the fit, and of the gain of a richer model."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit_sfs_likelihood.climbing import climb
from coalfit_sfs_likelihood.scatter import Scatter
from coalfit_sfs_likelihood.surface import Point, Surface

LINEAR_REPLICATES = 999
LEAST_EXPECTED = 10
"""Bins that expect fewer independent sites are pooled for the test of fit."""
MOST_MENDED = 4
SIGNIFICANCE = 0.05
CLEARLY_BETTER, CLEARLY_NOT = 0.01, 0.5
"""Between these p-values by linear refits, which err on the high side, real refits decide."""
MOST_REFITS, ENOUGH_AS_LARGE, REFITS_AT_ONCE = 59, 3, 6
MOST_REFIT_STEPS = 12
OBSERVED_EFFORT = 6
"""The data's own gain is measured with this many times a replicate's genealogies."""


class Site(NamedTuple):
    """A fitted model, measured afresh in the bins that all tests share."""

    surface: Surface
    point: Point
    starts: Sequence[np.ndarray]


class Test(NamedTuple):
    statistic: float
    p_value: float
    replicates: int
    refits: str
    """Whether they were "linear" or "full"."""


def _linear_fit(point: Point, expected: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The relative change [replicate, bin] that one step of Fisher scoring makes to `expected`."""
    root = np.sqrt(expected)
    steps = np.linalg.lstsq(point.slopes * root[:, None], ((counts - expected) / root).T, 1e-7)[0]
    return (point.slopes @ steps).T


def _refitted(point: Point, counts: np.ndarray) -> np.ndarray:
    return point.expected * np.exp(np.clip(_linear_fit(point, point.expected, counts), -1, 1))


def _with_engine_noise(point: Point, count: int, rng: np.random.Generator) -> np.ndarray:
    signs = rng.choice([-1.0, 1.0], (count, len(point.errors)))
    return np.exp(signs @ point.errors)


def fit_test(site: Site, scatter: Scatter, dispersion: float, seed: np.random.SeedSequence) -> Test:
    """The composite likelihood ratio of a perfect fit to the model's, among that of replicates."""
    point, likelihood, rng = site.point, site.surface.likelihood, np.random.default_rng(seed)
    rare = (point.expected < LEAST_EXPECTED * dispersion) & likelihood.varies
    pools = np.where(rare, len(rare) + likelihood.group, np.arange(len(rare)))

    def ratio(counts: np.ndarray, expected: np.ndarray) -> float:
        expected = (
            expected * (likelihood.totals / (likelihood.membership @ expected))[likelihood.group]
        )
        return 2 * float(special.kl_div(*(np.bincount(pools, x) for x in (counts, expected))).sum())

    counts = scatter.replicates(point.expected, LINEAR_REPLICATES, rng)
    counts *= _with_engine_noise(point, LINEAR_REPLICATES, rng)
    null = np.array(list(map(ratio, counts, _refitted(point, counts))))
    # The data get the same refit, but only to mend noise: a large gain would be past a bound.
    observed, refit = (
        ratio(point.observed, own)
        for own in (point.expected, _refitted(point, point.observed[None])[0])
    )
    observed = float(np.clip(refit, observed - MOST_MENDED * dispersion, observed))
    return Test(observed, _p_value(null, observed - 0.01 * dispersion), LINEAR_REPLICATES, "linear")


def _p_value(null: np.ndarray, observed: float) -> float:
    return float((1 + (null >= observed).sum()) / (1 + len(null)))


def nested_test(
    simple: Site, rich: Site, scatter: Scatter, tolerance: float, refits: int | None, run: Run
) -> Test:
    """Could the richer model gain this much on data made by the simpler one?

    Linear refits let its extra parameters pass their bounds, as a negative migration rate, and so
    overstate the chance. With `refits` None, full ones follow if that leaves doubt, and stop once
    enough gains are as large (Besag and Clifford 1991).
    """
    names = simple.surface.space.model.name, rich.surface.space.model.name
    rng, null = np.random.default_rng(run.seed_for("nested", *names)), simple.point.expected
    gain = functools.partial(_gain, simple, rich, tolerance, 1)
    data = simple.point.observed, run.seed_for("observed gain", *names)
    (observed,) = _gain(simple, rich, tolerance, OBSERVED_EFFORT, data)
    counts = scatter.replicates(null, max(LINEAR_REPLICATES, refits or 0), rng)
    gains = _linear_gain(rich.point, null, counts) - _linear_gain(simple.point, null, counts)
    observed = max(observed, 0.0)
    error = np.hypot(simple.point.error, rich.point.error) / np.sqrt(OBSERVED_EFFORT)
    p_value = _p_value(gains + rng.normal(0, error, len(gains)), observed)
    if refits == 0 or (refits is None and not CLEARLY_BETTER < p_value < CLEARLY_NOT):
        return Test(2 * observed, p_value, len(gains), "linear")

    full: list[float] = []
    while len(full) < (refits or MOST_REFITS):
        numbers = range(len(full), refits or min(len(full) + REFITS_AT_ONCE, MOST_REFITS))
        tasks = [(counts[i], run.seed_for("gain", *names, i)) for i in numbers]
        label = f"Testing {names[1]} against {names[0]}, from replicate {numbers[0] + 1}"
        full += [own[0] for own in resumable_map(run, gain, tasks, label, rich.surface.threads)]
        as_large = np.flatnonzero(np.array(full) >= observed)
        if not refits and len(as_large) >= ENOUGH_AS_LARGE:
            used = int(as_large[ENOUGH_AS_LARGE - 1]) + 1
            return Test(2 * observed, ENOUGH_AS_LARGE / used, used, "full")
    return Test(2 * observed, _p_value(np.array(full), observed), len(full), "full")


def _linear_gain(point: Point, null: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What fitting along a model's slopes would gain over the true spectrum, in each replicate."""
    return np.square(_linear_fit(point, null, counts)) @ null / 2


def _gain(
    simple: Site,
    rich: Site,
    tolerance: float,
    boost: int,
    task: tuple[np.ndarray, np.random.SeedSequence],
) -> list[float]:
    counts, seed = task
    heights = []
    for surface, point, starts in (simple, rich):
        other = surface.fitting(counts)
        summits = [
            climb(other, x, boost * point.effort, seed, tolerance, MOST_REFIT_STEPS) for x in starts
        ]
        heights.append(max(summit.height for summit in summits))
    return [heights[1] - heights[0]]


def bootstrap(site: Site, scatter: Scatter, tolerance: float, count: int, run: Run) -> np.ndarray:
    """The points at which that many replicates are fitted."""
    surface, point, name = site.surface, site.point, site.surface.space.model.name
    replicates = scatter.replicates(
        point.expected, count, np.random.default_rng(run.seed_for(name))
    )
    tasks = [(own, run.seed_for("refit", name, i)) for i, own in enumerate(replicates)]
    task = functools.partial(
        _refit, surface, point.x, OBSERVED_EFFORT // 2 * point.effort, tolerance
    )
    return np.array(list(resumable_map(run, task, tasks, f"Bootstrapping {name}", surface.threads)))


def _refit(
    surface: Surface,
    x: np.ndarray,
    effort: int,
    tolerance: float,
    task: tuple[np.ndarray, np.random.SeedSequence],
) -> list[float]:
    """A short climb on few genealogies brings it near, so that few steps need many."""
    counts, seed = task
    other = surface.fitting(counts)
    for share in (16, 1) if not surface.engine.exact else (1,):
        x = climb(other, x, effort // share, seed, tolerance, MOST_REFIT_STEPS).x
    return x.tolist()
