"""The options that commands share, each defined once."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from typing import Any

import attrs

from coalfit.options import boolean, choice, integer, number, option

UNNAMED = "all"
"""The population that holds every sample when there is no map."""

MAX_HAPLOTYPES = 20_000
MAX_LOCI = 10_000_000
MAX_LOCUS_LENGTH = 2_000_000_000
DEFAULT_LOCUS_LENGTH = 1000


@attrs.frozen
class Sample:
    """Haplotypes from one population. Without an age, the model says when they lived."""

    population: str
    haplotypes: int
    age: float | None = None

    def __str__(self) -> str:
        age = "" if self.age is None else f"@{self.age:.10g}"
        return f"{self.population}={self.haplotypes}{age}"


class Samples(tuple[Sample, ...]):
    """One sample per population, written as `A=2,B=4@1500`."""

    def __str__(self) -> str:
        return ",".join(map(str, self))


def parse_samples(value: Any) -> Samples:
    """Parse `A=2,B=4@1500`, a mapping of names to counts, or a count for the only population."""
    if isinstance(value, Mapping):
        value = ",".join(f"{name}={count}" for name, count in value.items())
    samples = []
    for item in str(value).split(","):
        match = re.fullmatch(r"\s*(?:(.+?)\s*=)?\s*(\d+)\s*(?:@\s*([\d.eE+-]+))?\s*", item)
        if not match:
            raise ValueError("write it as A=2,B=4, or A=2@1500 for a sample 1,500 generations old.")
        age = None if match[3] is None else float(match[3])
        if age is not None and not 0 <= age < math.inf:
            raise ValueError("an age is a number of generations, 0 or more.")
        samples.append(Sample(match[1] or UNNAMED, integer(1)(match[2]), age))
    if len({sample.population.casefold() for sample in samples}) < len(samples):
        raise ValueError("name each population once, as in A=2,B=4.")
    integer(2, MAX_HAPLOTYPES)(sum(sample.haplotypes for sample in samples))
    return Samples(samples)


def parse_loci(value: Any) -> int | str:
    """A number of loci, or the path of a BED file that lists them."""
    if re.fullmatch(r"[-+\d.,_e]+", str(value)):
        return integer(1, MAX_LOCI)(value)
    return os.fspath(value)


def parse_rate(value: Any) -> str:
    """A number or a prior, kept as text for the model to read."""
    return str(value)


@attrs.frozen(kw_only=True)
class DesignOptions:
    """Without data these specify a design; with data they select from them."""

    haplotypes: Samples | None = option(
        None,
        "Haplotypes per population, as A=2,B=4. A=2@1500 gives an age in generations.",
        parse_samples,
        metavar="A=2,B=4",
    )
    loci: int | str | None = option(
        None, "The number of loci, or a BED file with a row for each.", parse_loci, metavar="N|BED"
    )
    locus_length: int | None = option(
        None,
        f"Callable bases in each locus (default: {DEFAULT_LOCUS_LENGTH}).",
        integer(1, MAX_LOCUS_LENGTH),
        metavar="BASES",
    )


@attrs.frozen(kw_only=True)
class Selection(DesignOptions):
    """Which samples and positions of the data to use."""

    popmap: str | None = option(None, "A table of samples and their populations.", metavar="FILE")
    skip_absent_samples: bool = option(False, "Let the map list samples not in the data.", boolean)
    callable: tuple[str, ...] = option(
        (), "Where genotypes could be called. Several files add up.", metavar="BED", repeat=True
    )
    exclude: tuple[str, ...] = option(
        (), "Positions to leave out: a BED, or a list of contigs.", metavar="BED", repeat=True
    )
    assume_callable: bool = option(
        False, "Take every position of each contig that has records as callable.", boolean
    )
    sequence_length: int | None = option(
        None,
        "The number of callable bases behind the data, for a spectrum.",
        integer(1),
        metavar="BASES",
    )
    region: tuple[str, ...] = option(
        (), "Use only this contig or range (1-based).", metavar="CHR[:START-END]", repeat=True
    )
    all_contigs: bool = option(False, "Keep sex chromosomes and organelles.", boolean)
    assume_complete: bool = option(
        False, "Accept sites that look thinned, or filtered by allele frequency.", boolean
    )
    copies: str = option(
        "auto",
        "Haplotypes to use from each individual: one, all, or one where they are inbred (auto).",
        choice("auto", "one", "all"),
        metavar="auto|one|all",
    )
    pseudo_haploid: tuple[str, ...] = option(
        (), "A sample or population whose calls are one read each.", metavar="NAME", repeat=True
    )
    transversions_only: float | None = option(
        None,
        "Drop a VCF's transitions. Give the undamaged Ts/Tv ratio, to scale the rate.",
        number(0.1, 100),
        metavar="TS/TV",
    )
    exclude_cpg: str | None = option(
        None, "Leave out both bases of each CpG in this reference genome.", metavar="FASTA"
    )
    locus_gap: int = option(10_000, "The least distance between loci.", integer(0), metavar="BASES")
    max_locus_span: int | None = option(
        None,
        "The most bases that a locus may span, gaps included (default: twice its length).",
        integer(1),
        metavar="BASES",
    )


@attrs.frozen(kw_only=True)
class Rates:
    """Rates per base and generation. Each overrides the model's own."""

    mutation_rate: str | None = option(
        None, "Mutations per base per generation.", parse_rate, metavar="RATE|PRIOR"
    )
    recombination_rate: str | None = option(
        None, "Crossovers per base per generation.", parse_rate, metavar="RATE|PRIOR"
    )
    selfing_rate: str | None = option(
        None, "The share of offspring from selfing, in every deme.", parse_rate, metavar="SHARE"
    )
    rate_variation: str | None = option(
        None,
        "The coefficient of variation of the mutation rate between loci.",
        parse_rate,
        metavar="CV|PRIOR",
    )
    generation_time: str | None = option(
        None, "Years per generation, for reports.", parse_rate, metavar="YEARS"
    )


