"""`coalfit infer sfs`, from data and models to a result."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.data import Data
from coalfit.errors import CoalfitError, suggestion
from coalfit.model import Model
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checks import warn_of_unequal_rates
from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.climbing import Summit
from coalfit_sfs_likelihood.comparison import compare
from coalfit_sfs_likelihood.engines import FromGenealogies, exact_rivals, prepare_engines
from coalfit_sfs_likelihood.findings import Findings
from coalfit_sfs_likelihood.fits import Fit, effective_parameters
from coalfit_sfs_likelihood.intervals import uncertainty_of
from coalfit_sfs_likelihood.observation import observe
from coalfit_sfs_likelihood.preparation import prepare, scaled_space
from coalfit_sfs_likelihood.presentation import present
from coalfit_sfs_likelihood.problem import Problem
from coalfit_sfs_likelihood.scatter import LEAST_BLOCKS, blocks_for, in_twos
from coalfit_sfs_likelihood.scoring import score_fits
from coalfit_sfs_likelihood.search import LEAST_FINAL_EFFORT, Search

if TYPE_CHECKING:
    from coalfit_sfs_likelihood import SfsLikelihood

TOLERANCE = 0.5
"""The log-likelihood that a fit to independent sites may leave unclaimed."""
_AGREEMENT_EFFORT = 200_000
_IMPORT_SECONDS, _EXACT_STEPS, _SIMULATED_STEPS = 1.0, 6, 20


def analyse(options: SfsLikelihood, data: Data, models: Sequence[Model], run: Run) -> Result:
    """Check everything, search, choose the engine, finish the fits, and test them."""
    if not models:
        raise CoalfitError("A spectrum needs a model to fit, or several to compare. Give --model.")
    free = [parameter.name for model in models for parameter in model.prior.free]
    for name in (options.start or {}).keys() - set(free):
        raise CoalfitError(
            f'--start: no model has a free parameter "{name}". {suggestion(name, free)}'
        )
    for model in models:
        _ = model.trial  # A faulty prior shows before the data are read.
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        observation = observe(options, data, models, run)
        run.note_tally(observation.summary.tally)
        run.note(f"The data: {observation.summary}")
        models = [prepare(m, observation, options.misidentification, run) for m in models]
        warn_of_unequal_rates(models, run, ["mutation_rate"] * observation.monomorphic)
        engines = prepare_engines(models, observation.design, run)
        problem = Problem(
            [scaled_space(model, observation, run) for model in models], observation, run
        )

        searches = [Search(name=model.name, run=run, tolerance=TOLERANCE) for model in models]
        for space, search in zip(problem.spaces, searches, strict=True):
            search.race(
                functools.partial(problem.surface, space, engines.searcher),
                options.starts,
                options.start,
            )
        dispersion = _measure_noise(problem, searches, engines.searcher)
        # Linkage blurs the estimates and pairs repeat each site, so more precision would be idle.
        tolerance = TOLERANCE * max(dispersion / 4, 1) * math.sqrt(len(observation.members))
        engine = engines.chosen or _fastest(problem, searches, engines.searcher, tolerance)
        fits = [
            _finish(problem, space, search, engine, tolerance, dispersion)
            for space, search in zip(problem.spaces, searches, strict=True)
        ]
        scores = score_fits(fits, observation, problem.likelihood(math.inf), tolerance, run)
        comparison = compare(problem, fits, scores, dispersion, options.bootstrap)
        best = fits[comparison.best]
        findings = Findings(
            observation=observation,
            engine=engine.name,
            fits=fits,
            scores=scores,
            dispersion=dispersion,
            comparison=comparison,
            uncertainty=uncertainty_of(best, run),
        )
    return present(findings)


def _measure_noise(problem: Problem, searches: Sequence[Search], engine: Any) -> float:
    """Give the problem its blocks. Returns how many sites are worth one independent site."""
    space, search = max(
        zip(problem.spaces, searches, strict=True), key=lambda own: own[1].best.height
    )
    summit, observation = search.best, problem.observation
    problem.blocks = blocks_for(
        observation, space.neighbourhood(summit.x, 0).draws[0], engine, problem.run
    )
    scatter = problem.scatter(problem.surface(space, engine, summit.point.effort).likelihood)
    while len(scatter.blocks) >= 2 * LEAST_BLOCKS and scatter.neighbours_alike:
        problem.blocks = in_twos(problem.blocks)
        scatter = problem.scatter(scatter.likelihood)
    if not len(summit.x):
        return scatter.dispersion
    return max(effective_parameters(summit.point, scatter) / len(summit.x), 1)


def _fastest(problem: Problem, searches: Sequence[Search], searcher: Any, tolerance: float) -> Any:
    """The engine that would reach the tolerance soonest, by the noise that the search met."""
    summits = [search.best for search in searches]
    seconds = sum(
        own.point.seconds * max(own.loss / tolerance, LEAST_FINAL_EFFORT / own.point.effort)
        for own in summits
    )
    fits = [
        (space.model, space.neighbourhood(summit.x, 0).draws[0])
        for space, summit in zip(problem.spaces, summits, strict=True)
    ]
    for cost, engine in sorted(
        exact_rivals(fits, problem.observation.design, problem.run), key=lambda own: own[0]
    ):
        if _IMPORT_SECONDS + _EXACT_STEPS * cost < _SIMULATED_STEPS * seconds and all(
            _agrees(problem, space, summit, searcher, engine, tolerance)
            for space, summit in zip(problem.spaces, summits, strict=True)
        ):
            return engine
    return searcher


def _agrees(
    problem: Problem, space: Space, summit: Summit, searcher: Any, engine: Any, tolerance: float
) -> bool:
    """Whether the engine's own approximations would move the estimates too little to matter.

    That is what a fit to its spectrum would gain on the simulated one, beyond the noise in that.
    """
    if not len(summit.x):
        return False  # With nothing to fit, the simulator's score is quick enough.
    point, seed = summit.point, problem.run.seed_for("agreement")
    surface = problem.surface(space, searcher, point.effort)
    exact = attrs.evolve(surface, engine=engine).measure(summit.x, 1, seed, slopes=False)
    simulated = surface.measure(summit.x, _AGREEMENT_EFFORT, seed, slopes=False)
    residuals = np.r_[[exact.expected - simulated.expected], simulated.errors * simulated.expected]
    scores = residuals @ point.slopes
    gain, *noise = (scores.T * np.linalg.solve(point.information(1), scores.T)).sum(axis=0) / 2
    return bool(gain < 2 * tolerance + 3 * sum(noise))


def _finish(
    problem: Problem, space: Space, search: Search, engine: Any, tolerance: float, dispersion: float
) -> Fit:
    search.tolerance = tolerance / 20 if engine.exact else tolerance
    surface, converged = search.finish(
        functools.partial(problem.surface, space, engine),
        isinstance(engine, FromGenealogies),
        dispersion,
    )
    best, *others = search.runners
    close = [own for own in others if best.summit.height - own.summit.height < 2 * dispersion]
    return Fit(
        surface=surface,
        x=best.summit.x,
        point=best.summit.point,
        scatter=problem.scatter(surface.likelihood),
        converged=converged,
        paths=search.paths,
        winners=search.winners,
        rivals=[own.summit.x for own in close],
    )
