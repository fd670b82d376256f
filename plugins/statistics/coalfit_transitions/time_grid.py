"""The bins of coalescence time, which are the hidden states. Each is known by its lower edge."""

import numpy as np

_OLDEST = 15.0
_KNEES = {"auto": 0.03, "recent": 0.006}


def time_grid(
    window: str, states: int, scale: float, pairs: int = 1, spread: float = 1
) -> np.ndarray:
    """The edges of a window, in the units of `scale`, a typical coalescence time.

    The default window reaches further back for lineages whose own is `spread` times as long.
    """
    share = np.arange(states) / states
    if window in _KNEES:
        return scale * _nearly_logarithmic(np.linspace(0, 1, states), _KNEES[window], 12 * spread)
    if window == "msmc2":
        return scale * _nearly_logarithmic(share, 0.1 / pairs, _OLDEST)
    shift = {"psmc-prime": 1.0, "older": 5.0, "younger": 0.2}[window]
    return shift * scale * -np.log1p(-share)


def _nearly_logarithmic(share: np.ndarray, knee: float, end: float) -> np.ndarray:
    return knee * np.expm1(share * np.log1p(end / knee))
