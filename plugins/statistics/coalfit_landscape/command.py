"""`coalfit landscape`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from coalfit.data import Genealogies
from coalfit.data.convert import convert
from coalfit.flags import Selection
from coalfit.options import refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.workflows.infer import run_analysis
from coalfit.workflows.inputs import open_data, sources_of
from coalfit_landscape import OPTIONS
from coalfit_landscape.layout import Layout
from coalfit_landscape.measuring import measure
from coalfit_landscape.options import SurveyOptions
from coalfit_landscape.surveying import present


def run_survey(data: Any, options: Mapping[str, Any]) -> Result:
    refuse_unknown(options, "landscape", *OPTIONS)
    run = Run.from_options(options)
    chosen, selection = take(SurveyOptions, options), take(Selection, options)
    genealogies = convert(open_data(data, selection), (Genealogies,))

    def on_threads(function: Callable[[int], Any], samples: Sequence[int]) -> Iterator[Any]:
        if len(samples) == 1:
            return map(function, samples)
        return run.track(run.map(function, samples, threads=True), len(samples), "Samples")

    def analyse() -> Result:
        layout = Layout.of(genealogies, chosen, chosen.mutation_rate)
        found = present(measure(layout, chosen, on_threads))
        for warning in found.warnings:
            run.warn(warning)
        return Result(
            method="landscape",
            headline=found.description,
            details={"means": dict(map(tuple, found.overview.rows)), "window": layout.window},
            overview=[found.overview] if found.overview.rows else [],
            sections=found.sections,
            files=found.files,
        )

    settings = {"command": "landscape", "data": sources_of(data)}
    return run_analysis(
        analyse, settings | settings_of(chosen) | settings_of(selection), [], run, options
    )
