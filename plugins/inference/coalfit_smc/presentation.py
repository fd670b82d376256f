"""Puts the findings into a result: its figures, its words and its report."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from coalfit.curves.curve import Curve, estimate_of
from coalfit.curves.model_fits import model_figures, models_headline, models_table
from coalfit.curves.plots import draw_curves
from coalfit.curves.tables import range_sentence, rounded, sizes_table
from coalfit.report import Estimate, Grid, Plot, Result, Section
from coalfit.report.sections import data_section
from coalfit_smc import plots
from coalfit_smc.cautions import cautions
from coalfit_smc.curves import history_of
from coalfit_smc.exports import matrix_of, result_files, scaffold_rates
from coalfit_smc.findings import Findings
from coalfit_smc.life_history import PARAMETERS

RELATIVE = "cross-coalescence"
_LISTED_STRETCHES = 15


def present(findings: Findings) -> Result:
    known, populations = findings.observation.known, findings.populations
    curves = {name: fit.curve for name, fit in populations.items()}
    described = {name: curve.to_dict("size") for name, curve in curves.items()}
    if findings.relative:
        curves[RELATIVE], described[RELATIVE] = (
            findings.relative,
            findings.relative.to_dict("relative_rate"),
        )
    parameters, best, history = _parameters(findings), next(iter(findings.models), None), None
    if best:
        history = best.history
    elif len(populations) == 1:
        ((name, fit),) = populations.items()
        history = history_of(name, fit.curve, fit.traits, known)
    labels = (
        {"recombination_rate": "recombination_rate (effective)"} if known.life.is_effective else {}
    )
    rows = [[labels.get(name, name), *attrs.astuple(own)] for name, own in parameters.items()]
    overview = [Grid(["Parameter", "Estimate", "2.5%", "97.5%"], rows)] * bool(rows)
    own_curves = {name: fit.curve for name, fit in populations.items()}
    sizes = sizes_table(own_curves, _quantity(findings), known.generation_time)
    return Result(
        method="smc",
        headline=_headline(findings),
        best_model=best.model.name if best else None,
        models=model_figures(findings.models),
        parameters=parameters,
        history=history,
        details={
            "curves": described,
            "effective": known.life.is_effective,
            "populations": {name: _diagnostics(findings, name) for name in populations},
        },
        overview=[*overview, models_table(findings.models) if best else sizes],
        sections=list(_sections(findings)),
        files=result_files(findings, curves),
        warnings=list(cautions(findings)),
    )


def _quantity(findings: Findings) -> str:
    return "effective size" if findings.observation.known.life.is_effective else "size"


def _headline(findings: Findings) -> str:
    if findings.models:
        return models_headline(findings.models)
    if findings.split:
        return (
            f"The cross-coalescence rate of {' and '.join(findings.populations)} passes a half "
            f"{rounded(findings.split.estimate)} generations ago."
        )
    return " ".join(
        range_sentence(
            f"The {_quantity(findings)}" + f" of {name}" * (len(findings.fits) > 1), fit.curve
        )
        for name, fit in findings.populations.items()
    )


def _parameters(findings: Findings) -> dict[str, Estimate]:
    if findings.models:
        return dict(findings.models[0].estimates)
    parameters = {"split_time": findings.split} if findings.split else {}
    if name := PARAMETERS.get(findings.observation.known.life.estimate):
        values = {p: getattr(fit.traits, name) for p, fit in findings.populations.items()}
        parameters[name] = estimate_of(np.mean(list(values.values()), axis=0))
        if len(values) > 1:
            parameters |= {f"{name}_{p}": estimate_of(own) for p, own in values.items()}
    return parameters


def _diagnostics(findings: Findings, name: str) -> dict[str, Any]:
    fit, sequences = findings.fits[name], findings.observation.sequences
    counts, informed = fit.moves.sum(axis=0), fit.curve.is_informed
    figures = {
        "pairs": findings.observation.evidence[name].pairs,
        "likelihood_weight": fit.top.weight,
        "rho_over_theta": findings.ratio(fit),
        "empty_cells": float((counts[np.ix_(informed, informed)] < 1).mean())
        if informed.any()
        else 1.0,
    }
    if sequences:
        density, inbreeding = findings.densities[name], sequences.paired.samplings[name].inbreeding
        figures |= {
            "heterozygosity": density.mean,
            "inbreeding": inbreeding.estimate if inbreeding else None,
            "share_in_runs_of_homozygosity": float(density.run_share),
            "share_in_dense_stretches": float(density.dense_share),
        }
    return figures


def _sections(findings: Findings) -> Iterator[Section]:
    yield Section("Size through time", list(_history_parts(findings)))
    matrices = {name: (fit.curve, *matrix_of(fit)) for name, fit in findings.fits.items()}
    empty = ", ".join(
        f"{_diagnostics(findings, name)['empty_cells']:.0%}" for name in findings.populations
    )
    caption = (
        "Moves between bins of coalescence time. Off the diagonal, white cells are "
        f"empty, with less than one move: {empty} of those in the informed range. Many empty or "
        "variable cells mean too few data for those times, or a very strong change of size."
    )
    yield Section(
        "The transition matrix",
        [Plot("transitions", caption, lambda f: plots.draw_matrices(f, matrices))],
    )
    if findings.densities:
        yield Section("Along the genome", list(_genome_parts(findings)))
    yield data_section(list(_remarks(findings)), findings.observation.tally)


def _history_parts(findings: Findings) -> Iterator[str | Plot]:
    known = findings.observation.known
    curves: dict[str, Curve] = {name: fit.curve for name, fit in findings.populations.items()}
    if findings.models:
        curves = {"free curve": next(iter(curves.values()))} | {
            m.model.name: m.curve for m in findings.models
        }
    draw = functools.partial(draw_curves, years=known.generation_time)
    source = (
        f"{findings.replicates:,} bootstrap refits"
        if findings.replicates
        else "the scatter between regions"
    )
    sizes = [overlay for overlay in findings.overlays if not overlay.is_relative]
    yield Plot(
        "sizes",
        f"The estimate and its 95% band, from {source} and the doubt that smoothing leaves. Grey "
        "times are not informed by the data.",
        lambda figure: draw(figure, curves, sizes, _quantity(findings)),
    )
    if known.life.is_effective:
        yield (
            "No selfing or dormancy was given, so the sizes and the recombination rate are "
            "effective ones, which absorb any."
        )
    yield "The bands take the given rates as exact, and each population as unstructured."
    if relative := findings.relative:
        others = [overlay for overlay in findings.overlays if overlay.is_relative]
        yield Plot(
            RELATIVE,
            "The coalescence rate across the populations, over their own mean: 0 while they are "
            "apart, and 1 while they are one. Later gene flow makes the split look younger.",
            lambda figure: draw(
                figure,
                {"coalfit": relative},
                others,
                "relative cross-coalescence rate",
                relative=True,
            ),
        )


def _genome_parts(findings: Findings) -> Iterator[str | Grid | Plot]:
    windows = {name: density.windows for name, density in findings.densities.items()}
    yield Plot(
        "density",
        "The density of differences, over all pairs.",
        lambda f: plots.draw_density(f, windows),
    )
    for kind, title in (
        ("runs", "long runs of homozygosity"),
        ("dense", "stretches of abnormal SNP density"),
    ):
        found = [own for density in findings.densities.values() for own in getattr(density, kind)]
        yield f"There are {len(found) or 'no'} {title}" + (". The longest are:" if found else ".")
        if found:
            longest = sorted(found, key=lambda own: -own.bases)[:_LISTED_STRETCHES]
            yield Grid(["Pair", "Place", "Called bases", "Relative density"], longest)
    if scaffolds := scaffold_rates(findings):
        yield scaffolds
    if decoded := findings.decoded:
        curve = next(iter(findings.fits.values())).curve
        caption = (
            "The start of decoded.tsv: the posterior mean and 95% interval of the coalescence time."
        )
        yield Plot("decoded", caption, lambda figure: plots.draw_decoded(figure, decoded, curve))


def _remarks(findings: Findings) -> Iterator[str]:
    sequences = findings.observation.sequences
    if sequences is None:
        yield "Moves were counted on genealogies, which the fit takes to be the true ones."
        return
    yield from sequences.paired.remarks
    for name, density in findings.densities.items():
        yield (
            f"{name}: pairs differ at {1000 * density.mean:.3g} bases per kb, and can be compared "
            f"at {density.usable:.0%} of the callable bases."
        )
    yield sequences.remark
