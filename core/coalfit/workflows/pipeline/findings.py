"""What the finished steps found, in the terms in which they are compared."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from coalfit.flags import UNNAMED
from coalfit.model import Draw, Model
from coalfit.report import Estimate
from coalfit.workflows.inputs import load_model
from coalfit.workflows.pipeline.arguments import Call
from coalfit.workflows.pipeline.steps import references_in


class Disagreement(NamedTuple):
    about: str
    """`model`, `parameter` or `history`."""
    subject: str
    steps: tuple[str, str]
    text: str


@attrs.frozen(eq=False)
class Finding:
    call: Call
    result: Mapping[str, Any]
    origin: frozenset[str]
    """The simulations that its data come from. Observed data have none."""

    @property
    def name(self) -> str:
        return self.call.step.name

    @property
    def best_model(self) -> Model | None:
        return next((m for m in self.call.models if m.name == self.result.get("best_model")), None)

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {name: Estimate(**own) for name, own in self.result.get("parameters", {}).items()}

    @functools.cached_property
    def history(self) -> Draw | None:
        path = self.call.folder / "model.yaml"
        return load_model(path).typical if path.exists() else None

    @property
    def curves(self) -> dict[str, Mapping[str, Any]]:
        """Of size, by population."""
        return {name: own for name, own in self.result.get("curves", {}).items() if "size" in own}

    @functools.cached_property
    def populations(self) -> dict[str, float]:
        """With their ages: those of its curves, or the demes in which its history ends."""
        if self.curves or self.history is None:
            return {name: own["time"][0] for name, own in self.curves.items()}
        graph = self.history.graph
        heirs = graph.successors()
        return {d.name: d.end_time for d in graph.demes if not (d.end_time and heirs[d.name])}

    def comparable(self, other: Finding) -> bool:
        """Whether both may speak of the same populations in the same data."""
        own, theirs = ({name.casefold() for name in f.populations} for f in (self, other))
        shared = not (own and theirs) or bool(own & theirs) or UNNAMED in own | theirs
        return self.origin == other.origin and shared


def gather(calls: Sequence[Call]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for call in calls:
        step = call.step
        sources = [findings[own.step].origin for own in references_in(step.options.get("data"))]
        origin = frozenset([step.name] * (step.command == "simulate")).union(*sources)
        findings[step.name] = Finding(call, call.result(), origin)
    return list(findings.values())
