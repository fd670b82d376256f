"""Several likelihoods of one history as one, on a shared grid of time and shared regions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.curves.climbing import Likelihood, gather
from coalfit.protocols import Nuisance, Point, SizeLikelihood


def shared_edges(wanted: Sequence[np.ndarray], widest: float) -> np.ndarray:
    """The wanted edges, with no step but the first and last over `widest` e-folds of time.

    The longest list is kept whole, and the others add only what lies beyond it.
    """
    logs = np.log(max(wanted, key=len)[1:])
    others = np.log(np.concatenate([own[1:] for own in wanted]))
    younger, older = others[others < logs[0] - widest / 2], others[others > logs[-1] + widest / 2]
    logs = np.r_[np.sort(younger)[:1], logs, np.sort(older)[-1:]]
    spans = (
        np.linspace(first, last, math.ceil((last - first) / widest), endpoint=False)
        for first, last in itertools.pairwise(logs)
    )
    return np.r_[0, np.exp(np.concatenate([*spans, logs[-1:]]))]


@attrs.frozen(eq=False)
class Composite:
    """Its parameters are the log rate of each step, and then each part's log nuisances.

    All parts' scores are summed within the same regions, so that their scatter shows what the
    parts share as well as what each repeats within itself.
    """

    parts: Mapping[str, SizeLikelihood]
    edges: np.ndarray

    @property
    def nuisances(self) -> list[Nuisance]:
        return [nuisance for part in self.parts.values() for nuisance in part.nuisances]

    @property
    def regions(self) -> int:
        return min(part.regions for part in self.parts.values())

    def columns(self, name: str) -> np.ndarray:
        """The places of a part's parameters among all."""
        owners = [owner for owner, part in self.parts.items() for _ in part.nuisances]
        return np.flatnonzero([True] * len(self.edges) + [owner == name for owner in owners])

    def likelihood(self, name: str) -> Likelihood:
        """One part's, by region and in all the parameters. It remembers its last point."""
        part, columns = self.parts[name], self.columns(name)
        last: dict[bytes, Point] = {}

        def at(parameters: np.ndarray) -> Point:
            if (key := parameters.tobytes()) not in last:
                point = part.at(self.edges, parameters[columns])
                spread = np.eye(len(parameters))[columns]
                scores = gather(point.scores, part.places, self.regions) @ spread
                last.clear()
                last[key] = Point(
                    point.log_likelihood, scores, spread.T @ point.information @ spread
                )
            return last[key]

        return at


def weighted_sum(
    terms: Mapping[str, Likelihood], weights: Mapping[str, float] | None = None
) -> Likelihood:
    shares = weights or dict.fromkeys(terms, 1.0)

    def at(parameters: np.ndarray) -> Point:
        points = (term(parameters).times(shares[name]) for name, term in terms.items())
        heights, scores, information = zip(*points, strict=True)
        return Point(sum(heights), np.sum(scores, axis=0), np.sum(information, axis=0))

    return at
