"""Reduces a record with several or long alleles to single-base sites with two."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coalfit.data.variants import MISSING

BASES = frozenset("ACGTacgt")
TRANSITIONS = frozenset({"AG", "GA", "CT", "TC"})
PLACEHOLDERS = frozenset({"<NON_REF>", "<*>", "<X>", "*"})
"""Alleles that name no base. A call of one counts as missing."""


class Site(NamedTuple):
    """One base of a record, with its calls recoded as 0 and 1."""

    offset: int
    calls: np.ndarray
    bases: str
    """What 0 stands for, and 1 if anyone carries it."""


def stated_ancestor(tag: object, reference: str) -> str:
    """The allele in an AA tag, in either case, or Ns. 1000 Genomes adds fields after a bar."""
    allele = str(tag or "").partition("|")[0].upper()
    return allele if len(allele) == len(reference) else "N" * len(reference)


def single_base_sites(
    alleles: Sequence[str], calls: np.ndarray, all_sites: bool, tally: Counter[str]
) -> list[Site]:
    """Each base at which alleles differ.

    `calls` is cyvcf2's array: allele numbers, negative for none, and a last column for phase.
    Only the alleles that these samples carry matter.
    """
    numbers = calls[:, :-1]
    reference = alleles[0].upper()
    real = {n: allele.upper() for n, allele in enumerate(alleles) if allele not in PLACEHOLDERS}
    swaps = {n: a for n, a in real.items() if len(a) == len(reference) and BASES.issuperset(a)}
    carried = [n for n in np.unique(numbers).tolist() if n in real or n >= len(alleles)]
    if carried and carried[-1] >= len(alleles):
        raise IndexError("a call names an allele that the record lacks")
    offsets = [i for i, base in enumerate(reference) if any(a[i] != base for a in swaps.values())]
    if all_sites and not offsets and carried == [0]:
        offsets = [0]  # Nobody here has the indel, so its base is called and invariant.
    if not offsets or not swaps.keys() >= {0, *carried}:
        tally["records of indels and other variants that are not SNPs"] += 1
        return []
    sites = []
    for offset in offsets:
        bases = list(dict.fromkeys(swaps[number][offset] for number in carried))
        if len(bases) > 2:
            tally["sites with more than two alleles"] += 1
            continue
        first = bases[0] if len(bases) == 2 else reference[offset]
        recoded = calls.copy()
        recoded[:, :-1][numbers >= 0] = MISSING
        for number in carried:
            recoded[:, :-1][numbers == number] = swaps[number][offset] != first
        sites.append(Site(offset, recoded, first + "".join(bases).replace(first, "")))
    return sites
