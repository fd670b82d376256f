"""A fitted model, with intervals for its parameters and a test against the free curve."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np
from scipy.special import chdtrc

from coalfit.curves.climbing import Position
from coalfit.curves.curve import Curve, interval
from coalfit.curves.fitting import effective_parameters, sandwich_draws
from coalfit.curves.parametric import ModelShape, mean_rates
from coalfit.errors import listing
from coalfit.model import Draw, Model
from coalfit.report import Estimate, Grid

LEAST_FIT_P_VALUE = 0.001
_DRAWS = 400


@attrs.frozen(kw_only=True, eq=False)
class ModelFit:
    model: Model
    top: Position
    estimates: Mapping[str, Estimate]
    history: Draw
    draws: Sequence[Draw]
    """The estimate, and then draws about it."""
    values: Mapping[str, np.ndarray]
    """Of each parameter, in those draws."""
    curve: Curve
    on_bounds: Sequence[str]
    shortfall: float
    """Of its weighted log-likelihood, from the free curve's."""
    fit_p_value: float

    @property
    def claic(self) -> float:
        """From the free curve's log-likelihood."""
        return 2 * (self.shortfall + len(self.top.x))

    @classmethod
    def of(
        cls,
        model: Model,
        top: Position,
        shortfall: float,
        free: tuple[Position, Curve],
        points: np.ndarray,
        ends: np.ndarray | None,
    ) -> ModelFit:
        """Intervals come from the profiles' `ends`, or failing those from the drawn `points`."""
        assert isinstance(top.shape, ModelShape)
        space, (free_top, free_curve) = top.shape.space, free
        maybe, values = space.draws(np.r_[top.x[None], top.x[None], points])
        draws, values = [draw for draw in maybe if draw], values[[bool(draw) for draw in maybe]]
        low, high = interval(values)
        if ends is not None:  # A free parameter has its profile, and a derived one its draws too.
            derived = np.array([not parameter.family for parameter in space.model.prior.parameters])
            low, high = (np.where(derived, end, values[0]) for end in (low, high))
            at_ends = space.values(ends)
            low, high = np.minimum(low, at_ends.min(axis=0)), np.maximum(high, at_ends.max(axis=0))
        sizes = [0.5 / mean_rates(draw, space.design, free_curve.edges) for draw in draws]
        age = draws[0].place(space.design)[0].age
        margin = 1e-3 * (space.upper - space.lower)
        bounded = (top.x < space.lower + margin) | (top.x > space.upper - margin)
        # The smoothed curve gains at most twice its effective parameters, in χ², from noise alone.
        freedom = max(2 * effective_parameters(free_top) - len(top.x), 2)
        return cls(
            model=model,
            top=top,
            estimates={
                name: Estimate(float(values[0, column]), float(low[column]), float(high[column]))
                for name, column in space.model.reported.items()
                if name != "recombination_rate"
            },
            history=draws[0],
            draws=draws,
            values=dict(zip(space.model.prior.names, values.T, strict=True)),
            curve=attrs.evolve(free_curve, age=age, values=np.array(sizes)),
            on_bounds=[p.name for p, on in zip(space.model.prior.free, bounded, strict=True) if on],
            shortfall=shortfall,
            fit_p_value=float(chdtrc(freedom, max(2 * shortfall, 0))),
        )

    def cautions(self) -> Iterator[str]:
        if self.fit_p_value < LEAST_FIT_P_VALUE:
            yield (
                f"The free curve fits far better than {self.model.name} does (by "
                f"{self.shortfall:,.0f} log-likelihood units), so its intervals are too narrow to "
                "trust. The plot shows where they part."
            )
        if self.on_bounds:
            yield f"{listing(self.on_bounds)}: the estimate is on a bound of its range. Widen it."


def points_about(top: Position, rng: np.random.Generator) -> np.ndarray:
    """[draw, coordinate], within the model's ranges."""
    assert isinstance(top.shape, ModelShape)
    space = top.shape.space
    return np.clip(rng.choice(sandwich_draws(top, 0), _DRAWS), space.lower, space.upper)


def model_figures(fits: Sequence[ModelFit]) -> dict[str, dict[str, float]]:
    """Of fits, the best first. Log-likelihoods are weighted, and count from the free curve's."""
    odds = [np.exp((fits[0].claic - fit.claic) / 2) for fit in fits]
    return {
        fit.model.name: {
            "probability": float(own / sum(odds)),
            "log_likelihood": -float(fit.shortfall),
            "fit_p_value": fit.fit_p_value,
        }
        for fit, own in zip(fits, odds, strict=True)
    }


def models_table(fits: Sequence[ModelFit]) -> Grid:
    rows = [[name, *figures.values()] for name, figures in model_figures(fits).items()]
    return Grid(["Model", "Weight", "Log-likelihood, from the free curve's", "Fit p-value"], rows)


def models_headline(fits: Sequence[ModelFit]) -> str:
    return f"{fits[0].model.name} {'fits best' if len(fits) > 1 else 'was fitted'}."
