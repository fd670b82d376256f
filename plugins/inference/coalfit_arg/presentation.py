"""Puts the findings into a result: its files, tables and report."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import coalfit_landscape
from coalfit.data import Genealogies, Region
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.figures import draw_histories, panels
from coalfit.report.sections import data_section
from coalfit.run import Run
from coalfit.run.outputs import Content, file_stem
from coalfit_arg.convergence import LEAST_EFFECTIVE_SAMPLES, MOST_R_HAT
from coalfit_arg.findings import Findings
from coalfit_arg.states import LAST_STATES, save_last_states

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {
    "log_likelihood": "Log-likelihood",
    "recombinations": "Recombinations",
    "branch_length": "Mean branch length",
    "tmrca": "Mean TMRCA",
}


@attrs.define(kw_only=True)
class ArgResult(Result):
    genealogies: Genealogies
    """The posterior samples, which any statistic or method takes as data."""


def present(findings: Findings, run: Run) -> ArgResult:
    problem, plan, genealogies = findings.problem, findings.plan, findings.genealogies
    mapper = functools.partial(run.map, threads=True)
    survey = coalfit_landscape.survey(genealogies, mapper=mapper)
    bases = sum(chunk.kept[1] - chunk.kept[0] for chunk in problem.chunks)
    return ArgResult(
        method="arg",
        headline=(
            f"Sampled {plan.samples:,} ARGs of {problem.ancestry.haplotypes} haplotypes over "
            f"{bases:,} bases."
        ),
        genealogies=genealogies,
        details=_details(findings),
        overview=[_with_years(survey.overview, problem.generation_time), _mixing_table(findings)],
        sections=[
            *survey.sections,
            _chains_section(findings),
            _prior_section(findings),
            _data_section(findings),
        ],
        files={
            **dict(_sample_files(genealogies)),
            "traces.tsv": _traces(findings),
            **survey.files,
            LAST_STATES: functools.partial(save_last_states, problem, findings.last_states),
        },
        warnings=[*findings.cautions(), *survey.warnings],
    )


def _with_years(means: Grid, generation_time: float | None) -> Grid:
    if generation_time is None:
        return means
    rows = [
        [label, mean, mean * generation_time if "(generations)" in label else None]
        for label, mean in means.rows
    ]
    return Grid([*means.header, "In years"], rows)


def _sample_files(genealogies: Genealogies) -> Iterator[tuple[str, Content]]:
    def dump(region: Region, index: int, path: Path) -> None:
        region.samples[index].dump(path)

    for region in genealogies.regions:
        digits = len(str(len(region.samples)))
        for index in range(len(region.samples)):
            name = f"samples/{file_stem(region.name)}.{index + 1:0{digits}}.trees"
            yield name, functools.partial(dump, region, index)


def _traces(findings: Findings) -> Grid:
    traces = findings.convergence.traces
    table = np.stack(list(traces.values()), axis=-1)
    rows = [
        [chain + 1, sweep, *table[chain, sweep].tolist()]
        for chain, sweep in np.ndindex(table.shape[:2])
    ]
    return Grid(["chain", "sweep", *traces], rows)


def _summaries(findings: Findings) -> dict[str, dict[str, float | None]]:
    summaries = {}
    for name, mixing in findings.convergence.overall.items():
        draws = findings.convergence.traces[name][:, findings.plan.burn_in + 1 :]
        figures = [draws.mean(), *mixing[:2]]
        keys = "mean", "r_hat", "effective_samples"
        finite = (float(figure) if math.isfinite(figure) else None for figure in figures)
        summaries[name] = dict(zip(keys, finite, strict=True))
    return summaries


def _mixing_table(findings: Findings) -> Grid:
    rows = [[_TITLES[name], *own.values()] for name, own in _summaries(findings).items()]
    return Grid(["Traced on the grid", "Mean", "R-hat", "Effective samples"], rows)


def _details(findings: Findings) -> dict[str, Any]:
    problem, convergence = findings.problem, findings.convergence
    return {
        "traces": _summaries(findings),
        "chains": {
            **findings.plan._asdict(),
            "converged": convergence.converged,
            "unmixed_share": convergence.unmixed_share,
            "skipped_steps": findings.failures,
        },
        "prior": {
            "model": problem.model.name if problem.model else None,
            "size": None if problem.model else problem.ancestry.graph.demes[0].epochs[0].start_size,
            "mutation_rate": problem.mutation_rate,
            "recombination_rate": problem.recombination_rate,
            "time_points": problem.times.points.tolist(),
        },
        "chunks": [[chunk.contig.name, *chunk.kept] for chunk in problem.chunks],
        "misfit_share": findings.misfit_share,
        "tally": dict(+problem.observation.tally),
    }


def _chains_section(findings: Findings) -> Section:
    plan, convergence = findings.plan, findings.convergence
    effective = np.median([own.effective_samples for own in convergence.local])
    remark = (
        f"Each of {len(findings.problem.chunks):,} chunks had {plan.chains} chains of "
        f"{plan.sweeps:,} sweeps, less a burn-in of {plan.burn_in:,}. A quantity has mixed if its "
        f"R-hat is at most {MOST_R_HAT} and it has {LEAST_EFFECTIVE_SAMPLES} effective samples. "
        f"At {len(convergence.local)} positions, the local TMRCA has a median of "
        f"{effective:,.0f} effective samples, and {1 - convergence.unmixed_share:.0%} have mixed."
    )
    plot = Plot(
        "traces",
        "A colour for each chain, with the burn-in in grey. Chains that have mixed overlap, and do "
        "not drift.",
        functools.partial(_draw_traces, findings),
    )
    return Section("The chains", [remark, plot])


def _draw_traces(findings: Findings, figure: Figure) -> None:
    traces = findings.convergence.traces
    for axes, (name, chains) in zip(
        panels(figure, len(traces), 2, 2.5), traces.items(), strict=True
    ):
        axes.axvspan(0, findings.plan.burn_in, color="0.92")
        axes.plot(chains.T, linewidth=0.6)
        axes.set(title=_TITLES[name], xlabel="sweep")
        axes.ticklabel_format(axis="y", style="plain", useOffset=False)


def _prior_section(findings: Findings) -> Section:
    problem = findings.problem
    points, graph = problem.times.points, problem.ancestry.graph
    rates = (
        f"The mean rates are {problem.mutation_rate:.3g} for mutation and "
        f"{problem.recombination_rate:.3g} for recombination, and are taken as known. The "
        "recombination rate along the genome mostly repeats the one that was given. The grid "
        f"has {len(points)} points, up to {points[-1]:,.0f} generations."
    )
    if years := problem.generation_time:
        rates += f" At {years:g} years each, that is {points[-1] * years:,.0f} years."
    if problem.model is None:
        size = graph.demes[0].epochs[0].start_size
        origin = (
            f"One population of {size:,.0f} diploids, the size that gives the data's diversity."
        )
        return Section("The prior", [origin, rates])
    named = {problem.model.name: graph}
    plot = Plot("prior", "The prior's history.", lambda figure: draw_histories(figure, named))
    return Section("The prior", [plot, rates])


def _data_section(findings: Findings) -> Section:
    observation = findings.problem.observation
    remark = (
        f"Haplotypes {', '.join(map(str, observation.samples))}. In the last sample, "
        f"{findings.misfit_share:.1%} of the variable sites take several mutations."
    )
    return data_section([remark], +observation.tally)
