"""What is suspicious about the data, and what stands in each method's way."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit.data.doubts import RAREST_COPIES, SHORT_LOCI, doubts
from coalfit.data.lengths import stated_loci
from coalfit.data.screening import RAD_REMEDY, frequency_fault
from coalfit.errors import listing
from coalfit.workflows.inspection.survey import Survey

MOST_MISSING = 0.8
EXCESS_HETEROZYGOSITY = -0.3
_FEWEST_SITES = 100
_LEAST_BASES_TO_FOLLOW = 100_000


def suspicions(found: Survey) -> Iterator[str]:
    """The gravest first."""
    yield from found.faults
    name, tally = found.variants.source.name, found.tally
    if tally[RAREST_COPIES]:
        yield frequency_fault(name, tally[RAREST_COPIES])
    if not found.length and not found.faults and (reason := _reduced(found)):
        yield f"{name} holds reduced-representation data of no known length: {reason}. {RAD_REMEDY}"
    yield from doubts({what: count for what, count in tally.items() if what != RAREST_COPIES})
    if found.variable.sum() < _FEWEST_SITES:
        yield f"Only {found.variable.sum()} sites vary, which is too few for any fit."
    inbreeding = found.inbreeding
    if inbred := {name: f for name, f in inbreeding.populations.items() if f.clearly_positive}:
        where = listing(f"{population} ({f.estimate:.2f})" for population, f in inbred.items())
        yield (
            f"F is clearly positive in {where}. Selfing, populations lumped together, and "
            "heterozygotes missed at low depth or through allele dropout all raise it."
        )
    coefficients = inbreeding.individuals.items()
    if mixed := [n for n, f in coefficients if f.estimate + 3 * f.error < EXCESS_HETEROZYGOSITY]:
        yield (
            f"Far too heterozygous for their populations: {listing(mixed)}. They may be hybrids, "
            "contaminated, or of another ploidy."
        )
    if (poor := found.missing > MOST_MISSING).any():
        names = listing(np.array(found.variants.individuals)[poor].tolist())
        yield f"Over {MOST_MISSING:.0%} of the calls are missing in {names}."
    ploidies, populations = found.variants.source.ploidies, found.variants.populations
    if mixed := [p for p, own in populations.items() if len({ploidies[n] for n in own}) > 1]:
        yield f"Several ploidies are lumped in {listing(mixed)}. Give each its own population."


def _reduced(found: Survey) -> str:
    return found.screen.looks_reduced(found.tally) if found.screen.variable_only else ""


def verdict(found: Survey, reads: str | None) -> tuple[str, str]:
    """Yes, partly or no, and why, for a method that declares what it `reads`."""
    tally, rarest = found.tally, found.tally[RAREST_COPIES]
    if reads == "genealogies":
        return ("yes", "") if found.has_genealogies else ("no", "It needs genealogies.")
    if reads not in ("spectrum", "loci", "contigs"):
        return "unknown", "It does not say what it reads."
    if found.faults:
        return "no", "See the first warning."
    if not found.variable.any():
        return "no", "No site varies."
    if rarest > 1 + (reads == "spectrum"):
        return "no", "Rare alleles were filtered out."
    if reads == "spectrum":
        needs = ["--ignore-singletons"] * bool(rarest)
        needs += ["a callable length, or --monomorphic false"] * (not found.length)
        return ("partly", f"It needs {' and '.join(needs)}.") if needs else ("yes", "")
    reduced = tally[SHORT_LOCI] or stated_loci(found.variants)
    unlocated = not found.screen.located and not stated_loci(found.variants)
    if reads == "contigs" and (reduced or (unlocated and _reduced(found))):
        return "no", "It needs long stretches of genome, and these are short loci."
    if unlocated and _reduced(found):
        return "no", "It needs --loci N --locus-length BASES, or the loci themselves."
    if unlocated:
        return "no", "It needs --callable or --assume-callable."
    if reads == "contigs" and (found.length or 0) < _LEAST_BASES_TO_FOLLOW:
        return "no", f"It needs long stretches of genome, and there are {found.length:,} bases."
    if reads == "loci" and not reduced and (found.length or 0) < 20_000:
        return "no", f"It needs many loci, and there are {found.length:,} bases."
    return "yes", ""
