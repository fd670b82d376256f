"""Checks a model, and gives it its recombination rate."""

from __future__ import annotations

from coalfit.errors import CoalfitError
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.run import Run
from coalfit_waiting.sequence import GenealogySequence
from coalfit_waiting.species_tree import SpeciesTree

MAX_FREE = 200
RATE_RANGE = "loguniform(1e-13, 1e-4)"


def check_model(model: Model, run: Run) -> None:
    """What can be refused before the data are read."""
    draws = model.trial.draws
    with model.blamed():
        if len(model.prior.free) > MAX_FREE:
            raise CoalfitError(
                f"it has {len(model.prior.free):,} free parameters, and mssmc takes {MAX_FREE}. "
                "Let branches share their sizes, or fix some with --set."
            )
        for parameter in model.prior.free:
            if parameter.family == "integer":
                raise CoalfitError(f"mssmc needs {parameter.name} to be continuous. Use uniform.")
            if parameter.name in ("mutation_rate", "rate_variation"):
                raise CoalfitError(
                    f"genealogies say nothing of {parameter.name}. Fix or remove it."
                )
        shapes = {tuple(s.deme for s in SpeciesTree.from_demes(d.graph).segments) for d in draws}
        if len(shapes) > 1 or any(len(parts) > 1 for parts in draws[0].sampling.values()):
            raise CoalfitError(
                "mssmc needs the same demes and epochs in every draw, and each population in one "
                "deme. Write each shape as a model of its own."
            )
        if "recombination_rate" in model.rates and not any(d.recombination_rate for d in draws):
            raise CoalfitError(
                "with a recombination rate of 0, genealogies cannot change. Give "
                f"--recombination-rate a number above 0, or a range such as '{RATE_RANGE}'."
            )
    for note in model.notes:
        run.warn(note)


def prepare(model: Model, sequence: GenealogySequence, mapped: bool, run: Run) -> Model:
    """The model with a recombination rate: its own, else the map's mean, else a free one."""
    faults = []
    for draw in model.trial.draws:
        try:
            SpeciesTree.from_demes(draw.graph).arrays(sequence.samples)
        except CoalfitError as error:
            faults.append(error)
    if len(faults) == len(model.trial.draws):
        raise CoalfitError(f"{model.source}: {faults[0]}")
    if "recombination_rate" in model.rates:
        if mapped:
            run.note(
                f"{model.name}: the map, whose mean is {sequence.mean_rate:.3g} over the data, is "
                f"scaled to a mean of {model.rates['recombination_rate']}."
            )
        return model
    if not mapped:
        run.note(f"{model.name}: no --recombination-rate was given, so it is estimated.")
    rate = repr(sequence.mean_rate) if mapped else RATE_RANGE
    return model.with_rates(Rates(recombination_rate=rate))
