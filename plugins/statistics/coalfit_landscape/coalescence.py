"""The rate at which pairs of lineages meet, by window and epoch: events over time at risk."""

import numpy as np

from coalfit_landscape.layout import Draw, Layout

EPOCHS = 8
_STEPS = 16
"""Within an epoch. A pair that meets in a step was at risk for half of it."""


def epoch_edges(draw: Draw) -> np.ndarray:
    """From 0, doubling up to about twice the mean time of the root."""
    scale = np.nansum(draw.root_times * np.diff(draw.breakpoints))
    scale /= max(np.diff(draw.breakpoints)[~np.isnan(draw.root_times)].sum(), 1e-300)
    last = float(f"{2 * scale:.1g}") or 1.0
    return np.r_[0, last / 2.0 ** np.arange(EPOCHS)[::-1]]


def events_and_exposure(draw: Draw, layout: Layout, epochs: np.ndarray) -> np.ndarray:
    """[2, window, comparison, epoch], summed over pairs and bases."""
    steps = np.interp(np.arange(EPOCHS * _STEPS + 1) / _STEPS, np.arange(EPOCHS + 1), epochs)
    result = []
    for comparison in layout.comparisons:
        # tskit wants its sets disjoint, which a named pair and its population are not.
        sets = [layout.sets[k] for k in dict.fromkeys(comparison.sets)]
        counts = draw.ts.pair_coalescence_counts(
            sets,
            [(0, len(sets) - 1)],
            windows=draw.pieces.edges,
            time_windows=np.r_[steps, np.inf],
            span_normalise=False,
        )
        counts = draw.total(counts[:, 0])
        events, later = counts[:, :-1], np.cumsum(counts[:, ::-1], axis=1)[:, -2::-1]
        exposure = (later + events / 2) * np.diff(np.maximum(steps, max(comparison.ages)))
        result.append(np.reshape([events, exposure], (2, -1, EPOCHS, _STEPS)).sum(axis=-1))
    return np.stack(result, axis=2)
