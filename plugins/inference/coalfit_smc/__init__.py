"""Size through time, selfing and dormancy, by the PSMC' HMM and eSMC (Sellinger et al. 2020)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.flags import Assignments, Execution, Output, Rates
from coalfit.hookspecs import hookimpl
from coalfit.options import boolean, choice, integer, number, option
from coalfit.protocols import Command
from coalfit_transitions import MAX_STATES, TransitionOptions

if TYPE_CHECKING:
    from coalfit.data import Data, Variants
    from coalfit.model import Model
    from coalfit.protocols import Prospect, SizeLikelihood
    from coalfit.report import Result
    from coalfit.run import Run


def _parse_estimates(value: Any) -> list[str]:
    names = re.split(r"[\s,+]+", str(value).strip())
    return list(map(choice("recombination", "selfing", "germination", "none"), names))


def _parse_pattern(value: Any) -> tuple[int, ...]:
    """The states that each level spans."""
    sizes: list[int] = []
    for term in str(value).split("+"):
        match = re.fullmatch(r"\s*(?:([1-9]\d{0,2})\s*\*\s*)?([1-9]\d{0,2})\s*", term)
        if not match:
            raise ValueError("write it as psmc does: 4+25*2+4+6 is 4 states, then 25 runs of 2...")
        sizes += [int(match[2])] * int(match[1] or 1)
    if not 4 <= sum(sizes) <= MAX_STATES:
        raise ValueError(f"it must add up to between 4 and {MAX_STATES} states.")
    return tuple(sizes)


@attrs.frozen(kw_only=True)
class Smc(TransitionOptions):
    """Find the size through time, and recombination, selfing or dormancy, from whole genomes."""

    name: ClassVar[str] = "smc"
    reads: ClassVar[str] = "contigs"
    handles_inbreeding: ClassVar[bool] = True
    outputs: ClassVar[Mapping[str, type]] = {
        "best_model": str,
        "history": object,
        "parameters": dict,
    }
    likelihood_options: ClassVar[tuple[str, ...]] = (
        "pairs",
        "max_pairs",
        "states",
        "window",
        "bin_size",
    )

    estimate: tuple[list[str], ...] = option(
        (),
        "The one ratio to estimate: recombination (the default), selfing, germination or none.",
        _parse_estimates,
        metavar="NAME",
        repeat=True,
    )
    germination_rate: float | None = option(
        None,
        "The known share of a seed bank that hatches each generation.",
        number(1e-4, 1),
        metavar="SHARE",
    )
    seed_bank_mutation: float = option(
        1.0,
        "The mutation rate while dormant, relative to the usual.",
        number(0, 10),
        metavar="RATIO",
    )
    algorithm: str = option(
        "complete",
        "Baum-Welch with all terms, or with the transitions alone (incomplete).",
        choice("complete", "incomplete"),
        metavar="NAME",
    )
    pattern: tuple[int, ...] | None = option(
        None, "Which states share a size, as in psmc.", _parse_pattern, metavar="4+25*2+4+6"
    )
    smoothing: float | None = option(
        None,
        "The penalty on changes of size; 0 is none (default: learnt from the data).",
        number(0, 1e6),
        metavar="WEIGHT",
    )
    scaffold_rates: bool = option(
        False, "Give each long scaffold its own mutation and recombination rate.", boolean
    )
    bootstrap: int = option(
        0, "Take the bands from this many block bootstrap refits.", integer(0, 10_000), metavar="N"
    )
    decode: int | None = option(
        None,
        "Write each pair's coalescence times, in windows of about this many bases.",
        integer(1),
        metavar="BASES",
    )
    overlay: tuple[str, ...] = option(
        (), "Draw a .psmc or MSMC2 .final.txt file on the plot.", metavar="FILE", repeat=True
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit.curves.rates import required_rate
        from coalfit.data import Variants
        from coalfit_smc.preparation import prepare

        if prospect.models is not None:
            known = prepare(self, prospect.models, run)
            if prospect.level is Variants:
                required_rate(known.mutation_rate, "mutation_rate")

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_smc.analysis import analyse
        from coalfit_smc.presentation import present

        return present(analyse(self, data, models, run))

    def size_likelihood(
        self, data: Variants, mutation_rate: float, for_models: bool, run: Run
    ) -> SizeLikelihood:
        from coalfit_smc.size_likelihood import PairLikelihood

        return PairLikelihood.of(self, data, mutation_rate, for_models, run)


@attrs.frozen(kw_only=True)
class PreviewOptions:
    """The genomes to simulate."""

    genome_length: tuple[int, ...] = option(
        (),
        "Bases sequenced (default: 100,000,000).",
        integer(100_000, 10**10),
        metavar="BASES",
        repeat=True,
    )
    scaffold_length: int = option(
        5_000_000, "Bases in each scaffold.", integer(1000, 10**8), metavar="BASES"
    )
    diploids: int = option(1, "Unphased genomes.", integer(1, 32), metavar="N")
    replicates: int = option(5, "Data sets of each length.", integer(1, 1000), metavar="N")
    recombination_map: str | None = option(
        None, "Rates along the genome: bedGraph, HapMap or a map in cM.", metavar="FILE"
    )


PREVIEW_OPTIONS = (PreviewOptions, Assignments, Rates, Output, Execution)


def preview(model: Any, **options: Any) -> Result:
    """How well genomes of each length recover a history: the twin of `coalfit preview`."""
    from coalfit_smc.previewing import run_preview

    return run_preview(model, options)


@hookimpl
def coalfit_methods() -> list[type]:
    return [Smc]


@hookimpl
def coalfit_commands() -> list[Command]:
    purpose = "See how well infer smc would recover a history, before collecting the data."
    return [Command("preview", purpose, preview, PREVIEW_OPTIONS, "MODEL")]
