"""How many haplotypes to take from each population, where calls are missing."""

from collections.abc import Sequence

import numpy as np

from coalfit.data.visibility import watterson

_SITES_TO_SURVEY = 100_000
_MOST_PLOIDY_TO_KEEP_WHOLE = 8
_PREVIEW_SIZES = 8


def best_sizes(called: np.ndarray, ploidies: Sequence[int], pairwise: bool) -> list[int]:
    """The sample sizes that promise the most variable sites.

    That is the share of sites kept, times the geometric mean over populations of `watterson`.
    """
    called = called[:, :: called.shape[1] // _SITES_TO_SURVEY + 1]
    share_of_losses = 2 / len(called) if pairwise else 1
    sizes = np.minimum(2, called.max(axis=1))
    for _ in range(10):
        before = sizes.copy()
        for p, ploidy in enumerate(ploidies):
            others = np.delete(called >= sizes[:, None], p, axis=0).all(axis=0)
            own = called[p] if pairwise or not others.any() else called[p, others]
            kept = sites_kept(own)
            step = ploidy if ploidy <= _MOST_PLOIDY_TO_KEEP_WHOLE else 1
            candidates = np.arange(max(step, 2), len(kept), step)
            if len(candidates):
                promise = kept[candidates] ** share_of_losses
                sizes[p] = candidates[
                    np.argmax(promise * watterson(candidates) ** (1 / len(sizes)))
                ]
        if np.array_equal(sizes, before):
            break
    return sizes.tolist()


def sites_kept(called: np.ndarray) -> np.ndarray:
    """For each sample size, how many sites have that many calls."""
    return np.cumsum(np.bincount(called)[::-1])[::-1]


def preview(called: np.ndarray, used: int) -> str:
    """The share of sites that one population alone would keep at several sizes."""
    kept = np.r_[sites_kept(called), np.zeros(used + 1)] / len(called)
    steps = np.linspace(0, called.max(), _PREVIEW_SIZES + 1)
    sizes = sorted({*(steps // 2 * 2).astype(int).tolist(), used} - {0})
    return ",  ".join(f"{n}: {kept[n]:.0%}" + " (used)" * (n == used) for n in sizes)
