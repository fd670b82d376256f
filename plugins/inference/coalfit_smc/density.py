"""Finds long runs of homozygosity, and stretches and scaffolds with too many or too few SNPs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalfit.data import intervals
from coalfit_smc.evidence import SequenceEvidence
from coalfit_smc.observation import Observation, Sequenced
from coalfit_transitions.tracks import BLOCK, SEGMENT

RUN_DIFFERENCES = 500
"""A long run of homozygosity is one in which this many would be usual."""
_RUN_DENSITY = 0.05
_LEAST_EXCESS = 2.5
_LEAST_SCAFFOLD_WINDOWS = 8
_LEAST_SCAFFOLD_FACTOR = 1.5


class Stretch(NamedTuple):
    pair: str
    place: str
    bases: int
    density: float
    """Relative to the genome's."""


class Density(NamedTuple):
    windows: np.ndarray
    """Differences per called base along the genome, over all pairs; NaN where few are called."""
    mean: float
    usable: float
    """The share of the callable bases at which a pair can be compared."""
    runs: Sequence[Stretch]
    run_share: float
    dense: Sequence[Stretch]
    dense_share: float
    """Of all differences."""
    scaffolds: Sequence[Stretch]
    scaffold_share: float


def survey_density(observation: Observation) -> dict[str, Density]:
    """For each population."""
    sequences, found = observation.sequences, {}
    for name, pairs in sequences.paired.comparisons[: len(observation.ages)] if sequences else ():
        evidence = observation.evidence[name]
        assert isinstance(evidence, SequenceEvidence)
        assert sequences
        called, differences = np.zeros((2, len(pairs), len(sequences.layout.start)))
        for group, tracks in zip(sequences.groups, evidence.groups, strict=True):
            for pair, symbols in enumerate(tracks.symbols):
                called[pair, group.segments] = (symbols & 1).sum(axis=1)
                differences[pair, group.segments] = (symbols >> 1).sum(axis=1)
        found[name] = _survey(sequences, list(map(str, pairs)), called, differences)
    return found


def _survey(
    sequences: Sequenced, pairs: Sequence[str], called: np.ndarray, differences: np.ndarray
) -> Density:
    """`called` counts steps. Both it and `differences` are [pair, segment]."""
    layout, genome = sequences.layout, sequences.paired.genome
    usual = differences.sum() / called.sum()
    starts = np.flatnonzero(
        (layout.start - layout.piece[:, 0]) // (SEGMENT * layout.step) % BLOCK == 0
    )
    stops = np.r_[layout.start[1:], 0][np.r_[starts[1:], len(layout.start)] - 1]
    fresh = layout.fresh[starts]
    stops = np.where(np.r_[fresh[1:], True], layout.piece[starts, 1], stops)
    expected, seen = (np.add.reduceat(own, starts, axis=1) for own in (called * usual, differences))

    def stretches(
        pair: str, marked: np.ndarray, expected: np.ndarray, seen: np.ndarray, least: float
    ) -> list[Stretch]:
        begins = marked & (fresh | ~np.roll(marked, 1))
        ends = marked & np.roll(fresh | ~marked, -1)
        found = []
        for first, last in zip(np.flatnonzero(begins), np.flatnonzero(ends) + 1, strict=True):
            if (total := expected[first:last].sum()) > least:
                place = genome.describe(layout.start[starts[first]], stops[last - 1])
                found.append(
                    Stretch(
                        pair,
                        place,
                        round(total / usual * layout.step),
                        seen[first:last].sum() / total,
                    )
                )
        return sorted(found, key=lambda stretch: -stretch.bases)

    runs = [
        run
        for pair, own, counts in zip(pairs, expected, seen, strict=True)
        for run in stretches(pair, counts <= _RUN_DENSITY * own, own, counts, RUN_DIFFERENCES)
    ]
    expected, seen = expected.mean(axis=0), seen.mean(axis=0)
    enough = expected >= 20
    relative = np.where(enough, seen / np.maximum(expected, 20), np.nan)
    # Genealogies alone spread the density, the more so where they are long, so it sets the bar.
    middle, upper = np.quantile(relative[enough], [0.5, 0.75]) if enough.any() else (1, 1)
    bar = max(middle, 0.5) * max((upper / max(middle, 0.05)) ** 6, _LEAST_EXCESS)
    dense = relative > bar + 3 * np.sqrt(bar / np.maximum(expected, 20))
    contig, outbred = genome.contig_at(layout.start[starts]), relative > 2 * _RUN_DENSITY
    scaffolds = [
        Stretch(
            "",
            genome.contigs[index],
            round(expected[contig == index].sum() / usual * layout.step),
            mean,
        )
        for index, mean in _odd_scaffolds(contig[outbred], relative[outbred])
    ]
    bases = called.sum() * layout.step
    return Density(
        relative * usual / layout.step,
        float(-np.log1p(-min(usual, 0.999)) if genome.block else usual) / layout.step,
        float(bases / len(pairs) / intervals.total_length(genome.callable)),
        sorted(runs, key=lambda run: -run.bases),
        sum(run.bases for run in runs) / bases,
        stretches("", dense, expected, seen, 0),
        seen[dense].sum() / seen.sum(),
        scaffolds,
        sum(scaffold.bases for scaffold in scaffolds) * len(pairs) / bases,
    )


def _odd_scaffolds(contig: np.ndarray, relative: np.ndarray) -> list[tuple[int, float]]:
    """Those whose mean density is far from the usual, given how it varies within scaffolds."""
    counts = np.bincount(contig)
    means = np.bincount(contig, relative) / np.maximum(counts, 1)
    judged = counts[contig] >= _LEAST_SCAFFOLD_WINDOWS
    if len(set(contig[judged])) < 2:
        return []
    residuals = (relative / np.maximum(means[contig], 1e-9) - 1)[judged]
    correlation = np.clip(
        residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-9), 0, 0.95
    )
    errors = residuals.std() * np.sqrt(
        (1 + correlation) / (1 - correlation) / np.maximum(counts, 1)
    )
    away = np.abs(np.log(np.maximum(means, 1e-3) / max(np.median(means[contig]), 1e-3)))
    odd = (counts >= _LEAST_SCAFFOLD_WINDOWS) & (
        away > np.maximum(np.log(_LEAST_SCAFFOLD_FACTOR), 5 * errors)
    )
    return [(int(index), float(means[index])) for index in np.flatnonzero(odd)]
