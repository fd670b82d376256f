"""What the user must know before trusting a history."""

from __future__ import annotations

from collections.abc import Iterator

from coalfit.curves.fitting import fit_cautions
from coalfit.errors import listing
from coalfit_smc.density import Density
from coalfit_smc.findings import CurveFit, Findings
from coalfit_smc.observation import Observation

NOTABLE_SHARE = 0.02
_FULLEST_STEP = 0.6
_LEAST_SIZE = 10


def cautions(findings: Findings) -> Iterator[str]:
    several = len(findings.fits) > 1
    for name, fit in findings.populations.items():
        own = [*_of_fit(findings, fit)]
        if density := findings.densities.get(name):
            own += sequence_cautions(findings.observation, density, name)
        yield from (f"{name}: {text}" if several else text for text in own)
    if len(findings.populations) == 2 and not findings.split:
        yield (
            "The cross-coalescence rate does not pass a half within the informed range, so no "
            "split time is given."
            if findings.relative
            else "No cross-coalescence rate is given: it needs phased samples of one age, in pairs."
        )
    tops = [fit.top for fit in findings.fits.values()] + [fit.top for fit in findings.models]
    for model in findings.models[:1]:
        yield from model.cautions()
    if not all(top.converged for top in tops):
        yield "The fit stopped before it converged. Try fewer --states, or more --smoothing."


def _of_fit(findings: Findings, fit: CurveFit) -> Iterator[str]:
    life, ratio = findings.observation.known.life, findings.ratio(fit)
    yield from fit_cautions(fit.top, fit.curve.informed)
    if (fit.curve.values[0] * fit.traits.size_factor[0]).max() < _LEAST_SIZE:
        yield (
            f"No size reaches {_LEAST_SIZE}. Check the mutation rate, and that genealogies count "
            "generations: the trees of ms and scrm need the command line above them."
        )
    if ratio and ratio > 1 and findings.observation.sequences:
        yield (
            f"ρ/θ is {ratio:.2g}. Above 1, genealogies change faster than mutations mark them: old "
            "changes of size are smoothed away, and the rate is less sure. Sequence that was cut "
            "out instead of masked also raises it."
        )
    rate = findings.observation.known.mutation_rate
    if life.recombination_rate and ratio and rate and life.estimate != "none":
        excess = ratio * rate / life.expected
        if life.estimate == "recombination" and not 1 / 2 < excess < 2:
            yield (
                f"The recombination rate is {excess:.2g} times the one given. Selfing, dormancy "
                "and hotspots lower it: see --estimate."
            )
        if life.estimate != "recombination" and excess > 1.2:
            yield (
                f"The data show {excess:.2g} times the recombination that the given rates allow, "
                "even with no more selfing or dormancy. Check the recombination and mutation rates."
            )


def sequence_cautions(observation: Observation, density: Density, name: str) -> Iterator[str]:
    sequences = observation.sequences
    assert sequences
    sampling = sequences.paired.samplings[name]
    if density.run_share > NOTABLE_SHARE:
        yield (
            f"{density.run_share:.0%} of the genome lies in long runs of homozygosity, such as "
            f"{density.runs[0].place}. They pass for a small recent size. If they come from "
            "inbreeding or from uncalled stretches, leave them out with --exclude."
        )
    if density.dense_share > NOTABLE_SHARE:
        yield (
            f"{density.dense_share:.0%} of the differences lie in stretches of abnormal SNP "
            f"density, such as {density.dense[0].place}. Collapsed repeats look so, and pass for a "
            "large ancient size. Leave them out with --exclude."
        )
    if density.scaffold_share > NOTABLE_SHARE and not sequences.shares:
        odd = listing((f"{own.place} ({own.density:.2g}×)" for own in density.scaffolds), 5)
        yield (
            f"Some scaffolds have an abnormal SNP density: {odd}. Leave out any sex chromosomes "
            "with --exclude. If mutation rates differ, use --scaffold-rates."
        )
    if (per_step := density.mean * sequences.layout.step) > _FULLEST_STEP:
        yield (
            f"A step of {sequences.layout.step:,} bases holds {per_step:.2g} "
            "differences on average, too many to follow the genealogy. Use a smaller --bin-size, "
            "and make any psmcfa with it."
        )
    inbreeding = sampling.inbreeding
    if inbreeding and inbreeding.is_structure and sampling.scheme != "lines":
        yield (
            f"The individuals differ more from each other than within themselves (F = "
            f"{inbreeding.estimate:.2f}), as those of several populations do. Split them with "
            "--popmap."
        )
    elif sampling.scheme == "within" and inbreeding and inbreeding.is_real:
        yield (
            f"The individuals are inbred (F = {inbreeding.estimate:.2f}), which passes for a "
            "small recent size. --pairs lines avoids that, at the cost of most of the genome."
        )
    elif sampling.scheme == "within" and not inbreeding and observation.known.life.selfs:
        yield (
            "One individual's own selfing ancestors make runs of homozygosity, which bias the "
            "selfing rate and the recent size. Give two or more individuals."
        )
