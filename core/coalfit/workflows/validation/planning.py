"""Settles the truth and the design, and what each method is given, before any work starts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from coalfit.data import Design, Variants
from coalfit.data.convert import level_name
from coalfit.errors import CoalfitError, listing
from coalfit.flags import UNNAMED, DesignOptions, Output, Rates, Sample, Samples
from coalfit.model import Draw, Model
from coalfit.model.model import RATE_NAMES
from coalfit.model.selfing import selfing_rates, with_effective_sizes
from coalfit.options import flag_name, settings_of, take
from coalfit.protocols import Checks, InferenceMethod, Prospect, Simulator
from coalfit.report.implied_sizes import implied_sizes
from coalfit.run import Run
from coalfit.run.checks import check_simulation, require_mutation_rate
from coalfit.workflows.inputs import Source, design_for, open_model, open_models
from coalfit.workflows.validation import ValidateOptions
from coalfit.workflows.validation.freeing import freed

HAPLOTYPES_ALONE, HAPLOTYPES_EACH = 20, 8
DEFAULT_LOCI, DEFAULT_LENGTH = 20, 1_000_000
SCORED_SHARES = (0.005, 0.99)
"""Of pairs that have coalesced."""
_CELLS_PER_DECADE = 50
_FITTED = {"best_model", "history", "parameters"}


class Entrant(NamedTuple):
    """A method, and what it is given."""

    spec: str
    method: InferenceMethod
    level: type
    models: Sequence[Model]


class Timeline(NamedTuple):
    """Cells of time, of about equal width in its log, that reach past the scored spans."""

    edges: np.ndarray
    spans: Sequence[float]
    """Where the scored spans start and end."""

    @classmethod
    def of(cls, spans: Sequence[float]) -> Timeline:
        logs = np.log10([spans[0] / 3, *spans, spans[-1] * 2])
        counts = np.ceil(np.diff(logs) * _CELLS_PER_DECADE).astype(int)
        places = np.interp(np.arange(counts.sum() + 1), np.r_[0, counts.cumsum()], logs)
        return cls(10**places, spans)

    @property
    def times(self) -> np.ndarray:
        return np.sqrt(self.edges[:-1] * self.edges[1:])


@attrs.frozen(kw_only=True, eq=False)
class Plan:
    options: ValidateOptions
    seed: int
    name: str
    truth: Draw
    values: Mapping[str, float]
    """Of the parameters that methods may estimate."""
    design: Design
    seen: Design
    """The same, with the populations named as methods see them."""
    simulator: Simulator
    level: type
    entrants: Sequence[Entrant]
    grid: Timeline
    keeps_reports: bool
    remarks: Sequence[str]
    cautions: Sequence[str]


def make_plan(source: Source | Model, options: Mapping[str, Any], run: Run) -> Plan:
    chosen = take(ValidateOptions, options)
    if not chosen.method:
        known = listing(run.registry.plugins["method"])
        raise CoalfitError(f"Name one or more methods to try with --method: {known}.")
    if len(set(chosen.method)) < len(chosen.method):
        raise CoalfitError("--method names the same method twice. Give each once.")
    model = open_model(source, options)
    require_mutation_rate(model)
    if "recombination_rate" not in model.rates:
        raise CoalfitError(
            f"{model.source} has no recombination rate. Give --recombination-rate, per base per "
            "generation, or 0 for loci that do not recombine."
        )
    design = _design(model, options)
    simulator, level = run.simulator([Variants])
    check_simulation(model, design, simulator, run)

    drawn = model.sample(1, np.random.default_rng(run.seed_for("parameters")))
    truth, values = (
        drawn.draws[0],
        dict(zip(model.prior.names, drawn.values[0].tolist(), strict=True)),
    )
    with model.blamed():
        design = _by_deme(design, truth)
    remarks = [f"Each replicate has {design}."]
    if model.prior.free:
        settings = ", ".join(f"{p.name}={values[p.name]:.4g}" for p in model.prior.free)
        remarks.append(f"The truth was drawn from the priors: {settings}. --set chooses it.")

    given, own = open_models({**options, "set": ()}), open_model(source, {**options, "set": ()})
    is_fixed = all(parameter.name in RATE_NAMES for parameter in own.prior.free)
    if is_fixed and not given:
        ages = [placement.age for placement in truth.place(design)]
        own, true_values = freed(model.name, truth, ages)
        if truth.rate_variation:
            own = own.with_rates(Rates(rate_variation=repr(truth.rate_variation)))
        values = {name: values[name] for name in RATE_NAMES if name in values} | true_values
    rates = true_rates(truth)
    models = [_told(candidate, rates) for candidate in given or [own]]
    seen = _as_seen(design, given)
    inner = attrs.evolve(run, rates=rates, simulator_spec=None)
    entrants = [_entrant(spec, models, bool(given), seen, level, inner) for spec in chosen.method]
    for spec, _, own_level, fitted in entrants:
        data = "unphased genotypes" if chosen.unphased else "phased genotypes"
        data = data if own_level is Variants else f"the true {level_name(own_level)}"
        fits = f", and fits {listing(one.source for one in fitted)}" if fitted else ""
        remarks.append(f"{spec} gets {data}{fits}.")
    return Plan(
        options=chosen,
        seed=run.seed,
        name=model.name,
        truth=truth,
        values=values,
        design=design,
        seen=seen,
        simulator=simulator,
        level=level,
        entrants=entrants,
        grid=Timeline.of(chosen.times or _usual_span(truth, design)),
        keeps_reports=take(Output, options).output is not None,
        remarks=remarks,
        cautions=list(_untrue_rates(given, truth)),
    )


def _untrue_rates(models: Sequence[Model], truth: Draw) -> Iterator[str]:
    for model, name in itertools.product(models, ("mutation_rate", "recombination_rate")):
        own, true = model.prior.constants.get(name), getattr(truth, name)
        if own is not None and not math.isclose(own, true):
            yield (
                f"{model.source} has a {name} of {own:g}, and the truth has {true:g}, so its "
                f"scores include that error. Give {flag_name(name)} to set both."
            )


def _told(model: Model, rates: Rates) -> Model:
    """With the true rates where it has none. Its epochs may hold a selfing rate."""
    selfs = any(selfing_rates(model.typical.graph))
    return model.with_default_rates(attrs.evolve(rates, selfing_rate=None) if selfs else rates)


def true_rates(truth: Draw) -> Rates:
    selfing, *others = selfing_rates(truth.graph)
    return Rates(
        selfing_rate=repr(selfing) if selfing and not others else None,
        mutation_rate=repr(truth.mutation_rate),
        recombination_rate=repr(truth.recombination_rate),
        generation_time=repr(truth.generation_time) if truth.generation_time else None,
    )


def sizes_of(history: Draw, design: Design, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[population, cell]: the size that pairs from each see, and the share that have coalesced."""
    places = history.place(design)
    graph = with_effective_sizes(history.graph)
    sizes, coalesced = implied_sizes(graph, [place.deme for place in places], edges)
    lived = edges[:-1] >= np.array([[place.age] for place in places])
    return np.where(lived, sizes, np.nan), coalesced


