"""One genealogy in a species tree: its embedding table, and what a recombination does to it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np
import tskit

from coalfit.data import Design, Genealogies, Region
from coalfit.data.tips import choose_tips
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit_waiting.expectations import event_lengths, mean_distances
from coalfit_waiting.kernels.changes import branch_changes
from coalfit_waiting.kernels.embedding import Intervals, Species, embed_one
from coalfit_waiting.newick import node_times, parse_newick
from coalfit_waiting.reading import read_genealogies
from coalfit_waiting.sequence import EVENTS, GenealogySequence
from coalfit_waiting.species_tree import SpeciesTree
from coalfit_waiting.support import Support

Tip = int | str
"""A sample node of a tskit tree, or a name in Newick."""
Branch = Tip | Collection[Tip]
"""A tip, or some tips whose latest common ancestor is the node below the branch."""


class Interval(NamedTuple):
    """A row of the embedding table: a time in one deme with one size and one set of branches."""

    start: float
    stop: float
    deme: str
    size: float
    branches: list[frozenset[Tip]]
    """The tips below each."""


class Probabilities(NamedTuple):
    """The outcomes of one recombination. Tree changes include topology changes."""

    no_change: float
    tree_change: float
    topology_change: float


class Distances(NamedTuple):
    """Expected bases to the next event. That to a topology change takes this tree's rate."""

    recombination: float
    tree_change: float
    topology_change: float


@attrs.frozen(eq=False)
class Embedding:
    """What `embed` returns."""

    species_tree: SpeciesTree
    _sequence: GenealogySequence
    _species: Species
    _clades: Sequence[frozenset[Tip]]
    _parents: Mapping[int, int]

    @property
    def table(self) -> list[Interval]:
        """The intervals, from the youngest. The last holds the lineage above the root."""
        table, size = self._intervals()
        held: list[list[frozenset[Tip]]] = [[] for _ in range(size - 1)] + [[self._clades[-1]]]
        for node, clade in enumerate(self._clades):
            index = table.first[node]
            while index != (
                table.first[self._parents[node]] if node in self._parents else size - 1
            ):
                held[index].append(clade)
                index = table.successor[index]
        segments = [self.species_tree.segments[index] for index in table.segment]
        rows = zip(table.start.tolist(), table.stop.tolist(), segments, held, strict=False)
        return [Interval(a, b, own.deme, own.size, clades) for a, b, own, clades in rows if a < b]

    def probabilities(
        self, branch: Branch | None = None, time: float | None = None
    ) -> Probabilities:
        """For a recombination anywhere on the tree, anywhere on a branch, or at a time on it."""
        if branch is None and time is not None:
            raise CoalfitError("A time needs the branch on which the recombination falls.")
        if branch is None:
            total, tree, topology = self._event_lengths().tolist()
            return Probabilities(1 - tree / total, tree / total, topology / total)
        node, table = self._node(branch), self._intervals()[0]
        parent = self._parents[node]
        bottom, top = (float(table.start[table.first[own]]) for own in (node, parent))
        if time is not None and not bottom <= time <= top:
            raise CoalfitError(
                f"That branch runs from {bottom:g} to {top:g} generations ago. Give a time on it."
            )
        sibling = next(
            own for own, above in self._parents.items() if above == parent and own != node
        )
        family = node, sibling, parent, self._parents.get(parent, -1)
        when, span = (math.nan, top - bottom) if time is None else (float(time), 1)
        tree, topology = branch_changes(table, self._species, family, when)
        return Probabilities(1 - tree / span, tree / span, topology / span)

    def expected_distances(self, recombination_rate: float) -> Distances:
        """At this rate per base and generation."""
        return Distances(*mean_distances(self._event_lengths(), recombination_rate).tolist())

    def _event_lengths(self) -> np.ndarray:
        rows = self._sequence.stretches.tree
        return np.concatenate(
            [event_lengths(self.species_tree, self._sequence, rows, event) for event in EVENTS]
        )

    def _intervals(self) -> tuple[Intervals, int]:
        table = Intervals.room_for(self._sequence.trees, self._species)
        return table, embed_one(self._sequence.trees, 0, self._species, table)

    def _node(self, branch: Branch) -> int:
        tips = {branch} if isinstance(branch, str) or not isinstance(branch, Collection) else branch
        for node, clade in enumerate(self._clades[:-1]):
            if len(tips) and clade.issuperset(tips):
                return node
        raise CoalfitError(
            f"{branch!r} names no branch. Give a tip, or the tips below a branch under the root."
        )


