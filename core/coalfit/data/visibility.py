"""The share of all bases that have enough calls, from a file that lists variable sites only.

Such a file omits a site whose only carriers are missing, so its own share of complete sites is too
high. Whether one unit (an individual, or a population) is complete is therefore judged only at
sites that vary among the other units, which are listed whatever its calls. By the chain rule, the
share is the product over units of the chance that one is complete where all before it are.
"""

import numpy as np

LEAST_PROBES = 50


def watterson(haplotypes: np.ndarray) -> np.ndarray:
    """1 + 1/2 + ... + 1/(n − 1), to which the number of variable sites is about proportional."""
    return np.r_[0, 0, np.cumsum(1 / np.arange(1, haplotypes.max(initial=1)))][haplotypes]


class Visibility:
    """Sums over sites, for the `judged` units among all that show which sites vary."""

    def __init__(self, judged: list[int]) -> None:
        self.judged = judged
        self.sums = np.zeros((len(judged), 2, 3))
        """[unit, the others vary or all do, probes or their weight or that of the complete]"""

    def add(self, copies: np.ndarray, called: np.ndarray, complete: np.ndarray) -> None:
        """Each is [unit, site]: copies of one allele, haplotypes called, and if they suffice."""
        all_copies, all_called = (rows.sum(axis=0, dtype=np.int64) for rows in (copies, called))
        earlier = np.ones(len(all_copies), dtype=bool)
        for sums, unit in zip(self.sums, self.judged, strict=True):
            others = all_copies - copies[unit], all_called - called[unit]
            for row, (k, n) in zip(sums, (others, (all_copies, all_called)), strict=True):
                probes = earlier & (k > 0) & (k < n)
                # Where calls fail together, a site with few of them stands for more bases.
                weights = 1 / watterson(n[probes])
                row += len(weights), weights.sum(), weights[complete[unit, probes]].sum()
            earlier &= complete[unit]

    def share(self) -> float:
        """A unit with hardly any others that vary, such as a lone one, is judged at all sites."""
        others, everyone = self.sums[:, 0], self.sums[:, 1]
        used = np.where(others[:, :1] >= LEAST_PROBES, others, everyone)
        return float(np.prod(used[:, 2] / np.maximum(used[:, 1], 1e-300)))


def bases_behind(copies: np.ndarray, called: np.ndarray) -> np.ndarray:
    """For each site, a weight whose sum over any set of bases is proportional to their number.

    The arguments are [population, site]. Two haplotypes of a population differ with one chance π,
    however many were called and under any history. So the weight is Σh / Σπ, over the populations
    with two calls or more, where h is the share of their pairs that differ at the site. Each π is
    in turn Σh over the weight of the sites at which its population has such calls.
    """
    copies, called = copies.astype(np.float32), called.astype(np.float32)
    differing = 2 * copies * (called - copies) / np.maximum(called * (called - 1), 1)
    present = (called >= 2).astype(np.float32)
    by_site, by_population = differing.sum(axis=0), differing.sum(axis=1)
    diversity = np.ones(len(called), dtype=np.float32)
    for _ in range(10):
        weights = by_site / np.maximum(diversity @ present, 1e-20)
        diversity = by_population / np.maximum(present @ weights, 1e-20)
    return weights.astype(float)
