"""`coalfit inspect`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from coalfit.data import Data, Genealogies, Variants
from coalfit.data.convert import convert, level_name
from coalfit.errors import CoalfitError
from coalfit.flags import Execution, Output, Selection
from coalfit.options import refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.workflows.infer import run_analysis
from coalfit.workflows.inputs import Source, open_data, sources_of

OPTIONS = (Selection, Output, Execution)


def inspect(data: Source | Sequence[Source] | Data, **options: Any) -> Result:
    """Describe genotypes before any fitting, and say which methods they can support."""
    from coalfit.workflows.inspection.presentation import present
    from coalfit.workflows.inspection.survey import survey

    refuse_unknown(options, "inspect", *OPTIONS)
    run, selection = Run.from_options(options), take(Selection, options)
    opened = open_data(data, selection)
    if not isinstance(opened, Variants | Genealogies):
        raise CoalfitError(
            f"inspect reads genotypes, and these data are already reduced to "
            f"{level_name(type(opened))}. Give it the VCF."
        )

    def analyse() -> Result:
        found = survey(convert(opened, (Variants,)), isinstance(opened, Genealogies))
        return present(found, run.registry.plugins["method"])

    if take(Output, options).output is None:
        return analyse()
    settings = {"method": "inspect", "data": sources_of(data), **settings_of(selection)}
    return run_analysis(analyse, settings, [], run, options)
