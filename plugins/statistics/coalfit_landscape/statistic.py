"""The summary that holds the windows' times."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from coalfit.data import Design, Genealogies, Summary, intervals
from coalfit.data.extents import selected_extents
from coalfit.options import settings_of
from coalfit_landscape.layout import Layout, default_window
from coalfit_landscape.measuring import measure
from coalfit_landscape.options import SurveyOptions

if TYPE_CHECKING:
    from coalfit_landscape import Landscape

_QUANTITIES = ("tmrca", "branch-length", "pairwise-times")


def window_for(source: Genealogies | Design) -> int:
    if isinstance(source, Design):
        return max(source.lengths)
    if source.design:
        return window_for(source.design)
    return default_window([intervals.total_length(own.kept) for own in selected_extents(source)])


def summarise(statistic: Landscape, data: Genealogies) -> Summary:
    """[window, quantity, figure], for the windows in which the haplotypes have a whole tree."""
    options = SurveyOptions(quantity=_QUANTITIES, **settings_of(statistic))
    layout = Layout.of(data, options)
    measures = measure(layout, options)
    tracks = [measures.track(name).reshape(len(measures.windows), -1, 3) for name in _QUANTITIES]
    kept = np.flatnonzero(measures.bases)
    axes = {
        "window": [
            f"{c}:{start + 1}-{end}" for c, start, end in (measures.windows[k] for k in kept)
        ],
        "quantity": [*_QUANTITIES[:2], *(f"pairwise-time {c.name}" for c in layout.comparisons)],
        "figure": ["mean", "low", "high"],
    }
    settings = settings_of(statistic) | {"pair": list(map(list, statistic.pair))}
    design = data.design or Design(layout.tips.samples, ())
    values = np.concatenate(tracks, axis=1)[kept]
    return Summary(statistic.name, values, axes, settings | {"time_units": layout.units}, design)
