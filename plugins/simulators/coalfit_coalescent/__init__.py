"""The default simulator: an exact structured coalescent with recombination, in numba."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.data import Design, Loci
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    import numpy as np

    from coalfit.model import Draw, Model
    from coalfit.protocols import Estimator


@attrs.frozen(kw_only=True)
class Coalescent:
    """Allele counts and expected spectra from the exact coalescent, with infinite sites."""

    name: ClassVar[str] = "coalescent"
    produces: ClassVar[tuple[type, ...]] = (Loci,)
    expects: ClassVar[tuple[str, ...]] = ("sfs",)
    exact: ClassVar[bool] = False
    step: ClassVar[float] = 1e-6

    def check(self, model: Model, design: Design) -> None:
        from coalfit.model.features import refuse_features

        for draw in model.trial.draws:
            refuse_features(draw.outcrossing().graph, self.name)

    def simulate(
        self, draws: Sequence[Draw], design: Design, level: type, seed: np.random.SeedSequence
    ) -> Iterator[Any]:
        import numpy as np

        from coalfit.model.features import refuse_features
        from coalfit_coalescent.sampler import LocusSampler

        rng = np.random.default_rng(seed)
        sampler = LocusSampler(design)
        for draw in (own.outcrossing() for own in draws):
            refuse_features(draw.graph, self.name)
            yield sampler.simulate(draw, rng)

    def expect(self, draw: Draw, nudged: Sequence[Draw], cells: Any) -> Estimator:
        from coalfit_coalescent.expectation import BranchSampler

        return BranchSampler(draw.outcrossing(), [own.outcrossing() for own in nudged], cells)


@hookimpl
def coalfit_simulators() -> list[type]:
    return [Coalescent]