def parse_scheduler(value: Any) -> str:
    """An address, the path of a scheduler file, or a Dask cluster."""
    address = os.fspath(getattr(value, "scheduler_address", value)).strip()
    if not re.fullmatch(r"(\w+://)?\S+:\d+/?|.+\.json|inproc://.+", address):
        raise ValueError("give an address such as tcp://10.0.0.5:8786, or a .json scheduler file.")
    return address.rstrip("/")


@attrs.frozen(kw_only=True)
class Execution:
    """How to run. Of these, only the seed changes a result."""

    seed: int | None = option(
        None, "Seed of all random numbers (default: new, and recorded).", integer(0), metavar="N"
    )
    jobs: int | None = option(
        None, "Workers (default: the cores available).", integer(1, 1024), metavar="N"
    )
    scheduler: str | None = option(
        None, "Run on this Dask cluster's workers.", parse_scheduler, metavar="ADDRESS|FILE"
    )
    quiet: bool = option(False, "Show no progress or notes.", boolean)
    force: bool = option(False, "Replace the output of a different command.", boolean)


@attrs.frozen(kw_only=True)
class Output:
    """Where results go."""

    output: str | None = option(None, "Where to write the result.", metavar="PATH", short="-o")


@attrs.frozen(kw_only=True)
class Models:
    """The histories to fit or compare."""

    model: tuple[Any, ...] = option(
        (),
        "A model file, stdpopsim:SPECIES/ID or FILE.py:NAME. NAME=... renames it.",
        lambda model: model,
        metavar="MODEL",
        repeat=True,
    )


def parse_assignments(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    items = [item.partition("=") for item in re.split(r",(?=\s*[\w$@]+\s*=)", value)]
    if not all(name.strip() and text.strip() for name, _, text in items):
        raise ValueError("write it as NAME=VALUE.")
    return {name.strip(): text.strip() for name, _, text in items}


@attrs.frozen(kw_only=True)
class Assignments:
    """Values for some of a model's parameters."""

    set: tuple[dict[str, Any], ...] = option(
        (), "Fix a parameter.", parse_assignments, metavar="NAME=VALUE", repeat=True
    )


@attrs.frozen(kw_only=True)
class SimulatorChoice:
    """The simulator, with its options as `NAME:key=value,...`."""

    simulator: str | None = option(
        None, "The simulator (default: the fastest that can do the job).", metavar="NAME"
    )


@attrs.frozen(kw_only=True)
class StatisticChoice:
    """The summary statistics, each with its options as `NAME:key=value,...`."""

    stat: tuple[str, ...] = option(
        (), "A summary statistic, as fdss or fdss:cap=50.", metavar="NAME", repeat=True
    )


SHARED = (
    Selection,
    Rates,
    Execution,
    Output,
    Models,
    Assignments,
    SimulatorChoice,
    StatisticChoice,
)
