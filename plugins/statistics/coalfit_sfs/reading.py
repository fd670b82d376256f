"""One pass over genotypes, which keeps each site's allele counts and its place."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from coalfit.data import Block, Variants, intervals
from coalfit.data.doubts import DESERT_BASES
from coalfit.data.lengths import stated_loci, unlocated_length
from coalfit.data.masking import callable_blocks
from coalfit.data.stated_loci import Groups
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError
from coalfit.flags import MAX_HAPLOTYPES
from coalfit_sfs.blocks import TILE_BASES, Tiles

_ROWS_PER_PIECE = 100_000


@attrs.frozen(eq=False)
class Sites:
    """The variable sites and, of an all-sites file, the others that have a missing call."""

    copies: np.ndarray
    """uint16 [population, site]: of the derived allele, where that is known."""
    called: np.ndarray
    tile: np.ndarray
    repeats: np.ndarray
    """How many sites of the tile a row stands for."""
    polarised: np.ndarray
    tiles: Tiles
    stated_bases: int | None
    """The callable length, if the tiles do not give it."""
    tally: Counter[str]

    @functools.cached_property
    def variable(self) -> np.ndarray:
        return self.copies.max(axis=0) > 0

    @property
    def polarised_share(self) -> float:
        return float(self.polarised[self.variable].mean()) if self.variable.any() else 0.0


# A statistic is bound to data and then computed on them, and both need the same pass.
_READ: weakref.WeakKeyDictionary[Variants, tuple[str | None, bool, Sites]] = (
    weakref.WeakKeyDictionary()
)


def read_sites(variants: Variants, ancestral: str | None, needs_length: bool) -> Sites:
    """The sites of the selection, with ancestral alleles from this origin, if any."""
    origin, measured, sites = _READ.get(variants, (None, None, None))
    if sites is None or measured != needs_length or ancestral not in (None, origin):
        sites = _read(variants, ancestral, needs_length)
        _READ[variants] = ancestral, needs_length, sites
    return sites


def _read(variants: Variants, ancestral: str | None, needs_length: bool) -> Sites:
    source = variants.source
    sizes = [sum(source.ploidies[name] for name in own) for own in variants.populations.values()]
    if not 2 <= sum(sizes) <= MAX_HAPLOTYPES:
        raise CoalfitError(f"Choose 2 to {MAX_HAPLOTYPES:,} haplotypes with --popmap.")
    tally: Counter[str] = Counter()
    contigs: list[tuple[int, int]] = []
    located = needs_length and not unlocated_length(variants)
    blocks = callable_blocks(variants, tally, ancestral, located=located, needs_rare_alleles=False)
    if stated_loci(variants):
        blocks = Groups(variants).checked(blocks)
    placed = _with_tiles(blocks if located else map(_around_records, blocks), contigs)
    starts = np.cumsum(sizes) - sizes
    pieces = [_count(piece, starts, source.states_callable, tally) for piece in _joined(placed)]
    stated = tally["callable bases"] if needs_length and not located else None
    if not located:
        del tally[DESERT_BASES], tally["callable bases"]
    if not pieces:
        raise CoalfitError(
            f"No site of {source.name} is left. Check the masks and its FILTER column."
        )
    copies, called, tile, repeats, polarised = map(np.concatenate, zip(*pieces, strict=True))
    lengths, spans = np.array(contigs).T
    tally["samples not in a selected population"] = len(source.ploidies) - len(variants.individuals)
    tiles = Tiles.of_contigs(lengths, int(spans.sum()))
    copies, called = np.ascontiguousarray(copies.T), np.ascontiguousarray(called.T)
    return Sites(copies, called, tile, repeats, polarised, tiles, stated, tally)


_Piece = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Sites' genotypes, ancestral alleles and tiles."""


def _around_records(block: Block) -> Block:
    """Where nothing says which bases were callable, blocks are made of the tiles with a record."""
    starts = np.unique(block.positions // TILE_BASES) * TILE_BASES
    tiles = np.add.outer(starts, (0, TILE_BASES))
    return block._replace(callable=intervals.union(tiles) if len(tiles) > 1 else tiles)


def _with_tiles(blocks: Iterable[Block], contigs: list[tuple[int, int]]) -> Iterator[_Piece]:
    """The blocks' sites. Each contig's callable bases and span are added to `contigs`."""
    first_tile = 0
    for _, own in itertools.groupby(blocks, lambda block: block.contig):
        bases = start = stop = 0
        for block in own:
            if len(block.callable):
                before = bases + intervals.length_before(block.callable, block.positions)
                known = (
                    np.full(len(before), MISSING) if block.ancestral is None else block.ancestral
                )
                yield block.genotypes, known, first_tile + before // TILE_BASES
                start, stop = start if bases else block.callable[0, 0], block.callable[-1, 1]
                bases += intervals.total_length(block.callable)
        if bases:
            contigs.append((bases, stop - start))
            first_tile += -(-bases // TILE_BASES)


def _joined(pieces: Iterable[_Piece]) -> Iterator[tuple[np.ndarray, ...]]:
    """Fewer and larger pieces, since short contigs make many small ones."""
    pool: list[_Piece] = []
    calls = 0
    for piece in pieces:
        pool.append(piece)
        calls += piece[0].size + 100
        if calls >= 4 * _ROWS_PER_PIECE:
            yield tuple(map(np.concatenate, zip(*pool, strict=True)))
            pool, calls = [], 0
    if pool:
        yield tuple(map(np.concatenate, zip(*pool, strict=True)))


def _count(
    piece: tuple[np.ndarray, ...],
    starts: np.ndarray,
    all_sites: bool,
    tally: Counter[str],
) -> tuple[np.ndarray, ...]:
    """Rows for `Sites`."""
    genotypes, ancestral, tile = piece
    called = np.add.reduceat(genotypes != MISSING, starts, axis=1, dtype=np.uint16)
    copies = np.add.reduceat(genotypes == 1, starts, axis=1, dtype=np.uint16)
    copies = np.where(ancestral[:, None] == 1, called - copies, copies)
    variable = copies.any(axis=1) & (copies != called).any(axis=1)
    rows = [copies, called, tile.astype(np.uint32), np.ones(len(tile), np.uint16), ancestral >= 0]
    if not all_sites:
        tally["sites that do not vary in the sample"] += int((~variable).sum())
        return tuple(column[variable] for column in rows)
    kept, invariant = variable.copy(), np.flatnonzero(~variable)
    patterns = np.column_stack([tile, called])[invariant]
    begins = np.ones(len(patterns), dtype=bool)  # Runs are cheap to find, and spare most sorting.
    begins[1:] = (patterns[1:] != patterns[:-1]).any(axis=1)
    runs, invariant = np.diff(np.r_[np.flatnonzero(begins), len(begins)]), invariant[begins]
    _, first, kind = np.unique(patterns[begins], axis=0, return_index=True, return_inverse=True)
    repeats = np.bincount(kind, runs)
    kept[invariant[first]], rows[3][invariant[first]], copies[~variable] = True, repeats, 0
    return tuple(column[kept] for column in rows)