def _usual_span(truth: Draw, design: Design) -> tuple[float, float]:
    edges = np.logspace(0, 9, 181)
    coalesced = sizes_of(truth, design, edges)[1]
    first, last = (edges[1:][(coalesced >= share).argmax(axis=1)] for share in SCORED_SHARES)
    return float(f"{first.min():.1g}"), float(f"{max(last.max(), 10 * first.min()):.1g}")


def _design(model: Model, options: Mapping[str, Any]) -> Design:
    """By default, a few genomes of each living deme."""
    stated = settings_of(model.design) | {
        name: value for name, value in settings_of(take(DesignOptions, options)).items() if value
    }
    living = [deme.name for deme in model.typical.graph.demes if not deme.end_time]
    if not stated["haplotypes"] and living:
        count = HAPLOTYPES_ALONE if len(living) == 1 else HAPLOTYPES_EACH
        stated["haplotypes"] = Samples(Sample(name, count) for name in living)
    if not stated["loci"]:
        stated |= {"loci": DEFAULT_LOCI, "locus_length": stated["locus_length"] or DEFAULT_LENGTH}
    return design_for(model, stated)


def _by_deme(design: Design, truth: Draw) -> Design:
    """With each population named after its deme, as the simulated genotypes will have it."""
    places = truth.place(design)
    if not len(places) == len({place.deme for place in places}) == len(design.samples):
        raise CoalfitError("validate takes each population from one deme of its own.")
    samples = (Sample(place.deme, place.haplotypes, place.age or None) for place in places)
    return attrs.evolve(design, samples=Samples(samples))


def _as_seen(design: Design, models: Sequence[Model]) -> Design:
    """A lone population has no name if the models call it something else."""
    first, *others = design.samples
    if others or all(first.population in model.typical.graph for model in models):
        return design
    return attrs.evolve(design, samples=Samples([attrs.evolve(first, population=UNNAMED)]))


def _entrant(
    spec: str, models: Sequence[Model], wanted: bool, design: Design, level: type, run: Run
) -> Entrant:
    """A method gets genotypes unless it needs the genealogies, and models if it needs them or they
    are `wanted` and it can fit them. Its `check` tells; without one, its `outputs` do."""
    method = run.registry.create("method", spec)
    outputs = set(method.outputs)
    if wanted and outputs & _FITTED:
        offers = [models]
    else:
        offers = (
            [models] if "best_model" in outputs and not isinstance(method, Checks) else [[], models]
        )
    refusals = []
    for own_level in dict.fromkeys((Variants, level)):
        for offer in offers:
            try:
                if isinstance(method, Checks):
                    method.check(Prospect(own_level, design.populations, offer), run)
                return Entrant(spec, method, own_level, offer)
            except CoalfitError as error:
                refusals.append(error)
    raise CoalfitError(f"--method {spec}: {refusals[-1]}")
