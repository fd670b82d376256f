"""One size history from several likelihoods at once: by default, the HMM's and the spectrum's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.hookspecs import hookimpl
from coalfit.options import Flag, boolean, integer, number, option, option_fields
from coalfit_transitions import MAX_STATES, TransitionOptions

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit.model import Model
    from coalfit.protocols import Prospect
    from coalfit.report import Result
    from coalfit.run import Run


def _as_for_pairs(name: str) -> Any:
    field = option_fields(TransitionOptions)[name]
    flag = field.metadata[Flag]
    return option(field.default, flag.help, flag.parse, metavar=flag.metavar)


@attrs.frozen(kw_only=True)
class Joint:
    """Find the size through time from many unphased genomes, by their spectrum and HMM together."""

    name: ClassVar[str] = "joint"
    reads: ClassVar[str] = "contigs"
    outputs: ClassVar[Mapping[str, type]] = {
        "best_model": str,
        "history": object,
        "parameters": dict,
    }

    pairs: str = _as_for_pairs("pairs")
    max_pairs: int = _as_for_pairs("max_pairs")
    bin_size: int | None = _as_for_pairs("bin_size")
    states: int | None = option(
        None,
        "The HMM's bins of time (default: 40, or 64 with a model).",
        integer(4, MAX_STATES),
        metavar="N",
    )
    folded: bool | None = option(
        None,
        "Count the minor allele (the default). If false, wrong ancestral alleles are allowed for.",
        boolean,
        metavar="true|false",
    )
    ignore_singletons: bool = option(
        False, "Leave out of the spectrum the sites at which an allele is seen only once.", boolean
    )
    smoothing: float | None = option(
        None,
        "The penalty on changes of size (default: learnt from the data).",
        number(0.01, 1e6),
        metavar="WEIGHT",
    )
    likelihood: tuple[str, ...] = option(
        (),
        "Add a method's likelihood to those of smc and sfs, or set their options.",
        metavar="NAME[:key=value,...]",
        repeat=True,
    )

    def check(self, prospect: Prospect, run: Run) -> None:
        from coalfit_joint.preparation import check

        check(self, prospect, run)

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        from coalfit_joint.analysis import analyse
        from coalfit_joint.presentation import present

        return present(analyse(self, data, models, run))


@hookimpl
def coalfit_methods() -> list[type]:
    return [Joint]
