"""The tables and files of a result."""

from __future__ import annotations

import numpy as np

from coalfit.curves.curve import Curve, estimate_of
from coalfit.curves.tables import curves_table
from coalfit.report import Grid
from coalfit.report.writing import plain_demes
from coalfit.run.outputs import file_stem
from coalfit_smc.curve_files import msmc_table, psmc_text
from coalfit_smc.curves import history_of
from coalfit_smc.findings import CurveFit, Findings


def matrix_of(fit: CurveFit) -> tuple[np.ndarray, np.ndarray]:
    """The moves, and their coefficients of variation: between regions, or a Poisson count's."""
    counts, regions = fit.moves.sum(axis=0), len(fit.moves)
    shares = fit.moves.sum(axis=(1, 2), keepdims=True) / counts.sum()
    variance = ((fit.moves - shares * counts) ** 2).sum(axis=0) * regions / max(regions - 1, 1)
    return counts, np.sqrt(np.maximum(variance, counts)) / np.maximum(counts, 1e-12)


def result_files(findings: Findings, curves: dict[str, Curve]) -> dict[str, Grid | str]:
    files: dict[str, Grid | str] = {
        "curves.tsv": curves_table(curves),
        "transitions.tsv": _transitions(findings),
    }
    if findings.decoded:
        files["decoded.tsv"] = findings.decoded
    if scaffolds := scaffold_rates(findings):
        files["scaffolds.tsv"] = scaffolds
    return files | _for_other_programs(findings)


def _transitions(findings: Findings) -> Grid:
    rows = []
    for name, fit in findings.fits.items():
        columns = [*np.meshgrid(fit.curve.times, fit.curve.times, indexing="ij"), *matrix_of(fit)]
        rows += [[name, *row] for row in np.reshape(columns, (4, -1)).T.tolist()]
    return Grid(["lineages", "from", "to", "moves", "coefficient_of_variation"], rows)


def scaffold_rates(findings: Findings) -> Grid | None:
    sequences, rows = findings.observation.sequences, []
    if not (sequences and sequences.shares):
        return None
    for name, fit in findings.populations.items():
        factors = np.exp(fit.parameters[:, len(sequences.edges) + 1 :])
        for index, group in enumerate(sequences.groups):
            mutation = estimate_of(factors[:, 2 * index + 1] * sequences.mutation_rate)
            recombination = estimate_of(factors[:, 2 * index] * fit.traits.recombination_rate)
            ends = [
                getattr(own, key)
                for own in (mutation, recombination)
                for key in ("estimate", "low", "high")
            ]
            rows.append([name, group.name, *ends])
    names = [
        f"{rate}_rate{end}"
        for rate in ("mutation", "recombination")
        for end in ("", "_low", "_high")
    ]
    return Grid(["population", "scaffold", *names], rows)


def _for_other_programs(findings: Findings) -> dict[str, Grid | str]:
    known, several = findings.observation.known, len(findings.fits) > 1
    files: dict[str, Grid | str] = {}
    distinct = len({name.lower() for name in findings.fits}) == len(findings.fits)
    for name, fit in findings.populations.items():
        stem, curve = (
            file_stem(name.lower() if distinct else name) if several else "history",
            fit.curve,
        )
        if several:
            files[f"{stem}.model.yaml"] = plain_demes(history_of(name, curve, fit.traits, known))
        if rate := known.mutation_rate:
            moves = fit.moves.sum(axis=0) / findings.observation.evidence[name].pairs
            files[f"{stem}.psmc"] = psmc_text(
                curve.times, curve.values[0], rate, findings.ratio(fit) or 1, moves
            )
            files[f"{stem}.final.txt"] = msmc_table(curve.times, {"lambda": curve.values[0]}, rate)
    if findings.relative and known.mutation_rate:
        first, second = (fit.curve.values[0] for fit in findings.populations.values())
        across = 2 / (findings.relative.values[0] * (1 / first + 1 / second))
        sizes = {"lambda_00": first, "lambda_01": across, "lambda_11": second}
        files["both.combined.final.txt"] = msmc_table(
            findings.relative.times, sizes, known.mutation_rate
        )
    return files
