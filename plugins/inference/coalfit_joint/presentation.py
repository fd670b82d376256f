"""Puts the findings into a result: its figures, its words and its report."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from coalfit.curves.curve import estimate_of
from coalfit.curves.fitting import fit_cautions
from coalfit.curves.model_fits import model_figures, models_headline, models_table
from coalfit.curves.plots import draw_curves
from coalfit.curves.tables import curves_table, range_sentence, sizes_table
from coalfit.model import Draw
from coalfit.model.selfing import inbreeding_of, with_selfing
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.sections import data_section
from coalfit_joint.analysis import Findings

QUANTITY = "effective size"


def present(findings: Findings) -> Result:
    free, models, reviews = findings.free, findings.models, findings.reviews
    best, curves = next(iter(models), None), {findings.population: free.curve}
    outcrossed = 1 - inbreeding_of(findings.selfing_rate)
    parameters = dict(best.estimates if best else {}) | {
        name: estimate_of(values / outcrossed if name == "recombination_rate" else values)
        for review in reviews.values()
        for name, values in review.nuisances.items()
    }
    rows = [[name, *attrs.astuple(own)] for name, own in parameters.items()]
    history = best.history if best else Draw(free.curve.graph(findings.population), 0)
    return Result(
        method="joint",
        headline=models_headline(models) if best else range_sentence(f"The {QUANTITY}", free.curve),
        best_model=best.model.name if best else None,
        models=model_figures(models),
        parameters=parameters,
        history=attrs.evolve(
            history,
            graph=with_selfing(history.graph, findings.selfing_rate),
            mutation_rate=findings.mutation_rate,
            recombination_rate=parameters["recombination_rate"].estimate,
            generation_time=findings.generation_time,
        ),
        details={
            "curves": {findings.population: free.curve.to_dict("size")},
            "likelihoods": {
                name: {"weight": free.parts[name].weight, **review.figures}
                for name, review in reviews.items()
            },
        },
        overview=[
            Grid(["Parameter", "Estimate", "2.5%", "97.5%"], rows),
            models_table(models)
            if best
            else sizes_table(curves, QUANTITY, findings.generation_time),
        ],
        sections=list(_sections(findings)),
        files={"curves.tsv": curves_table(curves)},
        warnings=list(_cautions(findings)),
    )


def _sections(findings: Findings) -> Iterator[Section]:
    curves = {"free curve": findings.free.curve} | {m.model.name: m.curve for m in findings.models}
    plot = Plot(
        "sizes",
        "The estimate and its 95% band, from the scatter between regions and the doubt that "
        "smoothing leaves. Grey times are not informed by the data.",
        lambda figure: draw_curves(figure, curves, (), QUANTITY, findings.generation_time),
    )
    assumed = "The band takes the mutation rate as exact, and the population as unstructured."
    yield Section("Size through time", [plot, assumed])
    reviews = findings.reviews.values()
    yield from (section for review in reviews for section in review.sections)
    yield data_section([text for review in reviews for text in review.remarks], findings.tally)


def _cautions(findings: Findings) -> Iterator[str]:
    free = findings.free
    yield from fit_cautions(free.top, free.curve.informed)
    yield from (text for review in findings.reviews.values() for text in review.warnings)
    for best in findings.models[:1]:
        yield from best.cautions()
    if not (free.top.converged and all(fit.top.converged for fit in findings.models)):
        yield "The fit stopped before it converged. Try fewer --states, or more --smoothing."
