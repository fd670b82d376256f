"""The bins of coalescence time, which are the hidden states. Each is known by its lower edge."""

import numpy as np

_OLDEST = 15.0


def time_grid(
    window: str, states: int, scale: float, pairs: int = 1, spread: float = 1
) -> np.ndarray:
    """The edges of a window, in the units of `scale`, a typical coalescence time.

    The default window reaches further back for lineages whose own is `spread` times as long.
    """
    share = np.arange(states) / states
    if window == "auto":
        return scale * _nearly_logarithmic(np.linspace(0, 1, states), 0.03, 12 * spread)
    if window == "msmc2":
        return scale * _nearly_logarithmic(share, 0.1 / pairs, _OLDEST)
    shift = {"psmc-prime": 1.0, "older": 5.0, "younger": 0.2}[window]
    return shift * scale * -np.log1p(-share)


def _nearly_logarithmic(share: np.ndarray, knee: float, end: float) -> np.ndarray:
    return knee * np.expm1(share * np.log1p(end / knee))


def midpoints(edges: np.ndarray) -> np.ndarray:
    """A time within each bin, for a logarithmic axis. The last counts as wide as the next."""
    closed = closed_edges(edges)
    return np.sqrt(closed[:-1] * closed[1:])


def closed_edges(edges: np.ndarray) -> np.ndarray:
    """One more edge than bins, with finite stand-ins for 0 and infinity."""
    return np.r_[edges[1] / 3, edges[1:], edges[-1] ** 2 / edges[-2]]
