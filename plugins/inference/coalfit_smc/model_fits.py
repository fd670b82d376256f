"""Fits one model, with intervals for its parameters and a test against the free curve."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs
import numpy as np
from scipy.special import chdtrc

from coalfit.model import Model
from coalfit.report import Estimate
from coalfit.run import Run
from coalfit_smc.curves import Curve, estimate_of, interval, traits_of, with_life_history
from coalfit_smc.evidence import SequenceEvidence
from coalfit_smc.findings import CurveFit, ModelFit
from coalfit_smc.fitting import (
    bootstrap_draws,
    effective_parameters,
    finish,
    reference_prior,
    sandwich_draws,
    without_emissions,
)
from coalfit_smc.life_history import PARAMETERS
from coalfit_smc.observation import Observation
from coalfit_smc.parametric import ModelShape, mean_rates, profile_ends, search

if TYPE_CHECKING:
    from coalfit_smc import Smc

_DRAWS = 400


def fit_model(
    model: Model, options: Smc, observation: Observation, free: CurveFit, run: Run
) -> ModelFit:
    (evidence,) = observation.evidence.values()
    if isinstance(evidence, SequenceEvidence) and not evidence.complete:
        evidence = attrs.evolve(evidence, complete=True)
    for note in model.notes:
        run.warn(note)
    shape = ModelShape.of(model, observation, free.top)
    rng, space = np.random.default_rng(run.seed_for("starts", model.name)), shape.space
    top = finish(
        evidence, search(evidence, shape, free.top, rng), reference_prior(evidence.edges, 1)
    )
    shortfall = free.top.weight * (free.top.point.log_likelihood - top.point.log_likelihood)
    ends = top.x[None] if options.bootstrap else profile_ends(evidence, top)
    if options.algorithm == "incomplete":
        evidence, top = without_emissions(evidence, top)
    if options.bootstrap:
        points = bootstrap_draws(evidence, top, options.bootstrap, model.name, run)
    else:
        points = np.clip(rng.choice(sandwich_draws(top, 0), _DRAWS), space.lower, space.upper)
    maybe, values = space.draws(np.r_[top.x[None], top.x[None], points])
    draws, values = [draw for draw in maybe if draw], values[[bool(draw) for draw in maybe]]

    at_ends, (low, high) = space.values(ends), interval(values)
    if not options.bootstrap:  # A free parameter has its profile, and a derived one its draws too.
        derived = np.array([not parameter.family for parameter in space.model.prior.parameters])
        low, high = (np.where(derived, end, values[0]) for end in (low, high))
    low, high = np.minimum(low, at_ends.min(axis=0)), np.maximum(high, at_ends.max(axis=0))
    estimates = {
        name: Estimate(float(values[0, column]), float(low[column]), float(high[column]))
        for name, column in space.model.reported.items()
        if name != "recombination_rate"
    }
    traits = traits_of(np.log([[draw.recombination_rate] for draw in draws]), 0, observation)
    if name := PARAMETERS.get(observation.known.life.estimate):
        estimates[name] = estimate_of(getattr(traits, name))
    sizes = [0.5 / mean_rates(draw, space.design, free.curve.edges) for draw in draws]
    age = draws[0].place(space.design)[0].age
    margin = 1e-3 * (space.upper - space.lower)
    bounded = (top.x < space.lower + margin) | (top.x > space.upper - margin)
    # The smoothed curve gains at most twice its effective parameters, in χ², from noise alone.
    freedom = max(2 * effective_parameters(free.top) - len(top.x), 2)
    return ModelFit(
        model=model,
        top=top,
        estimates=estimates,
        history=with_life_history(draws[0].graph, traits, observation.known),
        curve=Curve(
            age=age, edges=free.curve.edges, values=np.array(sizes), informed=free.curve.informed
        ),
        on_bounds=[p.name for p, on in zip(space.model.prior.free, bounded, strict=True) if on],
        shortfall=shortfall,
        fit_p_value=float(chdtrc(freedom, max(2 * shortfall, 0))),
    )
