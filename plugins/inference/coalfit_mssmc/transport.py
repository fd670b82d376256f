"""Coordinates in which the posterior is close to a standard normal, and has no edge.

Near its summit the posterior is a normal cut off by walls: the ranges, and the edge that the
genealogies set to each split time. Against that edge it is nearly exponential, and a hundred times
narrower than in the sizes. Each near wall gets a coordinate of its own, and each coordinate in turn
takes a quantile of its truncated normal, given those before it.
"""

from __future__ import annotations

import attrs
import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from coalfit.toolkit.space import Space
from coalfit.toolkit.steps import Walls
from coalfit_mssmc.surface import Surface

_NEAR_DEVIATIONS, _PRESSED_DEVIATIONS = 5, 1.5


def log_prior(space: Space, x: np.ndarray) -> np.ndarray:
    """The prior is uniform in its quantiles, so this is the log of each one's slope."""
    kinds = [(axis.offset is not None, axis.offset is axis.scale is None) for axis in space.axes]
    logarithmic, normal = np.transpose(kinds)
    return logarithmic * x - normal * x**2 / 2


@attrs.frozen(eq=False)
class Transport:
    """x = origin + basis @ y, where y is normal but for its bounds."""

    origin: np.ndarray
    basis: np.ndarray
    mean: np.ndarray
    root: np.ndarray
    """The Cholesky factor of the covariance."""
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def around(cls, surface: Surface, x: np.ndarray, power: float) -> Transport:
        """For the likelihood to this power, at its summit."""
        space, near = surface.space, surface.neighbours(x)
        gradient, information = surface.quadratic(surface.scores(x, near, surface.narrowest))
        above, at, below = (log_prior(space, x + step) for step in (1, 0, -1))
        gradient = power * gradient + (above - below) / 2
        # A range holds a parameter about as a normal of half its width would.
        held = 2 * at - above - below + 4 / (space.upper - space.lower) ** 2
        information = power * information + np.diag(held)

        rows, lower, upper, walls = _wall_coordinates(space, x, near.walls, information)
        basis = np.linalg.inv(rows)
        gradient, information = basis.T @ gradient, basis.T @ information @ basis
        deviations = 1 / np.sqrt(np.diag(information))
        # At a summit, a steep slope with no wall of its own ahead is a constraint's, or noise.
        walled = np.where(gradient > 0, upper, -lower) < deviations
        steepest = np.where(walled, np.inf, _PRESSED_DEVIATIONS / deviations)
        gradient = np.clip(gradient, -steepest, steepest)
        _decouple(information, walled & (np.abs(gradient) * deviations > _PRESSED_DEVIATIONS))
        covariance = np.linalg.inv(information)
        mean = covariance @ gradient
        room = np.minimum(upper - mean, mean - lower) / np.sqrt(np.diag(covariance))
        order = np.argsort(room, kind="stable")
        root = np.linalg.cholesky(covariance[np.ix_(order, order)])
        straight = cls(x, basis[:, order], mean[order], root, lower[order], upper[order])
        for index in np.flatnonzero(walls >= 0):
            upper[index] += 1.5 * _bulge(
                straight, surface, near.walls, walls[index], basis[:, index]
            )
        return attrs.evolve(straight, upper=upper[order])

    def __call__(self, u: np.ndarray) -> tuple[np.ndarray, float]:
        """The point, and the log of the Jacobian up to a constant."""
        z, jacobian = np.zeros(len(u)), 0.0
        for index, row in enumerate(self.root):
            centre = self.mean[index] + row @ z
            low, high = ((own[index] - centre) / row[index] for own in (self.lower, self.upper))
            z[index], log_mass = _truncated_quantile(u[index], low, high)
            jacobian += log_mass + (z[index] ** 2 - u[index] ** 2) / 2
        return self.origin + self.basis @ (self.mean + self.root @ z), jacobian


def _truncated_quantile(score: float, low: float, high: float) -> tuple[float, float]:
    """The point of a truncated normal with this normal score, and the log of the mass in bounds."""
    if low > -high:  # Only the lower tail can be held in logs.
        mirrored, log_mass = _truncated_quantile(-score, -high, -low)
        return -mirrored, log_mass
    below, through = log_ndtr(low), log_ndtr(high)
    quantile = np.logaddexp(below + log_ndtr(-score), through + log_ndtr(score))
    point = float(np.clip(ndtri_exp(min(quantile, -1e-300)), low, high))
    return point, float(through + np.log(-np.expm1(below - through)))


def _wall_coordinates(
    space: Space, x: np.ndarray, edge: Walls, information: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Rows that give y from a step in x, the bounds of y, and each one's wall or else −1.

    The nearest walls come first, and a coordinate keeps its place if its range is the nearer.
    """
    rows, walls, taken = np.eye(len(x)), np.full(len(x), -1), np.zeros(len(x), bool)
    lower, upper = space.lower - x, space.upper - x
    normals, room = np.r_[edge.normals, rows], np.r_[edge.room, np.minimum(-lower, upper)]
    spreads = np.sqrt(np.sum(normals @ np.linalg.inv(information) * normals, axis=1))
    near = np.flatnonzero(room < _NEAR_DEVIATIONS * spreads)
    for wall in near[np.argsort(room[near] / spreads[near], kind="stable")]:
        if wall >= len(edge.room):
            taken[wall - len(edge.room)] = True
            continue
        shares = np.linalg.solve(rows.T, normals[wall])
        involved = np.abs(shares) > 1e-4 * np.abs(shares).max()
        alone = involved.sum() == 1
        open_to_it = involved & (walls < 0) & (alone | ~taken)
        if open_to_it.any():
            index = int(np.argmax(np.abs(shares) * open_to_it))
            bounds = sorted(shares[index] * np.array([lower[index], upper[index]]))
            lower[index], upper[index] = bounds if alone else (-np.inf, np.inf)
            rows[index], walls[index] = normals[wall], wall
            upper[index] = min(upper[index], room[wall])
    return rows, lower, upper, walls


def _decouple(information: np.ndarray, pressed: np.ndarray) -> None:
    """Make independent those that press on a wall: their slopes shape them, not their curvature."""
    block = np.ix_(pressed, pressed)
    marginal = np.linalg.inv(np.linalg.inv(information)[block])
    information[block] -= marginal - np.diag(np.diag(marginal))


def _bulge(
    transport: Transport, surface: Surface, edge: Walls, wall: int, along: np.ndarray
) -> float:
    """How far the true edge curves out past its wall, which must not cut the posterior."""
    bulge = 0.0
    for u in 1.5 * np.random.default_rng(0).normal(size=(16, len(along))):
        x = transport(u)[0]
        point = surface.point(
            x + along * (edge.room[wall] - edge.normals[wall] @ (x - transport.origin))
        )
        if point and len(room := point.room[np.isfinite(point.room)]) == len(edge.room):
            bulge = max(bulge, room[wall])
    return bulge
