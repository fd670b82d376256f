"""The slopes of the sequences' likelihood, from ARGs that were sampled under the same tree.

By Fisher's identity, they are the posterior mean of the slopes of the joint density of the ARG and
the sequences. That density has an edge in each split time, at the youngest coalescence across it.
So the nodes move with the splits, in proportion between two of them and rigidly above the last, as
in the rubber-band move of BPP. The density is then smooth. It has three factors: the
MS-SMC' density of the moved genealogies, the Jacobian of the move, and the mutations' chance

    Π μ·(length of the mutation's branch) · exp(−μ · Σ branch length over the callable bases).
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tskit

from coalfit.data import Genealogies, Region, intervals
from coalfit.data.genealogies import own_metadata
from coalfit.data.tips import choose_tips
from coalfit_mssmc.inferred.lines import Line, lines_of
from coalfit_mssmc.likelihood import Likelihood
from coalfit_mssmc.surface import Surface
from coalfit_waiting.kernels.densities import Path, log_densities
from coalfit_waiting.kernels.local_trees import Trees

_NUDGE = 1e-5
"""Too short to take a node past a split, and long enough for a second difference."""


class Nodes(NamedTuple):
    """Times, each with the line of some tip below it."""

    time: np.ndarray
    line: np.ndarray

    def pieces(self, lines: Sequence[Line]) -> Pieces:
        piece, first = np.zeros(self.time.shape, np.int32), 0
        for number, line in enumerate(lines):
            own = self.line == number
            piece[own] = first + np.searchsorted(line.knots, self.time[own], side="right") - 1
            first += len(line.knots)
        return Pieces(piece, self.time - np.concatenate([own.knots for own in lines])[piece])


class Pieces(NamedTuple):
    """Times, each as the last knot below it, among those of all lines, and the time since."""

    knot: np.ndarray
    since: np.ndarray


class Band(NamedTuple):
    """How far each knot moves, and the share by which the piece above it lengthens."""

    shift: np.ndarray
    stretch: np.ndarray

    @classmethod
    def between(cls, old: Sequence[Line], new: Sequence[Line]) -> Band:
        knots, moved = (np.concatenate([line.knots for line in own]) for own in (old, new))
        # The step from one line's last knot to the next line's first is never above 0.
        widths, shift = np.diff(knots, append=0), moved - knots
        stretch = np.divide(np.diff(shift, append=0), widths, where=widths > 0, out=0 * shift)
        return cls(shift, stretch)

    def moves(self, pieces: Pieces) -> np.ndarray:
        return self.shift[pieces.knot] + self.stretch[pieces.knot] * pieces.since


class Mutations(NamedTuple):
    track: np.ndarray
    position: np.ndarray
    ends: Nodes
    """[mutation, 2]: the foot and the head of its branch."""


class Terms(NamedTuple):
    """Slopes of the joint density, each of which belongs to one place in one sample."""

    track: np.ndarray
    position: np.ndarray
    slopes: np.ndarray
    """[term, coordinate]"""
    curvature: np.ndarray
    """Of the whole, as a mean over the samples: the information that known ARGs would give."""


def complete_scores(
    data: Genealogies, surface: Surface, x: np.ndarray, mutation_rate: float, rate_scale: float = 1
) -> Terms:
    """For each stretch and each mutation, at the tree x under which the samples were threaded."""
    likelihood, near = surface.likelihood, surface.neighbours(x)
    trees, stretches, path = likelihood.sequence.trees, likelihood.stretches, likelihood.path
    lines = lines_of(near.centre.species)
    tip_lines = np.repeat(np.arange(len(lines)), [len(line.tips) for line in lines])
    nodes = Nodes(trees.times, _node_lines(trees, tip_lines)).pieces(lines)
    mutations = _mutations(data, tip_lines)
    ends, lengths = mutations.ends.pieces(lines), np.diff(mutations.ends.time)[:, 0]
    exposure = mutation_rate * _callable_bases(data.regions, likelihood)
    moving = np.flatnonzero(path.moves.changes == 1)
    rows = path.tree[moving] + 1
    made = rows, (trees.times[rows] == path.moves.time[moving, None]).argmax(axis=1)
    base = log_densities(trees, path, near.centre.species, near.centre.rate * rate_scale)

    def changes(step: np.ndarray) -> np.ndarray:
        point = surface.point(x + step) or near.centre
        band = Band.between(lines, lines_of(point.species))
        shifts, jacobian = band.moves(nodes), np.log1p(band.stretch)[nodes.knot]
        moved, times = trees._replace(times=trees.times + shifts), path.moves.time.copy()
        times[moving] = moved.times[made]
        retimed = Path(*path[:3], path.moves._replace(time=times))
        change = log_densities(moved, retimed, point.species, point.rate * rate_scale) - base
        change[moving] += jacobian[made]
        change[path.opens] += jacobian[path.tree[path.opens]].sum(axis=1)
        change -= exposure * (shifts.sum(axis=1) + shifts[:, -1])[path.tree]
        return np.r_[change, np.log1p(np.diff(band.moves(ends))[:, 0] / lengths)]

    nudges = np.diag(np.full(len(x), _NUDGE))
    nudges[[surface.point(x + 2 * own) is None for own in nudges]] *= -1
    tracks, steps = np.r_[stretches.track, mutations.track], np.diag(nudges)
    weights = np.array([own.weight for own in likelihood.sequence.tracks])[tracks]
    firsts, bends = np.column_stack([changes(own) for own in nudges]), np.zeros_like(nudges)
    for i, j in itertools.combinations_with_replacement(range(len(x)), 2):
        second = changes(nudges[i] + nudges[j]) - firsts[:, i] - firsts[:, j]
        bends[i, j] = bends[j, i] = -weights @ second / (steps[i] * steps[j])
    positions = np.r_[(stretches.left + stretches.right) / 2, mutations.position]
    return Terms(tracks, positions, firsts / steps, bends)


def _node_lines(trees: Trees, tip_lines: np.ndarray) -> np.ndarray:
    count, tips = len(trees.times), len(tip_lines)
    lines = np.zeros((count, 2 * tips - 1), np.uint16)
    lines[:, :tips] = tip_lines
    for index in range(tips - 1):
        lines[:, tips + index] = lines[np.arange(count), trees.children[:, index, 0]]
    return lines[:, tips:]


def _mutations(data: Genealogies, tip_lines: np.ndarray) -> Mutations:
    columns, parts = choose_tips(data).columns, []
    for track, ts in enumerate(ts for region in data.regions for ts in region.samples):
        edges = ts.mutations_edge
        ends = np.column_stack([ts.edges_child[edges], ts.edges_parent[edges]])
        lines = _lines_below(ts, ts.samples()[columns], tip_lines)[ends]
        positions = ts.sites_position[ts.mutations_site]
        parts.append((np.full(len(edges), track), positions, ts.nodes_time[ends], lines))
    tracks, positions, times, lines = map(np.concatenate, zip(*parts, strict=True))
    return Mutations(tracks, positions, Nodes(times, lines))


def _lines_below(ts: tskit.TreeSequence, tips: np.ndarray, tip_lines: np.ndarray) -> np.ndarray:
    lines = np.full(ts.num_nodes, -1)
    lines[tips], parents, children = tip_lines, ts.edges_parent, ts.edges_child
    while (ready := (lines[parents] < 0) & (lines[children] >= 0)).any():
        lines[parents[ready]] = lines[children[ready]]
    return lines


def _callable_bases(regions: Sequence[Region], likelihood: Likelihood) -> np.ndarray:
    stretches, bases = likelihood.stretches, []
    tracks = np.cumsum([0, *(len(region.samples) for region in regions)])
    bounds = np.searchsorted(stretches.track, tracks)
    for region, own in zip(regions, map(slice, bounds[:-1], bounds[1:]), strict=True):
        called = np.array(own_metadata(region.samples[0])["callable"])
        left, right = (intervals.length_before(called, side[own]) for side in stretches[1:3])
        bases.append(right - left)
    return np.concatenate(bases)
