"""The samples of a contig as tree sequences, with its chunks joined."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import demes
import numpy as np
import tskit

from coalfit.data import intervals
from coalfit.data.variants import MISSING
from coalfit.data.versions import format_tag
from coalfit_arg.chunks import Chunk
from coalfit_arg.kernels.exporting import export_arg
from coalfit_arg.kernels.layout import Arg, work_arrays
from coalfit_arg.preparation import Problem
from coalfit_arg.states import State

_JSON = tskit.MetadataSchema.permissive_json()


@attrs.frozen(eq=False)
class Samples(Sequence[tskit.TreeSequence]):
    """Each is built when it is asked for, and always alike, as it is 20 times its ARG's size."""

    problem: Problem
    chunks: Sequence[Chunk]
    states: Sequence[Sequence[State]]
    """[sample][chunk]"""
    seed: np.random.SeedSequence

    @functools.cached_property
    def _prior(self) -> dict[str, Any]:
        """What a method that refits the history must know of how these were made."""
        problem, contig, chunks = self.problem, self.chunks[0].contig, self.chunks
        rates = {"mutation_rate": chunks[0].mutation, "recombination_rate": chunks[0].recombination}
        kept = np.array([chunk.kept for chunk in chunks])
        points, lows, highs = problem.times
        cells = highs > lows
        missing = contig.copies @ (contig.alleles == MISSING).mean(axis=1)
        return {
            "history": demes.dumps(problem.ancestry.graph, format="json"),
            "mutation_rate": problem.mutation_rate,
            "recombination_rate": problem.recombination_rate,
            "mapped": [name for name, own in rates.items() if len(own.rates) > 1],
            "morgans": float(np.diff(chunks[0].recombination.morgans(kept)).sum()),
            "missing": float(missing / intervals.total_length(contig.callable)),
            "haplotypes": problem.ancestry.haplotypes,
            "cell_width": float(np.median((highs - lows)[cells] / points[cells])),
            "joins": kept[1:, 0].tolist(),
        }

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[own] for own in range(len(self))[index]]
        number, contig = range(len(self))[index], self.chunks[0].contig
        rng = np.random.default_rng([*self.seed.generate_state(4), number])
        tables, populations = _sample_tables(self.problem, contig.length)
        tables.metadata = {
            "coalfit": {
                "format": format_tag("trees"),
                "breaks": [],
                "contig": contig.name,
                "sample": number + 1,
                "callable": contig.callable.tolist(),
                "prior": self._prior,
            }
        }
        for chunk, state in zip(self.chunks, self.states[number], strict=True):
            _add_chunk(tables, self.problem, chunk, state, populations, rng)
        tables.sort()
        tables.build_index()
        tables.compute_mutation_parents()
        return tables.tree_sequence()


def _sample_tables(problem: Problem, length: int) -> tuple[tskit.TableCollection, np.ndarray]:
    """Tables that hold the sample nodes, and the population that stands for each deme."""
    tables, ancestry = tskit.TableCollection(length), problem.ancestry
    tables.time_units = "generations"
    tables.metadata_schema = tables.populations.metadata_schema = _JSON
    tables.individuals.metadata_schema = _JSON
    names = [sample.population for sample in problem.observation.samples]
    residents: list[set[int]] = [set() for _ in ancestry.graph.demes]
    for number, individual in enumerate(problem.observation.individuals):
        tables.individuals.add_row(metadata={"name": individual.name})
        population = names.index(individual.population)
        for _ in individual.columns:
            own = ancestry.leaf_populations[tables.nodes.num_rows]
            tables.nodes.add_row(tskit.NODE_IS_SAMPLE, ancestry.ages[own], population, number)
            residents[ancestry.demes_at(ancestry.ages[[own]])[own, 0]].add(population)
    populations = []
    for deme, sampled in zip(ancestry.graph.demes, residents, strict=True):
        if len(sampled) == 1:
            populations.append(sampled.pop())
        elif deme.name in names:
            populations.append(names.index(deme.name))
        else:
            populations.append(len(names))
            names.append(deme.name)
    for name in names:
        tables.populations.add_row({"name": name})
    return tables, np.array(populations, np.int32)


def _add_chunk(
    tables: tskit.TableCollection,
    problem: Problem,
    chunk: Chunk,
    state: State,
    populations: np.ndarray,
    rng: np.random.Generator,
) -> None:
    evidence = chunk.evidence(problem.observation.leaf_individuals)
    evidence.alleles[evidence.unphased] = state.phase
    sites, leaves = evidence.sites, problem.ancestry.haplotypes
    arg = Arg(state.first, state.events, np.array([len(state.events)]))
    grid, cells = problem.grid, np.array([problem.times.lows, problem.times.highs])
    work = work_arrays(grid, len(state.first), 0, 0)
    nodes, edges, mutations, ancestral = export_arg(
        arg, evidence, grid, cells, chunk.kept_within, work, rng
    )
    numbers = np.arange(len(nodes), dtype=np.int32)
    numbers[leaves:] += tables.nodes.num_rows - leaves
    times, lines = nodes[leaves:].T
    demes = problem.ancestry.demes_at(times)[lines.astype(int), np.arange(len(times))]
    tables.nodes.append_columns(np.zeros(len(times), np.uint32), times, populations[demes])
    left, right, parent, child = edges.T
    tables.edges.append_columns(
        left + chunk.start, right + chunk.start, numbers[parent], numbers[child]
    )
    kept = ancestral >= 0
    site, node, time, allele = mutations.T
    derived, offsets = _letters(allele)
    tables.mutations.append_columns(
        site=(tables.sites.num_rows + np.cumsum(kept) - 1)[site.astype(int)].astype(np.int32),
        node=numbers[node.astype(int)],
        time=time,
        derived_state=derived,
        derived_state_offset=offsets,
    )
    tables.sites.append_columns(sites["position"][kept] + chunk.start, *_letters(ancestral[kept]))


def _letters(alleles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """tskit's ragged column of "0" and "1"."""
    return (alleles + ord("0")).astype(np.int8), np.arange(len(alleles) + 1, dtype=np.uint64)
