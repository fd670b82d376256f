"""`coalfit preview`: simulates a history, and fits it from its genealogies and its sequences."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import attrs
import msprime
import numpy as np

from coalfit.curves.parametric import sample_design
from coalfit.data import Design, Genealogies, Region, Variants
from coalfit.data.convert import convert
from coalfit.data.rate_maps import read_rate_map
from coalfit.errors import CoalfitError, listing
from coalfit.flags import UNNAMED, Execution, Rates
from coalfit.model import Draw, Model
from coalfit.model.features import refuse_features
from coalfit.options import refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit.run.checks import require_mutation_rate
from coalfit.workflows.infer import run_analysis
from coalfit.workflows.inputs import open_model
from coalfit_smc import PREVIEW_OPTIONS, PreviewOptions, Smc
from coalfit_smc.analysis import analyse
from coalfit_smc.preview_report import Replicate, present_preview
from coalfit_transitions import DEFAULT_STATES, Transitions

DEFAULT_LENGTH = 100_000_000


@attrs.frozen(eq=False)
class Plan:
    options: PreviewOptions
    draw: Draw
    design: Design
    rates: msprime.RateMap
    """Scaffolds take its stretches in turn, and start over at its end."""

    @property
    def scaffold_length(self) -> int:
        return min([self.options.scaffold_length, *self.options.genome_length])

    @property
    def lengths(self) -> list[int]:
        """Those asked for, in whole scaffolds."""
        wanted, size = self.options.genome_length or [DEFAULT_LENGTH], self.scaffold_length
        return sorted({round(length / size) * size for length in wanted})

    def simulate(self, length: int, rng: np.random.Generator) -> list[Region]:
        """The scaffolds of a genome."""
        size, regions = self.scaffold_length, []
        place, demography = (
            self.draw.place(self.design)[0],
            msprime.Demography.from_demes(self.draw.graph),
        )
        for index in range(max(round(length / size), 1)):
            left = index % int(self.rates.sequence_length // size) * size
            ancestry, mutation = rng.integers(1, 2**32, 2).tolist()
            ts = msprime.sim_ancestry(
                [msprime.SampleSet(self.options.diploids, place.deme, place.age)],
                demography=demography,
                recombination_rate=self.rates.slice(left, left + size, trim=True),
                random_seed=ancestry,
            )
            ts = msprime.sim_mutations(ts, self.draw.mutation_rate, random_seed=mutation)
            regions.append(Region(f"scaffold{index + 1}", (ts,)))
        return regions


def run_preview(source: Any, options: Mapping[str, Any]) -> Result:
    refuse_unknown(options, "preview", *PREVIEW_OPTIONS)
    run, model, chosen = (
        Run.from_options(options),
        open_model(source, options),
        take(PreviewOptions, options),
    )
    plan = _plan(model, chosen)

    def study() -> Result:
        # Every replicate is counted in the same bins, so that their matrices can be compared.
        pilot = Genealogies(
            tuple(plan.simulate(min(plan.lengths[0], 10**7), np.random.default_rng(0)))
        )
        statistic = Transitions(pairs="within", states=DEFAULT_STATES).bind(pilot)
        work = functools.partial(_replicate, plan, statistic, run.seed)
        done = resumable_map(run, work, range(chosen.replicates), "Simulating and fitting")
        by_length = zip(plan.lengths, zip(*done, strict=True), strict=True)
        replicates = {length: [Replicate(**one) for one in own] for length, own in by_length}
        return present_preview(model.name, plan.draw, plan.design, replicates)

    return run_analysis(study, {"command": "preview", **settings_of(chosen)}, [model], run, options)


def _plan(model: Model, options: PreviewOptions) -> Plan:
    require_mutation_rate(model)
    if free := [parameter.name for parameter in model.prior.free]:
        raise CoalfitError(
            f"A preview needs one history. Fix {listing(free)} with --set NAME=VALUE."
        )
    draw = model.typical
    with model.blamed():
        refuse_features(draw.graph, "msprime")
    design = sample_design(
        model, draw.graph.demes[-1].name if len(draw.graph.demes) > 1 else UNNAMED, 0
    )
    if path := options.recombination_map:
        maps = read_rate_map(path).values()
        spans, rates = np.concatenate(
            [[np.diff(own.edges), own.rates[: len(own.edges) - 1]] for own in maps], axis=1
        )
        spans, rates = spans[~np.isnan(rates)], rates[~np.isnan(rates)]
        repeats = int(options.scaffold_length // spans.sum()) + 1
        spans, rates = np.tile(spans, repeats), np.tile(rates, repeats)
    else:
        spans, rates = np.array([options.scaffold_length]), np.array([draw.recombination_rate])
    if not rates.any():
        raise CoalfitError("Give a --recombination-rate above 0, or a --recombination-map.")
    return Plan(
        options, draw, design, msprime.RateMap(position=np.r_[0, spans.cumsum()], rate=rates)
    )


def _replicate(plan: Plan, statistic: Transitions, seed: int, number: int) -> list[dict[str, Any]]:
    """For each length, the fields of a `Replicate`. A short genome is the start of the longest."""
    run = Run(
        execution=Execution(seed=seed, jobs=1, quiet=True),
        rates=Rates(mutation_rate=str(plan.draw.mutation_rate)),
    )
    regions, found = (
        plan.simulate(plan.lengths[-1], np.random.default_rng(run.seed_for("genome", number))),
        [],
    )
    for length in plan.lengths:
        genealogies = Genealogies(tuple(regions[: length // plan.scaffold_length]))
        matrix, curves = statistic.compute(genealogies), {}
        for source, data, method in (
            ("sequences", convert(genealogies, (Variants,)), Smc(pairs="within")),
            ("genealogies", matrix, Smc()),
        ):
            try:
                (fit,) = analyse(method, data, [], run).fits.values()
                curves[source] = fit.curve.to_dict("size")
            except CoalfitError:  # The genome is too short for any fit.
                times = matrix.axes["from"]
                curves[source] = {"time": times, "size": [math.nan] * len(times), "informed": None}
        found.append({"curves": curves, "moves": matrix.values[0].tolist()})
    return found
