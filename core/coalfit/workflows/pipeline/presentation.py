"""The report of a whole pipeline."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import attrs

from coalfit.errors import listing
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.figures import draw_histories
from coalfit.report.result import Link
from coalfit.workflows.pipeline import estimates, histories
from coalfit.workflows.pipeline.findings import Disagreement, Finding, omissions
from coalfit.workflows.pipeline.steps import Pipeline

_MOST_DRAWN = 9


def present(
    pipeline: Pipeline,
    findings: Sequence[Finding],
    seconds: Mapping[str, float],
    fresh: Sequence[str],
) -> Result:
    compared = [finding for finding in findings if finding.call.step.compared]
    tracks, remarks = histories.tracks_by_population(compared)
    gaps = list(histories.find_gaps(tracks))
    disputes = [*estimates.disagreements(compared), *(gap.disagreement for gap in gaps)]
    table, loops = estimates.estimates_table(compared), _loops(findings)
    listed = Grid(["Where they disagree"], [[own.text] for own in disputes])
    omitted = Grid(["What is not compared"], [[text] for text in omissions(compared)])
    steps = Grid(
        ["Step", "Command", "Run", "Seconds", "Result"],
        [
            [
                Link(f.name, f"{f.name}/report.html")
                if (f.call.folder / "report.html").exists()
                else f.name,
                f.call.step.title,
                "now" if f.name in fresh else "earlier",
                float(seconds[f.name]),
                f.result["headline"],
            ]
            for f in findings
        ],
    )
    sections = [
        Section("The pipeline", [pipeline.description] if pipeline.description else []),
        *_estimate_sections(compared, disputes),
        Section("Sizes through time", [*_size_parts(tracks, gaps), *remarks]),
        Section("The histories", _drawings(compared)),
        *(_rounds_section(name, rounds) for name, rounds in loops.items()),
    ]
    last = [f for f in findings if f not in (own for all in loops.values() for own in all[:-1])]
    warnings = [f"{finding.name}: {own}" for finding in last for own in finding.result["warnings"]]
    return Result(
        method="run",
        headline=_headline(compared, tracks, disputes),
        details={
            "steps": {f.name: _record(f, seconds[f.name], f.name in fresh) for f in findings},
            "disagreements": [own._asdict() for own in disputes],
        },
        overview=[grid for grid in (steps, table, listed, omitted) if grid.rows],
        sections=[section for section in sections if section.parts],
        files={"estimates.tsv": _all_estimates(findings)}
        | {"histories.tsv": histories.histories_table(tracks)},
        warnings=[*warnings, *_unsettled(loops)],
    )


def _headline(
    findings: Sequence[Finding],
    tracks: Mapping[str, Sequence[histories.Track]],
    disputes: Sequence[Disagreement],
) -> str:
    if disputes:
        subjects = (("the size of " if d.about == "history" else "") + d.subject for d in disputes)
        return f"The steps disagree on {listing(dict.fromkeys(subjects), 5)}."
    shared = any(histories.rivals(tracks)) or any(
        estimates.can_differ(a.estimates[name], b.estimates[name])
        for a, b in itertools.combinations(findings, 2)
        if a.comparable(b)
        for name in a.estimates.keys() & b.estimates.keys()
    )
    return "The steps agree wherever they can be compared." if shared else "Every step is done."


def _record(finding: Finding, seconds: float, fresh: bool) -> dict[str, object]:
    kept = ("headline", "best_model", "models", "parameters")
    return {"run": finding.call.step.title, "reused": not fresh, "seconds": seconds} | {
        key: finding.result[key] for key in kept if key in finding.result
    }


def _all_estimates(findings: Sequence[Finding]) -> Grid:
    rows = [
        [finding.name, finding.result.get("best_model"), name, *attrs.astuple(own)]
        for finding in findings
        for name, own in finding.estimates.items()
    ]
    return Grid(["step", "model", "parameter", "estimate", "low", "high"], rows)


def _estimate_sections(
    findings: Sequence[Finding], disputes: Sequence[Disagreement]
) -> Iterator[Section]:
    if (choices := estimates.choices_table(findings)).rows:
        yield Section("Model choice", ["Probabilities, or weights for likelihoods.", choices])
    shared = {name: own for name, own in estimates.by_parameter(findings).items() if len(own) > 1}
    if shared:
        disputed = [own.subject for own in disputes if own.about == "parameter"]
        plot = Plot(
            "estimates",
            "Parameters that several steps give, with 95% intervals. They are matched by name.",
            functools.partial(estimates.draw_estimates, estimates=shared, disputed=disputed),
        )
        yield Section("Estimates", [plot])


def _size_parts(
    tracks: Mapping[str, Sequence[histories.Track]], gaps: Sequence[histories.Gap]
) -> list[str | Plot]:
    if not tracks:
        return []
    plot = Plot(
        "sizes",
        "Each step's size through time. A red bar marks where two bands part.",
        functools.partial(histories.draw_tracks, tracks=tracks, gaps=gaps),
    )
    explanation = (
        "A fitted curve is shown with its 95% band, where the data inform it. A model is shown as "
        "the size that such a curve would find: the one that gives its rate of coalescence within "
        "the population, which gene flow raises. A model's band is rough, as it moves one "
        "parameter at a time to the ends of its interval."
    )
    return [plot, explanation]


def _drawings(findings: Sequence[Finding]) -> list[Plot]:
    graphs = {
        f"{f.name}: {f.best_model.name}": f.history.graph
        for f in findings[-_MOST_DRAWN:]
        if f.history and f.best_model
    }
    caption = "Each step's model at its estimates. Widths are sizes, and arrows show gene flow."
    return [Plot("histories", caption, lambda figure: draw_histories(figure, graphs))] * bool(
        graphs
    )


def _loops(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """The rounds of each repeated step."""
    loops: dict[str, list[Finding]] = {}
    for finding in (finding for finding in findings if "." in finding.name):
        loops.setdefault(finding.name.partition(".")[0], []).append(finding)
    return loops


def _rounds_section(name: str, rounds: Sequence[Finding]) -> Section:
    by_parameter = estimates.by_parameter(rounds)
    plot = Plot(
        f"rounds-{name}",
        "The estimates of each round. They should stop drifting before the last.",
        functools.partial(estimates.draw_estimates, estimates=by_parameter),
    )
    return Section(f"The rounds of {name}", [plot] if by_parameter else [])


def _unsettled(loops: Mapping[str, Sequence[Finding]]) -> Iterator[str]:
    for name, rounds in loops.items():
        before, last = rounds[max(len(rounds) - 2, 0)].estimates, rounds[-1].estimates
        moved = [
            key
            for key, own in last.items()
            if key in before
            and own.low < own.high
            and not own.low <= before[key].estimate <= own.high
        ]
        if moved and len(rounds) > 1:
            yield (
                f"{name}: in the last round, {listing(moved)} still moved by more than the "
                "interval allows, so the loop may not have settled. Raise rounds: those that are "
                "done are kept."
            )