def embed(
    species_tree: SpeciesTree,
    genealogy: tskit.Tree | str,
    populations: Mapping[str, Collection[Tip]] | None = None,
) -> Embedding:
    """Place a tskit tree, or Newick with lengths in generations, in a species tree.

    `populations` lists the tips of each deme, and any others are left out. Without it, a tskit
    tree gives its own populations, and a Newick tip A or A_1 belongs to A.
    """
    if isinstance(genealogy, str):
        tables, nodes = _from_newick(genealogy)
        if populations is None:
            populations = _by_name([str(name) for name in nodes], species_tree)
    else:
        tables, nodes = _from_tskit(genealogy)
    design, labels = None, list(nodes)
    if populations is not None:
        labels = [tip for tips in populations.values() for tip in tips]
        if len(set(labels) & nodes.keys()) < len(labels):
            raise CoalfitError("The populations list a tip twice, or one that the genealogy lacks.")
        design = Design([Sample(name, len(tips)) for name, tips in populations.items()], [1])
    tables.sort()
    tables.simplify([nodes[label] for label in labels], filter_populations=False)
    if tables.tree_sequence().first().num_roots > 1:
        raise CoalfitError("The genealogy has several roots. Give one whose tips all coalesce.")
    genealogies = Genealogies((Region("the genealogy", (tables.tree_sequence(),)),), design)
    sequence = read_genealogies(genealogies)
    if sequence.trees.polytomous[0]:
        raise CoalfitError("The genealogy has a polytomy. Resolve it, with a time for each node.")
    species = species_tree.arrays(sequence.samples)
    Support.of(sequence).require_fit(species)
    clades = [frozenset([labels[column]]) for column in choose_tips(genealogies).columns]
    parents: dict[int, int] = {}
    for one, other in sequence.trees.children[0].tolist():
        parents[one] = parents[other] = len(clades)
        clades.append(clades[one] | clades[other])
    return Embedding(species_tree, sequence, species, clades, parents)


def _from_newick(text: str) -> tuple[tskit.TableCollection, dict[Tip, int]]:
    tables, numbers = tskit.TableCollection(1), {}
    nodes = parse_newick(text, "The genealogy")
    for node, time in node_times(nodes, "The genealogy").items():
        numbers[node] = tables.nodes.add_row(time=time)
        if node.parent:
            tables.edges.add_row(0, 1, numbers[node.parent], numbers[node])
    return tables, {node.name: numbers[node] for node in nodes if not node.children}


def _from_tskit(tree: tskit.Tree) -> tuple[tskit.TableCollection, dict[Tip, int]]:
    ts, tables, numbers = tree.tree_sequence, tskit.TableCollection(1), {}
    tables.time_units = ts.time_units
    tables.populations.replace_with(ts.tables.populations)
    for node in tree.nodes():
        numbers[node] = tables.nodes.add_row(time=tree.time(node), population=tree.population(node))
        if tree.parent(node) != tskit.NULL:
            tables.edges.add_row(0, 1, numbers[tree.parent(node)], numbers[node])
    return tables, {node: numbers[node] for node in ts.samples().tolist()}


def _by_name(tips: Sequence[str], species_tree: SpeciesTree) -> dict[str, list[str]]:
    populations: dict[str, list[str]] = {}
    for tip in tips:
        deme = tip if tip in species_tree.graph else tip.rpartition("_")[0] or tip
        populations.setdefault(deme, []).append(tip)
    return populations
