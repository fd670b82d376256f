"""Observed against expected distances under the fitted species tree."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from coalfit.model import Draw
from coalfit_waiting.expectations import event_lengths
from coalfit_waiting.sequence import EVENTS, GenealogySequence
from coalfit_waiting.species_tree import SpeciesTree

_MOST_CLASSES, _EVENTS_IN_CLASS = 10, 30
_NOTABLE_RATIO, _NOTABLE_DEVIATIONS = 1.05, 4


class Comparison(NamedTuple):
    """One kind of event, by classes of genealogies from the longest expected distance down.

    Censored stretches add bases and no event, so bases over events is a fair mean distance.
    """

    event: str
    bases: np.ndarray
    observed: np.ndarray
    expected: np.ndarray

    def misfits(self, variance_factor: float) -> bool:
        """Whether the total or a class is off by more than chance, and by enough to matter."""
        observed, expected = (np.r_[own, own.sum()] for own in (self.observed, self.expected))
        deviations = 2 * np.abs(np.sqrt(observed) - np.sqrt(expected)) / math.sqrt(variance_factor)
        far = np.maximum(observed, expected) > _NOTABLE_RATIO * np.minimum(observed, expected)
        return bool((far & (deviations > _NOTABLE_DEVIATIONS)).any())


def compare_distances(sequence: GenealogySequence, history: Draw) -> list[Comparison]:
    """Each tree counts at its own rate, so topology changes have no bias from the first."""
    stretches, species_tree = sequence.stretches, SpeciesTree.from_demes(history.graph)
    weights, comparisons = sequence.weights(stretches), []
    for event in list(EVENTS)[not sequence.records_recombination :]:
        lengths = event_lengths(species_tree, sequence, stretches.tree, event)
        bases, observed = weights * stretches.length, weights * (stretches.ending >= EVENTS[event])
        count = int(np.clip(observed.sum() // _EVENTS_IN_CLASS, 1, _MOST_CLASSES))
        classes = np.searchsorted(np.quantile(lengths, np.arange(1, count) / count), lengths)
        expected = history.recombination_rate * lengths * bases
        sums = (np.bincount(classes, own, count) for own in (bases, observed, expected))
        comparisons.append(Comparison(event, *sums))
    return comparisons
