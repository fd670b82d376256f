"""Fitted curves in generations and individuals, with their bands."""

from __future__ import annotations

from typing import Any

import attrs
import demes
import numpy as np

from coalfit.model import Draw
from coalfit.report import Estimate
from coalfit_smc.life_history import Traits
from coalfit_smc.observation import Observation
from coalfit_smc.preparation import Known
from coalfit_transitions.time_grid import closed_edges, midpoints


def interval(values: np.ndarray) -> tuple[Any, Any]:
    """The ends of the 95% interval of all rows but the first, widened to hold that one."""
    low, high = np.quantile(values[1:], [0.025, 0.975], axis=0, method="weibull")
    return np.minimum(low, values[0]), np.maximum(high, values[0])


def estimate_of(values: np.ndarray) -> Estimate:
    return Estimate(float(values[0]), *map(float, interval(values)))


@attrs.frozen(kw_only=True, eq=False)
class Curve:
    """Steps through time. Row 0 of `values` is the estimate, and the others are draws about it."""

    age: float
    edges: np.ndarray
    """Generations before the samples' `age`."""
    values: np.ndarray
    informed: tuple[float, float] | None

    @property
    def times(self) -> np.ndarray:
        """The generations ago at which each step starts."""
        return self.age + self.edges

    @property
    def closed_times(self) -> np.ndarray:
        return self.age + closed_edges(self.edges)

    @property
    def middles(self) -> np.ndarray:
        return self.age + midpoints(self.edges)

    @property
    def is_informed(self) -> np.ndarray:
        first, last = self.informed or (0, 0)
        return (first < self.middles) & (self.middles < last)

    @property
    def band(self) -> tuple[np.ndarray, np.ndarray]:
        return interval(self.values)

    def to_dict(self, quantity: str) -> dict[str, Any]:
        low, high = self.band
        columns = {"time": self.times, quantity: self.values[0], "low": low, "high": high}
        return {name: column.tolist() for name, column in columns.items()} | {
            "informed": self.informed
        }


def traits_of(parameters: np.ndarray, states: int, observation: Observation) -> Traits:
    """For the estimate and each draw of the likelihood's parameters."""
    error = np.r_[0, np.random.default_rng(2).standard_normal(len(parameters) - 1)]
    return observation.known.life.traits(
        observation.recombination(np.exp(parameters[:, states]), error)
    )


def blurred(values: np.ndarray, shift: np.ndarray | float = 0) -> np.ndarray:
    """Each draw moved by up to one bin of time, and by a further `shift` [draw, state] of bins.

    A size changes within a bin as well, and a change cannot be dated more closely than the grid.
    """
    moves = np.r_[0, np.random.default_rng(3).uniform(-1, 1, len(values) - 1)]
    places = np.clip(
        np.arange(values.shape[1]) + moves[:, None] + shift, 0, values.shape[1] - 1.001
    )
    before, after = (np.take_along_axis(values, places.astype(int) + n, axis=1) for n in (0, 1))
    return np.r_[values[:1], (before + places % 1 * (after - before))[1:]]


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
    steps = zip(curve.times[::-1].tolist(), curve.values[0, ::-1].tolist(), strict=True)
    builder = demes.Builder()
    builder.add_deme(
        name if name.isidentifier() else "A",
        epochs=[{"start_size": size, "end_time": time} for time, size in steps],
    )
    return with_life_history(builder.resolve(), traits, known)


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
