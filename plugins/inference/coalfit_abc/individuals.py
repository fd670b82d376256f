"""The loci of one data set, or of one for each individual of a population."""

from __future__ import annotations

import contextlib

import attrs
import numpy as np

from coalfit.data import Loci, Variants
from coalfit.data.lengths import stated_loci
from coalfit.data.picking import TooFewCalls, pick_loci
from coalfit.data.subsets import take_loci, take_sites
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Sample, Samples

DEFAULT_MOST_LOCI = 10_000
"""The paper's largest design. Time grows with the loci, and power hardly does beyond this."""
LEAST_SHARED_VISIBLE = 0.95


def pick(variants: Variants, stand_ins: bool = False) -> Loci:
    loci = pick_loci(variants, stand_ins)
    chosen = variants.selection.loci and not stated_loci(variants)
    return loci if chosen else take_loci(loci, DEFAULT_MOST_LOCI)


def each_individual(variants: Variants, population: str) -> dict[str, Loci]:
    """A data set for each member of the population. All get the same design."""
    if population not in variants.populations:
        advice = suggestion(population, variants.populations)
        raise CoalfitError(f"--each {population}: no such population is selected. {advice}")
    members, place = variants.populations[population], list(variants.populations).index(population)
    ploidies = {variants.source.ploidies[member] for member in members}
    wanted = variants.selection.haplotypes
    size = wanted[place].haplotypes if wanted else min(ploidies)
    if len(ploidies) > 1 or size > min(ploidies):
        raise CoalfitError(
            f"--each {population} takes one individual at a time. Give them all one ploidy, and "
            f"ask for no more than {population}={min(ploidies)} in --haplotypes."
        )
    if size == len(variants.populations) == 1:
        raise CoalfitError(
            f"--each {population} leaves one haplotype at a time, as these individuals are haploid "
            "or inbred. Leave out --each or, if mating is random, give --copies all."
        )
    variants.samples([size] * len(variants.populations))  # They share a design, and so an age.
    if variants.source.states_callable:  # Its loci are made of bases that all of them have.
        return _in_one_pass(variants, population, size)
    with contextlib.suppress(TooFewCalls):
        together = _in_one_pass(variants, population, size)
        if together[members[0]].design.gaps.visible >= LEAST_SHARED_VISIBLE:
            return together
    return _in_separate_passes(variants, population)


def _in_one_pass(variants: Variants, population: str, size: int) -> dict[str, Loci]:
    """Each individual counts as a population, so a site that one of them lacks is lost to all."""
    members, place = variants.populations[population], list(variants.populations).index(population)
    wanted = variants.selection.haplotypes
    others = {name: own for name, own in variants.populations.items() if name != population}
    singles = {f"individual {number}": [member] for number, member in enumerate(members)}
    if wanted:
        alone = [Sample(name, size, wanted[place].age) for name in singles]
        wanted = Samples([*wanted[:place], *wanted[place + 1 :], *alone])
    selection = attrs.evolve(variants.selection, haplotypes=wanted)
    loci = pick(attrs.evolve(variants, populations=others | singles, selection=selection))

    data_sets = {}
    for number, member in enumerate(members):
        rows = list(range(len(others)))
        rows.insert(place, len(others) + number)
        samples = [loci.design.samples[row] for row in rows]
        samples[place] = attrs.evolve(samples[place], population=population)
        design = attrs.evolve(loci.design, samples=samples)
        copies = loci.counts[rows].sum(axis=0)
        varies = (copies > 0) & (copies < design.haplotypes.sum())
        own = attrs.evolve(loci, design=design, counts=loci.counts[rows], differs=None)
        data_sets[member] = take_sites(own, varies)
    return data_sets


def _in_separate_passes(variants: Variants, population: str) -> dict[str, Loci]:
    """Each loses its own sites, and then more at random until it has lost as many as any."""
    data_sets, selection = {}, variants.selection
    for member in variants.populations[population]:
        populations = {**variants.populations, population: [member]}
        loci = pick(attrs.evolve(variants, populations=populations, selection=selection))
        data_sets[member], selection = loci, attrs.evolve(selection, haplotypes=loci.design.samples)
    poorest = min((loci.design for loci in data_sets.values()), key=lambda d: d.gaps.visible)
    rng = np.random.default_rng(0)
    for member, loci in data_sets.items():
        kept = rng.random(len(loci.positions)) * loci.design.gaps.visible < poorest.gaps.visible
        data_sets[member] = attrs.evolve(take_sites(loci, kept), design=poorest)
    return data_sets
