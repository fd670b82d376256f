"""`coalfit validate`: methods run on data from a known history, and set against it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.flags import (
    Assignments,
    DesignOptions,
    Execution,
    Models,
    Output,
    Rates,
    SimulatorChoice,
)
from coalfit.options import boolean, integer, number, option, refuse_unknown, settings_of

if TYPE_CHECKING:
    from coalfit.model import Model
    from coalfit.report import Result
    from coalfit.workflows.inputs import Source


def _parse_times(value: Any) -> tuple[float, ...]:
    words = re.split(r"[\s,]+", value.strip()) if isinstance(value, str) else value
    times = tuple(map(number(1, 1e9), words))
    if not 2 <= len(times) <= 20 or sorted(set(times)) != list(times):
        raise ValueError("give 2 to 20 times that increase, as in 100,2000,100000.")
    return times


@attrs.frozen(kw_only=True)
class ValidateOptions:
    """What `coalfit validate` adds."""

    method: tuple[str, ...] = option(
        (), "A method to try, as smc or smc:states=16.", metavar="NAME", repeat=True
    )
    replicates: int = option(3, "Data sets to simulate.", integer(1, 10_000), metavar="N")
    unphased: bool = option(False, "Hide the phase of the genotypes.", boolean)
    times: tuple[float, ...] | None = option(
        None,
        "Score sizes between these generations ago (default: from 0.5% to 99% of coalescences).",
        _parse_times,
        metavar="100,2000,100000",
    )


OPTIONS = (
    ValidateOptions,
    Models,
    Assignments,
    DesignOptions,
    Rates,
    Output,
    SimulatorChoice,
    Execution,
)


def validate(truth: Source | Model, /, **options: Any) -> Result:
    """Simulate a model, run each `method` on the data, and score its answers against the truth."""
    import functools

    from coalfit.run import Run
    from coalfit.run.checkpoints import resumable_map
    from coalfit.workflows.infer import run_analysis
    from coalfit.workflows.inputs import open_model, open_models
    from coalfit.workflows.validation.planning import make_plan
    from coalfit.workflows.validation.presentation import present
    from coalfit.workflows.validation.replicates import run_replicate

    refuse_unknown(options, "validate", *OPTIONS)
    run = Run.from_options(options)
    plan = make_plan(truth, options, run)

    def study() -> Result:
        # Claiming the folder may have brought back an earlier seed, which draws the truth.
        seeded = plan if run.seed == plan.seed else make_plan(truth, options, run)
        for remark in seeded.remarks:
            run.note(remark)
        work = functools.partial(run_replicate, seeded, run)
        replicates = range(plan.options.replicates)
        # A lone replicate stays here, so that its methods can use the whole of a cluster.
        here = attrs.evolve(run, execution=attrs.evolve(run.execution, scheduler=None))
        driver = run if len(replicates) > 1 else here
        answers = resumable_map(driver, work, replicates, "Simulating and fitting")
        return present(seeded, list(answers))

    models = [
        attrs.evolve(open_model(truth, options), name="the truth"),
        *open_models({**options, "set": ()}),
    ]
    settings = {"command": "validate", **settings_of(plan.options), "design": plan.design.to_dict()}
    return run_analysis(study, settings, models, run, options)
