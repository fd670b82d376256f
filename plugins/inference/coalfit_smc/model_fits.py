"""Fits one model to the HMM, under the life history."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs
import numpy as np

from coalfit.curves.climbing import Position, quadratic
from coalfit.curves.curve import estimate_of
from coalfit.curves.fitting import finish, reference_prior
from coalfit.curves.model_fits import ModelFit, points_about
from coalfit.curves.parametric import (
    ModelShape,
    mean_rates,
    profile_ends,
    sample_design,
    search,
    with_nuisance,
)
from coalfit.model import Draw, Model
from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit_smc.curves import traits_of, with_life_history
from coalfit_smc.evidence import SequenceEvidence, recombination_nuisance
from coalfit_smc.findings import CurveFit
from coalfit_smc.life_history import PARAMETERS
from coalfit_smc.observation import Observation
from coalfit_smc.refitting import bootstrap_draws, without_emissions

if TYPE_CHECKING:
    from coalfit_smc import Smc


def fit_model(
    model: Model, options: Smc, observation: Observation, free: CurveFit, run: Run
) -> ModelFit:
    (evidence,) = observation.evidence.values()
    if isinstance(evidence, SequenceEvidence) and not evidence.complete:
        evidence = attrs.evolve(evidence, complete=True)
    for note in model.notes:
        run.warn(note)
    shape = _shape(model, observation, free.top)
    rng = np.random.default_rng(run.seed_for("starts", model.name))
    stand_in = quadratic(free.top.parameters, free.top.point.pooled(), free.top.curvature)
    rough = search(evidence.at, stand_in, shape, free.top.weight, rng)
    top = finish(evidence.at, rough, reference_prior(evidence.edges, 1))
    shortfall = free.top.weight * (free.top.point.log_likelihood - top.point.log_likelihood)
    ends = None if options.bootstrap else profile_ends(evidence.at, top)
    if options.algorithm == "incomplete":
        evidence, top = without_emissions(evidence, top)
    if options.bootstrap:
        points = bootstrap_draws(evidence, top, options.bootstrap, model.name, run)
    else:
        points = points_about(top, rng)
    fit = ModelFit.of(model, top, shortfall, (free.top, free.curve), points, ends)
    traits = traits_of(np.log([[draw.recombination_rate] for draw in fit.draws]), 0, observation)
    estimates = dict(fit.estimates)
    if name := PARAMETERS.get(observation.known.life.estimate):
        estimates[name] = estimate_of(getattr(traits, name))
    history = with_life_history(fit.history.graph, traits, observation.known)
    return attrs.evolve(fit, estimates=estimates, history=history)


def _shape(model: Model, observation: Observation, free: Position) -> ModelShape:
    """The model's `recombination_rate` stands for the fitted rate, whatever that then estimates."""
    ((population, age),) = observation.ages.items()
    if fixed := observation.fixed_recombination:
        model = model.define("recombination_rate", fixed, "--recombination-rate")
    else:
        model = with_nuisance(model, recombination_nuisance(math.exp(free.parameters[-1])))
    space = Space.of(model, sample_design(model, population, age))
    edges = observation.evidence[population].edges

    def parameters_of(draw: Draw, values: Mapping[str, float]) -> np.ndarray:
        fitted = np.array(draw.recombination_rate)
        traits = observation.known.life.traits(observation.recombination(fitted))
        rates = mean_rates(draw, space.design, edges / traits.clock)
        return np.log(np.r_[rates / traits.clock / traits.size_factor, fitted])

    return ModelShape.of(space, parameters_of)
