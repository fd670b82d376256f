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
_REPLICATES_FOR_A_MEAN = 2000
_UNLINKED_SITES, _SITES_PER_LOCUS, _UNLINKED_BLOCKS = 10_000, 0.1, 200


@attrs.frozen(eq=False)
class Scatter:
    """The noise in one likelihood's bins. With no blocks, sites are independent."""

    likelihood: Likelihood
    blocks: np.ndarray
    """[block, bin]"""
    measured: bool
    """Whether the blocks' lengths are known, so that they show how diversity varies."""

    @classmethod
    def of(
        cls, likelihood: Likelihood, observation: Observation, blocks: sparse.csr_array
    ) -> Scatter:
        cells = np.flatnonzero(observation.used | observation.monomorphic)
        places = cells, likelihood.bin_of_cell[cells]
        shape = len(observation.used), len(likelihood.observed)
        binned = blocks @ sparse.csr_array((np.ones(len(cells)), places), shape)
        shared = observation.monomorphic and observation.summary.settings.get("shared_length")
        return cls(
            likelihood, binned.toarray(), not shared or known_blocks(observation.summary) is None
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
        pieces = (self.blocks - own * sums) / np.sqrt(np.maximum((1 - own) * sums, 1e-300))
        if self.measured:
            return pieces
        # The number of sites is then taken to vary as much as the spectrum's most variable pattern.
        varies = self.likelihood.varies
        largest = np.linalg.norm(pieces[:, varies], 2)
        together = np.sqrt(sums * varies / sums[varies].sum())
        return np.r_[pieces - np.outer(pieces @ together, together), [largest * together]]

    @property
    def dispersion(self) -> float:
        """The variance of a typical bin's count over its mean."""
        varying = self._pieces[:, self.likelihood.varies]
        return max(float(np.square(varying).sum(axis=0).mean()), 1)

    @property
    def neighbours_alike(self) -> bool:
        """Whether each block's noise clearly resembles the next one's: they are too short."""
        pieces = self._pieces[:, self.likelihood.varies]
        products = (pieces[1:] * pieces[:-1]).sum(axis=1)
        least = max(0.05 * np.square(pieces).sum(), 2.5 * np.linalg.norm(products))
        return bool(products.sum() > least)

    def score_covariance(self, slopes: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """That of the gradient of the log-likelihood, between data sets."""
        if not len(self.blocks):
            return (slopes.T * expected) @ slopes
        scores = (self._pieces * np.sqrt(self.likelihood.observed)) @ slopes
        return scores.T @ scores

    def replicates(self, expected: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """[replicate, bin]: data sets with that mean."""
        wanted, count = count, max(count, _REPLICATES_FOR_A_MEAN)
        counts = rng.poisson(expected, (count, len(expected))).astype(float)
        if len(self.blocks):
            noise = rng.choice([-1.0, 1.0], (count // 2 + 1, len(self._pieces))) @ self._pieces
            noise = np.r_[noise, -noise][:count]
            # A count cannot be negative, and the cut at 0 must not raise its mean.
            cut = np.maximum(expected + noise * np.sqrt(expected), 0)
            cut *= expected / np.maximum(cut.mean(axis=0), 1e-300)
            counts = np.where(self.blocks.any(axis=0), cut, counts)
        return np.array([self.likelihood.with_data(own).observed for own in counts[:wanted]])


def known_blocks(summary: Summary) -> sparse.csr_array | None:
    """The data's blocks, if they are enough to show the noise."""
    blocks = summary.blocks
    return blocks if blocks is not None and blocks.shape[0] >= LEAST_BLOCKS else None


def in_twos(blocks: sparse.csr_array) -> sparse.csr_array:
    """Each block joined with its neighbour."""
    own = np.arange(blocks.shape[0])
    return sparse.csr_array((np.ones(len(own)), (own // 2, own))) @ blocks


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
    history = Draw(draw.graph, rate, sampling=draw.sampling)
    loci = convert(next(simulator.simulate([history], design, level, seed)), (Loci,))
    statistic = Sfs(folded=observation.folded, pairwise=True, blocks=_UNLINKED_BLOCKS)
    return statistic.bind(loci).compute(loci).blocks
