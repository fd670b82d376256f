"""The frequency distribution of segregating sites (Ghirotto et al. 2018), and its relatives."""

from coalfit.hookspecs import hookimpl
from coalfit_fdss.statistics import Differences, Fdss, FdssMoments
from coalfit_fdss.tab import AbcSes

__all__ = ["Differences", "Fdss", "FdssMoments"]


@hookimpl
def coalfit_statistics() -> list[type]:
    return [Fdss, FdssMoments, Differences]


@hookimpl
def coalfit_formats() -> list[type]:
    return [AbcSes]
