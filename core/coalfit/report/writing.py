"""Turns a result into the text of its files."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from typing import Any

import attrs
import demes
import jinja2

from coalfit.data.versions import format_tag
from coalfit.model import Draw
from coalfit.model.model import RATE_NAMES
from coalfit.report.figures import draw_histories, render
from coalfit.report.result import Grid, Plot, Result, Section, readable
from coalfit.run.outputs import Content

STANDARD_FILES = ("result.json", "report.html", "model.yaml")
"""Those that the core writes for any method."""


def result_files(result: Result) -> dict[str, Content]:
    """The content of each file, with `result.json` last, so that it marks a finished run."""
    sections = list(result.sections)
    files: dict[str, Content] = {}
    if result.history is not None:
        files["model.yaml"] = plain_demes(result.history)
        if result.best_model:
            sections.insert(0, _history_section(result.history, result.best_model))
    for name, content in result.files.items():
        files[name] = tab_separated(content) if isinstance(content, Grid) else content
    figures = {}
    for plot in (part for section in sections for part in section.parts if isinstance(part, Plot)):
        svg = files[f"figures/{plot.name}.svg"] = render(plot.draw).decode()
        figures[plot.name] = re.sub(r"(?s)<metadata>.*?</metadata>", "", svg[svg.index("<svg") :])

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("coalfit.report", ""), autoescape=True, trim_blocks=True
    )
    environment.filters["readable"] = readable
    files["report.html"] = environment.get_template("page.html").render(
        result=result, sections=sections, figures=figures, provenance=_json(result.provenance)
    )

    optional = {
        "best_model": result.best_model,
        "models": result.models,
        "parameters": {name: attrs.asdict(value) for name, value in result.parameters.items()},
    }
    document = {
        "format": format_tag("result"),
        "method": result.method,
        "headline": result.headline,
        "warnings": list(result.warnings),
        **{key: value for key, value in optional.items() if value},
        **result.details,
        "provenance": result.provenance,
    }
    return {**files, "result.json": _json(document) + "\n"}


def _json(document: Any) -> str:
    return json.dumps(document, indent=1, allow_nan=False, default=str)


def tab_separated(grid: Grid) -> str:
    """The grid in full precision. Text that a spreadsheet would run gets a leading apostrophe."""
    file = io.StringIO()
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@\t\r") else cell
            for cell in row
        ]
        for row in (grid.header, *grid.rows)
    )
    return file.getvalue()


def plain_demes(history: Draw) -> str:
    """The text of a model file with nothing free, and the rates in its metadata."""
    rates = {name: getattr(history, name) for name in RATE_NAMES if name != "selfing_rate"}
    document = history.graph.asdict()
    document["metadata"] = {
        "coalfit": {k: v for k, v in rates.items() if v is not None and not math.isnan(v)}
    }
    return demes.dumps(demes.Graph.fromdict(document))


def _history_section(history: Draw, name: str) -> Section:
    years = history.generation_time
    header = ["Deme", "From (generations ago)", "To", "Size at the start", "Size at the end"]
    rows = []
    for deme in history.graph.demes:
        for epoch in deme.epochs:
            times = [float(epoch.start_time), float(epoch.end_time)]
            in_years = [time * years for time in times] if years else []
            rows.append(
                [deme.name, *times, float(epoch.start_size), float(epoch.end_size), *in_years]
            )
    plot = Plot(
        "fitted-history",
        "The history in model.yaml. Widths are diploid sizes, and arrows show gene flow.",
        lambda figure: draw_histories(figure, {name: history.graph}),
    )
    grid = Grid(header + (["From (years ago)", "To"] if years else []), rows)
    return Section("The fitted history", [plot, grid])
