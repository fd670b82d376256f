"""Fits one model to all the likelihoods."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from coalfit.curves.climbing import EXACT, Likelihood, Position, climb
from coalfit.curves.model_fits import ModelFit, points_about
from coalfit.curves.parametric import (
    DROP,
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
from coalfit_joint.composite import Composite, weighted_sum
from coalfit_joint.free_fit import FreeFit


def fit_model(model: Model, composite: Composite, free: FreeFit, run: Run) -> ModelFit:
    """Each likelihood has one weight here, as a model may lie far from the free curve."""
    for note in model.notes:
        run.warn(note)
    shape = _shape(model, composite, free)
    rng = np.random.default_rng(run.seed_for("starts", model.name))
    weights = {name: part.weight for name, part in free.parts.items()}
    likelihood = weighted_sum({name: p.likelihood for name, p in free.parts.items()}, weights)

    def stand_in(about: np.ndarray) -> Likelihood:
        return weighted_sum({name: p.near(about) for name, p in free.parts.items()}, weights)

    unsmoothed, cheap = likelihood(free.top.parameters), stand_in(free.top.parameters)
    rough = search(likelihood, lambda parameters: cheap(parameters).pooled(), shape, 1, rng)
    top = climb(likelihood, _on(stand_in(rough.parameters), rough), EXACT, exploring=False)
    near = stand_in(top.parameters)
    top = _on(near, top)
    shortfall = top.weight * (unsmoothed.log_likelihood - top.point.log_likelihood)
    ends = profile_ends(near, top, DROP * _inflation(top))
    return ModelFit.of(model, top, shortfall, (free.top, free.curve), points_about(top, rng), ends)


def _on(stand_in: Likelihood, here: Position) -> Position:
    """With the stand-in's curvature, and a weight for what the likelihoods share."""
    return attrs.evolve(here, curvature=stand_in(here.parameters).information).reweighted()


def _inflation(top: Position) -> np.ndarray:
    """How far each coordinate's variance between regions exceeds the one that curvature gives."""
    covariance = np.linalg.inv(top.bend + top.shape.precision)
    scattered = np.square(top.weight * top.scatter @ covariance).sum(axis=0)
    return np.maximum(scattered / np.diag(covariance), 1)


def _shape(model: Model, composite: Composite, free: FreeFit) -> ModelShape:
    sample = next(iter(composite.parts.values())).sample
    for nuisance, fitted in zip(composite.nuisances, free.nuisances[0].tolist(), strict=True):
        model = with_nuisance(model, nuisance._replace(start=fitted))
    space = Space.of(model, sample_design(model, sample.population, sample.age or 0))
    names = [nuisance.name for nuisance in composite.nuisances]

    def parameters_of(draw: Draw, values: Mapping[str, float]) -> np.ndarray:
        rates = mean_rates(draw.outcrossing(), space.design, composite.edges)
        return np.log(np.r_[rates, [values[name] for name in names]])

    return ModelShape.of(space, parameters_of)
