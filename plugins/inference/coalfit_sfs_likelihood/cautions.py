"""What a reader must know before trusting the answer, the gravest first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from coalfit.errors import listing
from coalfit.report.result import LEAST_REPLICATES
from coalfit_sfs_likelihood.findings import Findings
from coalfit_sfs_likelihood.scatter import LEAST_BLOCKS
from coalfit_sfs_likelihood.scoring import ERRORS_PER_DIFFERENCE
from coalfit_sfs_likelihood.surface import MISIDENTIFICATION

MISFIT, SUGGESTIVE = 0.01, 0.2
NEAR_BOUND = 0.02
"""In coordinates, which are about natural logs."""
TIED_CORRELATION, TIED_WIDTH = 0.98, 0.7


def cautions(findings: Findings) -> Iterator[str]:
    yield from _misfit(findings)
    yield from _search(findings)
    for simpler, richer, test in findings.comparison.nested_tests:
        if simpler == findings.comparison.best and test.p_value < SUGGESTIVE:
            yield (
                f"{findings.fits[richer].model.name} fits better, though not by enough to win (p = "
                f"{test.p_value:.2g}). If it is right, these estimates are biased."
            )
    fit = findings.fit
    free = {parameter.name: parameter for parameter in fit.model.prior.free}
    for name, side in on_bounds(findings).items():
        bound = fit.model.prior.movable_bounds(free[name]).get(side)
        if bound is not None or free[name].family not in ("uniform", "loguniform"):
            yield (
                f"{name} sits on its {side} bound, so the other estimates may be held by it. Widen "
                "the range and run again."
            )
        elif (name, side) != (MISIDENTIFICATION, "lower"):
            yield f"{name} sits on its {side} bound, so a simpler model may do as well."
    for names in inseparable(findings):
        yield (
            f"The data cannot separate {listing(names)}: other values of them fit as well. Fix one "
            "with --set, or report only their combination."
        )
    if names := unlimited(findings):
        yield f"The data say next to nothing of {listing(names)}: the whole range fits as well."
    if findings.replicates is not None and not findings.uses_replicates:
        yield f"The intervals do not use the bootstrap, which needs {LEAST_REPLICATES} replicates."
    if not findings.blocks:
        count = findings.observation.summary.settings["blocks"] or "none"
        yield (
            f"Sites were taken as independent, as it takes {LEAST_BLOCKS} blocks to show linkage "
            f"and the spectrum has {count}. If sites are linked, the intervals are too narrow, "
            "richer models are favoured, and a true model may seem not to fit. A VCF gives blocks, "
            "and so does the .json that coalfit stat sfs makes of it."
        )


def _misfit(findings: Findings) -> Iterator[str]:
    fit, observation = findings.fit, findings.observation
    p_values = [test.p_value for test in findings.comparison.fit_tests]
    own = p_values[findings.comparison.best]
    if own < MISFIT:
        who = (
            "No model fits"
            if len(p_values) > 1 and max(p_values) < MISFIT
            else f"{fit.model.name} does not fit"
        )
        hints = ["a richer model"] + ["--ignore-singletons"] * (not observation.ignore_singletons)
        if not observation.folded and MISIDENTIFICATION not in fit.model.prior.names:
            hints.append('--misidentification "uniform(0, 0.2)"')
        chance = "chance allows" + " for unlinked sites" * (not findings.blocks)
        yield (
            f"{who}: the spectrum departs from it by more than {chance} (p = {own:.2g}). The "
            "estimates describe the nearest history that it can make. See the residuals, and try "
            f"{' or '.join(hints)}."
        )
    point = findings.score.point
    if (unreached := point.observed[point.unreached].sum()) >= 1:
        yield (
            f"{unreached:,.0f} sites lie in cells that {fit.model.name} makes too rarely to "
            "measure, so its log-likelihood is rough. --pool 5 would pool such cells."
        )


def _search(findings: Findings) -> Iterator[str]:
    for fit in findings.fits:
        if not fit.converged:
            yield (
                f"The fit of {fit.model.name} stopped before it converged, so its likelihood may "
                "be too low. Narrow the ranges, or fix parameters that the data cannot show."
            )
        if len(fit.winners) < 2 and len(fit.x):
            yield (
                f"Only one of {len(fit.paths)} starts reached the best fit of {fit.model.name}, so "
                "a better one may exist. Give more --starts, or narrow the ranges."
            )
    if findings.fit.rivals:
        yield "Another history fits about as well. The intervals are widened to include it."
    for fit, score in zip(findings.fits, findings.scores, strict=True):
        gap = abs(score.log_likelihood - findings.score.log_likelihood)
        error = np.hypot(score.point.error, findings.score.point.error)
        if (
            fit is not findings.fit
            and error > max(gap / ERRORS_PER_DIFFERENCE, 2 * findings.dispersion) * 1.5
        ):
            yield (
                f"The log-likelihoods of {findings.fit.model.name} and {fit.model.name} differ by "
                f"{gap:.3g}, with a Monte Carlo error of {error:.2g}. --pool 5 would lower it."
            )


def _reaches(findings: Findings, index: int) -> tuple[bool, bool]:
    """Whether a free parameter's interval reaches the lower and the upper end of its range."""
    space, name = findings.fit.surface.space, findings.fit.model.prior.free[index].name
    low, high = findings.uncertainty.ends.get(name, (space.lower, space.upper))
    return low[index] < space.lower[index] + NEAR_BOUND, high[index] > space.upper[
        index
    ] - NEAR_BOUND


def on_bounds(findings: Findings) -> dict[str, str]:
    """The side of each parameter that sits on one. Near 0, a thousandth of the range counts."""
    fit, found = findings.fit, {}
    space, quantiles = fit.surface.space, fit.surface.space.quantiles(fit.x[None])[0]
    for index, parameter in enumerate(fit.model.prior.free):
        lower, upper = _reaches(findings, index)
        negligible = space.axes[index].offset == 0 and quantiles[index] < 1e-3 and lower
        if not (lower and upper):
            if fit.x[index] < space.lower[index] + NEAR_BOUND or negligible:
                found[parameter.name] = "lower"
            elif fit.x[index] > space.upper[index] - NEAR_BOUND:
                found[parameter.name] = "upper"
    return found


def unlimited(findings: Findings) -> list[str]:
    """The parameters whose intervals fill their ranges."""
    return [
        p.name for i, p in enumerate(findings.fit.model.prior.free) if all(_reaches(findings, i))
    ]


def inseparable(findings: Findings) -> list[list[str]]:
    """Groups of poorly known parameters, in which one moves only with the others."""
    names = [parameter.name for parameter in findings.fit.model.prior.free]
    covariance, ends = findings.uncertainty.covariance, findings.uncertainty.ends
    errors, groups = np.sqrt(np.diag(covariance)), [{index} for index in range(len(names))]
    widths = [np.ptp(ends[name], axis=0)[i] if name in ends else 0 for i, name in enumerate(names)]
    for i, j in itertools.combinations(range(len(names)), 2):
        tied = abs(covariance[i, j]) > TIED_CORRELATION * errors[i] * errors[j]
        if tied and min(widths[i], widths[j]) > TIED_WIDTH:
            joined = groups[i] | groups[j]
            groups = [joined if index in joined else own for index, own in enumerate(groups)]
    return [
        [names[i] for i in sorted(own)]
        for i, own in enumerate(groups)
        if len(own) > 1 and i == min(own)
    ]
