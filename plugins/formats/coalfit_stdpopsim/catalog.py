"""Looks a model up in the catalog."""

from collections.abc import Iterable
from typing import Any

import stdpopsim

from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.model.placement import Part


def catalog_model(species_id: str, model_id: str, source: str) -> Model:
    """The model, with what its conversion to Demes leaves out."""
    species = _find(species_id, stdpopsim.all_species(), "species", source)
    entry = _find(model_id, species.demographic_models, "model", source)
    graph = entry.model.to_demes()
    sampling = {
        population.name: [Part(population.name, float(population.default_sampling_time), 0)]
        for population in entry.model.populations
        if (population.default_sampling_time or 0) > 0
    }
    rates = Rates(
        mutation_rate=entry.mutation_rate or species.genome.mean_mutation_rate,
        recombination_rate=entry.recombination_rate,
        generation_time=entry.generation_time,
    )
    model = Model(
        name=entry.id,
        source=source,
        definition=f"{graph} {sampling}",
        build=lambda _: graph,
        sampling=lambda _: sampling,
    )
    return model.with_rates(rates)


def _find(name: str, entries: Iterable[Any], kind: str, source: str) -> Any:
    by_id = {entry.id: entry for entry in entries}
    for known, entry in by_id.items():
        if known.lower() == name.lower():
            return entry
    raise CoalfitError(f'{source}: the catalog has no {kind} "{name}". {suggestion(name, by_id)}')
