"""Approximate Bayesian computation with a learner in place of rejection, and power analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.hookspecs import hookimpl
from coalfit.options import integer, option
from coalfit.protocols import Command
from coalfit_abc.options import POWER_OPTIONS, Learning

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit.model import Model
    from coalfit.protocols import Prospect
    from coalfit.report import Result
    from coalfit.run import Run


@attrs.frozen(kw_only=True)
class Abc(Learning):
    """Choose among models and estimate parameters by approximate Bayesian computation."""

    name: ClassVar[str] = "abc"
    reads: ClassVar[str] = "loci"
    outputs: ClassVar[Mapping[str, type]] = {
        "best_model": str,
        "history": object,
        "parameters": dict,
    }

    rounds: int | None = option(
        None,
        "Further rounds of simulation, where the posterior is (default: 1; 0 for the forest).",
        integer(0, 10),
        metavar="N",
    )
    table: tuple[str, ...] = option(
        (), "A reference table to reuse for its --model.", metavar="FILE", repeat=True
    )
    each: str | None = option(
        None, "Repeat the analysis with each individual of this population.", metavar="POPULATION"
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit.run.checks import require_fitting_models, require_mutation_rate

        require_fitting_models(prospect, "ABC")
        for model in () if self.table else prospect.models or ():
            require_mutation_rate(model)

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_abc.analysis import analyse

        return analyse(self, data, models, run)


def power(**options: Any) -> Result:
    """How well each design of a grid tells the models apart: the twin of `coalfit power`."""
    from coalfit_abc.power_study import study_power

    return study_power(options)


@hookimpl
def coalfit_methods() -> list[type]:
    return [Abc]


@hookimpl
def coalfit_commands() -> list[Command]:
    purpose = "Find how much data it takes to tell models apart. Repeat a flag to form a grid."
    return [Command("power", purpose, power, POWER_OPTIONS)]
