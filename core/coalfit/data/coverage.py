"""Chooses how the share of bases with enough calls is estimated, for a file of variable sites."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Mapping

import attrs
import numpy as np

from coalfit.data import Variants
from coalfit.data.doubts import RAREST_COPIES, UNCALLED_RECORDS
from coalfit.data.masking import selected_blocks
from coalfit.data.variants import MISSING
from coalfit.data.visibility import LEAST_PROBES, bases_behind
from coalfit.errors import CoalfitError

FEW_INDIVIDUALS = 4
_NEGLIGIBLE_ABSENCE = 0.002
_FEW_CALLS, _MOST_WITH_FEW_CALLS = 12, 0.04
_SITES_TO_JUDGE_PRESENCE = 100_000


@attrs.frozen(eq=False, slots=False)
class Coverage:
    """`copies` and `called` are [population, site]."""

    variants: Variants
    tally: Mapping[str, int]
    copies: np.ndarray
    called: np.ndarray

    def share(self, enough: np.ndarray, by_chain_rule: Callable[[], float]) -> float:
        """Of all callable bases, given which sites have enough calls.

        `bases_behind` cannot see the bases at which nobody is called. Other samples of the file
        show those. With none, they matter only among a few individuals, whom the chain rule suits.
        """
        few = len(self.variants.individuals) <= FEW_INDIVIDUALS
        if (few and self._present == 1) or np.count_nonzero(self._weights) < LEAST_PROBES:
            return 1.0 if enough.all() else by_chain_rule()
        return float(self._weights[enough].sum() / self._weights.sum()) * self._present

    def require_measurable(self) -> None:
        """A filter on rare alleles hides most sites where few are called, and so those bases."""
        if self.tally.get(RAREST_COPIES) != 2:
            return
        total = self.called.sum(axis=0)
        scarce = self._weights[total < min(_FEW_CALLS, 0.75 * total.max())].sum()
        if scarce > _MOST_WITH_FEW_CALLS * self._weights.sum():
            raise CoalfitError(
                f"{self.variants.source.name} lacks singletons, and many of its sites have under "
                f"{_FEW_CALLS} calls, so the length that they stand for cannot be told. Start from "
                "calls with no --mac filter, or give --monomorphic false."
            )

    @functools.cached_property
    def _weights(self) -> np.ndarray:
        weights = bases_behind(self.copies, self.called)
        if self.tally.get(RAREST_COPIES) == 2:  # Singletons make about 2/(n − 1) of π.
            weights /= 1 - 2 / (np.maximum(self.called.sum(axis=0), 4) - 1)
        return weights

    @functools.cached_property
    def _present(self) -> float:
        """The share of bases at which any selected individual is called."""
        if self.tally.get(UNCALLED_RECORDS, 0) <= _NEGLIGIBLE_ABSENCE * self.copies.shape[1]:
            return 1.0
        ploidies, chosen = self.variants.source.ploidies, self.variants.individuals
        others = sorted(set(ploidies) - set(chosen))
        everyone = attrs.evolve(self.variants, populations={"chosen": chosen, "others": others})
        starts, parts, sites = [0, sum(ploidies[name] for name in chosen)], [], 0
        for block in selected_blocks(everyone, Counter()):
            calls = np.array([block.genotypes == 1, block.genotypes != MISSING])
            parts.append(np.add.reduceat(calls, starts, axis=2, dtype=np.int32))
            if (sites := sites + len(block.positions)) > _SITES_TO_JUDGE_PRESENCE:
                break
        copies, called = np.concatenate(parts, axis=1).transpose(0, 2, 1)
        weights = bases_behind(copies, called)
        return float(weights[called[0] >= 2].sum() / weights.sum()) if weights.any() else 1.0
