"""What genealogies say along the genome, with means and intervals over posterior samples."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, ClassVar, Self

import attrs

from coalfit.data import Design, Genealogies, Summary
from coalfit.flags import Execution, Output, Selection
from coalfit.hookspecs import hookimpl
from coalfit.protocols import Command
from coalfit_landscape.options import DEFAULT_QUANTITIES, QUANTITIES, SurveyOptions, WindowOptions

if TYPE_CHECKING:
    from coalfit.report import Result

# Names resolve on first use, so that listing the plugins loads nothing heavy.
_HOMES = {"Survey": "coalfit_landscape.surveying", "survey": "coalfit_landscape.surveying"}

__all__ = ["DEFAULT_QUANTITIES", "QUANTITIES", "Landscape"]
__all__.extend(_HOMES)

OPTIONS = (SurveyOptions, Selection, Output, Execution)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'coalfit_landscape' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


@attrs.frozen(kw_only=True)
class Landscape(WindowOptions):
    """TMRCA, branch length and pairwise times in windows, from genealogies."""

    name: ClassVar[str] = "landscape"
    accepts: ClassVar[tuple[type, ...]] = (Genealogies,)

    def bind(self, source: Genealogies | Design) -> Self:
        from coalfit_landscape.statistic import window_for

        return attrs.evolve(self, window=self.window or window_for(source))

    def compute(self, data: Genealogies) -> Summary:
        from coalfit_landscape.statistic import summarise

        return summarise(self, data)


def landscape(data: Any, **options: Any) -> Result:
    """Survey genealogies. With `output`, the tables and a report are written to that folder."""
    from coalfit_landscape.command import run_survey

    return run_survey(data, options)


@hookimpl
def coalfit_statistics() -> list[type]:
    return [Landscape]


@hookimpl
def coalfit_commands() -> list[Command]:
    purpose = "Tabulate and plot times, rates, allele ages and local trees along the genome."
    return [Command("landscape", purpose, landscape, OPTIONS, "DATA...")]
