"""New spectra from stored ones: added up, of fewer samples, folded, or in pairs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from coalfit.data import Design, Summary
from coalfit.data.doubts import RAREST_COPIES
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import UNNAMED, Sample, Selection
from coalfit.options import settings_of, take
from coalfit_sfs.spectra import Counts, groups_of, summarise
from coalfit_sfs.statistic import Sfs


def numbered_name(index: int) -> str:
    """The name of a population that its file does not name."""
    return f"pop{index}"


def is_unnamed(design: Design) -> bool:
    """Whether its populations have only the numbers that they had in a file."""
    return all(re.fullmatch(rf"pop\d+|{UNNAMED}", name) for name in design.populations)


def added_up(parts: Sequence[Summary], source: str) -> Summary:
    """Parts of one genome, such as its chromosomes. Each gives its blocks, or else is one."""
    first, tally = parts[0], Counter[str]()
    if len(parts) == 1:
        return first
    for part in parts:
        alike = {**part.settings, "blocks": 0} == {**first.settings, "blocks": 0}
        if not alike or part.design != first.design or part.cells is not None:
            raise CoalfitError(
                f"The spectra of {source} differ in their samples or settings, or are too large "
                "to add up. Count parts of one genome with the same --haplotypes and flags."
            )
        tally.update(part.tally)
    tally[RAREST_COPIES] = min(part.tally.get(RAREST_COPIES, 0) for part in parts)
    blocks = sparse.vstack(list(map(_blocks_of, parts)), format="csr")
    return attrs.evolve(
        first,
        values=np.sum([part.values for part in parts], axis=0),
        settings={**first.settings, "blocks": blocks.shape[0]},
        tally=+tally,
        blocks=blocks,
    )


def _blocks_of(summary: Summary) -> sparse.csr_array:
    whole = summary.values.reshape(1, -1)
    return sparse.csr_array(whole) if summary.blocks is None else summary.blocks


def select(summary: Summary, selection: Selection, source: str) -> Summary:
    """The spectrum of the selected populations, projected to their sizes, and with its length."""
    wanted, length = selection.haplotypes, selection.sequence_length
    if selection != Selection(haplotypes=wanted, sequence_length=length):
        raise CoalfitError(
            f"{source} is already a spectrum. Of the flags that select data, only --haplotypes "
            "and --sequence-length apply to it."
        )
    statistic = take(Sfs, summary.settings)
    if length:
        counted = summary.values.sum() / len(
            groups_of(len(summary.design.samples), statistic.pairwise)
        )
        if abs(length / counted - 1) > 0.01 if statistic.monomorphic else length < counted:
            raise CoalfitError(
                f"--sequence-length {length:,} disagrees with {source}, which counts "
                f"{counted:,.0f} {'bases' if statistic.monomorphic else 'sites'}. Correct it."
            )
        length, statistic = (
            None if statistic.monomorphic else length,
            attrs.evolve(statistic, monomorphic=True),
        )
    if wanted:
        summary = _named(summary, wanted, source)
        statistic = attrs.evolve(statistic, pairwise=statistic.pairwise and len(wanted) > 2)
    return recount(summary, statistic, _matched(summary.design, wanted or (), source), length)


def _named(summary: Summary, wanted: Sequence[Sample], source: str) -> Summary:
    """The summary with the wanted names, in order, if it has none of its own or one population."""
    samples = summary.design.samples
    lone = len(samples) == 1 and wanted[0].population != UNNAMED
    known = {sample.population for sample in wanted} <= set(summary.design.populations)
    if known or not (is_unnamed(summary.design) or lone):
        return summary
    if len(wanted) != len(samples):
        raise CoalfitError(
            f"{source} has {len(samples)} populations. List as many in --haplotypes, in its order."
        )
    named = [attrs.evolve(s, population=w.population) for s, w in zip(samples, wanted, strict=True)]
    design = attrs.evolve(summary.design, samples=named)
    axes = (
        summary.axes
        if summary.settings["pairwise"]
        else dict(zip(design.populations, summary.axes.values(), strict=True))
    )
    return attrs.evolve(summary, design=design, axes=axes)


def _matched(design: Design, wanted: Sequence[Sample], source: str) -> list[Sample]:
    available = {sample.population.casefold(): sample for sample in design.samples}
    if len(design.samples) == 1:
        available[UNNAMED] = design.samples[0]
    selected = []
    for sample in wanted:
        if not (own := available.get(sample.population.casefold())):
            advice = suggestion(sample.population, design.populations)
            raise CoalfitError(f'{source} has no population "{sample.population}". {advice}')
        if sample.haplotypes > own.haplotypes:
            raise CoalfitError(
                f"--haplotypes {sample}: {source} has the samples {design.samples}. Check the "
                "order of the populations, and ask for that many or fewer."
            )
        selected.append(
            Sample(own.population, sample.haplotypes, own.age if sample.age is None else sample.age)
        )
    return selected


def recount(
    summary: Summary, statistic: Sfs, samples: Sequence[Sample] = (), length: int | None = None
) -> Summary:
    """The spectrum with other settings or samples. A `length` is shared out by variable sites."""
    stored, settings = summary.design, summary.settings
    design = attrs.evolve(stored, samples=samples or stored.samples)
    if design == stored and settings_of(statistic).items() <= settings.items():
        return summary
    order = [stored.populations.index(name) for name in design.populations]
    same_cells = design.haplotypes.tolist() == stored.haplotypes[order].tolist()
    same_cells &= len(order) == len(stored.samples) and statistic.pairwise == settings["pairwise"]
    if settings.get("masked") and not same_cells:
        raise CoalfitError(
            "This spectrum has masked cells, so it cannot be projected or split into pairs. Use "
            "it whole, or start from an unmasked one."
        )
    listed = _blocks_of(summary if statistic.blocks else attrs.evolve(summary, blocks=None)).tocoo()
    (block, column), weights, count = listed.coords, listed.data, listed.shape[0]
    if summary.cells is None:
        places = np.array(np.unravel_index(column, summary.values.shape))
    else:
        places = summary.cells[column].T

    groups, stored_groups = [], groups_of(len(stored.samples), settings["pairwise"])
    for own in groups_of(len(order), statistic.pairwise):
        axes = [order[p] for p in own]
        number, members = next((n, m) for n, m in enumerate(stored_groups) if set(axes) <= set(m))
        rows = places[0] == number if settings["pairwise"] else slice(None)
        copies = places[-len(members) :][[members.index(axis) for axis in axes]][:, rows]
        called = np.broadcast_to(stored.haplotypes[axes, None], copies.shape)
        projects = (stored.haplotypes[axes] != design.haplotypes[own]).any()
        offsets = np.searchsorted(block[rows], np.arange(count + 1))
        bases = np.bincount(block[rows], weights[rows], count)
        bases = bases * length / bases.sum() if length else bases
        groups.append(Counts(copies, called if projects else None, weights[rows], offsets, bases))
    made = summarise(
        groups,
        design,
        statistic,
        bool(length or settings.get("shared_length")),
        tally=summary.tally,
        notes=summary.notes,
    )
    if not settings.get("masked"):
        return made
    masked = np.array(settings["masked"])[:, order]
    if statistic.folded:
        masked = np.unique(np.r_[masked, design.haplotypes - masked], axis=0)
    return attrs.evolve(made, settings={**made.settings, "masked": masked.tolist()})
