"""The data and the models of one analysis, at any resolution."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import attrs
from scipy import sparse

from coalfit.run import Run
from coalfit.toolkit.space import Space
from coalfit_sfs_likelihood.likelihood import Likelihood
from coalfit_sfs_likelihood.observation import Observation
from coalfit_sfs_likelihood.scatter import Scatter
from coalfit_sfs_likelihood.surface import MISIDENTIFICATION, Surface


@attrs.define(eq=False)
class Problem:
    spaces: Sequence[Space]
    observation: Observation
    run: Run
    blocks: sparse.csr_array | None = None
    """[block, cell], once they are known."""
    _likelihoods: dict[float, Likelihood] = attrs.field(factory=dict, init=False)

    def likelihood(self, bins: float) -> Likelihood:
        if bins not in self._likelihoods:
            mistaken = any(MISIDENTIFICATION in space.model.prior.names for space in self.spaces)
            self._likelihoods[bins] = Likelihood.of(self.observation, bins, mistaken)
        return self._likelihoods[bins]

    def surface(self, space: Space, engine: Any, effort: float) -> Surface:
        """Each further bin adds noise to the gradient and little information, so they are few."""
        bins = math.inf if engine.exact else math.sqrt(effort)
        mapper = map if engine.exact else functools.partial(self.run.map, threads=True)
        return Surface(space=space, likelihood=self.likelihood(bins), engine=engine, mapper=mapper)

    def scatter(self, likelihood: Likelihood) -> Scatter:
        return Scatter.of(likelihood, self.observation, self.blocks)
