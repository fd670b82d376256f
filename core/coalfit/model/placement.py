"""Where and when a design's samples enter a history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import demes

from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import UNNAMED, Sample


class Part(NamedTuple):
    """Haplotypes of a population that a model takes from one deme, at an age in generations."""

    deme: str
    age: float
    haplotypes: int


class Placement(NamedTuple):
    """Where a sample, or a part of one, enters a history."""

    deme: str
    age: float
    haplotypes: int
    population: int
    """The sample's place in the design."""


def place_samples(
    graph: demes.Graph, samples: Sequence[Sample], sampling: Mapping[str, Sequence[Part]]
) -> list[Placement]:
    """Match samples to the model's `sampling` or else to demes, by name and in order.

    An age defaults to the model's, else to the deme's end.
    """
    placements = []
    for population, sample in enumerate(samples):
        for name, age, haplotypes in _parts_of(graph, sample, sampling):
            deme, age = graph[name], age if sample.age is None else sample.age
            if not deme.end_time <= age < deme.start_time:
                raise CoalfitError(
                    f'the sample from "{name}" is {age:g} generations old, but that deme lives '
                    f"from {deme.start_time:g} to {deme.end_time:g} generations ago, in at least "
                    f"one draw. Change the age, or add a constraint such as T > {age:g}."
                )
            placements.append(Placement(name, age, haplotypes, population))
    return placements


def _parts_of(
    graph: demes.Graph, sample: Sample, sampling: Mapping[str, Sequence[Part]]
) -> Sequence[Part]:
    lone = sample.population == UNNAMED and len(sampling) == 1
    parts = next(iter(sampling.values())) if lone else sampling.get(sample.population)
    if parts is None:
        deme = _find_deme(graph, sample.population)
        parts = sampling.get(deme.name) or [Part(deme.name, deme.end_time, 0)]
    if len(parts) == 1:
        return [parts[0]._replace(haplotypes=sample.haplotypes)]
    if (total := sum(part.haplotypes for part in parts)) != sample.haplotypes:
        raise CoalfitError(
            f'it pools "{sample.population}" from several demes or inbred individuals, with '
            f"{total} haplotypes in all. Use that many, not {sample.haplotypes}."
        )
    return parts


def _find_deme(graph: demes.Graph, population: str) -> demes.Deme:
    if population in graph:
        return graph[population]
    alike = [deme for deme in graph.demes if deme.name.casefold() == population.casefold()]
    if len(alike) == 1:
        return alike[0]
    if population != UNNAMED:
        advice = suggestion(population, (deme.name for deme in graph.demes))
        raise CoalfitError(
            f'the population "{population}" has no deme of that name. {advice} '
            "To leave a population out, list the others in --haplotypes."
        )
    living = [deme for deme in graph.demes if deme.end_time == 0]
    if len(living) != 1:
        raise CoalfitError(
            f"the samples could come from any of the demes {listing(d.name for d in living)}. "
            "Name their populations with --popmap or --haplotypes."
        )
    return living[0]
