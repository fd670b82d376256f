"""`coalfit infer mssmc`, from genealogies and models to a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.data import Data, Genealogies
from coalfit.errors import CoalfitError, suggestion
from coalfit.model import Model
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checks import warn_of_unequal_rates
from coalfit_mssmc.adequacy import compare_distances
from coalfit_mssmc.climbing import find_summit
from coalfit_mssmc.dependence import variance_factor
from coalfit_mssmc.edge import oldest_splits
from coalfit_mssmc.findings import Findings, Fit
from coalfit_mssmc.inferred.origin import is_inferred
from coalfit_mssmc.observation import observe
from coalfit_mssmc.preparation import check_model, prepare
from coalfit_mssmc.presentation import present
from coalfit_mssmc.sampling import Goal, Posterior, Target, sample_posterior
from coalfit_mssmc.slices import Slice, find_slices
from coalfit_mssmc.surface import Surface
from coalfit_mssmc.transport import Transport

if TYPE_CHECKING:
    from coalfit_mssmc import Mssmc


def analyse(options: Mssmc, data: Data, models: Sequence[Model], run: Run) -> Result:
    """Check everything, maximise each model's likelihood, and sample the best one's posterior."""
    if not models:
        raise CoalfitError("mssmc needs a species tree to fit, as Demes or Newick. Give --model.")
    for model in models:
        check_model(model, run)
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        if isinstance(data, Genealogies) and is_inferred(data):
            from coalfit_mssmc.inferred.refit import refit

            return refit(options, data, models, run)
        likelihood = observe(options, data, models, run)
        sequence, mapped = likelihood.sequence, options.recombination_map is not None
        models = [prepare(model, sequence, mapped, run) for model in models]
        warn_of_unequal_rates(models, run, ["recombination_rate"])
        free = [parameter.name for model in models for parameter in model.prior.free]
        for name in {name for pair in options.surface for name in pair.split(",")} - set(free):
            advice = suggestion(name, free)
            raise CoalfitError(f'--surface: no model has a free parameter "{name}". {advice}')

        surfaces = [Surface.of(model, likelihood) for model in models]
        fits = [Fit(own, find_summit(own, options.starts, run)) for own in surfaces]
        highest = max(fits, key=lambda fit: fit.summit.height)
        if not highest.possible:
            raise CoalfitError(
                f"{highest.model.source} cannot hold these genealogies anywhere in its ranges: "
                f"{highest.conflict}. Lower that split's bound, and check the populations and the "
                "units of time. An ARG that was inferred under one population fits no species tree."
            )
        factor = variance_factor(highest.surface, highest.summit.x)
        power = 1 / factor if options.calibrate else 1.0
        best = min(fits, key=lambda fit: fit.aic(1 / power))
        posterior, slices = _explore(options, best, power, run)
        history = best.model.draw(best.values.tolist())
        edge = oldest_splits(best.surface, best.summit.x) if posterior else best.summit.x
        findings = Findings(
            fits=fits,
            best=best,
            history=history,
            edge=best.surface.space.values(edge[None])[0],
            variance_factor=factor,
            calibrated=options.calibrate,
            posterior=posterior,
            slices=slices,
            comparisons=compare_distances(sequence, history),
        )
    return present(findings)


def _explore(
    options: Mssmc, fit: Fit, power: float, run: Run
) -> tuple[Posterior | None, list[Slice]]:
    surface, x = fit.surface, fit.summit.x
    if not len(x) or not (options.chains or options.grid):
        return None, []
    transport, posterior = Transport.around(surface, x, power), None
    if options.chains:
        goal = Goal(options.chains, options.effective_samples, options.max_steps)
        posterior = sample_posterior(Target(surface, transport, power), goal, run)
        points = posterior.walk.x.reshape(-1, len(x))
    else:
        scores = np.random.default_rng(0).normal(size=(200, len(x)))
        points = np.array([transport(u)[0] for u in scores])
    if not options.grid:
        return posterior, []
    draws = surface.space.values(np.clip(points, surface.space.lower, surface.space.upper))
    pairs = [tuple(pair.split(",")) for pair in options.surface]
    return posterior, find_slices(surface, x, draws, pairs, options.grid, run)
