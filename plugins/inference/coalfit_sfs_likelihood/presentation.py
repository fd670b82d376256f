"""Turns findings into a result: its figures, tables and report sections."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import attrs

from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.sections import data_section, models_section
from coalfit_sfs_likelihood import plots
from coalfit_sfs_likelihood.cautions import cautions, inseparable, on_bounds, unlimited
from coalfit_sfs_likelihood.findings import Findings

_HEADINGS = {
    "log_likelihood": "Log-likelihood",
    "log_likelihood_error": "±",
    "free_parameters": "Parameters",
    "claic": "CLAIC",
    "probability": "Weight",
    "fit_p_value": "Fit p-value",
}


def present(findings: Findings) -> Result:
    fit, observation, names = (
        findings.fit,
        findings.observation,
        [f.model.name for f in findings.fits],
    )
    models = dict(zip(names, _model_figures(findings), strict=True))
    tests = [
        {"simpler": names[simpler], "richer": names[richer], **test._asdict()}
        for simpler, richer, test in findings.comparison.nested_tests
    ]
    shown = [key for key in _HEADINGS if len(names) > 1 or key not in ("claic", "probability")]
    rows = [
        [name, *(own[key] for key in shown), f"{own['agreeing_starts']} of {own['starts']}"]
        for name, own in models.items()
    ]
    overview = [Grid(["Model", *map(_HEADINGS.__getitem__, shown), "Starts that agree"], rows)]
    if tests:
        header = ["Simpler model", "Richer model", "Twice the gain", "p-value", "Replicates"]
        overview.append(Grid(header, [list(test.values())[:-1] for test in tests]))
    if findings.estimates:
        rows = [[name, *attrs.astuple(estimate)] for name, estimate in findings.estimates.items()]
        overview.append(Grid(["Parameter", "Estimate", "2.5%", "97.5%"], rows))
    files = {"spectrum.tsv": _spectrum_grid(findings)}
    if findings.replicates is not None:
        columns = list(fit.model.reported.values())
        files["bootstrap.tsv"] = Grid(
            list(fit.model.reported), findings.resampled[:, columns].tolist()
        )
    return Result(
        method="sfs",
        headline=_headline(findings),
        best_model=fit.model.name,
        models=models,
        parameters=findings.estimates,
        history=fit.draw,
        details={
            "simulator": findings.engine,
            "intervals": _interval_kind(findings),
            "blocks": findings.blocks,
            "dispersion": findings.dispersion,
            "saturated_log_likelihood": findings.score.saturated,
            "tests": tests,
            "on_bounds": on_bounds(findings),
            "inseparable": inseparable(findings) + [[name] for name in unlimited(findings)],
            "design": observation.design.to_dict(),
            "tally": dict(observation.summary.tally),
            "statistics": [["sfs", dict(observation.summary.settings)]],
        },
        overview=overview,
        sections=list(_sections(findings)),
        files=files,
        warnings=list(cautions(findings)),
    )


def _headline(findings: Findings) -> str:
    name, comparison = findings.fit.model.name, findings.comparison
    if len(findings.fits) == 1:
        return f"Estimates under {name}"
    if comparison.best != comparison.claic.argmin():
        return f"The best model is {name}, as no richer one is significantly better"
    weight = comparison.weights[comparison.best]
    shown = "above 0.99" if weight > 0.99 else f"of {weight:.2f}"
    return f"The best model is {name}, with a weight {shown}"


def _interval_kind(findings: Findings) -> str:
    if findings.uses_replicates:
        return "bootstrap"
    return "godambe" if findings.blocks or findings.observation.pairwise else "fisher"


def _model_figures(findings: Findings) -> Iterator[dict[str, Any]]:
    comparison = findings.comparison
    for index, (fit, score) in enumerate(zip(findings.fits, findings.scores, strict=True)):
        yield {
            "probability": float(comparison.weights[index]),
            "log_likelihood": score.log_likelihood,
            "log_likelihood_error": score.point.error,
            "free_parameters": len(fit.x),
            "aic": float(comparison.aic[index]),
            "claic": float(comparison.claic[index]),
            "fit_statistic": comparison.fit_tests[index].statistic,
            "fit_p_value": comparison.fit_tests[index].p_value,
            "starts": len(fit.paths),
            "agreeing_starts": len(fit.winners),
            "converged": fit.converged,
            "estimates": {name: float(fit.values[c]) for name, c in fit.model.reported.items()},
        }


def _spectrum_grid(findings: Findings) -> Grid:
    """A row for each cell that was fitted and that holds or expects any part of a site."""
    summary, expected = findings.observation.summary, findings.score.expected
    listed = (expected > 0) & ((summary.values > 0) | (expected >= 0.01))
    rows = [
        [*(labels[i] for labels, i in zip(summary.axes.values(), cell, strict=True)), o, e]
        for *cell, o, e in zip(
            *listed.nonzero(),
            summary.values[listed].tolist(),
            expected[listed].tolist(),
            strict=True,
        )
    ]
    return Grid([*summary.axes, "observed", "expected"], rows)


def _sections(findings: Findings) -> Iterator[Section]:
    def plot(name: str, caption: str, draw: Any) -> Plot:
        return Plot(name, caption, functools.partial(draw, findings))

    observation, name = findings.observation, findings.fit.model.name
    test = findings.comparison.fit_tests[findings.comparison.best]
    parts: list[Any] = [
        f"The composite likelihood ratio of a perfect fit to that of {name} is "
        f"{test.statistic:,.1f} on the scale of χ². Among {test.replicates} bootstrap replicates, "
        f"its p-value is {test.p_value:.2g}.",
        plot(
            "spectra",
            "Each population's observed (dots) and expected (line) spectrum. Below it, their "
            "difference in Poisson standard deviations.",
            plots.draw_margins,
        ),
    ]
    if len(observation.design.samples) > 1:
        many = len(observation.design.samples) > plots.MOST_POPULATIONS_IN_FULL
        caption = "For each pair, " + "the observed and expected spectra, and " * (not many)
        caption += (
            "the residuals in Poisson standard deviations: red where the data have more sites."
        )
        parts.append(plot("residuals", caption, plots.draw_pairs))
    yield Section("Fit to the data", parts)
    if any(len(fit.x) for fit in findings.fits):
        caption = (
            "How far each start was from a perfect fit at each step. Blue ones reached the best "
            "fit; grey ones were dropped. Later steps use finer bins, so a path can rise."
        )
        yield Section("The search", [plot("starts", caption, plots.draw_paths)])
    yield models_section([fit.model for fit in findings.fits])
    kind = "folded" if observation.folded else "unfolded"
    remarks = [
        f"{'Pairwise spectra' if observation.pairwise else 'The joint spectrum'} of "
        f"{observation.design}: {kind}, with{'' if observation.monomorphic else 'out'} monomorphic "
        f"bases. Expected spectra came from {findings.engine}."
    ]
    if findings.blocks:
        remarks.append(
            f"{findings.blocks} blocks of the genome show that {findings.dispersion:.3g} counted "
            "sites are worth one independent site. The intervals, weights and tests allow for that."
        )
    yield data_section([*remarks, *observation.summary.notes], observation.summary.tally)
