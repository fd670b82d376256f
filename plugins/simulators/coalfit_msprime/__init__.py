"""Genealogies and haplotypes from msprime (Baumdicker et al. 2022)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.data import Design, Genealogies
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    import numpy as np

    from coalfit.model import Draw, Model


@attrs.frozen(kw_only=True)
class Msprime:
    """Tree sequences from msprime's exact coalescent, with infinite sites."""

    name: ClassVar[str] = "msprime"
    produces: ClassVar[tuple[type, ...]] = (Genealogies,)

    def check(self, model: Model, design: Design) -> None:
        from coalfit_msprime.ancestry import demography_of

        for draw in model.trial.draws:
            demography_of(draw.outcrossing().graph)

    def simulate(
        self, draws: Sequence[Draw], design: Design, level: type, seed: np.random.SeedSequence
    ) -> Iterator[Any]:
        import numpy as np

        from coalfit_msprime.ancestry import simulate_genealogies

        rng = np.random.default_rng(seed)
        return (simulate_genealogies(draw, design, rng) for draw in draws)


@hookimpl
def coalfit_simulators() -> list[type]:
    return [Msprime]
