"""Composite likelihood of the site frequency spectrum (Excoffier et al. 2013)."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.flags import Samples, parse_assignments, parse_samples
from coalfit.hookspecs import hookimpl
from coalfit.options import boolean, integer, option
from coalfit_sfs import SpectrumOptions

if TYPE_CHECKING:
    from coalfit.data import Data, Variants
    from coalfit.model import Model
    from coalfit.protocols import Prospect, SizeLikelihood
    from coalfit.report import Result
    from coalfit.run import Run


def _parse_start(value: Any) -> dict[str, float]:
    return {name: float(text) for name, text in parse_assignments(value).items()}


def _parse_share(value: Any) -> str:
    if isinstance(value, bool | tuple | list) or re.fullmatch(r"[^(]*,.*", str(value)):
        raise ValueError('give a number, or a range such as "uniform(0, 0.1)".')
    return str(value)


def _parse_panel(value: Any) -> Samples:
    if isinstance(value, str) and "=" not in value and not value.isdigit():
        value += "=2"
    if len(panel := parse_samples(value)) > 1:
        raise ValueError("name one population, as in YRI or YRI=2.")
    return panel


@attrs.frozen(kw_only=True)
class SfsLikelihood(SpectrumOptions):
    """Fit and compare models by the composite likelihood of the site frequency spectrum."""

    name: ClassVar[str] = "sfs"
    reads: ClassVar[str] = "spectrum"
    outputs: ClassVar[Mapping[str, type]] = {
        "best_model": str,
        "history": object,
        "parameters": dict,
    }
    likelihood_options: ClassVar[tuple[str, ...]] = (
        "folded",
        "ancestral",
        "ignore_singletons",
        "ignore_derived_singletons",
    )

    starts: int | None = option(
        None,
        "Starting points for each model (default: more and more, until three agree).",
        integer(1, 10_000),
        metavar="N",
    )
    start: dict[str, float] | None = option(
        None, "Values for the first start.", _parse_start, metavar="NAME=VALUE,..."
    )
    bootstrap: int = option(
        0,
        "Refit this many parametric bootstrap replicates, for the intervals and tests.",
        integer(0, 100_000),
        metavar="N",
    )
    pool: int = option(
        0, "Pool the cells that hold fewer sites than this into one.", integer(0), metavar="SITES"
    )
    ignore_singletons: bool = option(
        False, "Leave out sites at which one allele is seen only once.", boolean
    )
    ignore_derived_singletons: bool = option(
        False, "Leave out only those at which it is the derived allele.", boolean
    )
    misidentification: str | None = option(
        None,
        "The share of wrong ancestral alleles (default: estimated for a VCF, else 0).",
        _parse_share,
        metavar="SHARE|RANGE",
    )
    ascertained: Samples | None = option(
        None,
        "The SNPs were discovered in this many of a population's haplotypes (default: 2).",
        _parse_panel,
        metavar="POPULATION[=N]",
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit.run.checks import require_fitting_models

        require_fitting_models(prospect, "A spectrum")

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_sfs_likelihood.analysis import analyse

        return analyse(self, data, models, run)

    def size_likelihood(
        self, data: Variants, mutation_rate: float, for_models: bool, run: Run
    ) -> SizeLikelihood:
        from coalfit_sfs_likelihood.size_likelihood import SpectrumLikelihood

        return SpectrumLikelihood.of(self, data, mutation_rate, run)


@hookimpl
def coalfit_methods() -> list[type]:
    return [SfsLikelihood]
