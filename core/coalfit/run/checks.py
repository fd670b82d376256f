"""What is checked, and said, about models before any long work on them."""

from __future__ import annotations

from collections.abc import Sequence

from coalfit.data import Design
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Rates, Sample
from coalfit.model import Model
from coalfit.model.model import commonest_reason
from coalfit.model.placement import place_samples
from coalfit.options import flag_name
from coalfit.protocols import Prospect, Simulator
from coalfit.run.context import Run
from coalfit.toolkit.epochs import epoch_table


def with_plain_rates(model: Model, run: Run) -> Model:
    """The model with no recombination and one mutation rate, where it has no word on them."""
    if "recombination_rate" not in model.rates:
        run.note(f"{model.name}: no --recombination-rate was given, so loci do not recombine.")
    return model.with_default_rates(Rates(recombination_rate="0", rate_variation="0"))


def require_mutation_rate(model: Model) -> None:
    if "mutation_rate" not in model.rates:
        raise CoalfitError(
            f"{model.source} has no mutation rate, and every size and time scales with it. Give "
            "--mutation-rate, per base per generation."
        )


def require_fitting_models(prospect: Prospect, method: str) -> None:
    """For a method that needs a model, with a deme for each population."""
    if prospect.models is not None and not prospect.models:
        raise CoalfitError(f"{method} needs a model to fit, or several to compare. Give --model.")
    samples = [Sample(population, 2) for population in prospect.populations or ()]
    for model in prospect.models or ():
        if not model.sampling:
            with model.blamed():
                place_samples(model.typical.graph, samples, {})


def check_simulation(model: Model, design: Design, simulator: Simulator, run: Run) -> None:
    """Refuse a model that misfits the samples or is beyond the simulator."""
    trial = model.trial
    for note in model.notes:
        run.warn(note)
    with model.blamed():
        simulator.check(model, design)
        for draw in trial.draws:
            epoch_table(draw.graph, draw.place(design))
    sampled = {placement.deme for placement in trial.draws[0].place(design)}
    ghosts = [
        d.name for d in trial.draws[0].graph.demes if not d.end_time and d.name not in sampled
    ]
    if ghosts:
        run.note(f"{model.name}: no samples come from {listing(ghosts)}, simulated as ghosts.")
    if trial.valid_share < 1:
        reason = commonest_reason(trial.rejections)
        run.note(
            f"{model.name}: about {1 - trial.valid_share:.0%} of draws are redrawn ({reason})."
        )


def warn_of_unequal_rates(
    models: Sequence[Model],
    run: Run,
    rates: Sequence[str] = ("mutation_rate", "recombination_rate", "rate_variation"),
) -> None:
    for name in rates:
        if len({model.rates.get(name) for model in models}) > 1:
            own = listing(f"{model.name}: {model.rates.get(name, 'none')}" for model in models)
            run.warn(
                f"The models differ in {name} ({own}), so that is compared along with their "
                f"histories. Give {flag_name(name)} to compare the histories alone."
            )
