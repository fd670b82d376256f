"""The likelihood of one population's spectrum, for fits that add it to others.

Linked sites share a genealogy, so broad features of a spectrum scatter tens of times more than
Poisson counts would, while the differences between neighbouring cells, which date recent changes,
scatter hardly more. No one weight on the multinomial likelihood suits both. So the logs of the
binned counts are taken as Gaussian, with the covariance that regions of the genome show.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from scipy.special import chdtrc

from coalfit.curves.climbing import gather
from coalfit.data import Variants
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit.protocols import Nuisance, Point, Review
from coalfit.report import Plot, Section
from coalfit.report.figures import COLOURS, WIDTH, plain_log_ticks
from coalfit.run import Run
from coalfit_sfs_likelihood.likelihood import Likelihood
from coalfit_sfs_likelihood.observation import Observation, observe
from coalfit_sfs_likelihood.one_population import branch_weights, first_coalescences
from coalfit_sfs_likelihood.surface import MISIDENTIFICATION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from coalfit_sfs_likelihood import SfsLikelihood

LEAST_HAPLOTYPES = 4
MODEL_ERROR = 0.002
"""No bin is trusted more closely than this, however many sites it holds."""
LEAST_FIT_P_VALUE = 1e-4
_BLOCKS = 1000
"""Short, so that they can be gathered into any regions."""
_DIFFERENCES_PER_REGION = 700
_NUDGE = 1e-6
_YOUNGEST = 2.0


@attrs.frozen(eq=False)
class SpectrumLikelihood:
    """A `SizeLikelihood`."""

    observation: Observation
    binned: Likelihood
    mutation_rate: float
    regions: int
    weight = 1.0
    costly = False

    @classmethod
    def of(
        cls, options: SfsLikelihood, data: Variants, mutation_rate: float, run: Run
    ) -> SpectrumLikelihood:
        folded = options.ancestral is None if options.folded is None else options.folded
        options = attrs.evolve(options, folded=folded, blocks=_BLOCKS)
        observation = observe(options, data, [], run)
        if (haplotypes := observation.design.haplotypes[0]) < LEAST_HAPLOTYPES:
            raise CoalfitError(
                f"The spectrum of {haplotypes} haplotypes adds nothing to the HMM. Give "
                f"{LEAST_HAPLOTYPES} or more, or use infer smc."
            )
        regions = int(np.clip(_differences(observation) / _DIFFERENCES_PER_REGION, 30, 200))
        binned = Likelihood.of(observation, min(regions / 4, 30), not folded)
        return cls(observation, binned, mutation_rate, regions)

    @property
    def sample(self) -> Sample:
        return self.observation.design.samples[0]

    @property
    def tally(self) -> Mapping[str, int]:
        return self.observation.summary.tally

    @property
    def start(self) -> float:
        return 2 * self.mutation_rate * self.binned.totals[0] / _differences(self.observation)

    @property
    def times(self) -> np.ndarray:
        """The first step ends about when the sample first coalesces."""
        pairs = self.sample.haplotypes * (self.sample.haplotypes - 1) / 2
        return np.array([0, max(1 / (pairs * self.start), _YOUNGEST)])

    @property
    def nuisances(self) -> Sequence[Nuisance]:
        return [] if self.observation.folded else [Nuisance(MISIDENTIFICATION, 0.01, 0.5)]

    @functools.cached_property
    def _blocks(self) -> tuple[np.ndarray, np.ndarray]:
        """The sites [block, bin], and each block's share of the bases."""
        summary, bins = self.observation.summary, self.binned.bin_of_cell
        assert summary.blocks is not None
        counts = summary.blocks @ np.eye(len(self.binned.observed))[bins]
        return counts[:, :-1], counts.sum(axis=1) / counts.sum()

    @property
    def places(self) -> np.ndarray:
        shares = self._blocks[1]
        return np.cumsum(shares) - shares / 2

    @property
    def _observed(self) -> np.ndarray:
        """Half a site keeps the log of an empty bin finite."""
        return self.binned.observed[:-1] + 0.5

    @functools.cached_property
    def _departures(self) -> np.ndarray:
        """[block, bin]: what each block adds to the log of a bin, beyond its share."""
        counts, shares = self._blocks
        return (counts - np.outer(shares, counts.sum(axis=0))) / self._observed

    @functools.cached_property
    def _covariance(self) -> np.ndarray:
        """Of the logs. A direction that by chance scatters little gets the Poisson variance."""
        root, bins = np.sqrt(self._observed), len(self._observed)
        scatter = gather(self._departures, self.places, self.regions) * root
        values, vectors = np.linalg.eigh(scatter.T @ scatter)
        # The inverse of an estimated covariance is too large by this factor (Hartlap et al. 2007).
        values *= self.regions / max(self.regions - bins - 2, 1)
        scaled = vectors * np.maximum(values, 1) @ vectors.T
        return scaled / np.outer(root, root) + MODEL_ERROR**2 * np.eye(bins)

    @functools.cached_property
    def _precision(self) -> np.ndarray:
        return np.linalg.inv(self._covariance)

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        return branch_weights(self.sample.haplotypes, self.binned.cells.rows)

    def _expected(self, edges: np.ndarray, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log of each bin's sites, and its Jacobian [bin, parameter]."""
        rates, steps = np.exp(parameters[: len(edges)]), len(edges)
        times, slopes = first_coalescences(edges, rates, self._weights.shape[1])
        cases = np.tile(times[:, None], 1 + len(parameters))
        cases[:, 1 : 1 + steps] += _NUDGE * slopes
        mistaken = np.full(cases.shape[1], np.exp(parameters[steps:]).sum())
        mistaken[1 + steps :] *= 1 + _NUDGE
        lengths = np.maximum(self._weights @ cases, 0)
        sites = self.binned.expected(
            lengths, np.array(self.mutation_rate), np.minimum(mistaken, 0.5)
        )
        logs = np.log(sites[:-1] + 0.5)
        return logs[:, 0], (logs[:, 1:] - logs[:, :1]) / _NUDGE

    def at(self, edges: np.ndarray, parameters: np.ndarray) -> Point:
        expected, jacobian = self._expected(edges, parameters)
        residuals, pull = np.log(self._observed) - expected, self._precision @ jacobian
        by_block = self._departures + np.outer(self._blocks[1], residuals)
        height = -residuals @ self._precision @ residuals / 2
        return Point(float(height), by_block @ pull, jacobian.T @ pull)

    def review(self, edges: np.ndarray, parameters: np.ndarray, nuisances: np.ndarray) -> Review:
        expected, misfit = self._expected(edges, parameters)[0], self.at(edges, parameters)
        p_value = float(chdtrc(len(expected), -2 * misfit.log_likelihood))
        plot = Plot(
            "spectrum",
            "Observed sites over those that the history predicts, in bins of allele count, with "
            "95% intervals. Neighbouring bins rise and fall together.",
            functools.partial(self._draw, np.log(self._observed) - expected),
        )
        kind = "folded" if self.observation.folded else "unfolded"
        warning = (
            f"The history does not explain the spectrum (p = {p_value:.2g}), so its band is too "
            "narrow to trust. Population structure, relatives, selection and wrong calls do that. "
            "If rare alleles may be miscalled, give --ignore-singletons."
        )
        return Review(
            nuisances={own.name: np.minimum(nuisances[:, 0], 0.5) for own in self.nuisances},
            figures={
                "haplotypes": self.sample.haplotypes,
                "folded": self.observation.folded,
                "bins": len(expected),
                "fit_p_value": p_value,
            },
            sections=[Section("The fit to the spectrum", [plot])],
            remarks=[
                f"The {kind} spectrum has {self.sample.haplotypes:,} haplotypes and "
                f"{self.observation.sites:,.0f} sites, in {len(expected)} bins.",
                *self.observation.summary.notes,
            ],
            warnings=[warning] * (p_value < LEAST_FIT_P_VALUE),
        )

    def _draw(self, residuals: np.ndarray, figure: Figure) -> None:
        bins, own = self.binned.bin_of_cell, self.observation
        copies = [own.copies[0, own.home[bins == index]].mean() for index in range(len(residuals))]
        ratios, errors = np.exp(residuals), 1.96 * np.sqrt(np.diag(self._covariance))
        figure.set_size_inches(WIDTH, 2.8)
        label = "minor copies" if own.folded else "derived copies"
        axes = figure.add_subplot(xscale="log", xlabel=label, ylabel="observed over expected")
        axes.errorbar(copies, ratios, ratios * errors, fmt="o", color=COLOURS[0], markersize=4)
        axes.axhline(1, color="black", lw=0.6)
        plain_log_ticks(axes.xaxis)


def _differences(observation: Observation) -> float:
    """Between two haplotypes, on average."""
    copies, haplotypes = observation.copies[0], observation.design.haplotypes[0]
    chances = 2 * copies * (haplotypes - copies) / (haplotypes * (haplotypes - 1))
    return float(observation.counts @ chances)
