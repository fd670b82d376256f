"""Distributions, over loci, of counts of sites."""

from __future__ import annotations

import abc
import functools
import itertools
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs

from coalfit.data import Design, Loci, Summary
from coalfit.errors import CoalfitError
from coalfit.options import integer, option

if TYPE_CHECKING:
    import numpy as np

CLASSES = ("private to first", "private to second", "shared", "fixed")
MOMENTS = ("mean", "variance", "skewness", "kurtosis")
MAX_CAP = 10_000
MAX_POPULATIONS = 50


@functools.lru_cache(maxsize=64)
def pair_axes(populations: tuple[str, ...]) -> dict[str, Any]:
    """The labels of the pairs and of the classes of site."""
    if len(populations) == 1:
        return {"pair": populations, "class": ("segregating",)}
    return {
        "pair": [f"{a}-{b}" for a, b in itertools.combinations(populations, 2)],
        "class": CLASSES,
    }


def _design_of(source: Loci | Design, statistic: str) -> Design:
    design = source if isinstance(source, Design) else source.design
    if len(design.samples) > MAX_POPULATIONS:
        raise CoalfitError(
            f"{statistic} takes {MAX_POPULATIONS} populations at most, not {len(design.samples)}. "
            "Choose some with --haplotypes."
        )
    return design


@attrs.frozen(kw_only=True)
class _Histograms(abc.ABC):
    """Histograms of counts per locus, in which the last bin takes `cap` or more."""

    name: ClassVar[str]
    accepts: ClassVar[tuple[type, ...]] = (Loci,)

    cap: int | None = option(
        None,
        "The last bin, which takes this many sites or more (default: past the data's tail).",
        integer(1, MAX_CAP),
        metavar="N",
    )

    @abc.abstractmethod
    def _per_locus(self, loci: Loci) -> np.ndarray:
        """The counts, with the loci along the last axis."""

    @abc.abstractmethod
    def _axes(self, populations: tuple[str, ...]) -> dict[str, Any]:
        """The labels of all axes but the last."""

    def bind(self, source: Loci | Design) -> Self:
        design = _design_of(source, self.name)
        if self.cap is not None:
            return self
        if isinstance(source, Design):  # The caps that the method's authors used.
            return attrs.evolve(self, cap=100 if len(design.samples) == 1 else 50)
        from coalfit_fdss.histograms import choose_cap

        return attrs.evolve(self, cap=min(choose_cap(self._per_locus(source)), MAX_CAP))

    def compute(self, data: Loci) -> Summary:
        from coalfit_fdss.histograms import histograms

        assert self.cap is not None, "bind the statistic first"
        axes = {**self._axes(data.design.populations), "bin": range(self.cap + 1)}
        values = histograms(self._per_locus(data), self.cap)
        return Summary(self.name, values, axes, {"cap": self.cap}, data.design, data.tally)

    def features(self, values: np.ndarray) -> np.ndarray:
        from coalfit_fdss.histograms import smooth_features

        return smooth_features(values)


@attrs.frozen(kw_only=True)
class Fdss(_Histograms):
    """For each pair of populations, loci by their private, shared and fixed sites."""

    name: ClassVar[str] = "fdss"

    def _per_locus(self, loci: Loci) -> np.ndarray:
        from coalfit_fdss.counting import sites_by_class

        return sites_by_class(loci)

    def _axes(self, populations: tuple[str, ...]) -> dict[str, Any]:
        return pair_axes(populations)


@attrs.frozen(kw_only=True)
class Differences(_Histograms):
    """Loci by their segregating sites within populations and pairwise differences between them."""

    name: ClassVar[str] = "differences"

    def _per_locus(self, loci: Loci) -> np.ndarray:
        from coalfit_fdss.counting import differences

        return differences(loci)

    def _axes(self, populations: tuple[str, ...]) -> dict[str, Any]:
        pairs = pair_axes(populations)["pair"] if len(populations) > 1 else []
        return {"comparison": [*populations, *pairs]}


@attrs.frozen(kw_only=True)
class FdssMoments:
    """The first four moments of each distribution of the FDSS."""

    name: ClassVar[str] = "fdss-moments"
    accepts: ClassVar[tuple[type, ...]] = (Loci,)

    def bind(self, source: Loci | Design) -> Self:
        _design_of(source, self.name)
        return self

    def compute(self, data: Loci) -> Summary:
        from coalfit_fdss.counting import sites_by_class
        from coalfit_fdss.histograms import moments

        axes = {**pair_axes(data.design.populations), "moment": MOMENTS}
        return Summary(self.name, moments(sites_by_class(data)), axes, {}, data.design, data.tally)

    def features(self, values: np.ndarray) -> np.ndarray:
        from coalfit_fdss.histograms import moment_features

        return moment_features(values)
