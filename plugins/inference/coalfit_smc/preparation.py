"""Settles the rates and the life history, and refuses options that do not go together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from coalfit.curves.rates import stated_rates
from coalfit.errors import CoalfitError
from coalfit.model import Model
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
    rates = stated_rates(models, run.rates, "infer smc")
    life = LifeHistory(
        estimate=estimates[0],
        recombination_rate=rates.get("recombination_rate"),
        selfing_rate=rates.get("selfing_rate"),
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
