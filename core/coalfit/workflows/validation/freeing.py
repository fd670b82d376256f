"""Makes a model to fit out of one history: the same events, with their numbers free."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import attrs
import demes

from coalfit.model import Draw, Model
from coalfit.model.model import InvalidHistory
from coalfit.model.prior import Prior

SIZE_FACTOR, GAP_FACTOR, RATE_FACTOR = 10, 5, 10
"""How far each range reaches on either side of the truth."""
_TIME_KEYS = ("start_time", "end_time", "time")


def freed(name: str, draw: Draw, ages: Collection[float]) -> tuple[Model, dict[str, float]]:
    """The model and its true values. Times at which samples lived stay fixed."""
    document, free = dict(draw.graph.asdict()), _Parameters()
    _free_times(document, {0, *ages}, free)
    _free_sizes(document, free)
    _free_gene_flow(document, free)
    source = f"{name}, with its numbers free"
    model = Model(
        name=name,
        source=source,
        definition=repr(document),
        build=functools.partial(_build, document, source),
        prior=Prior.parse([(key, text, source) for key, text in free.ranges.items()], []),
        sampling=(lambda _: draw.sampling) if draw.sampling else None,
    )
    return model, free.truth


class _Free(str):
    """A parameter's name, where its value will stand."""


@attrs.define
class _Parameters:
    ranges: dict[str, str] = attrs.field(factory=dict)
    truth: dict[str, float] = attrs.field(factory=dict)
    counts: collections.Counter[str] = attrs.field(factory=collections.Counter)

    def add(self, stem: str, value: float, text: str) -> _Free:
        stem = stem if stem.isascii() else stem.partition("_")[0]
        self.counts[stem] += 1
        name = _Free(f"{stem}_{self.counts[stem]}")
        self.ranges[name], self.truth[name] = text, float(value)
        return name

    def about(self, stem: str, value: float, factor: float, highest: float = math.inf) -> _Free:
        text = f"loguniform({value / factor:.6g}, {min(value * factor, highest):.6g})"
        return self.add(stem, value, text)


def _spans(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """All that has a time."""
    for deme in document["demes"]:
        yield from (deme, *deme["epochs"])
    yield from (*document["migrations"], *document["pulses"])


def _free_times(document: dict[str, Any], fixed: set[float], free: _Parameters) -> None:
    """Each time lies beyond the one before, so that events keep their order."""
    fixed |= {deme["epochs"][-1]["end_time"] for deme in _leaves(document)}
    places = [(span, key) for span in _spans(document) for key in _TIME_KEYS if key in span]
    times = {span[key] for span, key in places} - {math.inf}
    names: dict[float, Any] = {}
    before = 0.0
    for time in sorted(times | fixed):
        if time in fixed:
            names[time] = time
        elif later := [own for own in fixed if own > time]:
            names[time] = free.add("T", time, f"uniform({names[before]}, {min(later)})")
        else:
            low, high = (time - before) / GAP_FACTOR, (time - before) * GAP_FACTOR
            text = f"loguniform({names[before]} + {low:.6g}, {names[before]} + {high:.6g})"
            names[time] = free.add("T", time, text)
        before = time
    for span, key in places:
        span[key] = names.get(span[key], span[key])


def _leaves(document: dict[str, Any]) -> list[dict[str, Any]]:
    ancestors = {name for deme in document["demes"] for name in deme["ancestors"]}
    return [deme for deme in document["demes"] if deme["name"] not in ancestors]


def _free_sizes(document: dict[str, Any], free: _Parameters) -> None:
    """Within a deme, from its oldest. A size that carries on keeps its parameter."""
    for deme in document["demes"]:
        name = None
        for epoch in deme["epochs"]:
            for key in ("start_size", "end_size"):
                if not (name and math.isclose(epoch[key], free.truth[name], rel_tol=1e-3)):
                    name = free.about(f"N_{deme['name']}", epoch[key], SIZE_FACTOR)
                epoch[key] = name


def _free_gene_flow(document: dict[str, Any], free: _Parameters) -> None:
    """Equal rates between the same two demes stay equal."""
    names: dict[tuple[frozenset[str], float], _Free] = {}
    for flow in (flow for flow in document["migrations"] if flow["rate"]):
        key = frozenset((flow["source"], flow["dest"])), flow["rate"]
        if key not in names:
            stem = f"m_{flow['source']}_{flow['dest']}"
            names[key] = free.about(stem, flow["rate"], RATE_FACTOR, 1)
        flow["rate"] = names[key]
    for pulse in document["pulses"]:
        pulse["proportions"] = [
            share and free.about(f"p_{source}_{pulse['dest']}", share, RATE_FACTOR, 1)
            for source, share in zip(pulse["sources"], pulse["proportions"], strict=True)
        ]


def _build(document: dict[str, Any], source: str, values: Mapping[str, float]) -> demes.Graph:
    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(filled, part))
        return float(values[part]) if isinstance(part, _Free) else part

    try:
        return demes.Graph.fromdict(filled(document))
    except ValueError as error:
        raise InvalidHistory(f"{source}: {error.__cause__ or error}") from None
