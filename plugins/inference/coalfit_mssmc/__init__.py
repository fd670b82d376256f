"""Species trees from the changes of genealogies along a genome: the MS-SMC'."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.data import Genealogies
from coalfit.errors import CoalfitError
from coalfit.hookspecs import hookimpl
from coalfit.options import boolean, choice, integer, option

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit.model import Model
    from coalfit.protocols import Prospect
    from coalfit.report import Result
    from coalfit.run import Run

LIKELIHOODS = ("full", "tree", "topology", "combined", "topology-path")


def _parse_pair(value: Any) -> str:
    names = [name.strip() for name in str(value).split(",")]
    if len(set(names)) != 2 or len(names) != 2:
        raise ValueError("name two parameters, as in N_A,T.")
    return ",".join(names)


@attrs.frozen(kw_only=True)
class Mssmc:
    """Fit a species tree's sizes and times, and the recombination rate, to tree sequences."""

    name: ClassVar[str] = "mssmc"
    reads: ClassVar[str] = "genealogies"
    outputs: ClassVar[Mapping[str, type]] = {
        "best_model": str,
        "history": object,
        "parameters": dict,
    }

    likelihood: str = option(
        "full",
        "full uses the genealogies and their spans; tree, topology, combined and topology-path "
        "use distances alone.",
        choice(*LIKELIHOODS),
        metavar="NAME",
    )
    recombination_map: str | None = option(
        None,
        "Local rates, as bedGraph, HapMap or cM by position. --recombination-rate sets their mean.",
        metavar="FILE",
    )
    posterior_samples: bool = option(
        False,
        "Files whose names differ only in a final number are posterior samples of one region.",
        boolean,
    )
    gridded: bool = option(False, "Accept genealogies whose times lie on a coarse grid.", boolean)
    starts: int = option(6, "Starting points for each model.", integer(1, 10_000), metavar="N")
    chains: int = option(
        4, "Markov chains; 0 gives the maximum likelihood alone.", integer(0, 1000), metavar="N"
    )
    effective_samples: int = option(
        400,
        "Run the chains until each parameter has this many.",
        integer(20, 1_000_000),
        metavar="N",
    )
    max_steps: int = option(
        10_000, "The most steps that a chain keeps.", integer(20, 10_000_000), metavar="N"
    )
    calibrate: bool = option(
        True, "Widen the intervals by the dependence between changes.", boolean, metavar="BOOL"
    )
    surface: tuple[str, ...] = option(
        (),
        "Draw the likelihood over these two parameters (default: the most correlated pairs).",
        _parse_pair,
        metavar="NAME,NAME",
        repeat=True,
    )
    grid: int = option(
        9, "Points along each side of a surface; 0 draws none.", integer(0, 200), metavar="N"
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit.run.checks import require_fitting_models
        from coalfit_mssmc.preparation import check_model

        if prospect.level not in (None, Genealogies):
            raise CoalfitError("mssmc fits genealogies. Give it those of an infer arg step.")
        require_fitting_models(prospect, "mssmc")
        for model in prospect.models or ():
            check_model(model, run)

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_mssmc.analysis import analyse

        return analyse(self, data, models, run)


@hookimpl
def coalfit_methods() -> list[type]:
    return [Mssmc]
