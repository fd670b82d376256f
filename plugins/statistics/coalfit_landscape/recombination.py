"""The recombination rate that the changes of tree imply.

Crossovers fall at rate r on every unit of branch. One whose lineage rejoins the branch that it left
changes nothing: a third of them for two haplotypes. So r = changes / (visible share × Σ length).
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from coalfit_landscape.layout import Draw, Layout, ratio
from coalfit_landscape.times import branch_length

_MOST_TREES, _MOST_NODES, _EPOCHS = 2000, 20_000, 12


def recombination_rate(draw: Draw, layout: Layout, visible: Sequence[float]) -> np.ndarray:
    """[window], per base and unit of time. A change belongs to the window of the new tree."""
    windows = draw.stretch.windows
    changes, opportunity = np.zeros((2, len(windows)))
    for own, share in zip(_by_population(draw, layout), visible, strict=True):
        at = own.breakpoints[1:-1]
        at = at[own.counts(at) & ~np.isnan(own.root_times[:-1]) & ~np.isin(at, own.stretch.kept)]
        window = np.searchsorted(windows[:, 0], at, side="right") - 1
        changes += np.bincount(window, minlength=len(windows))
        opportunity += share * np.nan_to_num(branch_length(own)) * own.bases
    return ratio(changes, opportunity)


def visible_shares(draws: Iterable[Draw], count: int, layout: Layout) -> list[float]:
    """For each population, under the SMC' with the coalescence rates that these draws show."""
    found = [
        [list(_spaced_trees(own, 1 / count)) for own in _by_population(d, layout)] for d in draws
    ]
    return [_visible_share(list(itertools.chain(*own))) for own in zip(*found, strict=True)]


def _by_population(draw: Draw, layout: Layout) -> list[Draw]:
    """A loose lineage cannot join those of another population, so each is taken alone."""
    members: dict[str, list[int]] = {}
    for sample, tips in zip(layout.tips.samples, layout.sets, strict=False):
        members.setdefault(sample.population, []).extend(tips)
    groups = [tips for tips in members.values() if len(tips) > 1]
    if len(members) == 1 or not groups:
        return [draw]
    return [Draw(draw.ts.simplify(tips, record_provenance=False), draw.stretch) for tips in groups]


def _visible_share(trees: list[tuple[np.ndarray, np.ndarray]]) -> float:
    if not trees:
        return 1.0
    grid, hazard = _cumulative_hazard(trees)
    hidden = sum(_hidden_length(lower, upper, grid, hazard) for lower, upper in trees)
    return 1 - hidden / sum((upper - lower).sum() for lower, upper in trees)


def _spaced_trees(draw: Draw, share: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The times of each branch's lower and upper end, in trees at evenly spaced positions."""
    edges = draw.pieces.edges
    running = np.r_[0, np.cumsum(np.diff(edges) * (draw.pieces.window >= 0))]
    count = int(share * min(_MOST_TREES, _MOST_NODES / draw.ts.num_samples)) + 2
    positions = np.interp((np.arange(count) + 0.5) / count * running[-1], running, edges)
    positions = positions[positions < edges[-1]]
    tree, time = draw.ts.first(), draw.ts.nodes_time
    for position in positions[draw.counts(positions)]:
        tree.seek(position)
        nodes = tree.preorder()[1:]
        yield time[nodes], time[tree.parent_array[nodes]]


def _lineages(
    lower: np.ndarray, upper: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A tree's node times with the grid's among them, and the branches from each to the next."""
    times = np.unique(np.r_[lower, upper, np.clip(grid, lower.min(), upper.max())])
    begun, ended = (np.searchsorted(np.sort(own), times[:-1], "right") for own in (lower, upper))
    return times, begun - ended


def _cumulative_hazard(trees: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """That of a pair, at times which part the coalescences into equally many."""
    # A node with c children is c - 1 coalescences.
    events = np.concatenate([(t := np.sort(upper))[1:][t[1:] == t[:-1]] for _, upper in trees])
    epochs = min(_EPOCHS, len(np.unique(events)) // 10 + 1)
    grid = np.unique(np.r_[0, np.quantile(events, np.linspace(0, 1, epochs + 1)[1:])])
    exposure = np.zeros(len(grid))
    for times, lineages in (_lineages(*tree, grid) for tree in trees):
        at_risk = np.r_[0, np.cumsum(lineages * (lineages - 1) / 2 * np.diff(times))]
        exposure += np.interp(grid, times, at_risk)
    counts = np.diff(np.searchsorted(np.sort(events), grid, side="right"))
    return grid, np.r_[0, np.nancumsum(ratio(counts, np.diff(exposure)) * np.diff(grid))]


def _hidden_length(
    lower: np.ndarray, upper: np.ndarray, grid: np.ndarray, hazard: np.ndarray
) -> float:
    """Σ over branches [a, b] of ∫ₐᵇ du ∫ᵤᵇ λ(t) exp(−∫ᵤᵗ k λ) dt, for k lineages.

    A loose lineage joins each of the k with equal chance. λ is level between grid points.
    """
    times, lineages = _lineages(lower, upper, grid)
    durations = np.diff(times)
    joining = np.maximum(lineages * np.diff(np.interp(times, grid, hazard)), 1e-12)
    joins = -np.expm1(-joining)
    still_loose = durations * joins / joining
    first, last = np.searchsorted(times, lower), np.searchsorted(times, upper)
    # arriving[i]: the length under time i, from the bottom of the tree, that is loose there.
    # returning[i]: the chance that a lineage loose at time i joins a branch that never ends.
    arriving, returning = np.zeros(len(times)), np.zeros(len(times))
    for i in range(len(durations)):
        arriving[i + 1] = arriving[i] * (1 - joins[i]) + still_loose[i]
        j = len(durations) - 1 - i
        returning[j] = joins[j] / lineages[j] + (1 - joins[j]) * returning[j + 1]
    returned = np.r_[0, np.cumsum((arriving[:-1] * joins + durations - still_loose) / lineages)]
    passed = np.r_[0, np.cumsum(joining)]
    # What broke loose below a branch's own start is taken out again.
    from_below = returning[first] - np.exp(passed[first] - passed[last]) * returning[last]
    return float((returned[last] - returned[first] - arriving[first] * from_below).sum())
