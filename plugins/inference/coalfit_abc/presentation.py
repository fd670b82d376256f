"""Turns findings into a result: its figures, warnings, tables and report sections."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from coalfit.errors import listing
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.sections import data_section, models_section
from coalfit_abc import plots
from coalfit_abc.adequacy import SIGNIFICANCE
from coalfit_abc.cautions import cautions
from coalfit_abc.findings import Findings


def present(findings: Findings) -> Result:
    """With several data sets, probabilities are means, p-values medians and posteriors pooled."""
    model, choice, observation = findings.model, findings.choice, findings.observation
    models = _model_figures(findings, slice(None))
    estimates = findings.estimates(findings.values)
    details: dict[str, Any] = {
        "learner": findings.learner,
        "rounds": findings.rounds,
        "posterior_predictive_p_value": float(np.median(findings.predictive_fit)),
        "design": observation.design.to_dict(),
        "tally": dict(observation.tally),
        "statistics": findings.tables[0].job["statistics"],
    }
    headline = f"Estimates under {model.name}"
    if choice:
        names = list(models)
        details["prior_error_rate"] = choice.prior_error_rate
        rows = choice.confusion.tolist()
        details["confusion_matrix"] = {
            name: dict(zip(names, row, strict=True)) for name, row in zip(names, rows, strict=True)
        }
        probability = models[model.name]["probability"]
        headline = f"The best model is {model.name}, with {_probability(probability)}"

    headings = {"probability": "Probability", "votes": "Votes", "fit_p_value": "Fit p-value"}
    shown = [key for key in headings if key in models[model.name]]
    by_model = [[name, *(figures[key] for key in shown)] for name, figures in models.items()]
    overview = [Grid(["Model", *map(headings.__getitem__, shown)], by_model)]
    if estimates:
        rows = [[name, *attrs.astuple(estimate)] for name, estimate in estimates.items()]
        overview.append(Grid(["Parameter", "Median", "2.5%", "97.5%"], rows))
    files = {}
    if estimates and findings.joint:
        columns = list(model.reported.values())
        files["posterior.tsv"] = Grid(list(model.reported), findings.values[:, columns].tolist())
    if observation.labels != [""]:
        details["individuals"], files["individuals.tsv"] = _individuals(findings)
        grid, width = files["individuals.tsv"], 3 + len(models)
        overview.append(Grid(grid.header[:width], [row[:width] for row in grid.rows]))
    return Result(
        method="abc",
        headline=headline,
        best_model=model.name,
        models=models,
        parameters=estimates,
        history=findings.history(),
        details=details,
        overview=overview,
        sections=list(_sections(findings)),
        files=files,
        warnings=list(cautions(findings)),
    )


def _probability(value: float) -> str:
    return "a probability above 0.99" if value > 0.99 else f"probability {value:.2f}"


def _model_figures(findings: Findings, data_sets: slice) -> dict[str, dict[str, Any]]:
    choice, figures = findings.choice, {}
    for index, (model, table) in enumerate(zip(findings.models, findings.tables, strict=True)):
        own: dict[str, Any] = {
            "probability": float(choice.probabilities[data_sets, index].mean()) if choice else 1.0,
            "fit_p_value": float(np.median(findings.fit[data_sets, index])),
            "simulations": len(table),
        }
        if choice and choice.votes is not None:
            own["votes"] = round(choice.votes[data_sets, index].mean())
        figures[model.name] = own
    return figures


def _individuals(findings: Findings) -> tuple[dict[str, Any], Grid]:
    """Each individual's answer. Its parameters are those of the model that is best overall."""
    entries, rows = {}, []
    for index, label in enumerate(findings.observation.labels):
        models = _model_figures(findings, slice(index, index + 1))
        estimates = findings.estimates(findings.posteriors[index].values)
        best = findings.models[findings.choice.chosen[index] if findings.choice else 0].name
        parameters = {name: attrs.asdict(estimate) for name, estimate in estimates.items()}
        entries[label] = {"best_model": best, "models": models, "parameters": parameters}
        rows.append(
            [label, best, models[best]["fit_p_value"]]
            + [figures["probability"] for figures in models.values()]
            + [findings.model.name]
            + [value for estimate in parameters.values() for value in estimate.values()]
        )
    header = ["individual", "best_model", "fit_p_value", *(f"probability_{m}" for m in models)]
    header += ["parameters_of"] + [
        name + end for name in parameters for end in ("", "_low", "_high")
    ]
    return entries, Grid(header, rows)


def _sections(findings: Findings) -> Iterator[Section]:
    def plot(name: str, caption: str, draw: Any, *arguments: Any) -> Plot:
        return Plot(name, caption, functools.partial(draw, findings, *arguments))

    yield models_section(findings.models)
    if choice := findings.choice:
        names = [model.name for model in findings.models]
        shares = (choice.confusion / choice.confusion.sum(axis=1, keepdims=True)).tolist()
        yield Section(
            "Support for each model",
            [
                plot(
                    "support",
                    "Left: posterior probabilities. Right: the data among simulations from the "
                    "priors, on the axes that best separate the models.",
                    plots.draw_support,
                ),
                f"On simulations that it had not seen, the {findings.learner} chose wrongly "
                f"{choice.prior_error_rate:.1%} of the time. Each row shows how one model's "
                "simulations were assigned.",
                Grid(["True model", *names], [[n, *s] for n, s in zip(names, shares, strict=True)]),
            ],
        )
    if findings.model.reported:
        caption = (
            "Posteriors (blue) over the priors that the constraints leave (grey). The data say "
            "little about a parameter whose two curves agree."
        )
        yield Section("Parameters", [plot("posteriors", caption, plots.draw_posteriors)])
    yield Section(
        "Fit to the data",
        [
            f"A fit p-value below {SIGNIFICANCE} means that a model cannot make data like these. "
            f"Simulations from the posterior of {findings.model.name} give a posterior predictive "
            f"p-value of {np.median(findings.predictive_fit):.2g}.",
            *(
                plot(
                    f"fit-{index + 1}",
                    f"The observed {summary.statistic} (dots) among 95% of the simulations from "
                    "the prior (grey) and from the posterior (blue). Below each panel, the data's "
                    "distance from the posterior's simulations, in standard deviations.",
                    plots.draw_fit,
                    index,
                )
                for index, summary in enumerate(findings.observation.summaries[0])
            ),
        ],
    )
    design, tally = findings.observation.design, findings.observation.tally
    remarks = [f"{design}."]
    if design.gaps.visible < 1:
        remarks.append(
            f"Missing calls leave {design.gaps.visible:.1%} of the sites, in the simulations too."
        )
    if design.gaps.pool:
        remarks.append(
            "Other individuals stand in for missing calls, site by site. Simulations likewise draw "
            f"each site's sample from {listing(map(str, design.gaps.pool))} haplotypes."
        )
    if design.linkage > 1 and findings.joint:
        remarks.append(
            f"Neighbouring loci are alike, so that {design.linkage:.3g} of them are worth one "
            "independent locus. The intervals and probabilities allow for that."
        )
    yield data_section(remarks, tally)
