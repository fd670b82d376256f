"""`coalfit simulate`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from coalfit.data import Data, Design, Genealogies, Loci, Variants
from coalfit.data.convert import convert
from coalfit.flags import Assignments, DesignOptions, Execution, Output, Rates, SimulatorChoice
from coalfit.options import refuse_unknown, take
from coalfit.report import Grid
from coalfit.run import Run
from coalfit.run.outputs import require_output, staged
from coalfit.workflows.inputs import Source, design_for, open_model, writer_of

if TYPE_CHECKING:
    from coalfit.model import Draw, Model
    from coalfit.protocols import Simulator, Writer

OPTIONS = (Assignments, DesignOptions, Rates, Output, SimulatorChoice, Execution)


@attrs.frozen
class Simulation:
    """One simulated data set, and what made it."""

    data: Data
    design: Design
    parameters: dict[str, float]
    seed: int
    history: Draw

    def __str__(self) -> str:
        grid = Grid(["Parameter", "Value"], [[k, f"{v:.8g}"] for k, v in self.parameters.items()])
        return f"Simulated {self.design}, with seed {self.seed}.\n\n{grid}"


def simulate(model: Source | Model, **options: Any) -> Simulation:
    """Simulate one data set. Parameters that `set` does not fix are drawn from their priors.

    Without `output`, the data stay in memory, at the poorest level that the simulator gives.
    """
    refuse_unknown(options, "simulate", *OPTIONS)
    run = Run.from_options(options)
    return carry_out(prepare(open_model(model, options), options, run), run)


class Plan(NamedTuple):
    """A simulation that passed its checks."""

    model: Model
    design: Design
    simulator: Simulator
    level: type
    writer: Writer | None
    output: str | None


def prepare(model: Model, options: Mapping[str, Any], run: Run) -> Plan:
    from coalfit.run.checks import check_simulation, require_mutation_rate, with_plain_rates

    opened, output = with_plain_rates(model, run), take(Output, options).output
    design = design_for(opened, options)
    writer = None
    if output is not None:
        writer = writer_of(Path(output), (Genealogies, Variants), ".vcf.gz, .vcf, .bcf or .trees")
    simulator, level = run.simulator([writer.writes] if writer else [Loci])
    require_mutation_rate(opened)
    check_simulation(opened, design, simulator, run)
    return Plan(opened, design, simulator, level, writer, output)


def carry_out(plan: Plan, run: Run) -> Simulation:
    import numpy as np

    opened, design, simulator, level, writer, output = plan
    drawn = opened.sample(1, np.random.default_rng(run.seed_for("parameters")))
    with opened.blamed():
        data: Data = next(simulator.simulate(drawn.draws, design, level, run.seed_for("data")))
    if writer and output:
        with staged(Path(output), replace=run.execution.force) as temporary:
            writer.write(convert(data, (writer.writes,)), temporary)
    parameters = dict(zip(opened.prior.names, drawn.values[0].tolist(), strict=True))
    return Simulation(data, design, parameters, run.seed, drawn.draws[0])


def simulate_to_file(model: Source | Model, **options: Any) -> Simulation:
    """`simulate`, where data left in memory would be lost."""
    require_output(take(Output, options).output, "sim.vcf.gz")
    return simulate(model, **options)
