"""The steps' choices of model and their estimates, side by side."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from coalfit.model.model import RATE_NAMES
from coalfit.report import Estimate, Grid
from coalfit.report.figures import COLOURS, panels
from coalfit.report.result import readable
from coalfit.workflows.pipeline.findings import Disagreement, Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PANELS = 24
DISPUTED = "#B00020"
Panels = Mapping[str, Mapping[str, Estimate]]
"""For each parameter, the estimate of each step."""


def worded(own: Estimate | None) -> str:
    if own is None:
        return ""
    value, low, high = (readable(float(number)) for number in (own.estimate, own.low, own.high))
    return f"{value} ({low} to {high})" if own.low < own.high else value


def by_parameter(findings: Sequence[Finding]) -> dict[str, dict[str, Estimate]]:
    estimates: dict[str, dict[str, Estimate]] = {}
    for finding in findings:
        for name, own in finding.estimates.items():
            estimates.setdefault(name, {})[finding.name] = own
    return estimates


def estimates_table(findings: Sequence[Finding]) -> Grid:
    """A column for each step."""
    findings = [finding for finding in findings if finding.estimates]
    if all(finding.call.step.command == "simulate" for finding in findings):
        return Grid(["Parameter"], [])
    models = [finding.result.get("best_model", "") for finding in findings]
    rows = [
        [name, *(worded(own.get(finding.name)) for finding in findings)]
        for name, own in by_parameter(findings).items()
        if name not in RATE_NAMES or any(value.low < value.high for value in own.values())
    ]
    header = ["Parameter", *(finding.name for finding in findings)]
    return Grid(header, [["(under the model)", *models]] * any(models) + rows)


def choices_table(findings: Sequence[Finding]) -> Grid:
    """Each model's probability or weight, from the steps that compared several."""
    choosers = {f.name: f.result for f in findings if len(f.result.get("models", ())) > 1}

    def support(result: Mapping, name: str) -> str:
        own = result["models"].get(name)
        figure = f"{own['probability']:.3f}" if own and "probability" in own else ""
        return f"{figure} (chosen)".strip() if name == result.get("best_model") else figure

    names = dict.fromkeys(name for result in choosers.values() for name in result["models"])
    rows = [[name, *(support(result, name) for result in choosers.values())] for name in names]
    return Grid(["Model", *choosers], rows)


def disagreements(findings: Sequence[Finding]) -> Iterator[Disagreement]:
    """Choices that differ among the same candidates, and intervals that do not overlap."""
    for a, b in itertools.combinations(findings, 2):
        if not a.comparable(b):
            continue
        steps, chosen = (a.name, b.name), [f.result.get("best_model") for f in (a, b)]
        offered = set(a.result.get("models", ())) & set(b.result.get("models", ()))
        if chosen[0] != chosen[1] and offered >= set(chosen):
            text = f"{a.name} chose {chosen[0]}, and {b.name} chose {chosen[1]}."
            yield Disagreement("model", "the best model", steps, text)
        under = [f" under {own}" if own and chosen[0] != chosen[1] else "" for own in chosen]
        for name in (name for name in a.estimates if name in b.estimates):
            x, y = a.estimates[name], b.estimates[name]
            if can_differ(x, y) and (x.high < y.low or y.high < x.low):
                text = (
                    f"{name} is {worded(x)} by {a.name}{under[0]}, but {worded(y)} by "
                    f"{b.name}{under[1]}."
                )
                yield Disagreement("parameter", name, steps, text)


def can_differ(x: Estimate, y: Estimate) -> bool:
    """An interval for what cannot be negative never reaches 0, so a known 0 says nothing of it."""
    known = [own.estimate for own in (x, y) if own.low == own.high]
    return len(known) < 2 and 0 not in known


def draw_estimates(figure: Figure, estimates: Panels, disputed: Sequence[str] = ()) -> None:
    shown = dict(itertools.islice(estimates.items(), MOST_PANELS))
    height = 1.5 + 0.12 * min(max(map(len, shown.values())), 20)
    for axes, (name, own) in zip(panels(figure, len(shown), 3, height), shown.items(), strict=True):
        colour = DISPUTED if name in disputed else COLOURS[0]
        for row, value in enumerate(own.values()):
            axes.plot([value.low, value.high], [row, row], color=colour, linewidth=2)
            axes.plot([value.estimate], [row], "o", color=colour)
        axes.set_yticks(range(len(own)), list(own))
        axes.set_ylim(len(own) - 0.5, -0.5)
        axes.locator_params(axis="x", nbins=3)
        axes.set_title(name + ": they disagree" * (name in disputed))
