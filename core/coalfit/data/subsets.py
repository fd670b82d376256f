"""Fewer loci or sites from more, and how far the loci that remain are from independent."""

import attrs
import numpy as np

from coalfit.data import Loci

_LAGS_TESTED = 5


def take_loci(loci: Loci, count: int) -> Loci:
    """At most `count` loci, evenly spread over all, with their linkage measured."""
    total = loci.design.loci
    if count < total:
        chosen = np.zeros(total, dtype=bool)
        chosen[np.arange(count) * total // count] = True
        fewer = take_sites(loci, np.repeat(chosen, np.diff(loci.offsets)))
        tally = {
            **loci.tally,
            "loci kept": count,
            "sites kept": len(fewer.positions),
            "loci beyond the number wanted": total - count,
            "sites in those loci": len(loci.positions) - len(fewer.positions),
        }
        design = attrs.evolve(loci.design, lengths=loci.design.length_array[chosen].tolist())
        offsets = fewer.offsets[np.r_[chosen, True]]
        if (holes := loci.holes) is not None:
            holes = holes[chosen[holes[:, 0]]]
            holes[:, 0] = np.cumsum(chosen)[holes[:, 0]] - 1
        loci = attrs.evolve(fewer, design=design, offsets=offsets, tally=tally, holes=holes)
    return attrs.evolve(loci, design=attrs.evolve(loci.design, linkage=_linkage(loci)))


def take_sites(loci: Loci, kept: np.ndarray) -> Loci:
    """The same loci, with only the sites that are marked as kept."""
    return attrs.evolve(
        loci,
        offsets=np.r_[0, np.cumsum(kept)][loci.offsets],
        positions=loci.positions[kept],
        counts=np.ascontiguousarray(loci.counts[:, kept]),
        differs=None if loci.differs is None else loci.differs[:, kept],
    )


def _linkage(loci: Loci) -> float:
    """1 + 2Σρ, over the autocorrelations ρ of the loci's numbers of sites; 1 unless they are clear.

    The sum ends before the first pair of lags with a negative total (Geyer 1992).
    """
    sites, lengths, count = np.diff(loci.offsets), loci.design.length_array, loci.design.loci
    excess = sites - lengths * (sites.sum() / lengths.sum())
    if count < 20 * _LAGS_TESTED or not excess.any():
        return 1.0
    covariances = np.fft.irfft(np.abs(np.fft.rfft(excess, 2 * count)) ** 2)
    correlations = covariances[1 : count // 40 * 2 + 3] / covariances[0]
    weights = 1 / np.arange(1, _LAGS_TESTED + 1)
    if correlations[:_LAGS_TESTED] @ weights < 2.5 * np.sqrt(weights @ weights / count):
        return 1.0
    pairs = correlations.reshape(-1, 2).sum(axis=1)
    return round(float(1 + 2 * pairs[np.minimum.accumulate(pairs) > 0].sum()), 2)
