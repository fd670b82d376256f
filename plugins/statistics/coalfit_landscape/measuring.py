"""Measures each posterior sample of a region, one at a time, and reduces them to tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError
from coalfit_landscape import coalescence, recombination, times
from coalfit_landscape.allele_ages import Ages, allele_ages, origins
from coalfit_landscape.layout import Draw, Layout, Stretch, ratio
from coalfit_landscape.local_trees import LocalTree, Place, find_place, local_tree
from coalfit_landscape.options import SurveyOptions
from coalfit_landscape.posterior import mean_and_interval

MOST_VALUES = 200_000_000
"""Samples times windows times series, in one region."""
_CALIBRATING_DRAWS = 10

Mapper = Callable[[Callable[[int], Any], Sequence[int]], Iterable[Any]]


class Spans(NamedTuple):
    """Stretches of a pair that are identical by descent in at least half the samples."""

    places: list[tuple[str, int, int]]
    pair: np.ndarray
    support: np.ndarray
    time: np.ndarray


@attrs.define
class Measures:
    """Arrays end in an axis of the mean, the low end and the high end of the interval."""

    layout: Layout
    options: SurveyOptions
    windows: list[tuple[str, int, int]] = attrs.field(factory=list)
    bases: list[float] = attrs.field(factory=list)
    """Those of each window that have a whole tree, as a mean over samples."""
    tracks: dict[str, list[np.ndarray]] = attrs.field(factory=dict)
    """For each quantity, each region's [window, ..., 3]."""
    epochs: np.ndarray = attrs.field(factory=lambda: np.zeros(0))
    coalescences: list[np.ndarray] = attrs.field(factory=list)
    """Each region's events and exposure: [sample, 2, comparison, epoch]."""
    visible: Sequence[float] = ()
    """For each population, the share of its recombinations that change its tree."""
    ages: list[tuple[Stretch, Ages]] = attrs.field(factory=list)
    segments: list[Spans] = attrs.field(factory=list)
    trees: dict[str, list[LocalTree]] = attrs.field(factory=dict)

    def track(self, quantity: str) -> np.ndarray:
        return np.concatenate(self.tracks[quantity])

    def overall_coalescence_rate(self) -> np.ndarray:
        """[comparison, epoch, 3]. Regions' samples are matched in order, the fewer repeating."""
        most = max(map(len, self.coalescences))
        totals = np.sum([own[np.arange(most) % len(own)] for own in self.coalescences], axis=0)
        return mean_and_interval(ratio(totals[:, 0], totals[:, 1]), self.options.level)


def measure(layout: Layout, options: SurveyOptions, mapper: Mapper = map) -> Measures:
    measures = Measures(layout, options)
    places = [find_place(text, layout) for text in options.position]
    for stretch in layout.stretches:
        _require_room(stretch, layout, options)
    _calibrate(measures)
    for stretch in layout.stretches:
        _add_region(measures, stretch, [own for own in places if own.stretch is stretch], mapper)
    if not any(measures.bases):
        raise CoalfitError(
            "The samples have no common ancestor at any position that is left. Complete the "
            "genealogies, as pyslim.recapitate does, or choose other samples with --popmap."
        )
    return measures


def _require_room(stretch: Stretch, layout: Layout, options: SurveyOptions) -> None:
    each = 1 + coalescence.EPOCHS * ("coalescence-rate" in options.quantities)
    values = len(stretch.windows) * (4 + each * len(layout.comparisons))
    if values * max(len(stretch.region.samples), 20) > MOST_VALUES:
        raise CoalfitError(
            f"{len(stretch.windows):,} windows of {stretch.region.name} are too many for these "
            "samples and populations. Widen --window, or choose a --region."
        )


def _calibrate(measures: Measures) -> None:
    """Fix what all regions share, from a few samples spread over them."""
    layout, wanted = measures.layout, measures.options.quantities
    if "coalescence-rate" in wanted:
        longest = max(layout.stretches, key=lambda stretch: len(stretch.windows))
        measures.epochs = coalescence.epoch_edges(layout.draw(longest, 0))
    if "recombination-rate" in wanted:
        every = [(own, k) for own in layout.stretches for k in range(len(own.region.samples))]
        chosen = every[:: -(-len(every) // _CALIBRATING_DRAWS)]
        draws = (layout.draw(*own) for own in chosen)
        measures.visible = recombination.visible_shares(draws, len(chosen), layout)


def _measure_draw(measures: Measures, draw: Draw, places: Sequence[Place]) -> dict[str, Any]:
    layout, options = measures.layout, measures.options
    tracks = {
        "tmrca": lambda: times.tmrca(draw),
        "pairwise-times": lambda: times.pairwise_times(draw, layout),
        "branch-length": lambda: times.branch_length(draw),
        "recombination-rate": lambda: recombination.recombination_rate(
            draw, layout, measures.visible
        ),
    }
    own: dict[str, Any] = {name: tracks[name]() for name in options.quantities if name in tracks}
    own["bases"] = draw.bases
    own["trees"] = [local_tree(draw, place, layout.names) for place in places]
    if "coalescence-rate" in options.quantities:
        counts = coalescence.events_and_exposure(draw, layout, measures.epochs)
        own["coalescence-rate"], own["coalescences"] = ratio(*counts), counts.sum(axis=1)
    if "allele-ages" in options.quantities:
        own["origins"] = origins(draw)
    if "ibd" in options.quantities:
        from coalfit_landscape import ibd  # It alone needs numba.

        own["segments"] = ibd.segments(draw, options.min_ibd_length)
        own["ibd"] = ibd.shared_pairs(draw, own["segments"])
    return own


def _add_region(
    measures: Measures, stretch: Stretch, places: Sequence[Place], mapper: Mapper
) -> None:
    def of_sample(index: int) -> dict[str, Any]:
        return _measure_draw(measures, measures.layout.draw(stretch, index), places)

    samples = list(mapper(of_sample, range(len(stretch.region.samples))))
    found = {key: [own[key] for own in samples] for key in samples[0]}
    level = measures.options.level
    measures.windows += stretch.on_contigs(stretch.windows)
    measures.bases += np.mean(found["bases"], axis=0).tolist()
    for name in found.keys() & set(measures.options.quantities):
        measures.tracks.setdefault(name, []).append(mean_and_interval(np.array(found[name]), level))
    for place, trees in zip(places, zip(*found["trees"], strict=True), strict=True):
        measures.trees[place.label] = list(trees)
    if "coalescences" in found:
        measures.coalescences.append(np.array(found["coalescences"]))
    if "origins" in found:
        measures.ages.append((stretch, allele_ages(found["origins"], level)))
    if "segments" in found:
        from coalfit_landscape.ibd import consensus

        (pair, left, right, time), support = consensus(found["segments"])
        order = np.lexsort((pair, left))
        places_of = stretch.on_contigs(np.ceil([left[order], right[order]]).T)
        measures.segments.append(Spans(places_of, pair[order], support[order], time[order]))
