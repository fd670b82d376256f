"""One data set from msprime."""

import itertools
from collections.abc import Iterator

import demes
import msprime
import numpy as np
import tskit

from coalfit.data import Design, Genealogies, Region
from coalfit.errors import CoalfitError
from coalfit.model import Draw
from coalfit.model.features import refuse_features
from coalfit.model.selfing import selfing_rates
from coalfit.toolkit.epochs import epoch_table


def demography_of(graph: demes.Graph) -> msprime.Demography:
    """msprime's form of a graph, unless it would change the graph's meaning."""
    refuse_features(graph, "msprime")
    for pulse in graph.pulses:
        if pulse.time == graph[pulse.dest].start_time:
            raise CoalfitError(
                f'msprime cannot do a pulse into "{pulse.dest}" at the moment that it starts. '
                "List the pulse's source among the deme's ancestors."
            )
    return msprime.Demography.from_demes(graph)


def simulate_genealogies(draw: Draw, design: Design, rng: np.random.Generator) -> Genealogies:
    """A mutated tree sequence for each locus."""
    rates = draw.locus_mutation_rates(design, rng)
    regions: list[Region] = []
    for ts, rate in zip(_ancestries(draw, design, rng), rates, strict=True):
        if rate:
            ts = msprime.sim_mutations(
                ts, rate, discrete_genome=False, random_seed=_seed(rng), record_provenance=False
            )
        regions.append(Region(f"locus{len(regions) + 1}", (ts,)))
    return Genealogies(tuple(regions), design)


def _ancestries(
    draw: Draw, design: Design, rng: np.random.Generator
) -> Iterator[tskit.TreeSequence]:
    placements = draw.place(design)
    epoch_table(draw.graph, placements)  # msprime may never return if lineages cannot meet.
    # Under selfing each haplotype stands for an individual of its own.
    selfs = any(selfing_rates(draw.graph))
    draw = draw.outcrossing()
    demography = demography_of(draw.graph)
    samples = [
        msprime.SampleSet(count, placement.deme, placement.age, ploidy)
        for placement in placements
        for count, ploidy in zip(
            (0, placement.haplotypes) if selfs else divmod(placement.haplotypes, 2),
            (2, 1),
            strict=True,
        )
        if count
    ]
    for length, alike in itertools.groupby(design.lengths):
        yield from msprime.sim_ancestry(
            samples,
            demography=demography,
            ploidy=2,  # This sets the time scale: sizes count diploids.
            sequence_length=length,
            recombination_rate=draw.recombination_rate * design.spread,
            num_replicates=len(list(alike)),
            random_seed=_seed(rng),
            record_provenance=False,
        )


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(1, 2**32))
