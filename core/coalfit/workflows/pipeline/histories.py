"""The steps' histories of size on one grid of time, and the stretches where they part."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from coalfit.curves.scoring import sizes_at
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED
from coalfit.model import Draw
from coalfit.report import Grid
from coalfit.report.figures import COLOURS, panels, plain_log_ticks
from coalfit.report.implied_sizes import implied_sizes
from coalfit.report.result import readable
from coalfit.workflows.pipeline.estimates import DISPUTED
from coalfit.workflows.pipeline.findings import Disagreement, Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EDGES = np.logspace(0, 9, 181)
"""Generations ago."""
TIMES = np.sqrt(EDGES[:-1] * EDGES[1:])
LEAST_RATIO, LEAST_CELLS = 1.2, 6
"""Sizes must differ this much, over a doubling of time: a curve cannot follow a sudden change."""
SHOWN_SHARES = (0.001, 0.99)
"""A model's sizes are shown between the times by which these shares of pairs have coalesced."""
MOST_PANELS = 12


class Track(NamedTuple):
    """One step's sizes for one population."""

    finding: Finding
    label: str
    sizes: np.ndarray
    """[estimate | low | high, time]: NaN where it has nothing to say."""


class Gap(NamedTuple):
    population: str
    tracks: tuple[Track, Track]
    cells: slice

    @property
    def disagreement(self) -> Disagreement:
        ratio = float(np.median((self.tracks[0].sizes / self.tracks[1].sizes)[0, self.cells]))
        larger, smaller = self.tracks if ratio > 1 else self.tracks[::-1]
        first, last = (
            readable(float(f"{EDGES[i]:.2g}")) for i in (self.cells.start, self.cells.stop)
        )
        text = (
            f"From {first} to {last} generations ago, {larger.label} makes {self.population} "
            f"{max(ratio, 1 / ratio):.1f} times as large as {smaller.label} does."
        )
        steps = self.tracks[0].finding.name, self.tracks[1].finding.name
        return Disagreement("history", self.population, steps, text)


def tracks_by_population(findings: Sequence[Finding]) -> tuple[dict[str, list[Track]], list[str]]:
    """With the most shared first, and why any step's history is missing."""
    tracks: dict[str, list[Track]] = {}
    remarks = []
    for finding in findings:
        found = [(n, finding.name, _where_informed(own)) for n, own in finding.curves.items()]
        if finding.history and (finding.best_model or not found):
            label = finding.name + " (its model)" * bool(found)
            try:
                found += [(name, label, sizes) for name, sizes in _of_model(finding).items()]
            except CoalfitError as error:
                remarks.append(f"The history from {finding.name} is left out: {error}")
        for name, label, sizes in found:
            if np.isfinite(sizes[0]).any():
                key = UNNAMED if name == finding.lone else name
                known = next((own for own in tracks if own.casefold() == key.casefold()), key)
                tracks.setdefault(known, []).append(Track(finding, label, sizes))
    if unnamed := tracks.pop(UNNAMED, None):
        tracks.setdefault(_name_for(unnamed, tracks), []).extend(unnamed)
    return dict(sorted(tracks.items(), key=lambda item: -len(item[1]))), remarks


def _name_for(unnamed: Sequence[Track], others: Mapping[str, Sequence[Track]]) -> str:
    """That of the one population in the other steps' data, or failing any a model's deme."""
    named = [name for name, own in others.items() if not all(t.finding.lone for t in own)]
    if named:
        return named[0] if len(named) == 1 else UNNAMED
    demes = (track.finding.lone for track in unnamed)
    return next((name for name in demes if name and name != UNNAMED), UNNAMED)


def _where_informed(curve: Mapping[str, Any]) -> np.ndarray:
    """A curve with no band is its own."""
    sizes = sizes_at({"low": curve["size"], "high": curve["size"], **curve}, TIMES)
    first, last = curve.get("informed", (0, curve["time"][-1])) or (0, 0)
    return np.where((first <= TIMES) & (TIMES <= last), sizes, np.nan)


