"""The steps of a joint fit, in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.curves.model_fits import ModelFit
from coalfit.data import Data, Variants
from coalfit.data.convert import convert
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.model.selfing import inbreeding_of
from coalfit.protocols import Prospect, Review
from coalfit.run import Run
from coalfit_joint.composite import Composite, shared_edges
from coalfit_joint.free_fit import FreeFit, fit_curve
from coalfit_joint.model_fits import fit_model
from coalfit_joint.preparation import check, methods_of, rates_of

if TYPE_CHECKING:
    from coalfit_joint import Joint

WIDEST_STEP = 0.125
"""In e-folds of time."""


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    population: str
    mutation_rate: float
    selfing_rate: float
    generation_time: float | None
    free: FreeFit
    models: Sequence[ModelFit]
    """The best first."""
    reviews: Mapping[str, Review]
    """Each likelihood's, of the best model or failing one of the free curve."""
    tally: Mapping[str, int]


def analyse(options: Joint, data: Data, models: Sequence[Model], run: Run) -> Findings:
    check(options, Prospect(type(data), None, models), run)
    variants = convert(data, (Variants,))
    check(options, Prospect(Variants, list(variants.populations), models), run)
    source = variants.source
    if isinstance(source, OneHaplotype) and source.hides_tracts and source.states_callable:
        raise CoalfitError(
            "The unphased heterozygous tracts of inbred individuals must be left out, which infer "
            "joint cannot do in all-sites data. Give the variable sites with --callable, or use "
            "infer smc or infer sfs."
        )
    mutation_rate, selfing_rate, generation_time = rates_of(models, run)
    if run.rates.recombination_rate or any(
        "recombination_rate" in model.prior.constants for model in models
    ):
        run.note("infer joint estimates the recombination rate, and does not use the given one.")
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        parts = {
            name: method.size_likelihood(variants, mutation_rate, bool(models), run)
            for name, method in methods_of(options, run).items()
        }
        tally = {what: count for part in parts.values() for what, count in part.tally.items()}
        run.note_tally(tally)
        edges = shared_edges([part.times for part in parts.values()], WIDEST_STEP)
        composite = Composite(parts, edges)
        free = fit_curve(composite, options.smoothing, run)
        sizes = free.curve.values * (1 + inbreeding_of(selfing_rate))
        free = attrs.evolve(free, curve=attrs.evolve(free.curve, values=sizes))
        fits = (fit_model(model, composite, free, run) for model in models)
        tracked = run.track(fits, len(models), "Fitting models") if models else fits
        fitted = sorted(tracked, key=lambda fit: fit.claic)
        reviews = _reviews(composite, free, fitted)
    (population,) = variants.populations
    return Findings(
        population=population,
        mutation_rate=mutation_rate,
        selfing_rate=selfing_rate,
        generation_time=generation_time,
        free=free,
        models=fitted,
        reviews=reviews,
        tally=tally,
    )


def _reviews(composite: Composite, free: FreeFit, models: Sequence[ModelFit]) -> dict[str, Review]:
    top, nuisances, steps = free.top, free.nuisances, len(composite.edges)
    for best in models[:1]:
        columns = [best.values[nuisance.name] for nuisance in composite.nuisances]
        top, nuisances = best.top, np.reshape(columns, (len(columns), len(best.draws))).T
    reviews = {}
    for name, part in composite.parts.items():
        own = composite.columns(name)
        reviews[name] = part.review(
            composite.edges, top.parameters[own], nuisances[:, own[steps:] - steps]
        )
    return reviews
