"""What a run found, and the reasons to doubt it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from coalfit.data import Genealogies
from coalfit.errors import listing
from coalfit_arg.convergence import MOST_UNMIXED_SHARE, Convergence
from coalfit_arg.preparation import Problem
from coalfit_arg.sampling import Plan
from coalfit_arg.states import State

MOST_MISFIT_SHARE = 0.05
MOST_DIVERSITY_RATIO = 2.0
MOST_SHARE_AT_THE_TOP = 0.02
MOST_EXCESS_OF_RECOMBINATIONS = 1.0
"""The right rate gives 0.85 or less, as some recombinations change nothing."""
_LEAST_DIFFERENCES = 100


@attrs.frozen(eq=False, slots=False)
class Findings:
    problem: Problem
    plan: Plan
    genealogies: Genealogies
    convergence: Convergence
    last_states: Sequence[State]
    failures: int

    @functools.cached_property
    def _last_sample(self) -> tuple[float, float]:
        misfits = sites = at_top = bases = 0.0
        for region in self.genealogies.regions:
            ts = region.samples[-1]
            misfits += (np.bincount(ts.mutations_site) > 1).sum()
            sites += ts.num_sites
            for tree in (tree for tree in ts.trees() if tree.num_edges):
                bases += tree.span
                at_top += tree.span * (tree.time(tree.root) >= self.problem.times.lows[-1])
        return misfits / max(sites, 1), at_top / bases

    @property
    def misfit_share(self) -> float:
        """Of the variable sites, those that take several mutations in the last sample."""
        return float(self._last_sample[0])

    @property
    def share_at_the_top(self) -> float:
        """Of the bases, those whose root lies in the grid's last cell."""
        return float(self._last_sample[1])

    @property
    def excess_of_recombinations(self) -> float:
        """Their number over the Morgans of all branches, with a standard error added to those."""
        count, length = (
            self.convergence.traces[name][:, self.plan.burn_in + 1 :].mean()
            for name in ("recombinations", "branch_length")
        )
        morgans = sum(
            np.ptp(own.recombination.morgans(np.array(own.kept))) for own in self.problem.chunks
        )
        allowed = length * morgans
        return float(count / (allowed + np.sqrt(allowed) + 1))

    def cautions(self) -> Iterator[str]:
        convergence, problem = self.convergence, self.problem
        if not convergence.converged:
            signs = [f"the {name.replace('_', ' ')}" for name in convergence.unmixed]
            if convergence.unmixed_share > MOST_UNMIXED_SHARE:
                signs.append(f"the local TMRCA at {convergence.unmixed_share:.0%} of positions")
            yield (
                f"The chains were too short: they have not mixed in {listing(signs)}. Intervals "
                f"will be too narrow. Run again into a new folder, with --continue-from this one "
                f"and --sweeps {3 * self.plan.sweeps} or more."
            )
        if problem.model:
            yield from self._prior_misfits()
        if self.share_at_the_top > MOST_SHARE_AT_THE_TOP:
            yield (
                f"{self.share_at_the_top:.0%} of the trees have their root in the grid's oldest "
                f"cell, from {problem.times.lows[-1]:,.0f} generations, and may be older. Give a "
                "--model with a larger ancestral size, or with the populations' splits."
            )
        if self.misfit_share > MOST_MISFIT_SHARE:
            yield (
                f"{self.misfit_share:.0%} of the variable sites fit their tree only with several "
                "mutations. Check the recombination rate, the calls and their phase."
            )
        if self.excess_of_recombinations > MOST_EXCESS_OF_RECOMBINATIONS:
            yield (
                "The ARGs hold more recombinations than the rate allows on their "
                "branches. Check the recombination rate, the calls and their phase."
            )
        if self.failures:
            yield (
                f"{self.failures:,} steps were skipped, as every thread was too improbable. "
                "The data contradict the prior or the rates somewhere: check both."
            )

    def _prior_misfits(self) -> Iterator[str]:
        """A prior whose diversity is not the data's pulls every time towards its own."""
        problem, ancestry = self.problem, self.problem.ancestry
        assert problem.model is not None
        for population, time in enumerate(ancestry.pair_times()):
            leaves = np.flatnonzero(ancestry.leaf_populations == population)
            seen, expected = problem.observation.differences(leaves), 2 * time * problem.exposure
            if len(leaves) < 2 or max(seen, expected) < _LEAST_DIFFERENCES:
                continue
            if not 1 / MOST_DIVERSITY_RATIO < seen / expected < MOST_DIVERSITY_RATIO:
                individual = problem.observation.leaf_individuals[leaves[0]]
                yield (
                    f'Two haplotypes of "{problem.observation.individuals[individual].population}" '
                    f"differ at {seen:,.0f} sites, where {problem.model.source} expects "
                    f"{expected:,.0f}. Such a prior biases every time. Check its sizes, the "
                    "mutation rate and the callable bases."
                )
