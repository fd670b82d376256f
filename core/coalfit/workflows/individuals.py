"""Decides, for every method, which individuals give one haplotype only."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from coalfit.data import Data, Genealogies, Variants
from coalfit.data.convert import convert
from coalfit.data.homozygosity import Homozygosity, survey_homozygosity
from coalfit.data.masking import callable_blocks
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.data.variants import HoldsLoci
from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import Sample
from coalfit.model import Model
from coalfit.model.placement import place_samples
from coalfit.model.selfing import selfing_of, selfing_rates
from coalfit.run import Run


def states_selfing(models: Sequence[Model], run: Run) -> bool:
    """Whether the user gave a rate, even of 0."""
    return run.rates.selfing_rate is not None or any(
        "selfing_rate" in model.rates or any(selfing_rates(model.typical.graph)) for model in models
    )


def independent_haplotypes(data: Data, reader: Any, models: Sequence[Model], run: Run) -> Data:
    """The data with one haplotype for each inbred or pseudo-haploid individual.

    The `reader` is a method or a statistic. One that sets `handles_inbreeding` gets them whole.
    """
    reads = getattr(reader, "reads", None)
    variants, follows = _genotypes(data, reads, run), reads == "contigs"
    if variants is None:
        return data
    selection, ploidies = variants.selection, variants.source.ploidies
    single = _named(variants, selection.pseudo_haploid)
    ancient = {n for n in variants.individuals if variants.ages.get(n)} | {
        name
        for sample, members in zip(
            selection.haplotypes or (), variants.populations.values(), strict=False
        )
        for name in members
        if sample.age
    }
    own = getattr(reader, "handles_inbreeding", False) and selection.copies == "auto"
    found = Homozygosity({}, [], True)
    # A model that builds a sample from parts may have put the inbreeding in itself.
    pooled = any(len(parts) > 1 for m in models for parts in m.typical.sampling.values())
    if selection.copies == "auto" and not pooled and (ancient or not own):
        found = survey_homozygosity(variants)
    if follows and (mosaics := single | ancient.intersection(found.homozygous)):
        raise CoalfitError(
            f"The calls of {listing(sorted(mosaics), 4)} are pseudo-haploid: they switch between "
            f"two haplotypes from site to site, and {reader.name} follows one. Leave them out of "
            "the map, or use coalfit infer sfs."
        )
    if own:
        return data

    # Individuals that are fitted one at a time need not come from one population.
    if (each := getattr(reader, "each", None)) in found.inbred and not found.inbred[each].is_real:
        del found.inbred[each]
    inbred = {name: f for name, f in found.inbred.items() if f.is_real or not follows}
    for name in (name for name in found.inbred if name not in inbred):
        run.warn(
            f'F is {found.inbred[name].estimate:.2f} in "{name}", all along the genome, as if it '
            "held several populations. If so, split it with --popmap."
        )
    selfers = list(_selfing_populations(variants, models, run)) * (selection.copies == "auto")
    whole = variants.populations if selection.copies == "one" else [*inbred, *selfers]
    reduced = {name for population in whole for name in variants.populations[population]}
    lone = set(found.homozygous) - reduced - single
    reduced = {name for name in reduced | single | lone if ploidies[name] > 1}
    if not reduced:
        return data

    if isinstance(variants.source, HoldsLoci):
        # Loci that lose their variation here would hide a lack of invariant ones.
        for _ in callable_blocks(variants, Counter(), located=False, needs_rare_alleles=False):
            pass
    reasons = [f'F is {f.estimate:.2f} in "{name}"' for name, f in inbred.items()]
    reasons += [f'"{name}" has a selfing rate' for name in selfers if name not in inbred]
    reasons += [f"no call of {listing(sorted(lone), 4)} is heterozygous"] * bool(lone)
    reason = "; ".join(reasons) or "you asked for that"
    coefficients = {name: f.estimate for name, f in inbred.items()}
    source = OneHaplotype.of(
        variants.source, frozenset(reduced), coefficients, follows and found.unphased
    )
    variants = attrs.evolve(variants, source=source)
    _require_enough(variants, reason)
    text = f"One haplotype is used from each of {len(reduced):,} individuals, as {reason}."
    if inbred and not states_selfing(models, run):
        largest = max(coefficients.values())
        text += (
            " Sizes are effective ones. If selfing is the cause, they are N/(1+F), and a fit with "
            f"--selfing-rate gives N; this F suggests a rate of {selfing_of(largest):.2f}. "
            "Populations lumped together and heterozygotes missed at low depth raise F too."
        )
    (run.warn if reasons else run.note)(text)
    return variants


def _genotypes(data: Data, reads: str | None, run: Run) -> Variants | None:
    """Trees count if they are read for their mutations alone, and were not simulated here."""
    for_sites = reads in ("spectrum", "contigs") or (reads == "loci" and not run.statistic_specs)
    if isinstance(data, Genealogies) and data.design is None and for_sites:
        return convert(data, (Variants,))
    return data if isinstance(data, Variants) else None


def _named(variants: Variants, names: Sequence[str]) -> set[str]:
    known = {name: [name] for name in variants.individuals} | dict(variants.populations)
    chosen: set[str] = set()
    for name in (part.strip() for text in names for part in text.split(",")):
        if name not in known:
            raise CoalfitError(
                f'--pseudo-haploid: "{name}" is no selected sample or population. '
                + suggestion(name, known)
            )
        chosen.update(known[name])
    return chosen


def _selfing_populations(variants: Variants, models: Sequence[Model], run: Run) -> Iterator[str]:
    """Simulators and likelihoods take each haplotype of these as another individual's."""
    given = run.rates.selfing_rate
    flagged = given is not None and given.strip("0. ") != ""
    for population in variants.populations:
        if any(_selfs(model, population) for model in models) if models else flagged:
            yield population


def _selfs(model: Model, population: str) -> bool:
    draw = model.typical
    demes = draw.graph.demes
    with contextlib.suppress(CoalfitError):  # The method says what is wrong, or pools the samples.
        demes = [draw.graph[place_samples(draw.graph, [Sample(population, 1)], {})[0].deme]]
    return any(deme.epochs[-1].selfing_rate for deme in demes)


def _require_enough(variants: Variants, reason: str) -> None:
    ploidies, wanted = variants.source.ploidies, variants.selection.haplotypes
    left = {name: sum(ploidies[n] for n in own) for name, own in variants.populations.items()}
    why = f"Individuals give one haplotype each, as {reason}"
    for sample, (name, count) in zip(wanted or (), left.items(), strict=False):
        if sample.haplotypes > count:
            raise CoalfitError(
                f'--haplotypes {wanted}: {why}, which leaves "{name}" with {count}. Ask for that '
                "many or fewer or, if mating is random, give --copies all."
            )
    if sum(left.values()) < 2:
        raise CoalfitError(f"{why}, and one is too few. Give more individuals.")
