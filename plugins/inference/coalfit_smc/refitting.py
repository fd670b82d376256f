"""Moves a top: to where incomplete Baum-Welch ends, or to suit resampled data."""

from __future__ import annotations

import attrs
import numpy as np

from coalfit.curves.climbing import EXACT, LEAST_REGIONS, Position, climb
from coalfit.curves.fitting import prior_noise
from coalfit.errors import CoalfitError
from coalfit.run import Run
from coalfit.run.checkpoints import resumable_map
from coalfit_smc.evidence import Evidence, SequenceEvidence


def without_emissions(evidence: Evidence, top: Position) -> tuple[Evidence, Position]:
    """The fixed point of incomplete Baum-Welch, which lies near the top but maximises nothing."""
    if not isinstance(evidence, SequenceEvidence):
        return evidence, top
    evidence = attrs.evolve(evidence, complete=False)
    start = attrs.evolve(top, point=evidence.at(top.parameters))
    fixed = climb(evidence.at, start, EXACT, exploring=False, guarded=False)
    return evidence, attrs.evolve(fixed, curvature=top.curvature)


def bootstrap_draws(
    evidence: Evidence, here: Position, count: int, name: str, run: Run
) -> np.ndarray:
    """[replicate, coordinate]. All fits of a run resample the same regions."""
    if len(here.point.scores) < LEAST_REGIONS:
        raise CoalfitError("The data are too short to resample. Leave out --bootstrap.")

    def replicate(number: int) -> list[float]:
        seeds = run.seed_for("regions", number), run.seed_for("prior", name, number)
        return _refit(evidence, here, *seeds).tolist()

    label = f"Bootstrapping {name}"
    return np.array(list(resumable_map(run, replicate, range(count), label, threads=True)))


def _refit(
    evidence: Evidence,
    here: Position,
    regions: np.random.SeedSequence,
    prior: np.random.SeedSequence,
) -> np.ndarray:
    """Redrawing the prior's centre puts the doubt that smoothing leaves into the replicates."""
    resampled = evidence.resampled(np.random.default_rng(regions))
    pull = prior_noise(here.shape, 1, np.random.default_rng(prior))[0]
    centre = here.shape.centre + np.linalg.solve(here.shape.precision, pull)
    start = Position.at(resampled.at, here.shape.centred(centre), here.x, here.weight)
    start = attrs.evolve(start, curvature=here.curvature)
    return climb(resampled.at, start, 10 * EXACT, False, resampled.complete).x
