"""The rates that a fit of one population takes as known."""

from __future__ import annotations

import math
from collections.abc import Sequence

import demes

from coalfit.errors import CoalfitError, listing
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.model.features import EPOCH_FEATURES
from coalfit.options import flag_name


def stated_rates(models: Sequence[Model], given: Rates, command: str) -> dict[str, float]:
    """Those that the models share, with any selfing, or failing models those of the flags."""
    stated = [_rates_of(model, command) for model in models or [_bare_model().with_rates(given)]]
    if any(rates != stated[0] for rates in stated):
        raise CoalfitError(
            f"The models {listing(m.name for m in models)} differ in their rates or selfing. Give "
            "them the same, as with --mutation-rate."
        )
    return stated[0]


def _bare_model() -> Model:
    """It gives the rates the same checks as they get in any model."""
    builder = demes.Builder()
    builder.add_deme("A", epochs=[{"start_size": 1}])
    return Model(name="", source="The command", definition="", build=lambda _: builder.resolve())


def _rates_of(model: Model, command: str) -> dict[str, float]:
    constants, draws = model.prior.constants, model.trial.draws
    for name in model.rates.keys() - constants.keys():
        if name != "recombination_rate" or not model.name:
            raise CoalfitError(f"{command} takes one value for {name}. Give {flag_name(name)} one.")
    if constants.get("rate_variation"):
        raise CoalfitError(
            f"{command} has no loci for --rate-variation. Leave it out, or use infer smc "
            "with --scaffold-rates."
        )
    rates = {name: constants[name] for name in model.rates.keys() & constants.keys()}
    if draws[0].generation_time:
        rates["generation_time"] = draws[0].generation_time
    epochs = [epoch for draw in draws for deme in draw.graph.demes for epoch in deme.epochs]
    for feature, is_used in EPOCH_FEATURES.items():
        if feature != "selfing_rate" and any(map(is_used, epochs)):
            raise CoalfitError(f"{model.source} uses {feature}, which {command} cannot. Remove it.")
    selfing = {epoch.selfing_rate for epoch in epochs}
    if len(selfing) > 1 or math.isclose(max(selfing), 1):
        raise CoalfitError(
            f"{model.source}: {command} takes one selfing_rate, below 1, for all epochs. To "
            "estimate it, leave it out of the model and give infer smc --estimate selfing."
        )
    return rates | ({"selfing_rate": max(selfing)} if max(selfing) else {})


def required_rate(rate: float | None, name: str) -> float:
    if not rate:
        raise CoalfitError(
            f"Every size and time scales with the {name.replace('_', ' ')}. Give "
            f"{flag_name(name)}, per base per generation."
        )
    return rate
