"""The options of `infer abc` and `power`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import attrs

from coalfit.flags import (
    Assignments,
    DesignOptions,
    Execution,
    Models,
    Output,
    Rates,
    SimulatorChoice,
    StatisticChoice,
)
from coalfit.options import boolean, choice, integer, option, repeatable

if TYPE_CHECKING:
    from coalfit_abc.learning import Learner


@attrs.frozen(kw_only=True)
class Learning:
    """How much to simulate, and what learns from it."""

    simulations: int = option(
        20_000, "Simulations of each model.", integer(50, 20_000_000), metavar="N"
    )
    learner: str = option(
        "network",
        "network, or forest for the published ABC random forests.",
        choice("network", "forest"),
        metavar="NAME",
    )
    trees: int = option(500, "Trees in each forest.", integer(10, 100_000), metavar="N")

    def make_learner(self) -> Learner:
        if self.learner == "forest":
            from coalfit_abc.forest import Forest

            return Forest(self.trees)
        from coalfit_abc.network import Network

        return Network()


@attrs.frozen(kw_only=True)
class PowerOptions(Learning):
    """What a power study adds."""

    held_out: int = option(
        1000, "Further data sets of each model, to test on.", integer(10, 1_000_000), metavar="N"
    )
    bin_by: tuple[str, ...] = option(
        (),
        "Also give power in bins of this parameter or expression.",
        metavar="NAME",
        repeat=True,
    )
    each_stat: bool = option(False, "Judge each --stat alone, not all together.", boolean)


DesignGrid = repeatable(DesignOptions, "DesignGrid")

POWER_OPTIONS = (
    Models,
    Assignments,
    DesignGrid,
    Rates,
    PowerOptions,
    Output,
    StatisticChoice,
    SimulatorChoice,
    Execution,
)
