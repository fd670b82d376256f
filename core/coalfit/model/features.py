"""Demes features that a simulator may not support."""

from collections.abc import Callable

import demes

from coalfit.errors import CoalfitError

EPOCH_FEATURES: dict[str, Callable[[demes.Epoch], bool]] = {
    "size_function: linear": lambda epoch: epoch.size_function not in ("constant", "exponential"),
    "selfing_rate": lambda epoch: epoch.selfing_rate != 0,
    "cloning_rate": lambda epoch: epoch.cloning_rate != 0,
}


def refuse_features(graph: demes.Graph, simulator: str) -> None:
    """Raise if an epoch of the graph uses one of the `EPOCH_FEATURES`."""
    for deme in graph.demes:
        for epoch in deme.epochs:
            for feature, is_used in EPOCH_FEATURES.items():
                if is_used(epoch):
                    raise CoalfitError(
                        f'the deme "{deme.name}" uses {feature}, which the simulator {simulator} '
                        "cannot do. Use constant or exponential epochs with random mating."
                    )
