"""Where and when a design's samples enter a history."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import demes

from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import UNNAMED, Sample


class Placement(NamedTuple):
    """A sample's deme, and its age in generations."""

    deme: str
    age: float


def place_samples(
    graph: demes.Graph, samples: Sequence[Sample], default_ages: Mapping[str, float]
) -> list[Placement]:
    """Match samples to demes by name. An age defaults to the model's, else to the deme's end."""
    placements = []
    for sample in samples:
        deme = _find_deme(graph, sample.population)
        age = default_ages.get(deme.name, deme.end_time) if sample.age is None else sample.age
        if not deme.end_time <= age < deme.start_time:
            raise CoalfitError(
                f'the sample from "{deme.name}" is {age:g} generations old, but that deme lives '
                f"from {deme.start_time:g} to {deme.end_time:g} generations ago, in at least one "
                f"draw. Change the age, or add a constraint such as T > {age:g}."
            )
        placements.append(Placement(deme.name, age))
    return placements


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
