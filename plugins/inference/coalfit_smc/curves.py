"""Fitted rates as generations and individuals, given the life history."""

from __future__ import annotations

import demes
import numpy as np

from coalfit.curves.curve import Curve, blurred, midpoints
from coalfit.model import Draw
from coalfit_smc.life_history import Traits
from coalfit_smc.observation import Observation
from coalfit_smc.preparation import Known


def traits_of(parameters: np.ndarray, states: int, observation: Observation) -> Traits:
    """For the estimate and each draw of the likelihood's parameters."""
    return observation.known.life.traits(
        observation.drawn_recombination(np.exp(parameters[:, states]))
    )


def size_curve(
    log_rates: np.ndarray,
    traits: Traits,
    edges: np.ndarray,
    age: float,
    informed: tuple[float, float] | None,
) -> Curve:
    """From the fitted coalescence rates [draw, state], in fitted time."""
    clock = traits.clock[:, None]
    shift = np.log(clock / clock[0]) / np.gradient(np.log(midpoints(edges)))
    sizes = np.exp(-blurred(log_rates, shift)) / (2 * clock * traits.size_factor[:, None])
    span = informed and (age + informed[0] / traits.clock[0], age + informed[1] / traits.clock[0])
    return Curve(age=age, edges=edges / clock[0], values=sizes, informed=span)


def history_of(name: str, curve: Curve, traits: Traits, known: Known) -> Draw:
    """The curve as one deme. Demes has no seed bank, so any is folded into the sizes and rates."""
    return with_life_history(curve.graph(name), traits, known)


def with_life_history(graph: demes.Graph, traits: Traits, known: Known) -> Draw:
    recombination, selfing, germination, clock = (float(values[0]) for values in traits)
    document = graph.asdict()
    for epoch in (epoch for deme in document["demes"] for epoch in deme["epochs"]):
        epoch["selfing_rate"] = selfing
        for end in ("start_size", "end_size"):
            epoch[end] /= germination**2
    if germination < 1:
        document["description"] = (
            f"Sizes and rates are effective ones, for a germination rate of {germination:.4g}."
        )
    mutation = (known.mutation_rate or np.nan) * clock
    return Draw(
        demes.Graph.fromdict(document),
        mutation,
        recombination * germination,
        0.0,
        known.generation_time,
    )
