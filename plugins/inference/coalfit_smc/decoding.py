"""The posterior of each pair's coalescence time, along the genome."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from coalfit.errors import CoalfitError
from coalfit.report import Grid
from coalfit_smc.evidence import SequenceEvidence
from coalfit_smc.observation import Observation, Sequenced
from coalfit_transitions.chain import Chain
from coalfit_transitions.tracks import BLOCK, SEGMENT

if TYPE_CHECKING:
    from coalfit_smc.findings import CurveFit

MAX_ROWS = 10_000_000
HEADER = ("contig", "start", "end", "pair", "mean", "low", "high")


def window_steps(bases: int, sequences: Sequenced) -> int:
    """The power of two, up to a segment, that comes nearest."""
    steps = 2 ** int(
        np.clip(round(math.log2(bases / sequences.layout.step)), 0, math.log2(SEGMENT))
    )
    pairs = sum(len(comparison.pairs) for comparison in sequences.paired.comparisons)
    if (rows := pairs * len(sequences.layout.start) * SEGMENT // steps) > MAX_ROWS:
        raise CoalfitError(
            f"--decode {bases:,} would write {rows:,} rows, and the limit is {MAX_ROWS:,}. Use "
            "longer windows, a lower --max-pairs or a --region."
        )
    return steps


def decode(bases: int, observation: Observation, fits: Mapping[str, CurveFit]) -> Grid:
    """BED-like rows, with the posterior mean and 95% interval in generations."""
    sequences = observation.sequences
    rows: list[tuple] = []
    assert sequences
    layout, genome, steps = (
        sequences.layout,
        sequences.paired.genome,
        window_steps(bases, sequences),
    )
    for name, pairs in sequences.paired.comparisons:
        evidence, fit = observation.evidence[name], fits[name]
        assert isinstance(evidence, SequenceEvidence)
        for index, (group, packed) in enumerate(
            zip(sequences.groups, evidence.packed, strict=True)
        ):
            parameters = evidence.of_group(fit.top.parameters, index)[0]
            posteriors = packed.posteriors(parameters, steps)
            times = np.concatenate(
                [_summarise(own, evidence.edges, parameters) for own in posteriors]
            )
            times = np.round(fit.curve.age + times / fit.traits.clock[0], 1)
            starts = layout.start[group.segments, None] + np.arange(0, SEGMENT, steps) * layout.step
            ends = np.minimum(starts + steps * layout.step, layout.piece[group.segments, 1:])
            real = np.flatnonzero(starts < ends)
            real = real[np.argsort(starts.ravel()[real])]
            contig = genome.contig_at(starts.ravel()[real])
            places = [[genome.contigs[c] for c in contig]]
            places += [
                (own.ravel()[real] - genome.offsets[contig]).tolist() for own in (starts, ends)
            ]
            for number, pair in enumerate(pairs):
                own = times[number * packed.blocks * BLOCK * SEGMENT // steps + real]
                rows += zip(*places, [str(pair)] * len(real), *own.T.tolist(), strict=True)
    return Grid(HEADER, rows)


def _summarise(posterior: np.ndarray, edges: np.ndarray, parameters: np.ndarray) -> np.ndarray:
    """[window, mean or low or high]. Within a bin, times are spread evenly."""
    mean_time = Chain.of(edges, np.exp(parameters[: len(edges)])).mean_time
    widths, through = np.diff(edges, append=2 * mean_time[-1] - edges[-1]), posterior.cumsum(axis=1)
    columns = [posterior @ mean_time]
    for level in (0.025, 0.975):
        state = (through < level).sum(axis=1, keepdims=True)
        past, own = (np.take_along_axis(values, state, axis=1) for values in (through, posterior))
        columns.append((edges[state] + widths[state] * (1 - (past - level) / own))[:, 0])
    return np.column_stack(columns)
