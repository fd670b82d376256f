"""The steps of an analysis, in order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.curves.climbing import Position
from coalfit.curves.curve import blurred
from coalfit.curves.fitting import explore, finish, informed_range, reference_prior, sandwich_draws
from coalfit.curves.free_curve import FreeCurve
from coalfit.data import Data
from coalfit.errors import CoalfitError, listing
from coalfit.model import Model
from coalfit.run import Run
from coalfit_smc.curve_files import read_overlays
from coalfit_smc.curves import size_curve, traits_of
from coalfit_smc.decoding import decode, window_steps
from coalfit_smc.density import survey_density
from coalfit_smc.evidence import Evidence
from coalfit_smc.findings import CurveFit, Findings
from coalfit_smc.observation import Observation, observe, with_shorter_steps
from coalfit_smc.preparation import prepare
from coalfit_smc.refitting import bootstrap_draws, without_emissions
from coalfit_smc.separation import cross_coalescence, split_time

if TYPE_CHECKING:
    from coalfit_smc import Smc

_WIDEST_LOG = 60
"""Without smoothing, draws of an uninformed rate would overflow."""
_WIDENING_IF_INFERRED = 3
"""Sequences gave bands about that much wider than their sampled ARGs did, with ρ/θ near 1."""


def analyse(options: Smc, data: Data, models: Sequence[Model], run: Run) -> Findings:
    known = prepare(options, models, run)
    overlays = read_overlays(options.overlay, known.mutation_rate)
    observation = observe(options, data, known, bool(models), run)
    run.note_tally(observation.tally)
    for remark in observation.sequences.paired.remarks if observation.sequences else ():
        run.note(remark)
    if models and len(observation.ages) > 1:
        raise CoalfitError(
            f"--model fits one population, and the data have {listing(observation.ages)}. Choose "
            "one with --haplotypes."
        )
    if models and observation.inferred:
        raise CoalfitError(
            "These genealogies are inferred, so --model would give back their prior with intervals "
            "that are too narrow. Fit the model to the sequences."
        )
    if options.decode and observation.sequences:
        window_steps(options.decode, observation.sequences)
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        observation, tops = _climb(options, observation, run)
        replicates = 0 if models else options.bootstrap
        fits = {
            name: _curve_fit(name, top, observation, replicates, run) for name, top in tops.items()
        }
        fitted = []
        if models:
            from coalfit_smc.model_fits import fit_model

            (free,) = fits.values()

            fitted = [fit_model(model, options, observation, free, run) for model in models]
    relative = None
    if len(fits) > len(observation.ages):
        first, second, across = (fit.curve for fit in fits.values())
        rates = [np.exp(blurred(fit.parameters[:, : len(first.edges)])) for fit in fits.values()]
        relative = cross_coalescence([first, second, across], np.array(rates))
    return Findings(
        observation=observation,
        fits=fits,
        models=sorted(fitted, key=lambda fit: fit.claic),
        relative=relative,
        split=split_time(relative) if relative else None,
        densities=survey_density(observation),
        decoded=decode(options.decode, observation, fits) if options.decode else None,
        overlays=overlays,
        replicates=options.bootstrap,
    )


def _climb(
    options: Smc, observation: Observation, run: Run
) -> tuple[Observation, dict[str, Position]]:
    """The top for each comparison, and the data as they were finally cut into steps."""
    rough = {name: _explore(name, options, observation, None) for name in observation.evidence}
    if observation.sequences and not options.bin_size:
        states = len(observation.sequences.edges)
        highest = max(math.exp(top.parameters[states]) for top in rough.values())
        if finer := with_shorter_steps(
            observation, highest / observation.sequences.mutation_rate, run
        ):
            observation = finer
            rough = {name: _explore(name, options, finer, top) for name, top in rough.items()}
    tops, groups = {}, len(observation.sequences.groups) if observation.sequences else 1
    evidence: dict[str, Evidence] = dict(observation.evidence)
    for name in run.track(iter(rough), len(rough), "Fitting"):
        reference = reference_prior(evidence[name].edges, groups)
        tops[name] = finish(evidence[name].at, rough[name], reference)
        if options.algorithm == "incomplete":
            evidence[name], tops[name] = without_emissions(evidence[name], tops[name])
    return attrs.evolve(observation, evidence=evidence), tops


def _explore(
    name: str, options: Smc, observation: Observation, earlier: Position | None
) -> Position:
    evidence, (rate, recombination) = observation.evidence[name], observation.starts[name]
    fixed = observation.fixed_recombination if name in observation.ages else None
    shares = observation.sequences.shares if observation.sequences else ()
    start = rate, fixed or recombination
    curve = FreeCurve.of(
        evidence.edges, options.pattern, options.smoothing, start, not fixed, shares
    )
    resumes = earlier is not None and len(earlier.x) == len(curve.centre)
    return explore(
        evidence.at, curve, earlier.x if earlier and resumes else curve.centre, 1 / evidence.pairs
    )


def _curve_fit(
    name: str, top: Position, observation: Observation, replicates: int, run: Run
) -> CurveFit:
    evidence, stream = observation.evidence[name], list(observation.evidence).index(name)
    assert isinstance(top.shape, FreeCurve)
    wary = attrs.evolve(top, shape=top.shape.doubting())
    draws = (
        bootstrap_draws(evidence, wary, replicates, name, run)
        if replicates
        else sandwich_draws(wary, stream)
    )
    if observation.inferred:
        draws = top.x + _WIDENING_IF_INFERRED * (draws - top.x)
    parameters, edges = top.shape.parameters(np.r_[top.x[None], draws]), evidence.edges
    parameters = np.clip(parameters, -_WIDEST_LOG, _WIDEST_LOG)
    traits, age = traits_of(parameters, len(edges), observation), max(observation.ages.values())
    curve = size_curve(
        parameters[:, : len(edges)],
        traits,
        edges,
        observation.ages.get(name, age),
        informed_range(top, edges),
    )
    return CurveFit(
        top=top,
        parameters=parameters,
        traits=traits,
        curve=curve,
        moves=evidence.moves(top.parameters),
    )
