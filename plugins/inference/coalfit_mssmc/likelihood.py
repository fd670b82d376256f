"""The likelihoods, each a sum over stretches of genome.

full           The density of the genealogies and of their spans.
tree           Exponential distances to tree changes.
topology       Exponential distances to topology changes, at the rate of each one's first tree.
combined       The sum of those two, which counts each topology change twice.
topology-path  Distances to topology changes, with the rate integrated over the trees on the way.

In each, a censored distance gives the chance of lasting that long, and no event.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError, suggestion
from coalfit_mssmc import LIKELIHOODS
from coalfit_waiting.kernels.changes import change_lengths
from coalfit_waiting.kernels.densities import Path, log_densities
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.kernels.local_trees import TOPOLOGY, TREE, Trees
from coalfit_waiting.kernels.moves import Moves, find_moves
from coalfit_waiting.sequence import GenealogySequence, Stretches
from coalfit_waiting.species_tree import SpeciesTree
from coalfit_waiting.support import Support

_LEAST_RATE = 1e-300
"""Stands for a rate that underflows, as that of topology changes does under very deep splits."""


class _Genealogies(NamedTuple):
    path: Path

    def terms(self, trees: Trees, species: Species, rate: float) -> np.ndarray:
        return log_densities(trees, self.path, species, rate)

    def thinned(self, step: int) -> _Genealogies:
        tree, length, opens = _every(step, self.path[:3])
        return _Genealogies(Path(tree, length, opens, Moves(*_every(step, self.path.moves))))


class _Distances(NamedTuple):
    tree: np.ndarray
    length: np.ndarray
    observed: np.ndarray
    topology: bool

    @classmethod
    def of(cls, stretches: Stretches, event: int) -> _Distances:
        return cls(stretches.tree, stretches.length, stretches.ending >= event, event == TOPOLOGY)

    def terms(self, trees: Trees, species: Species, rate: float) -> np.ndarray:
        rates = rate * change_lengths(trees, self.tree, species, self.topology)
        return self.observed * np.log(np.maximum(rates, _LEAST_RATE)) - rates * self.length

    def thinned(self, step: int) -> _Distances:
        tree, length, observed = _every(step, self[:3])
        return _Distances(tree, length, observed, self.topology)


def _every(step: int, columns: Sequence[Any]) -> list[np.ndarray]:
    return [np.ascontiguousarray(column[::step]) for column in columns]


@attrs.frozen(eq=False)
class Likelihood:
    """Call it with a species tree and a recombination rate for the log-likelihood."""

    name: str
    sequence: GenealogySequence
    support: Support
    parts: Sequence[_Genealogies | _Distances]
    stretches: Stretches
    """The one behind each term."""
    weights: np.ndarray

    @classmethod
    def of(cls, sequence: GenealogySequence, name: str = "full") -> Likelihood:
        if name not in LIKELIHOODS:
            raise CoalfitError(f'There is no likelihood "{name}". {suggestion(name, LIKELIHOODS)}')
        sequence.require_binary()
        trees, topologies = sequence.distances("tree"), sequence.distances("topology")
        layout = {
            "full": [(trees, TREE)],
            "tree": [(trees, TREE)],
            "topology": [(topologies, TOPOLOGY)],
            "combined": [(trees, TREE), (topologies, TOPOLOGY)],
            "topology-path": [(trees, TOPOLOGY)],
        }[name]
        parts: list[_Genealogies | _Distances] = [_Distances.of(*own) for own in layout]
        if name == "full":
            # A genealogy after a mask is not a fresh draw, so the likelihood is conditional on it.
            opens = np.diff(trees.track, prepend=-1) > 0
            moves = find_moves(sequence.trees, trees.tree, ~trees.censored)
            parts = [_Genealogies(Path(trees.tree, trees.length, opens, moves))]
        stretches = Stretches(*map(np.concatenate, zip(*(own for own, _ in layout), strict=True)))
        weights = sequence.weights(stretches)
        return cls(name, sequence, Support.of(sequence), parts, stretches, weights)

    def __call__(self, species_tree: SpeciesTree, recombination_rate: float) -> float:
        """−inf where the species tree cannot hold every genealogy."""
        if not 0 < recombination_rate < math.inf:
            raise CoalfitError(f"The recombination rate is {recombination_rate}. Give one above 0.")
        species = species_tree.arrays(self.sequence.samples)
        if self.support.misfit(species):
            return -math.inf
        return float(self.weights @ self.terms(species, recombination_rate))

    def terms(self, species: Species, rate: float) -> np.ndarray:
        """Before their weights, for a species tree that holds the genealogies."""
        terms = [part.terms(self.sequence.trees, species, rate) for part in self.parts]
        return terms[0] if len(terms) == 1 else np.concatenate(terms)

    def thinned(self, most: int) -> Likelihood:
        """The likelihood of evenly spaced stretches, about this many at most."""
        step = math.ceil(len(self.weights) / most)
        sizes = [
            len(own.path.tree if isinstance(own, _Genealogies) else own.tree) for own in self.parts
        ]
        kept = np.concatenate([np.arange(size) % step == 0 for size in sizes])
        return attrs.evolve(
            self,
            parts=[part.thinned(step) for part in self.parts],
            stretches=Stretches(*(column[kept] for column in self.stretches)),
            weights=self.weights[kept],
        )

    @property
    def path(self) -> Path:
        """That of the full likelihood."""
        assert isinstance(self.parts[0], _Genealogies)
        return self.parts[0].path

    @property
    def moves(self) -> Moves | None:
        """What turns each genealogy into the next, where that is used."""
        return self.parts[0].path.moves if isinstance(self.parts[0], _Genealogies) else None
