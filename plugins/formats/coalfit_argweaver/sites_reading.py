"""Streams `.sites` files as blocks.

As in ARGweaver, every position of a REGION was called unless a row gives it N, and haplotypes are
phased.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from coalfit.data import Block, intervals
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError, listing
from coalfit_argweaver.headers import (
    Header,
    Row,
    in_order,
    individuals_in,
    read_header,
    require_same_names,
)

_CALLS_PER_BLOCK = 400_000
_LETTERS = np.isin(np.arange(256), list(b"ACGTN"))


@attrs.frozen
class SitesSource:
    """A `VariantSource`."""

    headers: Sequence[Header]
    """A contig at a time, from left to right."""
    haplotypes: Mapping[str, Sequence[str]]
    ploidies: Mapping[str, int]
    populations: Mapping[str, str]
    contig_lengths: Mapping[str, int]
    """The end of each one's last REGION."""
    ages: Mapping[str, float] = attrs.field(factory=dict)
    states_callable = True

    @property
    def name(self) -> str:
        return listing((header.path for header in self.headers), 2)

    @classmethod
    def open(cls, paths: Sequence[str]) -> SitesSource:
        given = [read_header(path)[0] for path in paths]
        require_same_names(given)
        by_contig: dict[str, list[Header]] = {}
        for header in given:
            by_contig.setdefault(header.contig, []).append(header)
        headers = [header for own in by_contig.values() for header in in_order(own)]
        haplotypes = individuals_in(given[0].names)
        labels = dict(zip(given[0].names, given[0].populations, strict=False))
        return cls(
            headers,
            haplotypes,
            {name: len(own) for name, own in haplotypes.items()},
            {name: f"pop_{labels[own[0]]}" for name, own in haplotypes.items() if labels},
            {header.contig: header.end for header in headers},
        )

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        for header in self.headers:
            place = {name: column for column, name in enumerate(header.names)}
            columns = [place[own] for name in individuals for own in self.haplotypes[name]]
            for start, stop, positions, letters in _batches(header, tally):
                known = (letters := letters[:, columns]) != ord("N")
                lowest = np.where(known, letters, 255).min(axis=1, keepdims=True)
                highest = np.where(known, letters, 0).max(axis=1, keepdims=True)
                simple = (~known | (letters == lowest) | (letters == highest)).all(axis=1)
                kept = simple & known.any(axis=1)
                tally["sites with more than two alleles"] += int((~simple).sum())
                tally["bases that are N in every haplotype"] += int((simple & ~kept).sum())
                holes = intervals.union(positions[~kept, None] + [0, 1])
                yield Block(
                    header.contig,
                    start,
                    stop,
                    positions[kept],
                    np.where(known, letters != lowest, MISSING).astype(np.int8)[kept],
                    np.ones((kept.sum(), len(individuals)), dtype=bool),
                    intervals.intersect(
                        intervals.interval(start, stop), intervals.complement(holes)
                    ),
                    np.full(kept.sum(), MISSING, np.int8) if ancestral else None,
                )


def _batches(
    header: Header, tally: Counter[str]
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """Stretches that tile the REGION, each with its rows' positions and letters."""
    rows, start, previous = read_header(header.path)[1], header.start, -1
    size, last = _CALLS_PER_BLOCK // len(header.names) + 1, False
    while not last:
        batch = list(itertools.islice(rows, size))
        positions, letters = _parse(batch, header, previous)
        inside = (header.start <= positions) & (positions < header.end)
        tally["records read"] += len(batch)
        tally["records outside their REGION"] += int((~inside).sum())
        tally["records whose base probabilities were ignored"] += sum(len(f) > 2 for _, f in batch)
        last, previous = len(batch) < size, int(positions.max(initial=previous))
        stop = header.end if last else min(previous + 1, header.end)
        if stop > start:
            yield start, stop, positions[inside], letters[inside]
            start = stop


def _parse(batch: Sequence[Row], header: Header, previous: int) -> tuple[np.ndarray, np.ndarray]:
    width = len(header.names)

    def refuse(faulty: Sequence[bool] | np.ndarray, rule: str) -> None:
        if np.any(faulty):
            number, fields = batch[int(np.argmax(faulty))]
            raise CoalfitError(
                f'{header.path} line {number}: cannot use "{" ".join(fields)[:60]}". {rule}'
            )

    shape = (
        f"A row is a position, a tab, and one of A, C, G, T and N for each of the {width} NAMES."
    )
    refuse(
        [
            len(f) not in (2, 2 + 4 * width)
            or len(f[1]) != width
            or not (f[0].isdecimal() and len(f[0]) < 17)
            for _, f in batch
        ],
        f"{shape} Give each REGION a file of its own.",
    )
    text = "".join(fields[1] for _, fields in batch).encode("ascii", "replace").upper()
    letters = np.frombuffer(text, np.uint8).reshape(-1, width)
    refuse(np.count_nonzero(~_LETTERS[letters], axis=1) > 0, shape)
    positions = np.array([int(fields[0]) - 1 for _, fields in batch], dtype=np.int64)
    refuse(np.diff(positions, prepend=previous) <= 0, "Sort the positions, each once and from 1.")
    return positions, letters
