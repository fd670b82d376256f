"""`coalfit model check` and `coalfit model draw`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import Design
from coalfit.errors import CoalfitError, listing
from coalfit.flags import (
    Assignments,
    DesignOptions,
    Execution,
    Output,
    Rates,
    Sample,
    SimulatorChoice,
)
from coalfit.options import refuse_unknown, take
from coalfit.registry import installed
from coalfit.report import Grid
from coalfit.run.outputs import require_output, staged
from coalfit.workflows.inputs import Source, open_model

if TYPE_CHECKING:
    from coalfit.model import Model


CHECK_OPTIONS = (Assignments, DesignOptions, Rates, SimulatorChoice, Execution)
DRAW_OPTIONS = (Assignments, Output, Execution)


@attrs.frozen
class ModelCheck:
    """A model that passed its checks."""

    name: str
    demes: list[str]
    valid_share: float
    """The share of draws that satisfy the constraints and make a valid history."""
    reason: str | None
    """Why most of the others do not."""
    parameters: Grid
    """The prior that results."""
    refusals: dict[str, str | None]
    """For each simulator, why it cannot do the model, if so."""
    idle: list[str]
    """The free parameters that change nothing in the history or its rates."""
    notes: list[str]

    def __str__(self) -> str:
        lines = [f"{self.name} is a valid model, with the demes {listing(self.demes)}."]
        if self.reason:
            lines.append(f"About {self.valid_share:.1%} of draws are valid. Most others fail at")
            lines.append(f"  {self.reason}")
        lines += self.notes
        if self.idle:
            lines.append(f"Nothing depends on {listing(self.idle)}. Use or remove it.")
        lines += [f"{name}: {why or 'can simulate it'}" for name, why in self.refusals.items()]
        return "\n".join(lines) + (f"\n\n{self.parameters}" if self.parameters.rows else "")


def check_model(model: Source | Model, **options: Any) -> ModelCheck:
    """Check a model, and summarise its prior. Without `haplotypes`, each living deme is sampled."""
    import numpy as np

    from coalfit.model.model import commonest_reason
    from coalfit.toolkit.epochs import epoch_table

    refuse_unknown(options, "check_model", *CHECK_OPTIONS)
    opened = open_model(model, options)
    wanted = take(DesignOptions, options).haplotypes or opened.design.haplotypes
    for draw in opened.trial.draws:
        living = [Sample(deme.name, 2) for deme in draw.graph.demes if deme.end_time == 0]
        design = Design(wanted or living or [Sample(draw.graph.demes[-1].name, 2)], [1])
        with opened.blamed():
            epoch_table(draw.graph, draw.place(design))
    refusals: dict[str, str | None] = {}
    chosen = take(SimulatorChoice, options).simulator
    for spec in [chosen] if chosen else installed().plugins["simulator"]:
        simulator = installed().create("simulator", spec)
        try:
            refusals[simulator.name] = simulator.check(opened, design)
        except CoalfitError as error:
            refusals[simulator.name] = str(error)

    count = max(int(1000 * opened.trial.valid_share**0.5), 50) if opened.prior.free else 1
    draws = opened.sample(count, np.random.default_rng(0))
    quantiles = np.quantile(draws.values, [0.025, 0.5, 0.975], axis=0).T.tolist()
    rows = [[p.name, p.text, *q] for p, q in zip(opened.prior.parameters, quantiles, strict=True)]
    return ModelCheck(
        opened.name,
        [deme.name for deme in opened.typical.graph.demes],
        draws.valid_share,
        commonest_reason(draws.rejections) if draws.rejections else None,
        Grid(["Parameter", "Definition", "2.5%", "Median", "97.5%"], rows),
        refusals,
        _idle_parameters(opened),
        list(opened.notes),
    )


def _idle_parameters(model: Model) -> list[str]:
    """Those for which the trial draws can swap values without any effect."""
    import numpy as np

    from coalfit.model.model import InvalidHistory

    def changes_something(column: int) -> bool:
        quantiles = model.trial.quantiles[:8].copy()
        quantiles[:, column] = np.roll(quantiles[:, column], 1)
        for values, draw in zip(
            model.prior.transform(quantiles)[0], model.trial.draws, strict=False
        ):
            try:
                other = model.draw(values.tolist())
            except InvalidHistory:
                return True
            if repr(other) != repr(draw):
                return True
        return False

    return [p.name for column, p in enumerate(model.prior.free) if not changes_something(column)]


def draw_model(model: Source | Model, **options: Any) -> Path:
    """Draw a model, with its free parameters at the middle of their priors."""
    from coalfit.report.figures import draw_histories, render

    refuse_unknown(options, "draw_model", *DRAW_OPTIONS)
    opened = open_model(model, options)
    path = require_output(take(Output, options).output, "model.svg")
    kind = path.suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf"):
        raise CoalfitError(f"Cannot write {path}. End its name with .svg, .png or .pdf.")
    graphs = {opened.name: opened.typical.graph}
    picture = render(lambda figure: draw_histories(figure, graphs), kind)
    with staged(path, replace=take(Execution, options).force) as temporary:
        temporary.write_bytes(picture)
    return path
