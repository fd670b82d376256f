"""A one-population model in place of the free curve."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping

import attrs
import numpy as np

from coalfit.curves.climbing import EXACT, Likelihood, Position, climb
from coalfit.data import Design
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED, Sample
from coalfit.model import Draw, Model
from coalfit.options import flag_name
from coalfit.protocols import Nuisance
from coalfit.toolkit.epochs import epoch_table
from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import damped_step, valid_step

DROP = 1.92
"""Half the 95% point of χ² with one degree of freedom."""
_STARTS, _POLISHED = 24, 3
_NUDGE = 1e-4
_PINNED = 1e7


def sample_design(model: Model, population: str, age: float) -> Design:
    """The sample in its model, which must have one population at any time."""
    named = any(d.name.casefold() == population.casefold() for d in model.typical.graph.demes)
    design = Design([Sample(population if named else UNNAMED, 2, age or None)], ())
    with model.blamed():
        for draw in model.trial.draws:
            if ((epoch_table(draw.graph, draw.place(design)).size > 0).sum(axis=1) > 1).any():
                raise CoalfitError(
                    "this method fits one population, and the model has several at a time. Use "
                    "infer sfs."
                )
    return design


def mean_rates(draw: Draw, design: Design, edges: np.ndarray) -> np.ndarray:
    """The mean of 1/2N within each bin. The last is taken to end at twice its start."""
    table = epoch_table(draw.graph, placements := draw.place(design))
    times = placements[0].age + np.r_[edges, 2 * edges[-1]]
    size, growth = table.size.max(axis=1), table.growth.sum(axis=1)
    spent = np.clip(times[:, None], table.start[:-1], table.start[1:]) - table.start[:-1]
    with np.errstate(all="ignore"):
        hazard = np.where(growth != 0, np.expm1(growth * spent) / growth, spent)
        return np.diff(hazard, axis=0)[:, size > 0] @ (0.5 / size[size > 0]) / np.diff(times)


def with_nuisance(model: Model, nuisance: Nuisance) -> Model:
    """The model with one more free parameter, in a wide range about its start."""
    name, start, highest = nuisance
    text = f"loguniform({min(start, highest) / 20}, {min(start * 20, highest)})"
    return model.define(name, text, flag_name(name))


@attrs.frozen(eq=False)
class ModelShape:
    """The likelihood's nuisances are parameters of the model."""

    space: Space
    parameters_of: Callable[[Draw, Mapping[str, float]], np.ndarray]
    """The likelihood's parameters, from a history and the values that made it."""
    centre: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(
        cls, space: Space, parameters_of: Callable[[Draw, Mapping[str, float]], np.ndarray]
    ) -> ModelShape:
        # So faint a prior only keeps steps finite where the likelihood is flat.
        faint = np.diag(0.1 / (space.upper - space.lower) ** 2)
        return cls(space, parameters_of, (space.lower + space.upper) / 2, faint)

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        draws, values, steps = self.space.neighbourhood(x, _NUDGE)
        named = [dict(zip(self.space.model.prior.names, row, strict=True)) for row in values]
        parameters = np.array(list(map(self.parameters_of, draws, named)))
        return parameters[0], (parameters[1:] - parameters[0]).T / steps

    def step(
        self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, radius: float
    ) -> np.ndarray:
        if not len(x):
            return x
        return valid_step(
            self.space, x, lambda walls: damped_step(gradient, curvature, walls, radius)
        )

    def centred(self, centre: np.ndarray) -> ModelShape:
        return attrs.evolve(self, centre=centre)

    def adapted(self, x: np.ndarray, gradient: np.ndarray, curvature: np.ndarray) -> ModelShape:
        return self


def search(
    likelihood: Likelihood,
    stand_in: Likelihood,
    shape: ModelShape,
    weight: float,
    rng: np.random.Generator,
) -> Position:
    """Climb from many starts on a cheap stand-in, and from the best on the likelihood itself."""

    def from_start(surface: Likelihood, x: np.ndarray) -> Position:
        start = Position.at(surface, shape, x, weight)
        return climb(surface, start, 10 * EXACT, exploring=True)

    starts = shape.space.starts(_STARTS, rng) if len(shape.centre) else np.zeros((1, 0))
    distinct: list[Position] = []
    for top in sorted((from_start(stand_in, x) for x in starts), key=lambda top: -top.height):
        if all(np.abs(top.parameters - other.parameters).max() > 0.3 for other in distinct):
            distinct.append(top)
    # Each climb ends with a weight of its own, so their heights cannot be compared.
    return max(
        (from_start(likelihood, top.x) for top in distinct[:_POLISHED]),
        key=lambda top: top.point.log_likelihood,
    )


def profile_ends(
    likelihood: Likelihood, top: Position, drops: np.ndarray | float = DROP
) -> np.ndarray:
    """[end, coordinate]: where each coordinate's profile likelihood has dropped that far."""
    covariance = np.linalg.inv(top.bend + top.shape.precision)
    assert isinstance(top.shape, ModelShape)
    free = top.shape.space.model.prior.free
    ends = [
        _profile_end(likelihood, top, index, sign * covariance[index], drop)
        for index, drop in enumerate(drops * np.ones(len(top.x)))
        if free[index].name != "recombination_rate"  # Its likelihood is as good as Gaussian.
        for sign in (-1, 1)
    ]
    return np.reshape([top.x, *ends], (len(ends) + 1, len(top.x)))


def _profile_end(
    likelihood: Likelihood, top: Position, index: int, direction: np.ndarray, wanted: float
) -> np.ndarray:
    shape = top.shape
    assert isinstance(shape, ModelShape)
    sign, bound = (
        np.sign(direction[index]),
        shape.space.upper if direction[index] > 0 else shape.space.lower,
    )
    room, precision = abs(bound[index] - top.x[index]), shape.precision.copy()
    precision[index, index] = _PINNED
    distance, inside, outside = min(math.sqrt(2 * wanted * abs(direction[index])), 1), 0.0, math.inf
    here = top
    for _ in range(10):
        centre, distance = shape.centre.copy(), min(distance, room)
        centre[index] = top.x[index] + sign * distance
        pinned = attrs.evolve(here, shape=attrs.evolve(shape, centre=centre, precision=precision))
        here = climb(likelihood, pinned, 10 * EXACT, exploring=False)
        drop = top.weight * (top.point.log_likelihood - here.point.log_likelihood)
        stopped = distance == room or abs(here.x[index] - centre[index]) > 0.05 * distance
        if abs(drop - wanted) < 0.12 or (drop < wanted and stopped):
            break
        inside, outside = (distance, outside) if drop < wanted else (inside, distance)
        distance *= math.sqrt(wanted / max(drop, wanted / 9))
        if not inside < distance < outside:
            distance = (inside + outside) / 2
    return here.x
