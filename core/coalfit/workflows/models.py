"""`coalfit model check` and `coalfit model draw`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import Design
from coalfit.errors import CoalfitError, listing
from coalfit.flags import DesignOptions, Execution, Output, Rates, Sample
from coalfit.options import option, refuse_unknown, take
from coalfit.registry import installed
from coalfit.report import Grid
from coalfit.run.outputs import require_output, staged
from coalfit.workflows.inputs import Source, open_model

if TYPE_CHECKING:
    from coalfit.model import Model


def _parse_assignments(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    items = [item.partition("=") for item in re.split(r",(?=\s*\w+\s*=)", value)]
    if not all(name.strip() and text.strip() for name, _, text in items):
        raise ValueError("write it as NAME=VALUE.")
    return {name.strip(): text for name, _, text in items}


@attrs.frozen(kw_only=True)
class Assignments:
    """Values for some of a model's parameters."""

    set: tuple[dict[str, Any], ...] = option(
        (), "Fix a parameter.", _parse_assignments, metavar="NAME=VALUE", repeat=True
    )


def open_fixed_model(model: Source | Model, options: Mapping[str, Any]) -> Model:
    """A model with the rates and the `--set` values among a command's options."""
    opened = open_model(model, options)
    for values in take(Assignments, options).set:
        opened = opened.fix(values)
    return opened


CHECK_OPTIONS = (Assignments, DesignOptions, Rates)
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

    def __str__(self) -> str:
        lines = [f"{self.name} is a valid model, with the demes {listing(self.demes)}."]
        if self.reason:
            lines.append(f"About {self.valid_share:.1%} of draws are valid. Most others fail at")
            lines.append(f"  {self.reason}")
        lines += [f"{name}: {why or 'can simulate it'}" for name, why in self.refusals.items()]
        return "\n".join(lines) + (f"\n\n{self.parameters}" if self.parameters.rows else "")


def check_model(model: Source | Model, **options: Any) -> ModelCheck:
    """Check a model, and summarise its prior. Without `haplotypes`, each living deme is sampled."""
    import numpy as np

    from coalfit.model.model import commonest_reason
    from coalfit.toolkit.epochs import epoch_table

    refuse_unknown(options, "check_model", *CHECK_OPTIONS)
    opened = open_fixed_model(model, options)
    wanted = take(DesignOptions, options).haplotypes
    for draw in opened.trial.draws:
        living = [Sample(deme.name, 2) for deme in draw.graph.demes if deme.end_time == 0]
        design = Design(wanted or living or [Sample(draw.graph.demes[-1].name, 2)], [1])
        with opened.blamed():
            epoch_table(draw.graph, draw.place(design))
    refusals: dict[str, str | None] = {}
    for name, simulator in installed().plugins["simulator"].items():
        try:
            refusals[name] = simulator().check(opened, design)
        except CoalfitError as error:
            refusals[name] = str(error)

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
    )


def draw_model(model: Source | Model, **options: Any) -> Path:
    """Draw a model, with its free parameters at the middle of their priors."""
    from coalfit.report.figures import draw_histories, render

    refuse_unknown(options, "draw_model", *DRAW_OPTIONS)
    opened = open_fixed_model(model, options)
    path = require_output(take(Output, options).output, "model.svg")
    kind = path.suffix.lower()[1:]
    if kind not in ("svg", "png", "pdf"):
        raise CoalfitError(f"Cannot write {path}. End its name with .svg, .png or .pdf.")
    graphs = {opened.name: opened.typical.graph}
    picture = render(lambda figure: draw_histories(figure, graphs), kind)
    with staged(path, replace=take(Execution, options).force) as temporary:
        temporary.write_bytes(picture)
    return path
