"""Which model to prefer, and whether each fits.

The composite AIC (Varin and Vidoni 2005) proposes a model. Its theory fails where a simpler model
lies on a bound of a richer one, so the proposal stands only if it beats each simpler one in a test.
"""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import special

from coalfit_sfs_likelihood.fits import Fit
from coalfit_sfs_likelihood.problem import Problem
from coalfit_sfs_likelihood.replicates import (
    MOST_REFITS,
    SIGNIFICANCE,
    Site,
    Test,
    bootstrap,
    fit_test,
    nested_test,
)
from coalfit_sfs_likelihood.scoring import Score

TEST_BINS = 150
LEAST_TEST_EFFORT = 8000


@attrs.frozen(kw_only=True, eq=False)
class Comparison:
    """Arrays have an entry for each model."""

    aic: np.ndarray
    claic: np.ndarray
    weights: np.ndarray
    fit_tests: Sequence[Test]
    nested_tests: Sequence[tuple[int, int, Test]]
    """The simpler model, the richer one, and the test between them."""
    best: int
    replicates: np.ndarray | None
    """[replicate, coordinate]: the best model's bootstrap, if one was asked for."""


def compare(
    problem: Problem,
    fits: Sequence[Fit],
    scores: Sequence[Score],
    dispersion: float,
    refits: int,
) -> Comparison:
    run, likelihood = problem.run, problem.likelihood(TEST_BINS)
    scatter, sites = problem.scatter(likelihood), []
    # Noise from the engine should stay well below that of the data. The test of fit adds it to
    # its replicates, and so bears more of it than refits do.
    per_site = 8 if refits or len(fits) > 1 else 3
    for fit in fits:
        surface = attrs.evolve(fit.surface, likelihood=likelihood, mapper=map)
        wanted = per_site * likelihood.sites * len(likelihood.totals) / dispersion
        effort = int(np.clip(wanted, min(LEAST_TEST_EFFORT, fit.point.effort), fit.point.effort))
        point = surface.measure(fit.x, effort, run.seed_for("tests", fit.model.name))
        sites.append(Site(surface, point, [fit.x, *fit.rivals]))

    heights = np.array([score.log_likelihood for score in scores])
    claic = 2 * (np.array([fit.effective_parameters for fit in fits]) - heights)
    sizes, best, tests = np.array([len(fit.x) for fit in fits]), int(claic.argmin()), []
    # Fewer refits than the default could hardly show a small p-value.
    for_tests = refits if refits > MOST_REFITS else None
    ranking = np.argsort(claic, kind="stable").tolist()
    for place, simpler in enumerate(ranking):
        if sizes[simpler] < sizes[best]:
            for richer in (own for own in ranking[:place] if sizes[own] > sizes[simpler]):
                test = nested_test(
                    sites[simpler], sites[richer], scatter, dispersion / 2, for_tests, run
                )
                tests.append((simpler, richer, test))
                if test.p_value <= SIGNIFICANCE:
                    break
            else:
                best = simpler
    for richer in (own for own in ranking[ranking.index(best) :] if sizes[own] > sizes[best]):
        test = nested_test(sites[best], sites[richer], scatter, dispersion / 2, for_tests or 0, run)
        tests.append((best, richer, test))
    resampled = None
    if refits and sizes[best]:
        resampled = bootstrap(sites[best], scatter, dispersion / 4, refits, run)
    return Comparison(
        aic=2 * (sizes - heights),
        claic=claic,
        weights=special.softmax(-claic / (2 * dispersion)),
        fit_tests=[
            fit_test(site, scatter, dispersion, run.seed_for("fit", fit.model.name))
            for fit, site in zip(fits, sites, strict=True)
        ],
        nested_tests=tests,
        best=best,
        replicates=resampled,
    )
