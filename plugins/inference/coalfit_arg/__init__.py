"""Ancestral recombination graphs, sampled from their posterior by threading."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Genealogies
from coalfit.hookspecs import hookimpl
from coalfit.options import choice, integer, option

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit.model import Model
    from coalfit.protocols import Prospect
    from coalfit.report import Result
    from coalfit.run import Run


@attrs.frozen(kw_only=True)
class ArgThreading:
    """Sample the genealogies behind sequences, as tree sequences."""

    name: ClassVar[str] = "arg"
    reads: ClassVar[str] = "contigs"
    outputs: ClassVar[Mapping[str, type]] = {"genealogies": Genealogies}

    recombination_map: str | None = option(
        None,
        "Local rates, as bedGraph, HapMap or cM by position. --recombination-rate sets their mean.",
        metavar="FILE",
    )
    mutation_map: str | None = option(
        None, "Local rates, as bedGraph. --mutation-rate sets their mean.", metavar="FILE"
    )
    ancestral: str | None = option(
        None,
        "Take the AA tag's allele, or REF, as ancestral at 99% of sites (default: either may be).",
        choice("aa", "ref"),
        metavar="aa|ref",
    )
    chains: int = option(2, "Markov chains on each chunk.", integer(1, 1000), metavar="N")
    sweeps: int | None = option(
        None,
        "Sweeps of each chain, of one step a branch (default: 400 up to 12 haplotypes, else 200; "
        "twice that if unphased).",
        integer(1, 1_000_000),
        metavar="N",
    )
    burn_in: int | None = option(
        None, "Sweeps to discard (default: a quarter).", integer(0), metavar="N"
    )
    continue_from: str | None = option(
        None, "Go on from the last ARGs of this run on the same data and prior.", metavar="DIR"
    )
    samples: int | None = option(
        None, "ARGs to keep, from all chains (default: 100).", integer(1, 100_000), metavar="N"
    )
    time_points: int | None = option(
        None,
        "Points of the time grid (default: 32, or 64 with splits or ancient samples).",
        integer(4, 64),
        metavar="N",
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit_arg.preparation import check_models

        if prospect.models is not None:
            check_models(self, prospect.models, run)

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_arg.analysis import analyse

        return analyse(self, data, models, run)


@hookimpl
def coalfit_methods() -> list[type]:
    return [ArgThreading]
