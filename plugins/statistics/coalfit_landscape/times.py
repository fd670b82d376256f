"""Times and lengths of the local trees, as means over each window."""

import numpy as np

from coalfit_landscape.layout import Draw, Layout


def tmrca(draw: Draw) -> np.ndarray:
    """[window]: the time of the root."""
    running = np.r_[0, np.cumsum(np.nan_to_num(draw.root_times) * np.diff(draw.breakpoints))]
    return draw.mean(np.diff(np.interp(draw.pieces.edges, draw.breakpoints, running)))


def branch_length(draw: Draw) -> np.ndarray:
    """[window]: the sum of all branches below the root."""
    edges = draw.pieces.edges
    return draw.mean(draw.ts.segregating_sites(windows=edges, mode="branch", span_normalise=False))


def pairwise_times(draw: Draw, layout: Layout) -> np.ndarray:
    """[window, comparison]: when a pair meets, which is half its path and its tips' ages."""
    paths = draw.ts.divergence(
        layout.sets,
        [comparison.sets for comparison in layout.comparisons],
        windows=draw.pieces.edges,
        mode="branch",
        span_normalise=False,
    )
    return (draw.mean(paths) + [sum(comparison.ages) for comparison in layout.comparisons]) / 2
