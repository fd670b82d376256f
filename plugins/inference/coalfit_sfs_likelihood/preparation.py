"""Makes a model ready to fit, and refuses one whose scale the data cannot give."""

from __future__ import annotations

import numpy as np

from coalfit.errors import CoalfitError
from coalfit.model import Draw, Model
from coalfit.model.model import RATE_NAMES
from coalfit.run import Run
from coalfit.run.checks import require_mutation_rate
from coalfit.toolkit.epochs import epoch_table
from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.observation import Observation
from coalfit_sfs_likelihood.surface import MISIDENTIFICATION

DEFAULT_MISIDENTIFICATION = "uniform(0, 0.3)"


def prepare(model: Model, observation: Observation, misidentified: str | None, run: Run) -> Model:
    """Rates that do not shape a spectrum are held at their medians."""
    idle = set(RATE_NAMES) - ({"mutation_rate"} if observation.monomorphic else set())
    for parameter in model.prior.free:
        if parameter.name in idle:
            model = model.fix({parameter.name: _median(model, parameter.name)})
            run.note(f"{model.name}: a spectrum cannot show {parameter.name}, so it is held fixed.")
    if observation.monomorphic:
        require_mutation_rate(model)
    stated = misidentified is not None or MISIDENTIFICATION in model.prior.names
    if stated and observation.folded:
        raise CoalfitError(
            "A folded spectrum has no ancestral alleles to mistake. Leave out --misidentification."
        )
    if not stated and observation.summary.settings["ancestral"]:
        misidentified = DEFAULT_MISIDENTIFICATION
    if misidentified is not None:
        model = model.define(MISIDENTIFICATION, misidentified, "--misidentification")
    if MISIDENTIFICATION in model.prior.names:
        shares = model.trial.values[:, model.prior.names.index(MISIDENTIFICATION)]
        if not ((shares >= 0) & (shares <= 0.5)).all():
            raise CoalfitError("--misidentification is a share of the sites, from 0 to 0.5.")
    return model


def scaled_space(model: Model, observation: Observation, run: Run) -> Space:
    """The model's space, with its reference parameter fixed if the scale needs that."""
    space, free = Space.of(model, observation.design), [p.name for p in model.prior.free]
    if not _lacks_scale(space, observation):
        return space
    if model.reference in free:
        value = _median(model, model.reference)
        run.warn(
            f"{model.name}: nothing sets the scale, so {model.reference} is held at {value:,.0f}. "
            "All sizes, times and rates are relative to that."
        )
        return scaled_space(model.fix({model.reference: value}), observation, run)
    cause, remedy = "mutation_rate is free too", "give one --mutation-rate"
    if not observation.monomorphic:
        cause = "the spectrum has no count of monomorphic bases"
        remedy = "give --sequence-length and --mutation-rate"
    raise CoalfitError(
        f"{model.source}: nothing sets the scale of its sizes and times, as {cause}. Fix one of "
        "them, in the model or with --set" + ("." if observation.panel else f", or {remedy}.")
    )


def _median(model: Model, name: str) -> float:
    middle = np.full((1, len(model.prior.free)), 0.5)
    return float(model.prior.transform(middle)[0][0, model.prior.names.index(name)])


def _lacks_scale(space: Space, observation: Observation) -> bool:
    """Multiplying all sizes and times by a factor, and dividing all rates, changes no spectrum.

    So the free parameters must be unable to do that.
    """
    if not space.axes:
        return False
    near = space.neighbourhood(space.starts(1, np.random.default_rng(0))[0], 1e-6)
    powers, here = _dimensions(near.draws[0], space, observation.monomorphic)
    there = np.array(
        [_dimensions(draw, space, observation.monomorphic)[1] for draw in near.draws[1:]]
    )
    slopes = np.log(np.abs(there[:, here != 0] / here[here != 0]) + 1e-300).T / near.steps
    powers = powers[here != 0]
    return bool(np.abs(slopes @ np.linalg.lstsq(slopes, powers, 1e-6)[0] - powers).max() < 1e-3)


def _dimensions(draw: Draw, space: Space, with_mutation: bool) -> tuple[np.ndarray, np.ndarray]:
    """The power of time in each number that defines a history, and those numbers."""
    table = epoch_table(draw.graph, draw.place(space.design))
    parts = [(1, table.start[:-1]), (1, table.size), (-1, table.growth), (-1, table.migration)]
    parts += [(0, table.moves), (-1, np.array([draw.mutation_rate] * with_mutation))]
    powers = np.concatenate([np.full(numbers.size, float(power)) for power, numbers in parts])
    return powers, np.concatenate([numbers.ravel() for _, numbers in parts])