def _of_model(finding: Finding) -> dict[str, np.ndarray]:
    assert finding.history is not None
    graph = finding.history.graph
    heirs = graph.successors()
    demes = [deme.name for deme in graph.demes if not (deme.end_time and heirs[deme.name])]
    sizes, coalesced = implied_sizes(graph, demes, EDGES)
    others = [sizes]
    for draw in _at_interval_ends(finding):
        if all(name in draw.graph for name in demes):
            others.append(implied_sizes(draw.graph, demes, EDGES)[0])
    bands = np.array([sizes, np.fmin.reduce(others), np.fmax.reduce(others)])
    shown = (SHOWN_SHARES[0] <= coalesced) & (coalesced <= SHOWN_SHARES[1])
    # One population may be fitted with a model whose deme is named after another.
    names = list(finding.curves) if len(finding.curves) == len(demes) == 1 else demes
    return dict(zip(names, np.where(shown, bands, np.nan).swapaxes(0, 1), strict=True))


def _at_interval_ends(finding: Finding) -> Iterator[Draw]:
    """The valid histories with one parameter at an end of its interval."""
    if (model := finding.best_model) is None:
        return
    free = {
        p.name: finding.estimates[p.name] for p in model.prior.free if p.name in finding.estimates
    }
    centre = {name: own.estimate for name, own in free.items()}
    for name, own in free.items():
        for end in {own.low, own.high} - {own.estimate}:
            with contextlib.suppress(CoalfitError):
                yield model.fix(centre | {name: end}).typical


def rivals(tracks: Mapping[str, Sequence[Track]]) -> Iterator[tuple[str, Track, Track]]:
    """The pairs that could part: each of one population, over enough of the same time."""
    for population, own in tracks.items():
        for a, b in itertools.combinations(own, 2):
            overlap = np.isfinite(a.sizes[0] * b.sizes[0]).sum() >= LEAST_CELLS
            if overlap and a.finding is not b.finding and a.finding.is_like(b.finding):
                yield population, a, b


def find_gaps(tracks: Mapping[str, Sequence[Track]]) -> Iterator[Gap]:
    """Stretches of time over which one step's band lies wholly above another's."""
    for population, a, b in rivals(tracks):
        for upper, lower in ((a.sizes, b.sizes), (b.sizes, a.sizes)):
            apart = (upper[1] > lower[2]) & (upper[0] > LEAST_RATIO * lower[0])
            ends = np.flatnonzero(np.diff(np.r_[False, apart, False])).reshape(-1, 2)
            for start, stop in ends[ends[:, 1] - ends[:, 0] >= LEAST_CELLS].tolist():
                yield Gap(population, (a, b), slice(start, stop))


def histories_table(tracks: Mapping[str, Sequence[Track]]) -> Grid:
    rows = [
        [population, track.label, *row]
        for population, own in tracks.items()
        for track in own
        for row in np.c_[TIMES, track.sizes.T][np.isfinite(track.sizes[0])].tolist()
    ]
    return Grid(["population", "step", "generations_ago", "size", "low", "high"], rows)


def draw_tracks(figure: Figure, tracks: Mapping[str, Sequence[Track]], gaps: Sequence[Gap]) -> None:
    shown = dict(itertools.islice(tracks.items(), MOST_PANELS))
    labels = list(dict.fromkeys(track.label for own in shown.values() for track in own))
    for axes, (name, own) in zip(panels(figure, len(shown), 2, 3.4), shown.items(), strict=True):
        for track in own:
            size, low, high = track.sizes
            known = track.finding.call.step.command == "simulate"
            colour = "black" if known else COLOURS[labels.index(track.label) % len(COLOURS)]
            axes.plot(TIMES, size, "--" if known else "-", color=colour, label=track.label)
            axes.fill_between(TIMES, low, high, color=colour, alpha=0.18, linewidth=0)
        for gap in (gap for gap in gaps if gap.population == name):
            first, last = EDGES[[gap.cells.start, gap.cells.stop]]
            axes.axvspan(first, last, ymax=0.03, color=DISPUTED, linewidth=0)
        sizes = np.concatenate([track.sizes[0] for track in own])
        axes.set(xscale="log", yscale="log", title=name, xlabel="generations ago")
        axes.set(ylabel="size", ylim=(np.nanmin(sizes) / 3, np.nanmax(sizes) * 3))
        for axis in (axes.xaxis, axes.yaxis):
            plain_log_ticks(axis)
        axes.legend()
