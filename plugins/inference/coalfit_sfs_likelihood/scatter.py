"""How a spectrum would differ in another data set like this one.

Linked sites share genealogies, so their counts vary more than Poisson's, and together. Blocks of
the genome show by how much: each block's departure from its share of the whole is one independent
piece of the noise. A replicate is the fitted spectrum plus those pieces, each with a random sign.
"""

from __future__ import annotations

import functools

import attrs
import numpy as np
from scipy import sparse, stats

from coalfit.data import Design, Loci, Summary
from coalfit.data.convert import convert
from coalfit.model import Draw
from coalfit.protocols import Expecting
from coalfit.run import Run
from coalfit_sfs import Sfs
from coalfit_sfs.cells import Cells
from coalfit_sfs_likelihood.likelihood import Likelihood
from coalfit_sfs_likelihood.observation import Observation

LEAST_BLOCKS = 10
_UNLINKED_SITES, _SITES_PER_LOCUS, _UNLINKED_BLOCKS = 10_000, 0.1, 200


@attrs.frozen(eq=False)
class Scatter:
    """The noise in one likelihood's bins. With no blocks, sites are independent."""

    likelihood: Likelihood
    blocks: np.ndarray
    """[block, bin]"""

    @classmethod
    def of(
        cls, likelihood: Likelihood, observation: Observation, blocks: sparse.csr_array
    ) -> Scatter:
        cells = np.flatnonzero(observation.used | observation.monomorphic)
        places = cells, likelihood.bin_of_cell[cells]
        shape = len(observation.used), len(likelihood.observed)
        return cls(
            likelihood, (blocks @ sparse.csr_array((np.ones(len(cells)), places), shape)).toarray()
        )

    @property
    def quantile(self) -> float:
        """The standard errors to each end of a 95% interval. Few blocks give them only roughly."""
        return float(stats.t.ppf(0.975, len(self.blocks) - 1 if len(self.blocks) else np.inf))

    @functools.cached_property
    def _pieces(self) -> np.ndarray:
        """[block, bin], for each root of a site in the bin."""
        totals, sums = self.likelihood.membership @ self.blocks.T, self.blocks.sum(axis=0)
        shares = totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)
        # A block's share of the whole holds part of its own noise, which the division restores.
        own = shares[self.likelihood.group].T
        return (self.blocks - own * sums) / np.sqrt(np.maximum((1 - own) * sums, 1e-300))

    @property
    def dispersion(self) -> float:
        """The variance of a typical bin's count over its mean."""
        varying = self._pieces[:, self.likelihood.varies]
        return max(float(np.square(varying).sum(axis=0).mean()), 1)

    def score_covariance(self, slopes: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """That of the gradient of the log-likelihood, between data sets."""
        if not len(self.blocks):
            return (slopes.T * expected) @ slopes
        scores = (self._pieces * np.sqrt(self.likelihood.observed)) @ slopes
        return scores.T @ scores

    def replicates(self, expected: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """[replicate, bin]: data sets with that mean."""
        counts = rng.poisson(expected, (count, len(expected))).astype(float)
        if len(self.blocks):
            noise = rng.choice([-1.0, 1.0], (count, len(self.blocks))) @ self._pieces
            counts = np.where(self.blocks.any(axis=0), expected + noise * np.sqrt(expected), counts)
        return np.array([self.likelihood.with_data(own).observed for own in counts])


def known_blocks(summary: Summary) -> sparse.csr_array | None:
    """The data's blocks, if they are enough to show the noise."""
    blocks = summary.blocks
    return blocks if blocks is not None and blocks.shape[0] >= LEAST_BLOCKS else None


def blocks_for(
    observation: Observation, draw: Draw, engine: Expecting, run: Run
) -> sparse.csr_array:
    """The data's blocks; else none, or for pairs some simulated ones that show their overlap."""
    if (blocks := known_blocks(observation.summary)) is not None:
        return blocks
    if not observation.pairwise:
        return sparse.csr_array((0, len(observation.counts)))
    # Each site appears in many pairs. Loci this short rarely hold two, so they are nearly unlinked.
    length = 100
    seed, whole = run.seed_for("pairs"), Cells.each(observation.design, pairwise=True)
    lengths = engine.expect(draw, [], whole)(1000, seed).values * (observation.minor_copies > 0)
    rate = _SITES_PER_LOCUS / (length * lengths.sum() / len(observation.members))
    design = Design(
        observation.design.samples, [length] * round(_UNLINKED_SITES / _SITES_PER_LOCUS)
    )
    simulator, level = attrs.evolve(run, simulator_spec=None).simulator([Loci])
    history = Draw(draw.graph, rate, ages=draw.ages)
    loci = convert(next(simulator.simulate([history], design, level, seed)), (Loci,))
    statistic = Sfs(folded=observation.folded, pairwise=True, blocks=_UNLINKED_BLOCKS)
    return statistic.bind(loci).compute(loci).blocks
