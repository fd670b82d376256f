"""BED files and region flags, as intervals by contig."""

import array
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from coalfit.data import intervals
from coalfit.data.text import read_rows
from coalfit.errors import CoalfitError
from coalfit.flags import MAX_LOCUS_LENGTH

Mask = dict[str, np.ndarray]
"""Intervals under each `contig_key`."""

_MOST_HEADER_LINES = 3


def contig_key(name: str) -> str:
    """One spelling for chr1, Chr1 and 1."""
    return name.casefold().removeprefix("chr")


def _read(path: str) -> Mask:
    """Rows of start, end and line number."""
    rows: dict[str, array.array] = defaultdict(lambda: array.array("q"))
    header_lines = 0
    for number, fields in read_rows(path):
        if fields[0].startswith("#") or fields[0].split(" ")[0] in ("track", "browser"):
            continue
        try:
            start, end = _coordinate(fields[1]), _coordinate(fields[2])
        except (ValueError, IndexError):
            numeric = any(re.fullmatch(r"[-\d.,]+", field) for field in fields[1:3])
            header_lines += 1
            if not rows and not numeric and header_lines <= _MOST_HEADER_LINES:
                continue
            raise CoalfitError(
                f'{path} line {number}: cannot read "{" ".join(fields)[:60]}". A row is a contig, '
                "a start and an end in plain digits. Start any other line with #."
            ) from None
        if not 0 <= start <= end < intervals.OPEN_END:
            raise CoalfitError(
                f"{path} line {number}: {start} to {end} is no interval. BED counts from 0, and "
                "puts the start before the end."
            )
        rows[contig_key(fields[0])].extend((start, end, number))
    if header_lines and not rows:
        raise CoalfitError(f"{path} has no row of a contig, a start and an end. Give a BED file.")
    return {key: np.array(flat, dtype=np.int64).reshape(-1, 3) for key, flat in rows.items()}


def _coordinate(text: str) -> int:
    if text.isdigit():
        return int(text)
    if not re.fullmatch(r"-\d+|\d+\.0|\d(\.\d+)?e\+\d\d", text):  # R writes 100000 as 1e+05.
        raise ValueError(text)
    return round(float(text))


def read_mask(paths: Iterable[str]) -> Mask:
    """The positions that any of the files lists."""
    parts = defaultdict(list)
    for path in paths:
        for key, rows in _read(path).items():
            parts[key].append(rows[:, :2])
    return {key: intervals.union(*rows) for key, rows in parts.items()}


def read_exclusions(paths: Iterable[str]) -> Mask:
    """As `read_mask`, but a file may instead list contigs or regions, one to a line."""
    parts = defaultdict(list)
    for path in paths:
        listed = all(len(fields) == 1 for fields in _uncommented(path))
        mask = parse_regions(f[0] for f in _uncommented(path)) if listed else read_mask([path])
        for key, rows in mask.items():
            parts[key].append(rows)
    return {key: intervals.union(*rows) for key, rows in parts.items()}


def _uncommented(path: str) -> Iterator[list[str]]:
    return (fields for _, fields in read_rows(path) if not fields[0].startswith("#"))


def read_loci(path: str, locus_length: int | None) -> Mask:
    """One interval for each row, in order along each contig."""
    if locus_length is not None:
        raise CoalfitError(f"{path} gives each locus its length, so leave out --locus-length.")
    loci = {}
    for key, rows in _read(path).items():
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
        lengths = rows[:, 1] - rows[:, 0]
        faulty = np.r_[False, rows[1:, 0] < rows[:-1, 1]] | (lengths < 1)
        faulty |= lengths > MAX_LOCUS_LENGTH
        if faulty.any():
            raise CoalfitError(
                f"{path} line {rows[faulty][0, 2]}: this locus is empty, too long or overlaps "
                "another. Remove it, or merge the two."
            )
        loci[key] = np.ascontiguousarray(rows[:, :2])
    if not loci:
        raise CoalfitError(f"{path} lists no loci. Give a row of contig, start and end for each.")
    return loci


def parse_regions(regions: Iterable[str]) -> Mask:
    """Read `CHR` and `CHR:START-END`, which counts from 1 and includes its end."""
    parts = defaultdict(list)
    for region in regions:
        contig, start, end = region, 1, intervals.OPEN_END
        if match := re.fullmatch(r"(.+):(\d[\d,]{0,17})-(\d[\d,]{0,17})", region):
            contig = match[1]
            start, end = (int(text.replace(",", "")) for text in match.group(2, 3))
        if not 1 <= start <= end:
            raise CoalfitError(f"--region {region}: count from 1, and put the start first.")
        parts[contig_key(contig)].append(intervals.interval(start - 1, end))
    return {key: intervals.union(*rows) for key, rows in parts.items()}
