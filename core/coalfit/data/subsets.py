"""Fewer loci from more."""

import attrs
import numpy as np

from coalfit.data import Loci


def take_loci(loci: Loci, count: int) -> Loci:
    """At most `count` loci, evenly spread over all."""
    total = loci.design.loci
    if count >= total:
        return loci
    chosen = np.zeros(total, dtype=bool)
    chosen[np.arange(count) * total // count] = True
    sizes = np.diff(loci.offsets)
    sites = np.repeat(chosen, sizes)
    tally = {
        **loci.tally,
        "loci kept": count,
        "sites kept": int(sites.sum()),
        "loci beyond the number wanted": total - count,
        "sites in those loci": int((~sites).sum()),
    }
    return attrs.evolve(
        loci,
        design=attrs.evolve(loci.design, lengths=loci.design.length_array[chosen].tolist()),
        offsets=np.r_[0, np.cumsum(sizes[chosen])],
        positions=loci.positions[sites],
        counts=np.ascontiguousarray(loci.counts[:, sites]),
        tally=tally,
    )
