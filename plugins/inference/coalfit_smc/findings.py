"""What an analysis found, before it is put into words and pictures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.curves.climbing import Position
from coalfit.curves.curve import Curve
from coalfit.curves.model_fits import ModelFit
from coalfit.curves.plots import Overlay
from coalfit.report import Estimate, Grid
from coalfit_smc.density import Density
from coalfit_smc.life_history import Traits
from coalfit_smc.observation import Observation


@attrs.frozen(kw_only=True, eq=False)
class CurveFit:
    """A free curve, for a population or across two."""

    top: Position
    parameters: np.ndarray
    """[draw, parameter] of the likelihood, with the estimate first."""
    traits: Traits
    curve: Curve
    moves: np.ndarray
    """[region, from, to]"""


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    observation: Observation
    fits: Mapping[str, CurveFit]
    models: Sequence[ModelFit]
    """The best first."""
    relative: Curve | None
    split: Estimate | None
    densities: Mapping[str, Density]
    decoded: Grid | None
    overlays: Sequence[Overlay]
    replicates: int

    @property
    def populations(self) -> dict[str, CurveFit]:
        return {name: self.fits[name] for name in self.observation.ages}

    def ratio(self, fit: CurveFit) -> float | None:
        """The effective ρ/θ."""
        fitted, rate = (
            np.exp(fit.parameters[0, len(fit.curve.edges)]),
            self.observation.known.mutation_rate,
        )
        return rate and float(self.observation.recombination(fitted)) / rate
