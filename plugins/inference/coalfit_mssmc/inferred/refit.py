"""One round of `infer mssmc` on the samples of `infer arg`, from genealogies to a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coalfit.data import Genealogies
from coalfit.errors import CoalfitError, listing
from coalfit.model import Model
from coalfit.report import Estimate, Grid, Result, Section
from coalfit.report.sections import data_section, models_section
from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit_mssmc.inferred.newton import Score, Step, independent_waves, least_waves
from coalfit_mssmc.inferred.origin import Origin, log_values_at
from coalfit_mssmc.inferred.scores import complete_scores
from coalfit_mssmc.observation import observe
from coalfit_mssmc.preparation import prepare
from coalfit_mssmc.surface import Neighbours, Surface
from coalfit_waiting.sequence import GenealogySequence

if TYPE_CHECKING:
    from coalfit_mssmc import Mssmc

GRID_ERROR = 0.75
"""The deviation allowed in each log size, time and rate, over the squared width of a cell of time.

Widths are relative. The bias measured on ARGs from the prior is 0.2 to 1.3 times that square.
"""
LEAST_EFFECTIVE_SAMPLES = 15
"""With fewer, the burn-in was short too. All chains then share a bias, which no scatter shows."""
_NOTABLE_NOISE = 0.5
_DRAWS = 10_000
_AGAIN = "Run infer arg under this model.yaml, and fit its samples again."


def refit(options: Mssmc, data: Genealogies, models: Sequence[Model], run: Run) -> Result:
    if len(models) > 1 or options.likelihood != "full":
        raise CoalfitError(
            "The samples of infer arg lean to the tree under which they were threaded. mssmc "
            "allows for that with one --model and the default --likelihood, so give those."
        )
    origin, mapped = Origin.of(data), options.recombination_map is not None
    origin.check(mapped)
    if not models[0].prior.free:
        raise CoalfitError(f"{models[0].source} has no free parameter. Give some a range.")
    model = origin.with_rates(models[0])
    likelihood = observe(options, data, [model], run)
    sequence = likelihood.sequence
    scale = origin.rate_scale(sequence)
    surface = Surface.of(prepare(model, sequence, False, run), likelihood)
    x, is_exact = origin.locate(surface)
    if not is_exact:
        reason = (
            f"The fit has not started: the genealogies were threaded under values that {model.name}"
            " cannot take, and the estimates are only the nearest that it can."
        )
        return _present(surface, x, x, None, {}, [_unconverged(reason)])
    terms = complete_scores(data, surface, x, origin.mutation_rate, scale)
    score = Score.of(terms, sequence)
    step = Step.of(score, surface.space, x)
    grid_error = GRID_ERROR * origin.cell_width**2
    covariance = step.covariance + grid_error**2 * _unit_covariance(surface.neighbours(x))
    figures = {
        "score_statistic": step.statistic,
        "limit": step.limit,
        "noise_share": float(score.noise_shares.max()),
        "effective_samples": float(score.effective_samples.min()),
        "grid_error": grid_error,
    }
    end = x + step.change
    warnings = list(_cautions(score, step, surface.space, end, sequence))
    converged = step.converged and score.effective_samples.min() >= LEAST_EFFECTIVE_SAMPLES
    return _present(surface, x, end, covariance if converged else None, figures, warnings)


def _unit_covariance(near: Neighbours) -> np.ndarray:
    """That of the coordinates, if each log size, time and rate has a variance of 1."""
    slopes = near.slopes(log_values_at)[1]
    distinct = np.unique(slopes.round(4), axis=0)
    return np.linalg.pinv(distinct.T @ distinct)


def _unconverged(reason: str) -> str:
    return f"{reason} Each interval is the parameter's whole range. {_AGAIN}"


def _cautions(
    score: Score, step: Step, space: Space, end: np.ndarray, sequence: GenealogySequence
) -> Iterator[str]:
    names = [parameter.name for parameter in space.model.prior.free]
    if (effective := score.effective_samples.min()) < LEAST_EFFECTIVE_SAMPLES:
        yield _unconverged(
            "The fit has not converged, and needs another round with more --sweeps and --samples: "
            f"the ARGs are worth {int(effective)} independent ones, and with under "
            f"{LEAST_EFFECTIVE_SAMPLES} the start of their chains may bias the estimates."
        )
    elif not step.converged:
        yield _unconverged(
            "The fit has not converged, and needs another round: the step from the tree under "
            "which the genealogies were threaded is still long beside its standard errors."
        )
    if (noisy := score.noise_shares > _NOTABLE_NOISE).any():
        yield (
            f"The noise of the chains outweighs what the sequences say of "
            f"{listing(np.compress(noisy, names))}, so the intervals are rough. Give infer arg "
            "more --sweeps and --samples, or fix what the data cannot tell."
        )
    if independent_waves(sequence) < least_waves(len(names)):
        yield (
            f"The sequences are too short to show how far {len(names)} estimates scatter, so the "
            "intervals may be too narrow. Give more of the genome."
        )
    if (bound := np.minimum(end - space.lower, space.upper - end) < 1e-5).any():
        yield (
            f"The estimate of {listing(np.compress(bound, names))} lies on a bound of its range, "
            "which may cut off the interval and move the other estimates. Widen the range."
        )


def _estimates(space: Space, x: np.ndarray, covariance: np.ndarray | None) -> dict[str, Estimate]:
    """With no covariance, the draws are the corners of the ranges."""
    rng = np.random.default_rng(0)
    if covariance is None:
        draws, levels = np.where(rng.random((_DRAWS, len(x))) < 0.5, space.lower, space.upper), 0.0
    else:
        draws, levels = rng.multivariate_normal(x, covariance, _DRAWS, method="eigh"), 0.025
    values = space.values(np.clip(np.r_[[x], draws], space.lower, space.upper))
    rows = np.r_[values[:1], np.nanquantile(values, [levels, 1 - levels], axis=0)].T.tolist()
    return {name: Estimate(*rows[column]) for name, column in space.model.reported.items()}


def _present(
    surface: Surface,
    start: np.ndarray,
    end: np.ndarray,
    covariance: np.ndarray | None,
    figures: dict[str, float],
    warnings: list[str],
) -> Result:
    space, sequence, converged = surface.space, surface.likelihood.sequence, covariance is not None
    model, estimates = space.model, _estimates(space, end, covariance)
    values = space.values(start[None])[0].tolist()
    starts = {name: values[column] for name, column in model.reported.items()}
    rows = [[name, e.estimate, e.low, e.high, starts[name]] for name, e in estimates.items()]
    samples = round(1 / min(track.weight for track in sequence.tracks))
    remarks = [f"{sequence.design}.", f"The counts are means over {samples} posterior samples."]
    method = (
        "The samples give the slope of the sequences' likelihood at the tree under which they were "
        "threaded, and the estimates are a step of Newton's method from there. The intervals come "
        "from the curvature and from the scatter of that slope along the genome, with the noise of "
        "the chains and the error of the time grid. They take the rates that were given as exact."
    )
    return Result(
        method="mssmc",
        headline=(
            f"{model.name} was fitted to the sequences behind {samples} sampled ARGs."
            if converged
            else f"Not converged: {model.name} needs another round of infer arg and infer mssmc."
        ),
        best_model=model.name,
        models={model.name: {"free_parameters": len(end)}},
        parameters=estimates,
        history=space.draw(end),
        details={
            "likelihood": "sequences",
            "round": {"converged": converged, "start": starts, **figures},
            "tally": dict(sequence.tally),
        },
        overview=[Grid(["Parameter", "Estimate", "2.5%", "97.5%", "Start"], rows)],
        sections=[
            Section("This round", [method]),
            models_section([model]),
            data_section(remarks, sequence.tally),
        ],
        warnings=warnings,
    )
