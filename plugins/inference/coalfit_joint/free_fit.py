"""The free curve that suits all the likelihoods, and its band."""

from __future__ import annotations

from collections.abc import Mapping

import attrs
import numpy as np

from coalfit.curves.climbing import EXACT, ROUGH, Position, climb
from coalfit.curves.curve import Curve, blurred
from coalfit.curves.fitting import explore, informed_range, reference_prior, sandwich_draws
from coalfit.run import Run
from coalfit_joint.composite import Composite, weighted_sum
from coalfit_joint.trend_curve import TrendCurve
from coalfit_joint.weighing import Weighed

_WELL_INFORMED = 100
"""Curvature is measured only where the data outweigh a prior this many times the usual. Where they
hold a few dozen coalescences, a measured one is mostly noise, and least where the curve misses
them most, so the expected one serves better."""


@attrs.frozen(kw_only=True, eq=False)
class FreeFit:
    top: Position
    parts: Mapping[str, Weighed]
    curve: Curve
    nuisances: np.ndarray
    """[draw, nuisance], with the estimate first."""


def fit_curve(composite: Composite, smoothing: float | None, run: Run) -> FreeFit:
    """Climb with guessed weights, measure the right ones there, and climb on with those."""
    edges, parts = composite.edges, composite.parts
    first = next(iter(parts.values()))
    start = [first.start, *(nuisance.start for nuisance in composite.nuisances)]
    terms = {name: composite.likelihood(name) for name in parts}
    guessed = weighted_sum(terms, {name: part.weight for name, part in parts.items()})
    shape, stages = TrendCurve.on(edges, smoothing, start), run.track(iter(range(3)), 3, "Fitting")

    next(stages)
    x = shape.centre
    if cheap := {name: terms[name] for name, part in parts.items() if not part.costly}:
        x = explore(weighted_sum(cheap), shape, x, 1).x
    rough = climb(guessed, explore(guessed, shape, x, 1).adapted(), ROUGH, exploring=True)

    next(stages)
    reference = _WELL_INFORMED * reference_prior(edges, 1, len(composite.nuisances))
    weighed = {
        name: Weighed.at(terms[name], part.costly, part.weight, rough, reference)
        for name, part in parts.items()
    }

    next(stages)
    calibrated = weighted_sum({name: own.calibrated for name, own in weighed.items()})
    top = Position.at(calibrated, rough.shape, rough.x, 1)
    for tolerance in (ROUGH / 3, 4 * EXACT):
        top = climb(calibrated, top.adapted(), tolerance, exploring=False)
        top = attrs.evolve(top, curvature=top.point.information)
    next(stages, None)

    assert isinstance(top.shape, TrendCurve)
    draws = np.r_[top.x[None], sandwich_draws(attrs.evolve(top, shape=top.shape.doubting()), 0)]
    age, span = first.sample.age or 0.0, informed_range(top, edges)
    curve = Curve(
        age=age,
        edges=edges,
        values=np.exp(-blurred(draws[:, : len(edges)])) / 2,
        informed=span and (age + span[0], age + span[1]),
    )
    return FreeFit(top=top, parts=weighed, curve=curve, nuisances=np.exp(draws[:, len(edges) :]))
