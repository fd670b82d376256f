"""The likelihood along one parameter or over two, with the others at their maximum."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalfit.model.model import InvalidHistory
from coalfit.run import Run
from coalfit_mssmc.surface import Surface
from coalfit_waiting.species_tree import SpeciesTree

MOST_LINES, MOST_PAIRS = 24, 3


class Slice(NamedTuple):
    names: tuple[str, ...]
    grids: list[np.ndarray]
    heights: np.ndarray
    """An axis for each name; −inf where the genealogies do not fit."""


def find_slices(
    surface: Surface,
    x: np.ndarray,
    draws: np.ndarray,
    pairs: Sequence[tuple[str, ...]],
    points: int,
    run: Run,
) -> list[Slice]:
    """`draws` [draw, parameter] set the ranges, and pick the pairs if none is given."""
    prior = surface.space.model.prior
    best = dict(zip(prior.names, surface.space.values(x[None])[0], strict=True))
    columns = {p.name: draws[:, prior.names.index(p.name)] for p in prior.free}
    columns = {name: own for name, own in columns.items() if np.ptp(own) > 0}

    def correlation(pair: tuple[str, ...]) -> float:
        return -abs(np.corrcoef(columns[pair[0]], columns[pair[1]])[0, 1])

    pairs = pairs or sorted(itertools.combinations(columns, 2), key=correlation)[:MOST_PAIRS]
    chosen = [(name,) for name in columns][:MOST_LINES] + [p for p in pairs if set(p) <= {*columns}]

    def measure(names: tuple[str, ...]) -> Slice:
        count = max(points, 3) if len(names) == 2 else 2 * points - 1
        grids = [_grid(columns[name], best[name], count) for name in names]
        heights = [
            _height(surface, best | dict(zip(names, values, strict=True)))
            for values in itertools.product(*grids)
        ]
        return Slice(names, grids, np.reshape(heights, [len(grid) for grid in grids]))

    return list(run.map(measure, chosen, "Drawing surfaces", threads=True))


def _grid(draws: np.ndarray, best: float, count: int) -> np.ndarray:
    """A little wider than the draws, with its nearest point moved onto the maximum."""
    low, high = np.quantile(draws, [0.025, 0.975])
    low, high = min(low, best), max(high, best)
    margin = (high - low) / 4
    grid = np.linspace(
        max(low - margin, low / 2) if low > 0 else low - margin, high + margin, count
    )
    grid[np.abs(grid - best).argmin()] = best
    return grid


def _height(surface: Surface, free: Mapping[str, float]) -> float:
    model = surface.space.model
    values: dict[str, float] = {}
    with np.errstate(all="ignore"):
        for p in model.prior.parameters:
            values[p.name] = float(free[p.name] if p.family else p.arguments[0].evaluate(values))
    try:
        draw = model.draw(list(values.values()))
    except InvalidHistory:
        return -math.inf
    species_tree = SpeciesTree.from_demes(draw.graph)
    return surface.height_of(surface.point_of(species_tree, draw.recombination_rate))
