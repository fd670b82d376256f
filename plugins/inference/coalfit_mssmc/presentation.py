"""Puts the findings into a result: its tables, files and report."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.sections import data_section, models_section
from coalfit_mssmc import plots
from coalfit_mssmc.cautions import cautions
from coalfit_mssmc.findings import Findings
from coalfit_mssmc.slices import MOST_LINES


def present(findings: Findings) -> Result:
    best, models = findings.best, _models(findings)
    overview = [_parameters(findings)] if findings.maximum else []
    if len(models) > 1:
        rows = [[name, *own.values()] for name, own in models.items()]
        overview.insert(0, Grid(["Model", "Log-likelihood", "Free parameters", "AIC"], rows))
    changes = findings.likelihood.sequence.tally.get("tree changes", 0)
    return Result(
        method="mssmc",
        headline=(
            f"{best.model.name} {'is the best fit' if len(models) > 1 else 'was fitted'} to "
            f"{changes:,} tree changes by the {findings.likelihood.name} likelihood, whose log "
            f"reaches {best.summit.height:,.1f}."
        ),
        best_model=best.model.name,
        models=models,
        parameters=findings.estimates,
        history=findings.history,
        details=_details(findings),
        overview=overview,
        sections=list(_sections(findings)),
        files=dict(_files(findings)),
        warnings=list(cautions(findings)),
    )


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _models(findings: Findings) -> dict[str, dict[str, Any]]:
    factor = findings.variance_factor if findings.calibrated else 1
    return {
        fit.model.name: {
            "log_likelihood": _finite(fit.summit.height),
            "free_parameters": len(fit.summit.x),
            "aic": _finite(fit.aic(factor)),
        }
        for fit in findings.fits
    }


def _parameters(findings: Findings) -> Grid:
    if findings.posterior is None:
        return Grid(["Parameter", "Maximum"], list(findings.maximum.items()))
    rows = []
    for name, own in findings.estimates.items():
        mixing = findings.posterior.mixing.get(name)
        diagnostics = (
            [f"{mixing.r_hat:.3f}", round(mixing.effective_samples)] if mixing else ["", None]
        )
        rows.append([name, own.estimate, own.low, own.high, findings.maximum[name], *diagnostics])
    header = ["Parameter", "Estimate", "2.5%", "97.5%", "Maximum", "R-hat", "Effective samples"]
    return Grid(header, rows)


def _details(findings: Findings) -> dict[str, Any]:
    details = {
        "likelihood": findings.likelihood.name,
        "maximum_likelihood": findings.maximum,
        "variance_factor": findings.variance_factor,
        "events": {
            own.event: {"observed": own.observed.sum(), "expected": own.expected.sum()}
            for own in findings.comparisons
        },
        "tally": dict(findings.likelihood.sequence.tally),
    }
    if posterior := findings.posterior:
        details["chains"] = {
            "count": posterior.values.shape[0],
            "steps": posterior.values.shape[1],
            "warm_up_steps": posterior.warm_up_steps,
            "acceptance": posterior.walk.accepted.mean(),
            "converged": posterior.converged,
            "parameters": {
                name: {key: _finite(value) for key, value in mixing._asdict().items()}
                for name, mixing in posterior.mixing.items()
            },
        }
    return details


def _files(findings: Findings) -> Iterator[tuple[str, Grid]]:
    if posterior := findings.posterior:
        columns = {**findings.draws, "log_likelihood": posterior.walk.log_likelihood}
        rows = [
            [chain + 1, step + 1, *(float(own[chain, step]) for own in columns.values())]
            for chain, step in itertools.product(*map(range, posterior.values.shape[:2]))
        ]
        yield "posterior.tsv", Grid(["chain", "step", *columns], rows)
    if findings.slices:
        cells = []
        for names, grids, heights in findings.slices:
            for values, height in zip(itertools.product(*grids), heights.flat, strict=True):
                place = [
                    cell for pair in zip(names, map(float, values), strict=True) for cell in pair
                ]
                cells.append([*place, *[None] * (4 - len(place)), _finite(height)])
        header = ["parameter", "value", "second_parameter", "second_value", "log_likelihood"]
        yield "surfaces.tsv", Grid(header, cells)


def _sections(findings: Findings) -> Iterator[Section]:
    yield _distances_section(findings)
    if findings.slices:
        yield _surfaces_section(findings)
    if findings.posterior:
        yield _posterior_section(findings)
    yield models_section([fit.model for fit in findings.fits])
    sequence = findings.likelihood.sequence
    remarks = [f"{sequence.design}."]
    if (most := round(1 / min(track.weight for track in sequence.tracks))) > 1:
        remarks.append(f"The counts are means over up to {most} posterior samples of each region.")
    if sequence.mean_rate:
        remarks.append(
            f"The map's mean rate over the data is {sequence.mean_rate:.4g}. Distances count each "
            "base by its rate over that mean."
        )
    yield data_section(remarks, sequence.tally)


def _distances_section(findings: Findings) -> Section:
    rows = []
    for own in findings.comparisons:
        counts = [float(own.observed.sum()), float(own.expected.sum())]
        means = [float(own.bases.sum() / count) if count else None for count in counts]
        rows.append([own.event, *counts, *means])
    plot = Plot(
        "distances",
        "Genealogies in classes by their expected distance, against the bases per event that "
        "each class shows, with 95% intervals. Under the right model they follow the line.",
        lambda figure: plots.draw_distances(figure, findings.comparisons, findings.variance_factor),
    )
    header = ["Event", "Observed", "Expected", "Mean distance", "Expected distance"]
    return Section("Observed against expected distances", [plot, Grid(header, rows)])


def _surfaces_section(findings: Findings) -> Section:
    lines, surfaces = ([own for own in findings.slices if len(own.names) == n] for n in (1, 2))
    highest = findings.best.summit.height
    parts = [
        Plot(
            "likelihood-lines",
            "The log-likelihood along each parameter, with the others at the maximum. In the grey, "
            "a split would be older than a coalescence across it.",
            functools.partial(plots.draw_lines, lines=lines, highest=highest),
        ),
        Plot(
            "likelihood-surfaces",
            "The same over pairs of parameters. The cross marks the maximum.",
            lambda figure: plots.draw_surfaces(figure, surfaces, highest, findings.maximum),
        ),
    ]
    return Section("The likelihood", parts[: 1 + bool(surfaces)])


def _posterior_section(findings: Findings) -> Section:
    assert findings.posterior is not None
    posterior, draws = findings.posterior, findings.draws
    draws = {name: draws[name] for name in list(posterior.mixing)[:MOST_LINES]}
    chains, steps = posterior.values.shape[:2]
    allowance = "The posterior allows" if findings.calibrated else "The posterior does not allow"
    remark = (
        f"{chains} chains kept {steps:,} steps each after {posterior.warm_up_steps:,} of warm-up, "
        f"and accepted {posterior.walk.accepted.mean():.0%} of their proposals. Dependence between "
        f"changes raises the variance of the estimates {findings.variance_factor:.2f}-fold. "
        f"{allowance} for that."
    )
    parts: list[str | Plot] = [
        remark,
        Plot(
            "posteriors",
            "Each free parameter's posterior, with its median and its 95% interval.",
            lambda figure: plots.draw_posteriors(figure, draws, findings.estimates),
        ),
        Plot(
            "traces",
            "A colour for each chain. Chains that have mixed overlap, and do not drift.",
            lambda figure: plots.draw_traces(figure, draws),
        ),
    ]
    return Section("The posterior", parts)
