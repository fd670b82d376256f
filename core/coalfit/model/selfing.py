"""Selfing, as a change of scale.

With a share s of offspring from selfing, F = s / (2 − s). Haplotypes of different individuals then
have the genealogy of an outcrossing population of size N / (1 + F) that recombines at r (1 − F).
"""

import copy
from collections.abc import Callable

import demes


def inbreeding_of(selfing_rate: float) -> float:
    return selfing_rate / (2 - selfing_rate)


def selfing_of(inbreeding: float) -> float:
    """The inverse of `inbreeding_of`."""
    return 2 * inbreeding / (1 + inbreeding)


def selfing_rates(graph: demes.Graph) -> set[float]:
    return {epoch.selfing_rate for deme in graph.demes for epoch in deme.epochs}


def with_selfing(graph: demes.Graph, rate: float) -> demes.Graph:
    """The graph with this rate in every epoch."""

    def change(epoch: demes.Epoch) -> None:
        epoch.selfing_rate = rate

    return graph if selfing_rates(graph) == {rate} else _changed(graph, change)


def with_effective_sizes(graph: demes.Graph) -> demes.Graph:
    """The outcrossing graph in which lineages meet as fast."""

    def change(epoch: demes.Epoch) -> None:
        factor = 1 + inbreeding_of(epoch.selfing_rate)
        epoch.start_size, epoch.end_size = epoch.start_size / factor, epoch.end_size / factor
        epoch.selfing_rate = 0

    return graph if selfing_rates(graph) == {0} else _changed(graph, change)


def _changed(graph: demes.Graph, change: Callable[[demes.Epoch], None]) -> demes.Graph:
    graph = copy.deepcopy(graph)
    for deme in graph.demes:
        for epoch in deme.epochs:
            change(epoch)
    return graph
