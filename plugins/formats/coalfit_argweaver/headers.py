"""What both formats share: the NAMES and REGION lines, and how files are named and opened."""

from __future__ import annotations

import contextlib
import gzip
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError

Row = tuple[int, list[str]]
"""A line's number and fields."""

_TAGS = ("NAMES", "REGION", "POPS")
_LAST_POSITION = 10**15


class Header(NamedTuple):
    path: str
    names: tuple[str, ...]
    contig: str
    start: int
    end: int
    """With `start`, 0-based and half-open."""
    populations: tuple[str, ...]
    """One for each name, or none."""


def read_header(path: str) -> tuple[Header, Iterator[Row]]:
    """The header, and the rows that follow it. As in ARGweaver, its lines may start with #."""
    rows, found = _rows(path), {}
    for number, fields in rows:
        if fields[0].upper() not in _TAGS:
            rows = itertools.chain([(number, fields)], rows)
            break
        found[fields[0].upper()] = number, fields[1:]
    for tag, example in (("NAMES", "the haplotypes' names"), ("REGION", "chr1, 1 and 50000")):
        if tag not in found:
            raise CoalfitError(
                f"{path} has no {tag} line before its data. Add one that gives {example}, "
                "separated by tabs."
            )
    (number, names), populations = found["NAMES"], found.get("POPS", (0, []))[1]
    if not all(names) or len(set(names)) < max(len(names), 2):
        raise CoalfitError(f"{path} line {number}: give two or more names, each once.")
    if populations and len(populations) != len(names):
        raise CoalfitError(f"{path} line {found['POPS'][0]}: give a population for each name.")
    number, region = found["REGION"]
    bounds = [int(text) for text in region[1:] if re.fullmatch(r"[0-9]{1,15}", text)]
    if len(region) != 3 or len(bounds) != 2 or not 1 <= bounds[0] <= bounds[1] <= _LAST_POSITION:
        raise CoalfitError(
            f"{path} line {number}: REGION is followed by a contig, and its first and last "
            "position, counting from 1."
        )
    return Header(path, tuple(names), region[0], bounds[0] - 1, bounds[1], tuple(populations)), rows


def _rows(path: str) -> Iterator[Row]:
    for number, line in enumerate(read_lines(path), start=1):
        text = line.strip()
        if text.startswith("#"):
            text = text.lstrip("# \t")
            if not text.startswith(_TAGS):
                continue
        if text:
            yield number, [f.strip() for f in text.split("\t")] if "\t" in text else text.split()


def require_same_names(headers: Sequence[Header]) -> None:
    for header in headers:
        if odd := set(header.names) ^ set(headers[0].names):
            raise CoalfitError(
                f'{header.path} and {headers[0].path} differ in their NAMES: only one has "'
                f'{min(odd)}". Give files of the same haplotypes.'
            )


def in_order(headers: Iterable[Header]) -> list[Header]:
    """The regions of one contig from left to right. None may overlap another."""
    ordered = sorted(headers, key=lambda header: header.start)
    for before, after in itertools.pairwise(ordered):
        if after.start < before.end:
            raise CoalfitError(
                f'The REGIONs of {before.path} and {after.path} overlap on "{after.contig}", so '
                "those positions would count twice. Give one, or cut each with coalfit convert "
                "--region."
            )
    return ordered


def individuals_in(names: Sequence[str]) -> dict[str, list[str]]:
    """Each one's haplotypes. X_1 and X_2 make the diploid X, unless there is an X_3 or an X."""
    known, individuals = set(names), {}
    for name in names:
        stem = name[:-2]
        pair = [f"{stem}_1", f"{stem}_2"]
        paired = name in pair and known.issuperset(pair) and known.isdisjoint([stem, f"{stem}_3"])
        individuals[stem if paired and stem else name] = pair if paired and stem else [name]
    return individuals


def header_text(names: Sequence[str], contig: str, start: int, end: int) -> str:
    odd = [name for name in names if re.search(r"[\t\r\n]", name)]
    if odd or len(set(names)) < len(names) or not re.fullmatch(r"\S{1,50}", contig):
        raise CoalfitError(
            f'ARGweaver cannot read the names of "{contig}" or of its haplotypes. A contig has up '
            "to 50 characters and no space, and each haplotype a name of its own. Rename them."
        )
    return "\t".join(["NAMES", *names]) + f"\nREGION\t{contig}\t{start + 1}\t{end}\n"


def beside(path: Path, label: str) -> Path:
    """`path`, with a label before its ending."""
    return path.with_name(re.sub(r"(?i)(?=\.(sites|smc)(\.gz)?$)", f".{label}", path.name))


@contextlib.contextmanager
def created(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """A new file, compressed if its name says so. Equal contents give equal bytes."""
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            yield file
        else:
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                yield packed
