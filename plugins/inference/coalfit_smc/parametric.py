"""A one-population model in place of the free curve."""

from __future__ import annotations

import math

import attrs
import numpy as np

from coalfit.data import Design
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED, Sample
from coalfit.model import Draw, Model
from coalfit.toolkit.epochs import epoch_table
from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import damped_step, valid_step
from coalfit_smc.climbing import EXACT, Likelihood, Position, climb
from coalfit_smc.evidence import Evidence, Point
from coalfit_smc.observation import Observation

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
                    "infer smc fits one population, and this has several at a time. Use infer sfs."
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


@attrs.frozen(eq=False)
class ModelShape:
    """The model's `recombination_rate` stands for the fitted rate, whatever that then estimates."""

    space: Space
    observation: Observation
    edges: np.ndarray
    centre: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, model: Model, observation: Observation, free: Position) -> ModelShape:
        ((population, age),) = observation.ages.items()
        rate = math.exp(free.parameters[-1])
        text = observation.fixed_recombination or f"loguniform({rate / 20}, {min(rate * 20, 0.01)})"
        model = model.define("recombination_rate", text, "--recombination-rate")
        space = Space.of(model, sample_design(model, population, age))
        # So faint a prior only keeps steps finite where the likelihood is flat.
        faint = np.diag(0.1 / (space.upper - space.lower) ** 2)
        edges = observation.evidence[population].edges
        return cls(space, observation, edges, (space.lower + space.upper) / 2, faint)

    def parameters_of(self, draw: Draw) -> np.ndarray:
        fitted = np.array(draw.recombination_rate)
        traits = self.observation.known.life.traits(self.observation.recombination(fitted))
        rates = mean_rates(draw, self.space.design, self.edges / traits.clock)
        return np.log(np.r_[rates / traits.clock / traits.size_factor, fitted])

    def expand(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        draws, _, steps = self.space.neighbourhood(x, _NUDGE)
        parameters = np.array([self.parameters_of(draw) for draw in draws])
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
    evidence: Evidence, shape: ModelShape, free: Position, rng: np.random.Generator
) -> Position:
    """Climb from many starts on a quadratic about the free curve, and from the best on the data."""

    def quadratic(parameters: np.ndarray) -> Point:
        away = parameters - free.parameters
        slope = free.point.gradient - free.curvature @ away
        return Point((free.point.gradient + slope) @ away / 2, slope[None], free.curvature)

    def from_start(likelihood: Likelihood, x: np.ndarray) -> Position:
        start = Position.at(likelihood, shape, x, free.weight)
        return climb(likelihood, start, 10 * EXACT, exploring=True)

    starts = shape.space.starts(_STARTS, rng) if len(shape.centre) else np.zeros((1, 0))
    distinct: list[Position] = []
    for top in sorted((from_start(quadratic, x) for x in starts), key=lambda top: -top.height):
        if all(np.abs(top.parameters - other.parameters).max() > 0.3 for other in distinct):
            distinct.append(top)
    return max(
        (from_start(evidence.at, top.x) for top in distinct[:_POLISHED]), key=lambda top: top.height
    )


def profile_ends(evidence: Evidence, top: Position) -> np.ndarray:
    """[end, coordinate]: where each coordinate's profile likelihood has dropped by `DROP`."""
    covariance = np.linalg.inv(top.bend + top.shape.precision)
    assert isinstance(top.shape, ModelShape)
    ends = [
        _profile_end(evidence, top, index, sign * covariance[index])
        for index, parameter in enumerate(top.shape.space.model.prior.free)
        if parameter.name != "recombination_rate"  # Its likelihood is as good as Gaussian.
        for sign in (-1, 1)
    ]
    return np.reshape([top.x, *ends], (len(ends) + 1, len(top.x)))


def _profile_end(
    evidence: Evidence, top: Position, index: int, direction: np.ndarray
) -> np.ndarray:
    shape = top.shape
    assert isinstance(shape, ModelShape)
    sign, bound = (
        np.sign(direction[index]),
        shape.space.upper if direction[index] > 0 else shape.space.lower,
    )
    room, precision = abs(bound[index] - top.x[index]), shape.precision.copy()
    precision[index, index] = _PINNED
    distance, inside, outside = min(math.sqrt(2 * DROP * abs(direction[index])), 1), 0.0, math.inf
    here = top
    for _ in range(10):
        centre, distance = shape.centre.copy(), min(distance, room)
        centre[index] = top.x[index] + sign * distance
        pinned = attrs.evolve(here, shape=attrs.evolve(shape, centre=centre, precision=precision))
        here = climb(evidence.at, pinned, 10 * EXACT, exploring=False)
        drop = top.weight * (top.point.log_likelihood - here.point.log_likelihood)
        stopped = distance == room or abs(here.x[index] - centre[index]) > 0.05 * distance
        if abs(drop - DROP) < 0.12 or (drop < DROP and stopped):
            break
        inside, outside = (distance, outside) if drop < DROP else (inside, distance)
        distance *= math.sqrt(DROP / max(drop, DROP / 9))
        if not inside < distance < outside:
            distance = (inside + outside) / 2
    return here.x
