"""Settles the rates and the life history, and refuses options that do not go together."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import demes

from coalfit.errors import CoalfitError, listing
from coalfit.model import Model
from coalfit.model.features import EPOCH_FEATURES
from coalfit.options import flag_name
from coalfit.report.result import LEAST_REPLICATES
from coalfit.run import Run
from coalfit_smc.life_history import LifeHistory

if TYPE_CHECKING:
    from coalfit_smc import Smc


class Known(NamedTuple):
    """What the user or the models state."""

    mutation_rate: float | None
    generation_time: float | None
    life: LifeHistory


def prepare(options: Smc, models: Sequence[Model], run: Run) -> Known:
    _refuse_clashes(options, models, run)
    estimates = sorted({name for names in options.estimate for name in names}) or ["recombination"]
    if len(estimates) > 1:
        raise CoalfitError(
            f"--estimate {' and '.join(estimates)}: the data show one ratio, of effective "
            "recombination to mutation, and each of these changes it. Estimate one, and give the "
            "others with --recombination-rate, --selfing-rate and --germination-rate."
        )
    stated = [_rates_of(model) for model in models or [_bare_model().with_rates(run.rates)]]
    if any(rates != stated[0] for rates in stated):
        raise CoalfitError(
            f"The models {listing(m.name for m in models)} differ in their rates or selfing. Give "
            "them the same, as with --mutation-rate."
        )
    rates = stated[0]
    if (
        options.selfing_rate is not None
        and rates.get("selfing_rate", options.selfing_rate) != options.selfing_rate
    ):
        raise CoalfitError("--selfing-rate differs from the model's selfing_rate. Keep one.")
    life = LifeHistory(
        estimate=estimates[0],
        recombination_rate=rates.get("recombination_rate"),
        selfing_rate=rates.get("selfing_rate", options.selfing_rate),
        germination_rate=options.germination_rate,
        seed_bank_mutation=options.seed_bank_mutation,
    )
    return Known(rates.get("mutation_rate") or None, rates.get("generation_time"), life)


def _refuse_clashes(options: Smc, models: Sequence[Model], run: Run) -> None:
    if run.statistic_specs or run.simulator_spec:
        raise CoalfitError("infer smc simulates nothing. Leave out --stat and --simulator.")
    if options.pattern and options.states not in (None, sum(options.pattern)):
        raise CoalfitError(f"--pattern has {sum(options.pattern)} states. Leave out --states.")
    if 0 < options.bootstrap < LEAST_REPLICATES:
        raise CoalfitError(
            f"--bootstrap needs {LEAST_REPLICATES} replicates or more for 95% bands."
        )
    for name in ("pattern", "scaffold_rates") if models else ():
        if getattr(options, name):
            raise CoalfitError(f"{flag_name(name)} is for a free curve. Leave out it or --model.")


def _bare_model() -> Model:
    """It gives the rates the same checks as they get in any model."""
    builder = demes.Builder()
    builder.add_deme("A", epochs=[{"start_size": 1}])
    return Model(name="", source="The command", definition="", build=lambda _: builder.resolve())


def _rates_of(model: Model) -> dict[str, float]:
    constants, draws = model.prior.constants, model.trial.draws
    for name in model.rates.keys() - constants.keys():
        if name != "recombination_rate" or not model.name:
            raise CoalfitError(f"infer smc takes one value for {name}. Give {flag_name(name)} one.")
    if constants.get("rate_variation"):
        raise CoalfitError(
            "infer smc has no loci for --rate-variation. Leave it out, or use --scaffold-rates."
        )
    rates = {name: constants[name] for name in model.rates.keys() & constants.keys()}
    if draws[0].generation_time:
        rates["generation_time"] = draws[0].generation_time
    epochs = [epoch for draw in draws for deme in draw.graph.demes for epoch in deme.epochs]
    for feature, is_used in EPOCH_FEATURES.items():
        if feature != "selfing_rate" and any(map(is_used, epochs)):
            raise CoalfitError(f"{model.source} uses {feature}, which infer smc cannot. Remove it.")
    selfing = {epoch.selfing_rate for epoch in epochs}
    if len(selfing) > 1 or math.isclose(max(selfing), 1):
        raise CoalfitError(
            f"{model.source}: infer smc takes one selfing_rate, below 1, for all epochs. To "
            "estimate it, leave it out of the model and give --estimate selfing."
        )
    return rates | ({"selfing_rate": max(selfing)} if max(selfing) else {})
