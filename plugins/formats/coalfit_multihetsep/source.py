"""Streams multihetsep files as blocks.

A row gives a contig, a position, the bases called since the last row, and each haplotype's allele.
Like MSMC, this takes the called bases to be those just before the position.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from coalfit.data import Block, intervals
from coalfit.data.text import read_lines
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Selection

_CALLS_PER_BLOCK = 400_000
_MOST_HEADER_LINES = 3
_ALLELES = np.isin(np.arange(256), list(b"ACGT01"))
_LETTERS = _ALLELES | np.isin(np.arange(256), list(b"?N"))


class Row(NamedTuple):
    contig: str
    position: int
    called: int
    alleles: str
    line: int


@attrs.frozen
class MultihetsepSource:
    """A `VariantSource`. Its individuals, 1, 2 and so on, are diploid if the columns are even."""

    paths: Sequence[str]
    ploidies: Mapping[str, int]
    populations: Mapping[str, str]
    ages: Mapping[str, float] = attrs.field(factory=dict)
    contig_lengths: Mapping[str, int] = attrs.field(factory=dict)
    states_callable = True

    @property
    def name(self) -> str:
        return listing(self.paths, 2)

    @classmethod
    def open(cls, paths: Sequence[str], selection: Selection) -> MultihetsepSource:
        """Without a map, several populations in `--haplotypes` take the columns in order."""
        first = next((row for path in paths for row in _rows(path)), None)
        if first is None:
            raise CoalfitError(f"{listing(paths, 2)} has no sites. Check the masks that made it.")
        columns = len(first.alleles.partition(",")[0])
        wanted = () if selection.popmap else selection.haplotypes or ()
        counts = [sample.haplotypes for sample in wanted] if len(wanted) > 1 else []
        if counts and sum(counts) != columns:
            raise CoalfitError(
                f"--haplotypes {wanted}: {paths[0]} has {columns} haplotypes. Account for all "
                "in order, or give a --popmap of the individuals 1, 2 and so on."
            )
        ploidy = 1 if any(count % 2 for count in (columns, *counts)) else 2
        names = [str(number + 1) for number in range(columns // ploidy)]
        labels = [
            s.population for s, n in zip(wanted, counts, strict=False) for _ in range(n // ploidy)
        ]
        return cls(
            tuple(paths), dict.fromkeys(names, ploidy), dict(zip(names, labels, strict=False))
        )

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        ploidy, width = self.ploidies["1"], sum(self.ploidies.values())
        columns = [
            (int(name) - 1) * ploidy + copy for name in individuals for copy in range(ploidy)
        ]
        seen: dict[str, str] = {}
        for path in self.paths:
            for contig, rows in itertools.groupby(_rows(path), lambda row: row.contig):
                start = 0
                while batch := list(itertools.islice(rows, _CALLS_PER_BLOCK // width + 1)):
                    if not start and contig in seen:
                        raise CoalfitError(
                            f'{path} line {batch[0].line}: the contig "{contig}" came earlier, in '
                            f"{seen[contig]}. Give each contig its own name, and one run of rows."
                        )
                    seen[contig] = path
                    letters, sure = _letters(batch, width, path)
                    block = _block(
                        batch, start, letters[:, columns], sure[:, columns], ploidy, path
                    )
                    tally["records read"] += len(batch)
                    tally["sites with more than two alleles"] += len(batch) - len(block.positions)
                    unknown = np.full(len(block.positions), MISSING, np.int8)
                    yield block._replace(ancestral=unknown if ancestral else None)
                    start = block.stop


def _rows(path: str) -> Iterator[Row]:
    skipped = 0
    for number, line in enumerate(read_lines(path), start=1):
        fields = line.split()
        if len(fields) != 4 or '"' in line:  # As a spreadsheet saves it.
            plain = line.replace('"', "").replace(";", " ").strip().rstrip(", ")
            fields = plain.split() if len(plain.split()) > 2 else plain.split(",", 3)
            fields += ["01"] * (len(fields) == 3)  # MSMC reads no alleles as one heterozygote.
        try:
            yield Row(fields[0], int(fields[1]), int(fields[2]), fields[3], number)
            skipped = _MOST_HEADER_LINES
        except (ValueError, IndexError):
            if fields[0] and not fields[0].startswith("#"):
                skipped += 1
                if skipped > _MOST_HEADER_LINES or any(map(str.isdigit, fields[1:3])):
                    raise CoalfitError(
                        f'{path} line {number}: cannot read "{line.strip()[:60]}". A row is a '
                        "contig, a position, a count of called bases and the alleles. Start any "
                        "other line with #."
                    ) from None


def _letters(rows: Sequence[Row], width: int, path: str) -> tuple[np.ndarray, np.ndarray]:
    """[site, haplotype]: the alleles of the first phasing, and whether the others agree."""
    text = ",".join(row.alleles for row in rows).upper().encode("ascii", "replace") + b","
    counts = np.array([len(row.alleles) + 1 for row in rows])
    codes = np.frombuffer(text, np.uint8)
    separators = np.arange(len(codes)) % (width + 1) == width
    faulty = np.where(separators, codes != ord(","), ~_LETTERS[codes])
    if faulty.any():
        row = rows[int((np.cumsum(counts) <= faulty.argmax()).sum())]
        raise CoalfitError(
            f'{path} line {row.line}: "{row.alleles[:40]}" is not {width} alleles from A, C, G, T '
            "and ?. Give the same haplotypes in every row of every file."
        )
    phasings, counts = codes.reshape(-1, width + 1)[:, :width], counts // (width + 1)
    firsts = np.cumsum(counts) - counts
    agree = phasings == np.repeat(phasings[firsts], counts, axis=0)
    return phasings[firsts], np.logical_and.reduceat(agree, firsts)


def _block(
    rows: Sequence[Row], start: int, letters: np.ndarray, sure: np.ndarray, ploidy: int, path: str
) -> Block:
    try:
        ends, called = np.array([row[1:3] for row in rows], dtype=np.int64).T
    except OverflowError:
        raise CoalfitError(f"{path}: a position is too large. Check the file.") from None
    faulty = (called < 1) | (called > np.diff(ends, prepend=start))
    if faulty.any():
        raise CoalfitError(
            f"{path} line {rows[int(faulty.argmax())].line}: the called bases must be 1 or more, "
            "and no more than lie between this position and the one before. Sort the rows, or make "
            "the file again."
        )
    known = _ALLELES[letters] & (sure | (ploidy == 2))
    lowest = np.where(known, letters, 255).min(axis=1, keepdims=True)
    highest = np.where(known, letters, 0).max(axis=1, keepdims=True)
    simple = (~known | (letters == lowest) | (letters == highest)).all(axis=1)
    genotypes = np.where(known, letters != lowest, MISSING).astype(np.int8)
    callable = intervals.union(np.column_stack([ends - called, ends - ~simple]))
    sites = ends[simple] - 1, genotypes[simple], sure[simple, ::ploidy]
    return Block(rows[0].contig, start, int(ends[-1]), *sites, callable)
