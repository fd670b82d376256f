"""Gives a method the rate of the mutations that its data can show."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from coalfit.errors import CoalfitError
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.model.prior import Prior
from coalfit.run import Run


def at_share_of_rate(models: Sequence[Model], run: Run, share: float) -> tuple[list[Model], Run]:
    """The models, and the run, with their mutation rates multiplied by `share`."""
    rates = run.rates
    if rates.mutation_rate is not None:
        given = Prior.parse([("mutation_rate", rates.mutation_rate, "--mutation-rate")], [])
        rates = attrs.evolve(rates, mutation_rate=_scaled(given, share))
    scaled = [
        model.with_rates(Rates(mutation_rate=_scaled(model.prior, share)))
        if "mutation_rate" in model.rates
        else model
        for model in models
    ]
    run.note(f"Only transversions count, so the mutation rate is multiplied by {share:.4g}.")
    return scaled, attrs.evolve(run, rates=rates, mutation_share=share)


def _scaled(prior: Prior, share: float) -> str:
    if "mutation_rate" not in prior.constants:
        raise CoalfitError("Transversions alone take one value for --mutation-rate. Give a number.")
    for other in prior.parameters:
        if other.name != "mutation_rate" and "mutation_rate" in other.text:
            raise CoalfitError(
                f"{other.place}: {other.name} depends on mutation_rate, which is scaled down for "
                "transversions. Write the number in its place."
            )
    return repr(float(prior.constants["mutation_rate"]) * share)
