"""Whether the chains were long enough, by their traces after the burn-in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from coalfit.toolkit.chains import Mixing
from coalfit_arg.chunks import Chunk
from coalfit_arg.sampling import TRACED, Walk

MOST_R_HAT = 1.2
LEAST_EFFECTIVE_SAMPLES = 10
MOST_UNMIXED_SHARE = 0.1
_MOST_PROBES = 200


class Convergence(NamedTuple):
    traces: Mapping[str, np.ndarray]
    """[chain, sweep], over all chunks."""
    overall: Mapping[str, Mixing]
    local: Sequence[Mixing]
    """Of the TMRCA at positions spread over the data."""

    @classmethod
    def of(
        cls, chunks: Sequence[Chunk], walks: Sequence[Sequence[Walk]], burn_in: int
    ) -> Convergence:
        table = np.array([[walk.traces for walk in own] for own in walks])
        sums = np.moveaxis(table[..., : len(TRACED)].sum(axis=0), -1, 0)
        sums[2:] /= sum(chunk.kept[1] - chunk.kept[0] for chunk in chunks)
        traces = dict(zip(TRACED, sums, strict=True))
        probes = np.concatenate(np.moveaxis(table[..., len(TRACED) :], -1, 1))
        probes = probes[:: len(probes) // _MOST_PROBES + 1]
        overall = {name: _mixing(own[:, burn_in + 1 :]) for name, own in traces.items()}
        return cls(traces, overall, [_mixing(own[:, burn_in + 1 :]) for own in probes])

    @property
    def unmixed(self) -> list[str]:
        return [name for name, own in self.overall.items() if not _has_mixed(own)]

    @property
    def unmixed_share(self) -> float:
        return float(np.mean([not _has_mixed(own) for own in self.local]))

    @property
    def converged(self) -> bool:
        return not self.unmixed and self.unmixed_share <= MOST_UNMIXED_SHARE


def _mixing(draws: np.ndarray) -> Mixing:
    """What the data pin to one value in many draws, such as no recombination, has mixed."""
    if draws.size >= 10 * LEAST_EFFECTIVE_SAMPLES and not np.ptp(draws):
        return Mixing(1.0, draws.size, draws.size)
    return Mixing.of(draws)


def _has_mixed(mixing: Mixing) -> bool:
    return mixing.r_hat <= MOST_R_HAT and mixing.effective_samples >= LEAST_EFFECTIVE_SAMPLES
