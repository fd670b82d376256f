"""The summary that holds transition matrices, from each level of data."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from coalfit.data import Design, Genealogies, Loci, Summary
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit.options import option_fields, settings_of
from coalfit_transitions import DEFAULT_STATES
from coalfit_transitions.comparisons import (
    PairedGenome,
    refuse_first_coalescence,
    require_differences,
    step_for,
    typical_divergence,
)
from coalfit_transitions.from_loci import pairs_of_loci, refuse_inbred_loci, sequence_layout
from coalfit_transitions.from_trees import Lineages
from coalfit_transitions.hmm import Hmm, Sequences
from coalfit_transitions.time_grid import time_grid
from coalfit_transitions.tracks import Tracks

if TYPE_CHECKING:
    from coalfit_transitions import Transitions

LOCI_STATES = 12
"""Fewer states make simulations faster, and a learner needs no more."""
_USUAL_TIME = 5e-4
"""In mutations per base, as in humans. It scales the bins where there are no data."""

# Binding and computing come one after the other, and a VCF is worth reading only once.
_paired = functools.lru_cache(maxsize=1)(PairedGenome.of)


def chosen_settings(statistic: Transitions, source: Any) -> dict[str, Any]:
    """Values for the options that were left open."""
    if isinstance(source, Summary) and source.statistic == statistic.name:
        stored = {key: source.settings[key] for key in option_fields(type(statistic))}
        if statistic not in (type(statistic)(), attrs.evolve(statistic, **stored)):
            raise CoalfitError("The data are already a transition matrix. Leave out its options.")
        return stored
    on_loci = isinstance(source, Loci | Design)
    states = statistic.states or (LOCI_STATES if on_loci else DEFAULT_STATES)
    if isinstance(source, Genealogies):
        scale = statistic.time_scale or Lineages.of(source, statistic).mean_time()
        return {"states": states, "time_scale": float(f"{scale:.3g}")}
    refuse_first_coalescence(statistic)
    if on_loci and statistic.pairs not in ("auto", "within"):
        raise CoalfitError(
            "On loci, transitions compares the haplotypes within each diploid. Leave out pairs."
        )
    if isinstance(source, Design):
        scale = statistic.time_scale or _USUAL_TIME
    elif isinstance(source, Loci):
        pairs = [pair for own in pairs_of_loci(source.with_holes()).values() for pair in own]
        if source.holes is not None:
            refuse_inbred_loci(source)
            require_differences(pairs, "these loci")
        scale = statistic.time_scale or typical_divergence(pairs) / 2
    else:
        diversity = _paired_genome(statistic, source).diversity.values()
        scale = statistic.time_scale or max(own.typical for own in diversity) / 2
    scale = float(f"{scale:.2g}")
    step = statistic.bin_size or (None if isinstance(source, Summary) else step_for(2 * scale))
    if on_loci:
        sequence_layout(source if isinstance(source, Design) else source.design, step or 1)
    return {"states": states, "time_scale": scale, "bin_size": step}


def summarise(statistic: Transitions, data: Any) -> Summary:
    assert statistic.states, "bind the statistic first"
    assert statistic.time_scale
    if isinstance(data, Summary) and data.statistic == statistic.name:
        return data
    edges = time_grid(statistic.window, statistic.states, statistic.time_scale)
    summary = functools.partial(_summary, statistic.name, edges)
    if isinstance(data, Genealogies):
        from scipy.sparse import csr_array

        from coalfit.data.extents import left_out_of

        lineages = Lineages.of(data, statistic)
        counts = lineages.count_moves(edges)
        facts = {
            "time_units": lineages.time_units,
            "sets": list(map(len, lineages.sets.values())),
            "lineages": [len(sets[0]) for sets in lineages.sets.values()],
        } | ({"inferred": True} if lineages.are_inferred else {})
        whole = summary(
            list(lineages.sets), counts.sum(axis=0), settings_of(statistic) | facts, lineages.design
        )
        blocks = csr_array(counts.reshape(len(counts), -1))
        return attrs.evolve(whole, blocks=blocks, tally=left_out_of(data).tally)
    if isinstance(data, Loci):
        data = data.with_holes()
        layout = sequence_layout(data.design, statistic.bin_size or 1)
        tracks = {name: Tracks.of(layout, own) for name, own in pairs_of_loci(data).items()}
        design, tally, binary = data.design, data.tally, False
    else:
        paired = _paired_genome(statistic, data)
        _paired.cache_clear()
        layout = paired.layout(statistic.bin_size or 1)
        tracks = {own.name: paired.tracks(own, layout) for own in paired.comparisons}
        samples = [Sample(name, len(own.haplotypes)) for name, own in paired.samplings.items()]
        design, tally, binary = Design(samples, ()), paired.genome.tally, bool(paired.genome.block)
    # The fixed HMM has a constant size, and as many recombinations as mutations.
    hmm, fixed = (
        Hmm(edges, layout.step, binary),
        np.r_[[-math.log(statistic.time_scale)] * len(edges), 0, 0],
    )
    values = [
        Sequences.of(hmm, own).expected_moves(fixed, np.zeros(own.blocks, dtype=int))[0]
        for own in tracks.values()
    ]
    whole = summary(list(tracks), np.array(values), settings_of(statistic), design)
    return attrs.evolve(whole, tally=tally)


def is_exact(summary: Summary) -> bool:
    """Whether it was counted on genealogies."""
    return "time_units" in summary.settings


def smooth_features(values: np.ndarray) -> np.ndarray:
    """For each state, the logs of the time spent there and of the falls and rises that leave it."""
    sums = [part.sum(axis=-1) for part in (values, np.tril(values, -1), np.triu(values, 1))]
    return np.log(np.concatenate(sums, axis=-1) + 0.01).reshape(len(values), -1)


def _summary(
    name: str,
    edges: np.ndarray,
    labels: Sequence[str],
    values: np.ndarray,
    settings: dict,
    design: Design,
) -> Summary:
    times = [float(f"{edge:.12g}") for edge in edges]
    return Summary(name, values, {"lineages": labels, "from": times, "to": times}, settings, design)


def _paired_genome(statistic: Transitions, data: Any) -> PairedGenome:
    step = statistic.bin_size if isinstance(data, Summary) else None
    return _paired(data, attrs.evolve(statistic, states=None, time_scale=None, bin_size=step))
