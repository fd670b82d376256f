"""Small inputs, for the checks and for plugins' own tests."""

from __future__ import annotations

import functools

import demes
import msprime

from coalfit.data import Genealogies, Region
from coalfit.model import Model
from coalfit.model.python_file import define_model

RATE = 1e-8
"""Of both mutation and recombination."""


def example_model() -> Model:
    """One deme, A, of constant size N, with both rates at 1e-8."""
    rates = {"mutation_rate": RATE, "recombination_rate": RATE}

    @define_model({"N": "loguniform(1000, 50000)", **rates})
    def constant(N: float) -> demes.Graph:
        return demes.Graph.fromdict(
            {"time_units": "generations", "demes": [{"name": "A", "epochs": [{"start_size": N}]}]}
        )

    return constant


@functools.cache
def example_genealogies(seed: int = 1, size: int = 10_000, length: int = 500_000) -> Genealogies:
    """Two diploids from A on two contigs, with mutations."""
    demography = msprime.Demography()
    demography.add_population(name="A", initial_size=size)
    ancestries = msprime.sim_ancestry(
        2,
        demography=demography,
        sequence_length=length,
        recombination_rate=RATE,
        num_replicates=2,
        random_seed=seed,
    )
    return Genealogies(
        tuple(
            Region(f"chr{number}", (msprime.sim_mutations(ts, RATE, random_seed=seed + number),))
            for number, ts in enumerate(ancestries, start=1)
        )
    )
