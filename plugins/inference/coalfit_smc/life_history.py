"""Selfing and dormancy, which rescale what the HMM sees (Sellinger et al. 2020).

With selfing σ, germination β and a relative mutation rate b in the seed bank, a population of size
N coalesces as one of N(2 − σ)/(2β²), recombines at rβ·2(1 − σ)/(2 − σ), and mutates at
μ(β + (1 − β)b). The data give the ratio of the last two, and so one of r, σ and β.
"""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from coalfit.errors import CoalfitError

PARAMETERS = {
    "recombination": "recombination_rate",
    "selfing": "selfing_rate",
    "germination": "germination_rate",
}


class Traits(NamedTuple):
    """Each has a value for each fitted recombination rate."""

    recombination_rate: np.ndarray
    selfing_rate: np.ndarray
    germination_rate: np.ndarray
    clock: np.ndarray
    """The fitted time that a generation takes."""

    @property
    def size_factor(self) -> np.ndarray:
        """The effective size over the size."""
        return (2 - self.selfing_rate) / (2 * self.germination_rate**2)


@attrs.frozen(kw_only=True)
class LifeHistory:
    estimate: str
    recombination_rate: float | None
    selfing_rate: float | None
    germination_rate: float | None
    seed_bank_mutation: float

    def __attrs_post_init__(self) -> None:
        name = PARAMETERS.get(self.estimate)
        if self.estimate != "recombination" and not self.recombination_rate:
            raise CoalfitError(
                f"--estimate {self.estimate} needs --recombination-rate, above 0. The data give "
                "only an effective rate, from which selfing or dormancy shows by comparison."
            )
        if self.estimate in ("selfing", "germination") and getattr(self, name or "") is not None:
            raise CoalfitError(f"{name} is both given and to be estimated. Leave out one of them.")
        if self.estimate == "germination" and self.seed_bank_mutation == 0:
            raise CoalfitError(
                "If dormant seeds do not mutate, dormancy slows mutation and recombination alike, "
                "and the data cannot show it. Give --germination-rate instead of estimating it."
            )

    @property
    def is_effective(self) -> bool:
        """Whether the sizes and the rate absorb any selfing and dormancy."""
        silent = self.selfing_rate is None and self.germination_rate is None
        return silent and self.estimate in ("recombination", "none")

    @property
    def selfs(self) -> bool:
        return self.estimate == "selfing" or bool(self.selfing_rate)

    def _given(self) -> tuple[float, float, float]:
        return (
            self.recombination_rate or 0.0,
            self.selfing_rate or 0.0,
            self.germination_rate or 1.0,
        )

    def _clock(self, germination: np.ndarray | float) -> np.ndarray:
        return np.add(germination, np.multiply(1 - germination, self.seed_bank_mutation))

    @property
    def expected(self) -> float:
        """The fitted rate that the given values imply, with no selfing or dormancy unless given."""
        recombination, selfing, germination = self._given()
        return float(recombination * germination * _outcrossing(selfing) / self._clock(germination))

    def traits(self, fitted: np.ndarray) -> Traits:
        """What each of these fitted recombination rates means."""
        recombination, selfing, germination = (np.full_like(fitted, v) for v in self._given())
        if self.estimate == "recombination":
            recombination = fitted * self._clock(germination) / germination / _outcrossing(selfing)
        elif self.estimate == "selfing":
            selfing = _outcrossing(np.minimum(fitted / self.expected, 1))
        elif self.estimate == "germination":
            share = np.minimum(fitted / self.expected, 1)
            germination = 1 / (1 + (1 - share) / (share * self.seed_bank_mutation))
        return Traits(recombination, selfing, germination, self._clock(germination))


def _outcrossing(selfing: np.ndarray | float) -> np.ndarray:
    """1 − F, the share of crossovers that have an effect. The function is its own inverse."""
    return np.divide(2 * (1 - selfing), 2 - selfing)
