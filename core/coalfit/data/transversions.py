"""The share of mutations that data of transversions alone can show."""

from __future__ import annotations

from coalfit.data import Data, Loci, Summary, Variants

TRANSVERSIONS_PER_MILLION = "of each million mutations are taken to be transversions"
"""An entry of the tally, so that a stored summary remembers it."""


def per_million(ts_tv_ratio: float) -> int:
    return round(1e6 / (1 + ts_tv_ratio))


def mutation_share(data: Data) -> float:
    """1, unless transitions were left out."""
    if isinstance(data, Variants) and (ratio := data.selection.transversions_only):
        return per_million(ratio) / 1e6
    if isinstance(data, Loci | Summary):
        return data.tally.get(TRANSVERSIONS_PER_MILLION, 1e6) / 1e6
    return 1.0
