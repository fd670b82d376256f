"""From options, data and a model to the problem that the chains solve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import demes
import numpy as np

from coalfit.data import Design, Variants
from coalfit.data.convert import convert
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.data.rate_maps import RateMap
from coalfit.errors import CoalfitError, listing
from coalfit.model import Draw, Model
from coalfit.model.features import EPOCH_FEATURES, require_species_tree
from coalfit.model.placement import Placement
from coalfit.model.selfing import inbreeding_of
from coalfit.options import flag_name
from coalfit.run import Run
from coalfit.workflows.individuals import states_selfing
from coalfit_arg.chunks import Chunk, cut_chunks
from coalfit_arg.kernels.layout import Grid, Moves
from coalfit_arg.observation import Observation, observe
from coalfit_arg.prior import Ancestry
from coalfit_arg.rates import local_rates
from coalfit_arg.time_grid import WIDTHS, TimeGrid

if TYPE_CHECKING:
    from coalfit.data import Data
    from coalfit_arg import ArgThreading

MOST_SCALED_RATE = 0.2
"""Of 4Nμ and of 4Nr, per base. Beyond it, bases often hold several mutations or recombinations."""
_CHANCES_PER_SCALED_LENGTH = 1.25
_STAY_BELOW = 0.45
MOST_FST_WITHOUT_A_MODEL = 0.3
_LEAST_DIFFERENCES = 20
_RATES = ("mutation_rate", "recombination_rate")


class Problem(NamedTuple):
    observation: Observation
    model: Model | None
    ancestry: Ancestry
    times: TimeGrid
    grid: Grid
    moves: Moves
    chunks: Sequence[Chunk]
    exposure: float
    """The mutation rate, summed over the callable bases."""
    mutation_rate: float
    recombination_rate: float
    """These two are means over the callable bases. Under selfing, the second is effective."""
    generation_time: float | None


def check_models(options: ArgThreading, models: Sequence[Model], run: Run) -> Draw:
    """The history that is the prior, with NaN for a rate that a map alone gives.

    Without a model, its one deme has a size of 1.
    """
    if len(models) > 1:
        raise CoalfitError("arg takes one --model, as its prior, and compares none. Give one.")
    model = models[0] if models else _constant_model().with_rates(run.rates)
    if model.prior.free:
        raise CoalfitError(
            "arg estimates no parameter, so it needs one value for "
            f"{listing(p.name for p in model.prior.free)}. Give a number, with --set for a "
            "model's, or use the model.yaml that another method fitted."
        )
    for rate, path in zip(_RATES, (options.mutation_map, options.recombination_map), strict=True):
        if rate not in model.rates and path is None:
            raise CoalfitError(
                f"arg needs {flag_name(rate)}, per base per generation, or "
                f"{flag_name(rate.replace('rate', 'map'))}. The ages of all nodes depend on it."
            )
    if options.mutation_map and run.mutation_share < 1 and not run.rates.mutation_rate:
        raise CoalfitError("With --transversions-only, give --mutation-rate as the map's mean.")
    history = model.typical
    if history.mutation_rate == 0:
        raise CoalfitError("The mutation rate is 0, so the data say nothing. Give --mutation-rate.")
    if history.rate_variation and run.rates.rate_variation:
        raise CoalfitError("arg takes local rates from --mutation-map. Leave out --rate-variation.")
    with model.blamed():
        require_species_tree(history.graph, "threading")
        _ = history.selfing_rate  # Threading has one recombination rate for all times.
        for epoch in (epoch for deme in history.outcrossing().graph.demes for epoch in deme.epochs):
            for feature in (name for name, is_used in EPOCH_FEATURES.items() if is_used(epoch)):
                raise CoalfitError(
                    f"it uses {feature}, which threading cannot do. Use constant or exponential "
                    "epochs with random mating."
                )
    return history


def _constant_model() -> Model:
    graph = _one_deme(1)
    return Model(name="constant", source="The flags", definition="constant", build=lambda _: graph)


def _one_deme(size: float) -> demes.Graph:
    builder = demes.Builder()
    builder.add_deme("ancestors", epochs=[{"start_size": size}])
    return builder.resolve()


def prepare(options: ArgThreading, data: Data, models: Sequence[Model], run: Run) -> Problem:
    history, model = check_models(options, models, run), next(iter(models), None)
    variants = convert(data, (Variants,))
    _require_selfing_rate(variants, models, run)
    observation = observe(variants, options.ancestral)
    contigs, tally = observation.contigs, observation.tally
    # A flag rescales a map. A model's own rate does not, as the map is the more specific.
    mutation, recombination = (
        local_rates(
            contigs,
            path,
            getattr(history, rate) if getattr(run.rates, rate) or not path else None,
            run,
            tally,
        )
        for rate, path in zip(
            _RATES, (options.mutation_map, options.recombination_map), strict=True
        )
    )
    outcrossed = 1 - inbreeding_of(history.selfing_rate)
    recombination = [RateMap(own.edges, outcrossed * own.rates) for own in recombination]
    run.note_tally(+tally)
    exposure, morgans = (_over_callable(observation, maps) for maps in (mutation, recombination))
    bases = sum(np.diff(contig.callable).sum() for contig in contigs)
    ancestry = _ancestry(observation, history.outcrossing(), model, exposure)
    size = ancestry.size
    for name, total in (("μ", exposure), ("r", morgans)):
        if (scaled := 4 * size * total / bases) > MOST_SCALED_RATE:
            raise CoalfitError(
                f"4N{name} is {scaled:.2g} a base, with N = {size:,.0f}, and threading holds up to "
                f"{MOST_SCALED_RATE}. Check that the rates are per base and generation."
            )
    times = TimeGrid.fitted_to(ancestry, options.time_points or WIDTHS[len(ancestry.meetings) > 1])
    maps = zip(contigs, recombination, mutation, strict=True)
    return Problem(
        observation=observation,
        model=model,
        ancestry=ancestry,
        times=times,
        grid=times.tabulated(ancestry),
        moves=Moves(4 * size * _CHANCES_PER_SCALED_LENGTH, _STAY_BELOW),
        chunks=[chunk for own in maps for chunk in cut_chunks(*own, size)],
        exposure=exposure,
        mutation_rate=float(exposure / bases),
        recombination_rate=float(morgans / bases),
        generation_time=history.generation_time,
    )


def _require_selfing_rate(variants: Variants, models: Sequence[Model], run: Run) -> None:
    """F cannot stand in for it, as lines inbred in a laboratory have outcrossing ancestors."""
    inbred = variants.source.inbreeding if isinstance(variants.source, OneHaplotype) else {}
    if inbred and not states_selfing(models, run):
        raise CoalfitError(
            f"The individuals are inbred (F = {max(inbred.values()):.2f}). Selfing lowers the "
            "effective recombination rate, on which the trees depend, so give --selfing-rate: "
            "infer smc --estimate selfing finds it. Give 0 if the lines were inbred in a "
            "laboratory, or the recombination rate is already an effective one. Pseudo-haploid "
            "calls cannot be threaded."
        )


def _over_callable(observation: Observation, maps: Sequence[RateMap]) -> float:
    pairs = zip(observation.contigs, maps, strict=True)
    return float(sum(np.diff(own.morgans(contig.callable)).sum() for contig, own in pairs))


def _ancestry(
    observation: Observation, history: Draw, model: Model | None, exposure: float
) -> Ancestry:
    graph = history.graph
    if model and (len(graph.demes) > 1 or len(observation.samples) == 1):
        with model.blamed():
            return Ancestry.of(graph, history.place(Design(observation.samples, ())))
    if model is None:
        graph = _one_deme(_differences_of_one_population(observation) / (4 * exposure))
    placements = [
        Placement(graph.demes[0].name, sample.age or 0.0, sample.haplotypes, index)
        for index, sample in enumerate(observation.samples)
    ]
    return Ancestry.of(graph, placements)


def _differences_of_one_population(observation: Observation) -> float:
    """Between two haplotypes. It refuses populations too far apart to pass for one."""
    names = np.array([own.population for own in observation.individuals])
    names = names[observation.leaf_individuals]
    differences = observation.differences(np.arange(len(names)))
    if not differences:
        raise CoalfitError(
            f"No site of {observation.source} varies here, so the data give no population size. "
            "Give a --model that states one."
        )
    groups = [np.flatnonzero(names == name) for name in set(names.tolist())]
    pairs = np.array([math.comb(len(own), 2) for own in groups])
    across = math.comb(len(names), 2) - pairs.sum()
    if across and pairs.any() and differences >= _LEAST_DIFFERENCES:
        within = pairs @ [observation.differences(own) for own in groups]
        between = (differences * math.comb(len(names), 2) - within) / across
        if (fst := 1 - within / pairs.sum() / between) > MOST_FST_WITHOUT_A_MODEL:
            raise CoalfitError(
                f"The populations of {observation.source} are far apart (Fst {fst:.2f}), and the "
                "default prior of one population would bias their times. Give a --model of their "
                "species tree, or one with a single deme to pool them anyway, or choose one "
                "population with --haplotypes."
            )
    return differences
