"""One pass over genotypes that measures everything, and refuses nothing that can be read."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from coalfit.data import Block, Variants
from coalfit.data.coverage import Coverage
from coalfit.data.heterozygosity import Heterozygosity, Inbreeding
from coalfit.data.lengths import is_located, stated_loci, unlocated_length, without_left_out
from coalfit.data.masking import selected_blocks
from coalfit.data.missing_calls import Columns
from coalfit.data.screening import Screen
from coalfit.data.stated_loci import Groups
from coalfit.data.variants import MISSING
from coalfit.data.visibility import Visibility
from coalfit.errors import CoalfitError

_CALLS_PER_BATCH = 400_000


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Survey:
    variants: Variants
    has_genealogies: bool
    screen: Screen
    tally: Counter[str]
    faults: list[str]
    """What every method would refuse."""
    length: int | None
    copies: np.ndarray
    """[population, site]: the variable sites and, if the source lists them, the incomplete ones."""
    called: np.ndarray
    repeats: np.ndarray
    """How many bases each stands for."""
    missing: np.ndarray
    """Each individual's share of missing calls."""
    unphased: float
    """The share of heterozygous calls."""
    inbreeding: Inbreeding

    @functools.cached_property
    def variable(self) -> np.ndarray:
        return self.copies.any(axis=0) & (self.copies != self.called).any(axis=0)

    @functools.cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self.variants, self.tally, self.copies, self.called)

    def differences(self, first: int, second: int) -> float:
        """Between a haplotype of each population, or two of one: per base, else per listed site."""
        (k, j), (c, d) = (own[[first, second]].astype(float) for own in (self.copies, self.called))
        pairs = c * (d - (first == second))
        if not (enough := pairs > 0).any():
            return np.nan
        total = ((k * (d - j) + j * (c - k))[enough] / pairs[enough]).sum()
        if not self.length:
            return total / max((enough & self.variable).sum(), 1)
        if self.variants.source.states_callable:
            return total / (self.length - self.repeats[~enough].sum())

        def by_chain_rule() -> float:
            visibility = Visibility(sorted({first, second}))
            visibility.add(self.copies, self.called, self.called > (first == second))
            return visibility.share()

        return total / (self.length * self._coverage.share(enough, by_chain_rule))


def survey(variants: Variants, has_genealogies: bool) -> Survey:
    columns, all_sites = Columns.of(variants), variants.source.states_callable
    screen = Screen(variants, is_located(variants), unlocated_length(variants))
    tally, heterozygosity = (
        Counter[str](),
        Heterozygosity(variants.populations, variants.source.ploidies),
    )
    blocks, groups = selected_blocks(variants, tally), None
    if stated_loci(variants):
        blocks = (groups := Groups(variants)).watched(blocks)
    missing, phases = np.zeros(len(columns.ploidy)), np.zeros(2, dtype=np.int64)
    nothing = np.zeros((0, len(columns.members)), dtype=np.uint16)
    parts = [(nothing, nothing, np.zeros(0, dtype=np.int64))]
    for genotypes, phased in _batches(blocks, screen):
        begins = genotypes.max(axis=1) > 0 if all_sites else np.ones(len(genotypes), dtype=bool)
        begins[0] = True  # Runs of invariant bases that lack the same calls are counted once.
        begins[1:] |= (genotypes[1:] != genotypes[:-1]).any(axis=1)
        genotypes, phased, repeats = genotypes[begins], phased[begins], np.bincount(begins.cumsum())
        heterozygosity.add(genotypes)
        missing += repeats[1:] @ columns.uncalled(genotypes)
        zero, one = (np.logical_or.reduceat(genotypes == a, columns.first, axis=1) for a in (0, 1))
        phases += np.bincount(phased[zero & one], minlength=2)
        counts = map(columns.by_population, (genotypes == 1, genotypes != MISSING))
        parts.append((next(counts), next(counts), repeats[1:]))
    screen.record(tally)
    faults, length = list(screen.faults(tally)), tally.pop("callable bases")
    try:
        if not screen.located:
            length = without_left_out(variants, screen.spacing.sites, tally)
        if groups:
            groups.check()
    except CoalfitError as error:
        faults.append(str(error))
    copies, called, repeats = (np.concatenate(own).T for own in zip(*parts, strict=True))
    return Survey(
        variants=variants,
        has_genealogies=has_genealogies,
        screen=screen,
        tally=+tally,
        faults=faults,
        length=None if faults else length or None,
        copies=copies,
        called=called,
        repeats=repeats,
        missing=missing / max(length if all_sites else len(repeats), 1),
        unphased=float(phases[0] / max(phases.sum(), 1)),
        inbreeding=heterozygosity.inbreeding(),
    )


def _batches(blocks: Iterable[Block], screen: Screen) -> Iterator[tuple[np.ndarray, ...]]:
    """Genotypes and phases, in fewer and larger pieces."""
    pool, calls = [], 0
    for block in blocks:
        screen.add(block)
        pool.append((block.genotypes, block.phased))
        if (calls := calls + block.genotypes.size) >= _CALLS_PER_BATCH:
            yield tuple(map(np.concatenate, zip(*pool, strict=True)))
            pool, calls = [], 0
    if calls:
        yield tuple(map(np.concatenate, zip(*pool, strict=True)))
