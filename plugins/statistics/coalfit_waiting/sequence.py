"""Genealogies along a genome, with the distances between their changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data import Design
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Sample
from coalfit_waiting.kernels.local_trees import RECOMBINATION, TOPOLOGY, TREE, Trees

CENSORED = -1
EVENTS = {"recombination": RECOMBINATION, "tree": TREE, "topology": TOPOLOGY}


class Track(NamedTuple):
    """One unlinked locus, in one posterior sample of its genealogies."""

    contig: str
    weight: float
    """1 over the number of posterior samples."""


class Stretches(NamedTuple):
    """Stretches of genome in order, a column each."""

    track: np.ndarray
    left: np.ndarray
    right: np.ndarray
    length: np.ndarray
    """In bases. Under a map, each base counts by its rate over the mean rate."""
    tree: np.ndarray
    """The row of the genealogy at the left end."""
    ending: np.ndarray
    """The event at the right end, or `CENSORED` where the sequence ends or a mask begins."""

    @property
    def censored(self) -> np.ndarray:
        return self.ending == CENSORED

    def until(self, event: int) -> Stretches:
        """These stretches, joined across all lesser events."""
        ends = self.censored | (self.ending >= event)
        if ends.all():
            return self
        last = np.flatnonzero(ends)
        first = np.r_[0, last[:-1] + 1]
        length = np.add.reduceat(self.length, first)
        return Stretches(
            self.track[first],
            self.left[first],
            self.right[last],
            length,
            self.tree[first],
            self.ending[last],
        )


@attrs.frozen(eq=False)
class GenealogySequence:
    """The genealogies of all loci. Their tips follow the order of `samples`."""

    trees: Trees
    stretches: Stretches
    tracks: Sequence[Track]
    samples: Sequence[Sample]
    """The tips by population and age."""
    records_recombination: bool
    """Whether the recombinations that change no genealogy are known too."""
    tally: Mapping[str, int]
    mean_rate: float | None = None
    """That of the recombination map over the stretches, if there is one."""
    shares_map: bool = False
    """Whether a map that names no contig served several."""

    def distances(self, event: str = "tree") -> Stretches:
        """The stretches up to each "recombination", "tree" change or "topology" change."""
        if event not in EVENTS:
            raise CoalfitError(f'There is no event "{event}". {suggestion(event, EVENTS)}')
        if event == "recombination" and not self.records_recombination:
            raise CoalfitError(
                "These tree sequences do not record the recombinations that change no genealogy. "
                "Simulate them with record_full_arg=True, or leave recombinations out."
            )
        return self.stretches.until(EVENTS[event])

    def weights(self, stretches: Stretches) -> np.ndarray:
        """What each stretch counts for, as posterior samples average."""
        return np.array([track.weight for track in self.tracks])[stretches.track]

    def branch_lengths(self, rows: np.ndarray) -> np.ndarray:
        """The total of each of these genealogies, in generations."""
        ages = sum(sample.haplotypes * (sample.age or 0) for sample in self.samples)
        return (self.trees.times.sum(axis=1) + self.trees.times[:, -1] - ages)[rows]

    def place(self, stretches: Stretches, index: int) -> str:
        """Where a stretch starts, for messages."""
        contig = self.tracks[stretches.track[index]].contig
        return f"position {stretches.left[index]:,.0f} of {contig}"

    def require_binary(self) -> None:
        """Refuse polytomies, to which the coalescent gives no probability."""
        if (found := self.trees.polytomous[self.stretches.tree]).any():
            raise CoalfitError(
                f"The genealogy at {self.place(self.stretches, int(found.argmax()))} has a "
                f"polytomy, as {found.mean():.0%} of them do. The model needs the time of every "
                "coalescence. Use an ARG sampler that gives binary trees, or --exclude the "
                "positions if they are few."
            )

    @property
    def design(self) -> Design:
        """Each unmasked run is a locus, so that simulations are censored as the data are."""
        runs = self.stretches.until(TOPOLOGY + 1)
        first_tracks: dict[str, int] = {}
        for index, track in enumerate(self.tracks):
            first_tracks.setdefault(track.contig, index)
        lengths = np.ceil(runs.right - runs.left)[np.isin(runs.track, [*first_tracks.values()])]
        samples = [attrs.evolve(sample, age=sample.age or None) for sample in self.samples]
        return Design(samples, lengths.astype(int).tolist())
