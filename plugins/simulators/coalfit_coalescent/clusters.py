"""Groups demes between which migration far outruns coalescence.

Within such a cluster no migration event is simulated. Events are proposed at a rate that bounds
the true one wherever the lineages are; only then are their demes drawn, and the event accepted
with the ratio of its true rate to the bound. Any grouping is exact, so this one aims at speed.
"""

import numpy as np

from coalfit.toolkit.jit import routine

HIDDEN_EVENT_COST = 1.2
"""The cost of a proposal in a cluster, relative to that of a plain event."""
MAX_HIDDEN_DEMES = 32


@routine
def choose_clusters(
    migration: np.ndarray, coalescence_rate: np.ndarray, lineages: float
) -> np.ndarray:
    """Label each deme by its cluster's first deme.

    Clusters are joined in order of the migration between them, and the cheapest grouping on the
    way is kept. Demes that no lineage can be in have a coalescence rate of 0, and stay alone.
    """
    count = len(coalescence_rate)
    labels = np.arange(count)
    shares = _usual_shares(migration, coalescence_rate, lineages)
    best, best_cost = (
        labels.copy(),
        _event_rate(labels, migration, coalescence_rate, shares, lineages),
    )
    for _ in range(min(count, MAX_HIDDEN_DEMES // 2 + 1) - 1):
        fastest, first, second = 0.0, 0, 0
        for i in range(count):
            for j in range(count):
                if migration[i, j] > fastest and labels[i] != labels[j] and coalescence_rate[i] > 0:
                    fastest = migration[i, j]
                    first, second = min(labels[i], labels[j]), max(labels[i], labels[j])
        if fastest == 0:
            return best
        for deme in range(count):
            if labels[deme] == second:
                labels[deme] = first
        cost = _event_rate(labels, migration, coalescence_rate, shares, lineages)
        if cost < best_cost:
            best, best_cost = labels.copy(), cost
    return best


@routine
def _usual_shares(
    migration: np.ndarray, coalescence_rate: np.ndarray, lineages: float
) -> np.ndarray:
    """Roughly where lineages are, if they start evenly spread and migrate until they coalesce."""
    shares, occupied, size = np.zeros(len(coalescence_rate)), 0, 0.0
    for rate in coalescence_rate:
        if rate > 0:
            occupied, size = occupied + 1, size + 1 / rate
    pace = lineages / size
    for sweep in range(6):
        total = 0.0
        for deme in range(len(shares)):
            arriving, leaving = pace * (coalescence_rate[deme] > 0) / occupied, pace
            for other in range(len(shares)):
                arriving += (shares[other] if sweep else 1 / occupied) * migration[other, deme]
                leaving += migration[deme, other]
            shares[deme] = arriving / leaving * (coalescence_rate[deme] > 0)
            total += shares[deme]
        for deme in range(len(shares)):
            shares[deme] /= total
    return shares


@routine
def _event_rate(
    labels: np.ndarray,
    migration: np.ndarray,
    coalescence_rate: np.ndarray,
    shares: np.ndarray,
    lineages: float,
) -> float:
    """The cost per generation, with those shares of the lineages in each deme."""
    total = 0.0
    for label in range(len(labels)):
        members, share, coalescence_bound, exit_bound = 0, 0.0, 0.0, 0.0
        for deme in range(label, len(labels)):
            if labels[deme] == label and coalescence_rate[deme] > 0:
                members, share = members + 1, share + shares[deme]
                coalescence_bound = max(coalescence_bound, coalescence_rate[deme])
                exit_rate = 0.0
                for other in range(len(labels)):
                    if labels[other] != label:
                        exit_rate += migration[deme, other]
                exit_bound = max(exit_bound, exit_rate)
        pairs = lineages * (lineages - 1) / 2 * share**2
        rate = pairs * coalescence_bound + lineages * share * exit_bound
        total += rate * (HIDDEN_EVENT_COST if members > 1 else 1.0)
    return total
