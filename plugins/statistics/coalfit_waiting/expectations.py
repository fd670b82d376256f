"""The rates of events along a sequence of genealogies, and the distances that they imply."""

from __future__ import annotations

import math

import numpy as np

from coalfit.errors import CoalfitError
from coalfit_waiting.kernels.changes import change_lengths
from coalfit_waiting.sequence import GenealogySequence
from coalfit_waiting.species_tree import SpeciesTree
from coalfit_waiting.support import Support


def event_lengths(
    species_tree: SpeciesTree, sequence: GenealogySequence, rows: np.ndarray, event: str
) -> np.ndarray:
    """Each genealogy's total branch length, times the chance that a recombination is the event."""
    if event == "recombination":
        return sequence.branch_lengths(rows)
    sequence.require_binary()
    species = species_tree.arrays(sequence.samples)
    lengths = change_lengths(sequence.trees, rows, species, event == "topology")
    if np.isnan(lengths).any():
        Support.of(sequence).require_fit(species)
    return lengths


def mean_distances(lengths: np.ndarray, recombination_rate: float) -> np.ndarray:
    """1/(r·length), in bases: infinite where the event cannot happen."""
    if not 0 <= recombination_rate < math.inf:
        raise CoalfitError(f"The recombination rate is {recombination_rate}. Give 0 or more.")
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / (recombination_rate * lengths)


def expected_distances(
    species_tree: SpeciesTree,
    sequence: GenealogySequence,
    recombination_rate: float,
    event: str = "tree",
) -> np.ndarray:
    """The expectation of each of `sequence.distances(event)`, from its first genealogy.

    It is approximate for topology changes, as branch lengths change on the way to one.
    """
    lengths = event_lengths(species_tree, sequence, sequence.distances(event).tree, event)
    return mean_distances(lengths, recombination_rate)
