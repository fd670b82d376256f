"""Demes features that a simulator or a method may not support."""

from collections.abc import Callable

import demes

from coalfit.errors import CoalfitError, listing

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


def require_species_tree(graph: demes.Graph, method: str) -> None:
    """Raise if the graph has gene flow, or demes that never meet."""
    flows = [f"migration from {m.source} to {m.dest}" for m in graph.migrations if m.rate]
    flows += [f"a pulse into {pulse.dest}" for pulse in graph.pulses]
    flows += [f"admixture in {deme.name}" for deme in graph.demes if len(deme.ancestors) > 1]
    if flows:
        raise CoalfitError(
            f"the history has {flows[0]}, and {method} holds only in a species tree. Remove the "
            "gene flow, or fit it with coalfit infer sfs or abc."
        )
    if len(roots := [deme.name for deme in graph.demes if not deme.ancestors]) > 1:
        raise CoalfitError(f"the demes {listing(roots)} never meet. Give them a common ancestor.")
