"""The transition matrix of coalescence times (Sellinger et al. 2021), and its HMM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs

from coalfit.data import Genealogies, Loci, Summary, Variants
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit.hookspecs import hookimpl
from coalfit.options import boolean, choice, integer, number, option

if TYPE_CHECKING:
    import numpy as np

MAX_STATES = 128
DEFAULT_STATES = 32
WINDOWS = ("auto", "recent", "psmc-prime", "msmc2", "older", "younger")


@attrs.frozen(kw_only=True)
class TransitionOptions:
    """How haplotypes are paired and time is cut, for the statistic and for methods that use it."""

    pairs: str = option(
        "auto",
        "Compare haplotypes within each diploid, all with all, or one from each inbred line.",
        choice("auto", "within", "all", "lines"),
        metavar="within|all|lines",
    )
    max_pairs: int = option(
        32, "The most pairs from a population, or across two.", integer(1, 2000), metavar="N"
    )
    first_coalescence: bool = option(
        False, "From genealogies, follow a whole sample's first coalescence, as MSMC does.", boolean
    )
    states: int | None = option(
        None, f"Bins of time (default: {DEFAULT_STATES}).", integer(4, MAX_STATES), metavar="N"
    )
    window: str = option(
        "auto",
        "Their range: recent, msmc2, psmc-prime, or that made five times older or younger.",
        choice(*WINDOWS),
        metavar="NAME",
    )
    bin_size: int | None = option(
        None,
        "Bases in a step of the HMM (default: to suit the diversity; 100 for psmcfa).",
        integer(1, 1_000_000),
        metavar="BASES",
    )


@attrs.frozen(kw_only=True)
class Transitions(TransitionOptions):
    """Moves between bins of coalescence time: exact from genealogies, expected from sequences."""

    name: ClassVar[str] = "transitions"
    handles_inbreeding: ClassVar[bool] = True
    accepts: ClassVar[tuple[type, ...]] = (Genealogies, Variants, Loci, Summary)
    reads_sequences: ClassVar[bool] = True

    time_scale: float | None = option(
        None,
        "A typical coalescence time, which scales the bins (default: the data's). It is in the "
        "genealogies' units, or for sequences in mutations per base.",
        number(1e-12, 1e12),
        metavar="TIME",
    )

    def bind(self, source: Any) -> Self:
        from coalfit_transitions.statistic import chosen_settings

        return attrs.evolve(self, **chosen_settings(self, source))

    def compute(self, data: Any) -> Summary:
        from coalfit_transitions.statistic import summarise

        return summarise(self, data)

    def features(self, values: np.ndarray) -> np.ndarray:
        from coalfit_transitions.statistic import smooth_features

        return smooth_features(values)


@attrs.frozen(kw_only=True)
class Psmcfa:
    """psmc's input (.psmcfa), for one diploid: one file, or several."""

    name: ClassVar[str] = "psmcfa"

    def claims(self, source: str) -> bool:
        return source.lower().removesuffix(".gz").endswith(".psmcfa")

    def read(self, sources: Sequence[str], selection: Selection) -> Summary:
        from coalfit_transitions.psmcfa import read_psmcfa

        if selection != Selection(all_contigs=selection.all_contigs):
            raise CoalfitError(
                f"{sources[0]} is already cut into bins of one diploid. Leave out the flags that "
                "select samples and positions, or start from the VCF."
            )
        return read_psmcfa(sources, selection)


@hookimpl
def coalfit_statistics() -> list[type]:
    return [Transitions]


@hookimpl
def coalfit_formats() -> list[type]:
    return [Psmcfa]
