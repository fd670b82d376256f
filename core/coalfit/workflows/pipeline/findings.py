"""What the finished steps found, in the terms in which they are compared."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from coalfit.errors import listing
from coalfit.flags import UNNAMED
from coalfit.model import Draw, Model
from coalfit.report import Estimate
from coalfit.workflows.inputs import load_model
from coalfit.workflows.pipeline.arguments import Call
from coalfit.workflows.pipeline.sampled import Sampled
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
    sampled: Sampled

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

    @property
    def lone(self) -> str | None:
        """What it calls its data's population, if that has no name of its own."""
        sole = len(self.populations) == 1
        living = [name for name, age in self.populations.items() if sole or not age]
        return living[0] if self.sampled.unnamed and len(living) == 1 else None

    @functools.cached_property
    def is_effective(self) -> bool:
        """Whether its sizes absorb any selfing and dormancy."""
        demes = self.history.graph.demes if self.history else ()
        selfs = any(epoch.selfing_rate for deme in demes for epoch in deme.epochs)
        return self.result.get("effective", True) and not selfs

    def is_like(self, other: Finding) -> bool:
        """Whether both give the same kind of size, for data of the same origin."""
        return (
            self.origin == other.origin
            and self.is_effective == other.is_effective
            and not self.sampled.is_stranger_to(other.sampled)
        )

    def comparable(self, other: Finding) -> bool:
        """Whether both may speak of the same populations in the same data."""
        own, theirs = (
            {UNNAMED if name == f.lone else name.casefold() for name in f.populations}
            for f in (self, other)
        )
        shared = not (own and theirs) or bool(own & theirs) or UNNAMED in own | theirs
        return shared and self.is_like(other)


def omissions(findings: Sequence[Finding]) -> Iterator[str]:
    """Why steps that a reader might expect to be compared are not."""
    findings = [finding for finding in findings if finding.estimates or finding.populations]
    strangers = [
        f"{a.name} and {b.name}"
        for a, b in itertools.combinations(findings, 2)
        if a.origin == b.origin and a.sampled.is_stranger_to(b.sampled)
    ]
    if strangers:
        yield (
            f"Not compared, as their data share no individual or file: {listing(strangers, 6)}. "
            "If they come from one population, give it a name in both, as with popmap."
        )
    rescaled = [finding.name for finding in findings if not finding.is_effective]
    if 0 < len(rescaled) < len(findings):
        yield (
            f"The sizes of {listing(rescaled)} allow for selfing or dormancy, so they are not "
            "compared with the effective sizes of the other steps."
        )


def gather(calls: Sequence[Call], sampled: Mapping[str, Sampled]) -> list[Finding]:
    """`sampled` holds the steps that open the user's own files."""
    findings: dict[str, Finding] = {}
    for call in calls:
        step = call.step
        sources = [findings[own.step] for own in references_in(step.options.get("data"))]
        origin = frozenset([step.name] * (step.command == "simulate"))
        origin = origin.union(*(source.origin for source in sources))
        whose = sources[0].sampled if sources else sampled.get(step.name, Sampled())
        findings[step.name] = Finding(call, call.result(), origin, whose)
    return list(findings.values())
