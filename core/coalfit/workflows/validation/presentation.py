"""Puts the scores into a result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from coalfit.errors import CoalfitError
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.figures import draw_histories
from coalfit.report.result import Link
from coalfit.report.writing import plain_demes
from coalfit.run.outputs import file_stem
from coalfit.workflows.validation import plots
from coalfit.workflows.validation.planning import Plan
from coalfit.workflows.validation.replicates import Answer
from coalfit.workflows.validation.scores import Scores

_HEADERS = {
    "sizes": ["Method", "Population", "From", "To", "RMSE of log10 size", "Band covers"],
    "parameters": ["Method", "Parameter", "Truth", "Median estimate", "Intervals that cover", "Of"],
    "choices": ["Method", "Model", "Times chosen"],
    "genealogies": ["Method", "RMSE of log10 pair time", "Interval covers", "Mean over the truth"],
}
_MOST_WARNINGS = 20


def present(plan: Plan, replicates: Sequence[Sequence[Answer]]) -> Result:
    methods = [entrant.spec for entrant in plan.entrants]
    answers = dict(zip(methods, zip(*replicates, strict=True), strict=True))
    fitted = {name: [one for one in own if "failure" not in one] for name, own in answers.items()}
    if not any(fitted.values()):
        raise CoalfitError(f"--method {methods[0]}: {replicates[0][0]['failure']}")
    scores = Scores.of(plan, fitted)
    tables = {
        "sizes": scores.sizes_table(),
        "parameters": scores.parameters_table(),
        "choices": scores.choices_table(),
        "genealogies": scores.genealogies_table(),
    }
    tables = {name: table for name, table in tables.items() if table.rows}
    reports = {
        name: f"reports/{file_stem(name)}.html" for name in methods if "report" in answers[name][0]
    }
    files: dict[str, Any] = {f"{name}.tsv": table for name, table in tables.items()}
    files |= {path: answers[name][0]["report"] for name, path in reports.items()}
    count = len(replicates)
    return Result(
        method="validate",
        headline=f"{plan.name} was simulated {'once' if count == 1 else f'{count} times'}.",
        details={
            "truth": dict(plan.values),
            "validation": {
                name: [dict(zip(table.header, row, strict=True)) for row in table.rows]
                for name, table in tables.items()
            },
        },
        overview=[attrs.evolve(table, header=_HEADERS[name]) for name, table in tables.items()],
        sections=list(_sections(scores, reports)),
        files=files | {"truth.yaml": plain_demes(plan.truth)},
        warnings=[*plan.cautions, *_cautions(scores, answers)],
    )


def _sections(scores: Scores, reports: Mapping[str, str]) -> Iterator[Section]:
    plan = scores.plan
    if scores.sizes:
        caption = (
            "The truth in black, each replicate's fit, and the first one's band. Sizes are those "
            "that two lineages from the population see, which gene flow raises. Dotted lines bound "
            "the scored spans, whether or not the data inform them."
        )
        plot = Plot("sizes", caption, lambda figure: plots.draw_sizes(figure, scores))
        yield Section("Size through time", [plot])
    if scores.estimates:
        caption = "The truth in black, and each replicate's estimate with its 95% interval."
        plot = Plot("parameters", caption, lambda figure: plots.draw_parameters(figure, scores))
        yield Section("Parameters", [plot])
    if scores.pair_times:
        caption = "The coalescence time of each diploid's two haplotypes, along the genome."
        plot = Plot("pair-times", caption, lambda figure: plots.draw_pair_times(figure, scores))
        yield Section("Genealogies", [plot])
    truth = Plot(
        "truth",
        "The history in truth.yaml.",
        lambda figure: draw_histories(figure, {plan.name: plan.truth.graph}),
    )
    yield Section("What was simulated", [*plan.remarks, truth])
    rows = []
    for method, own in scores.answers.items():
        said = list(dict.fromkeys(text for one in own for text in one["warnings"]))
        label = Link(method, reports[method]) if method in reports else method
        rows += [[label, text] for text in said[:_MOST_WARNINGS] or ["none"]]
    lead = "A method's name leads to its own report on the first replicate."
    yield Section("Each method", [lead, Grid(["Method", "Its warnings"], rows)])


def _cautions(scores: Scores, answers: Mapping[str, Sequence[Answer]]) -> Iterator[str]:
    scored = {label.removesuffix(" (curve)") for label, _ in scores.sizes}
    scored |= {method for method, _ in scores.estimates} | scores.pair_times.keys()
    scored |= {row[0] for row in scores.choices_table().rows}
    for method, own in answers.items():
        if failures := [one["failure"] for one in own if "failure" in one]:
            yield (
                f"{method} refused {len(failures)} of {len(own)} replicates, which its scores "
                f"leave out: {failures[0]}"
            )
        if len(failures) < len(own) and method not in scored:
            yield (
                f"{method} gave no history, no genealogies and no parameter that the truth has by "
                "that name, so it has no score. Its own report has its answer."
            )
        if warned := [one["warnings"][0] for one in scores.answers[method] if one["warnings"]]:
            yield f"{method} gave warnings in {len(warned)} of {len(own)} replicates: {warned[0]}"
