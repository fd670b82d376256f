"""Steps through time, with their band. Each step is known by its lower edge."""

from __future__ import annotations

from typing import Any

import attrs
import demes
import numpy as np

from coalfit.report import Estimate


def midpoints(edges: np.ndarray) -> np.ndarray:
    """A time within each bin, for a logarithmic axis. The last counts as wide as the next."""
    closed = closed_edges(edges)
    return np.sqrt(closed[:-1] * closed[1:])


def closed_edges(edges: np.ndarray) -> np.ndarray:
    """One more edge than bins, with finite stand-ins for 0 and infinity."""
    return np.r_[edges[1] / 3, edges[1:], edges[-1] ** 2 / edges[-2]]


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

    def graph(self, population: str) -> demes.Graph:
        """The estimate, as the sizes of one deme."""
        steps = zip(self.times[::-1].tolist(), self.values[0, ::-1].tolist(), strict=True)
        builder = demes.Builder()
        builder.add_deme(
            population if population.isidentifier() else "A",
            epochs=[{"start_size": size, "end_time": time} for time, size in steps],
        )
        return builder.resolve()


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
