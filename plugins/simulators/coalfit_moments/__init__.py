"""Expected spectra from the moments package (Jouganous et al. 2017), which is an extra."""

from __future__ import annotations

import importlib.util
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.data import Design
from coalfit.errors import CoalfitError
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    import numpy as np

    from coalfit.model import Draw, Model
    from coalfit.protocols import Estimator


@attrs.frozen(kw_only=True)
class Moments:
    """Expected spectra of small models, with no Monte Carlo error. It needs the extra `moments`."""

    name: ClassVar[str] = "moments"
    produces: ClassVar[tuple[type, ...]] = ()
    expects: ClassVar[tuple[str, ...]] = ("sfs",)
    exact: ClassVar[bool] = True
    step: ClassVar[float] = 1e-4

    def check(self, model: Model, design: Design) -> None:
        from coalfit_moments.limits import refuse_unsupported

        if not importlib.util.find_spec("moments"):
            raise CoalfitError("the simulator moments needs: pip install moments-popgen")
        for draw in model.trial.draws:
            refuse_unsupported(draw.outcrossing(), design)

    def simulate(
        self, draws: Sequence[Draw], design: Design, level: type, seed: np.random.SeedSequence
    ) -> Any:
        raise CoalfitError("moments gives expected spectra only. Use another --simulator.")

    def expect(self, draw: Draw, nudged: Sequence[Draw], cells: Any) -> Estimator:
        from coalfit_moments.spectra import expectation

        draw, nudged = draw.outcrossing(), [own.outcrossing() for own in nudged]
        return lambda effort, seed: expectation(draw, nudged, cells)

    def seconds(self, draw: Draw, design: Design) -> float:
        from coalfit_moments.limits import is_available, seconds

        return seconds(draw, design) if is_available(draw.outcrossing()) else math.inf


@hookimpl
def coalfit_simulators() -> list[type]:
    return [Moments]
