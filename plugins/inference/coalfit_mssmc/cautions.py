"""What a reader must know before trusting the estimates."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit.errors import listing
from coalfit_mssmc.findings import Findings
from coalfit_mssmc.split_bounds import doubtful_splits
from coalfit_waiting.reading import UNMAPPED_BASES

_LEAST_STRETCHES = 100
_PRIOR_SHARE = 0.7
"""An interval that spans this much of the prior's mass is mostly the prior's."""
_LEAST_INFORMATION = 0.1
"""With less, a factor of e in a parameter changes the log-likelihood by under 0.05."""


def cautions(findings: Findings) -> Iterator[str]:
    yield from _of_the_likelihood(findings)
    for fit in findings.fits:
        if not fit.possible:
            yield f"{fit.model.name} cannot hold the genealogies, and is ruled out: {fit.conflict}."
        elif not fit.summit.converged:
            yield f"The search in {fit.model.name} did not converge. Narrow its ranges."
    if misfits := [c.event for c in findings.comparisons if c.misfits(findings.variance_factor)]:
        yield (
            f"The fitted model does not predict the distances between {' and '.join(misfits)} "
            "changes, so the estimates and intervals may be wrong. Look for gene flow, changes in "
            "size, a wrong or varying recombination rate, or an ARG that misses changes."
        )
    yield from doubtful_splits(findings.best.surface, findings.best.summit.x)
    if findings.posterior and not findings.posterior.converged:
        mixing = findings.posterior.mixing.values()
        yield (
            f"The chains did not converge: R-hat reaches {max(own.r_hat for own in mixing):.3f}, "
            f"and one parameter has {min(own.effective_samples for own in mixing):,.0f} effective "
            "samples. Raise --max-steps, or fix parameters that the data cannot tell apart."
        )
    yield from _of_the_ranges(findings)


def _of_the_likelihood(findings: Findings) -> Iterator[str]:
    likelihood, tally = findings.likelihood, findings.likelihood.sequence.tally
    if likelihood.name in ("topology", "combined"):
        yield (
            f"--likelihood {likelihood.name} takes the rate of topology changes from the first "
            "tree of each distance, which biases the estimates. The default and topology-path "
            "do not."
        )
    if not findings.calibrated and findings.variance_factor > 1.2:
        yield (
            "Without --calibrate, the intervals are too narrow by a factor of about "
            f"{findings.variance_factor**0.5:.2g}."
        )
    if likelihood.weights.sum() < _LEAST_STRETCHES:
        yield (
            f"With under {_LEAST_STRETCHES} distances, the dependence between them cannot be "
            "measured, and the intervals may be too narrow."
        )
    if tally.get(UNMAPPED_BASES, 0) > tally.get("bases with a genealogy", 0):
        yield "The map gives most bases no rate above 0. Check that it has the same coordinates."
    if likelihood.sequence.shares_map:
        yield (
            "The map names no contig, so every contig was given the same one. If they differ, "
            "join their maps in one file, with a column for the chromosome."
        )


def _of_the_ranges(findings: Findings) -> Iterator[str]:
    surface, x = findings.best.surface, findings.best.summit.x
    space = surface.space
    names = [parameter.name for parameter in space.model.prior.free]
    if findings.posterior:
        quantiles = space.quantiles(findings.posterior.walk.x.reshape(-1, len(x)))
        vague = np.ptp(np.quantile(quantiles, [0.025, 0.975], axis=0), axis=0) > _PRIOR_SHARE
        outcome = "the estimate is mostly the prior's"
    else:
        scores = surface.scores(x, surface.neighbours(x), surface.narrowest)
        vague = findings.likelihood.weights @ scores**2 < _LEAST_INFORMATION
        outcome = "the maximum is arbitrary"
    if vague.any():
        yield f"The data say little of {listing(np.compress(vague, names))}, so {outcome}."
    if (bound := ~vague & (np.minimum(x - space.lower, space.upper - x) < 1e-5)).any():
        yield (
            f"The maximum lies on a bound of the range of {listing(np.compress(bound, names))}, "
            "which may cut off the interval and move the other estimates. Widen the range."
        )
