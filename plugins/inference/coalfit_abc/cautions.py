"""What a reader must know before trusting the answer, the gravest first."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit.errors import listing
from coalfit_abc.adequacy import SIGNIFICANCE, bounds_reached
from coalfit_abc.findings import Findings

_MOST_IN_LAST_BIN = 0.05
_FEWEST_SIMULATIONS = 1000
_CONSEQUENCE = (
    "Do not trust the probabilities or the intervals. Check the mutation rate and the callable "
    "positions, widen the priors, or add models."
)


def cautions(findings: Findings) -> Iterator[str]:
    yield from _misfit(findings)
    labels, affected = findings.observation.labels, dict[str, list[str]]()
    for label, posterior in zip(labels, findings.posteriors, strict=True):
        for text in bounds_reached(findings.model, posterior):
            affected.setdefault(text, []).append(label)
    for text, own in affected.items():
        yield text if len(own) == len(labels) else f"For {listing(own)}: {text}"
    yield from _low_caps(findings)
    if (fewest := min(map(len, findings.tables))) < _FEWEST_SIMULATIONS:
        yield f"{fewest} simulations give only a rough answer. Use 20,000 for one that you report."
    choice, linkage = findings.choice, findings.observation.design.linkage
    if choice and choice.probabilities.mean(axis=0).argmax() != findings.best:
        yield (
            f"{findings.model.name} has the most votes, but another model is at least as probable. "
            "The data do not decide between them."
        )
    if linkage > 1 and not findings.joint:
        yield (
            f"Neighbouring loci are alike, so the forest's intervals are up to {linkage**0.5:.2g} "
            "times too narrow. Raise --locus-gap, or use the default learner, which allows for it."
        )


def _misfit(findings: Findings) -> Iterator[str]:
    """The test against the prior also fails where that is thin, so the posterior's decides."""
    fit, predictive = np.median(findings.fit, axis=0), np.median(findings.predictive_fit)
    name, best = findings.model.name, findings.best
    figures = f"goodness-of-fit p = {fit[best]:.2g}, posterior predictive p = {predictive:.2g}"
    failing = (findings.fit[:, best] < SIGNIFICANCE) & (findings.predictive_fit < SIGNIFICANCE)
    if predictive < SIGNIFICANCE and fit.max() < SIGNIFICANCE:
        yield (
            f"No model fits: the data lie outside what every model produces ({figures}). "
            + _CONSEQUENCE
        )
    elif predictive < SIGNIFICANCE:
        yield (
            f"{name} does not fit: the data lie outside what it produces ({figures}). "
            + _CONSEQUENCE
        )
    elif failing.any():
        individuals = listing(np.array(findings.observation.labels)[failing].tolist())
        yield f"{name} does not fit {individuals}. Do not trust their rows or the pooled intervals."
    elif fit[best] < SIGNIFICANCE:
        yield (
            f"{name} can make these data, but few draws from its prior do ({figures}). Priors "
            "nearer the estimates would give a surer answer."
        )


def _low_caps(findings: Findings) -> Iterator[str]:
    for summaries in zip(*findings.observation.summaries, strict=True):
        if "cap" in summaries[0].settings:
            share = max((s.values[..., -1] / s.values.sum(axis=-1)).max() for s in summaries)
            if share > _MOST_IN_LAST_BIN:
                name = summaries[0].statistic
                yield (
                    f"{share:.0%} of the loci reach the cap of {name}, which wastes information. "
                    f"Raise it with --stat {name}:cap=N."
                )
