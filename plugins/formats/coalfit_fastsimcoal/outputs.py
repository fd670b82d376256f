"""The files that record a fit. Likelihoods in them are log10."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import special

from coalfit.data.text import read_lines, read_rows
from coalfit.errors import CoalfitError, suggestion
from coalfit.report import Result
from coalfit_fastsimcoal.est import LEAST_ROUNDED, Ranges
from coalfit_fastsimcoal.formulas import WORD
from coalfit_fastsimcoal.model import Files
from coalfit_fastsimcoal.obs_reading import read_file


def rounded_values(files: Files, result: Result) -> dict[str, float]:
    """Each parameter at the estimate. Integers are rounded before others derive from them."""
    values: dict[str, float] = {}
    for name, parameter in files.ranges.parameters.items():
        if parameter.family:
            value = result.parameters[name].estimate
        else:
            value = float(parameter.arguments[0].evaluate(values))
        values[name] = (
            round(value) if name in files.ranges.whole and value >= LEAST_ROUNDED else value
        )
    return values


def table(columns: Mapping[str, float | str]) -> str:
    cells = (value if isinstance(value, str) else f"{value:.10g}" for value in columns.values())
    return "\t".join(columns) + "\n" + "\t".join(cells) + "\n"


def best_likelihoods(
    files: Files, values: Mapping[str, float], result: Result, shift: float
) -> str:
    shown = {name: value for name, value in values.items() if name not in files.ranges.hidden}
    heights = {
        "MaxEstLhood": result.models[files.model.name]["log_likelihood"],
        "MaxObsLhood": result.details["saturated_log_likelihood"],
    }
    return table(
        shown | {name: f"{(height + shift) / math.log(10):.3f}" for name, height in heights.items()}
    )


def shift_for_fixed_sites(paths: Sequence[Path], monomorphic: bool) -> float:
    """What fastsimcoal2's perfect fit gains, in natural logs, from a cell for the fixed sites.

    coalfit counts them as monomorphic. Adding this to both likelihoods keeps their difference.
    """
    shift = 0.0
    for stored in (read_file(str(path)) for path in paths):
        counts = stored.blocks.sum(axis=0).ravel()
        parts = np.array([counts[0] if monomorphic else counts[1:-1].sum(), counts[-1]])
        shift += float(special.xlogy(parts, parts / parts.sum()).sum()) * (not stored.folded)
    return shift


def filled_template(files: Files, values: Mapping[str, float]) -> str:
    """The template with numbers in place of its names, and its comments as they are."""

    def number(word: re.Match[str]) -> str:
        name = files.template.aliases.get(word[0], word[0])
        return f"{values[name]:.15g}" if name in values else word[0]

    parts = (line.partition("//") for line in read_lines(files.template.path, "replace"))
    return "".join(WORD.sub(number, data) + mark + comment for data, mark, comment in parts)


def read_values(path: str, ranges: Ranges) -> dict[str, float]:
    """The free parameters' values in a `.pv` or `.bestlhoods` file."""
    rows = [(number, " ".join(fields).split()) for number, fields in read_rows(path)]
    try:
        (_, names), (_, numbers) = rows
        values = dict(zip(names, map(float, numbers), strict=True))
    except ValueError:
        raise CoalfitError(
            f"{path} must hold a line of names and a line of as many numbers."
        ) from None
    for name in values.keys() - ranges.parameters.keys() - {"MaxEstLhood", "MaxObsLhood"}:
        advice = suggestion(name, ranges.parameters)
        raise CoalfitError(
            f'{path} line {rows[0][0]}: the model has no parameter "{name}". {advice}'
        )
    return {
        name: value
        for name, value in values.items()
        if name in ranges.simple and ranges.parameters[name].family
    }
