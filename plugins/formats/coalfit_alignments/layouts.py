"""Reads each layout as a series of alignments."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError

_PHYLIP_HEADER = re.compile(r"\s*(\d{1,9})\s+(\d{1,12})\s*")
_STACKS_HEADER = re.compile(
    r"CLocus_(\d+)_(Sample_\d+)\S*_Allele_\d+(?:\s*\[([^;\]]+)(?:;\s*([^,\]]+))?.*)?"
)


class Alignment(NamedTuple):
    """Individuals may have several sequences each."""

    locus: str
    """Its name, after that of its chromosome and a colon if it has one."""
    individuals: list[str]
    sequences: list[str]
    lines: list[int]


def reader_of(path: str) -> Callable[[str], Iterator[Alignment]] | None:
    """By the file's ending. BPP's files often end in .txt, so those are known by their start."""
    ending = Path(path.lower().removesuffix(".gz")).suffix
    if ending in (".loci", ".alleles"):
        return read_ipyrad
    if ending in (".fa", ".fasta", ".fas", ".fna"):
        return read_fasta
    if ending in (".phy", ".phylip"):
        return read_phylip
    if ending == ".txt" and Path(path).is_file():
        lines = filter(str.strip, itertools.islice(read_lines(path, errors="replace"), 20))
        header, first = next(lines, ""), next(lines, "")
        if _PHYLIP_HEADER.fullmatch(header) and re.match(r"\s*\S*\^|\s*\S+\s+[ACGTN?-]{5}", first):
            return read_phylip
    return None


def files_in(folder: str) -> list[str]:
    """A folder's FASTA and PHYLIP files, in order."""
    paths = sorted(Path(folder).iterdir()) if Path(folder).is_dir() else []
    visible = (str(path) for path in paths if path.name[0] != "." and path.suffix != ".txt")
    return [path for path in visible if reader_of(path) in (read_fasta, read_phylip)]


def read_ipyrad(path: str) -> Iterator[Alignment]:
    """Rows of name and sequence. A row of // ends each locus, with |N| or |N:CONTIG:START-END|."""
    locus, count = Alignment("", [], [], []), 0
    for number, line in enumerate(read_lines(path), start=1):
        if line.startswith("//"):
            place = re.search(r"\|\d+:(.+):\d+-\d+\|\s*$", line)
            if locus.sequences:
                yield locus._replace(locus=f"{place[1]}:{count}" if place else str(count))
            locus, count = Alignment("", [], [], []), count + 1
        elif len(fields := line.split()) == 2:
            if fields[0] != "reference":  # The genome that the reads were mapped to.
                locus.individuals.append(fields[0].removeprefix(">"))
                locus.sequences.append(fields[1])
                locus.lines.append(number)
        elif fields:
            raise CoalfitError(
                f'{path} line {number}: cannot read "{line.strip()[:40]}". A row is a name and a '
                "sequence, or the // that ends a locus."
            )
    if locus.sequences:
        raise CoalfitError(f"{path} is truncated: no // ends its last locus. Copy it again.")


def read_fasta(path: str) -> Iterator[Alignment]:
    """One locus, unless the headers are those of Stacks, which name locus, sample and allele."""
    records = ((_STACKS_HEADER.fullmatch(record[0]), *record) for record in _fasta_records(path))
    for locus, own in itertools.groupby(records, lambda record: record[0] and record[0][1]):
        if locus is None:
            _, headers, sequences, lines = zip(*own, strict=True)
            names = [_individual(header.split()[0]) for header in headers]
            stem = Path(path.removesuffix(".gz")).stem
            yield Alignment(stem, names, list(sequences), list(lines))
            continue
        alleles: dict[str, list[tuple[str, int]]] = {}
        for match, _, sequence, line in own:
            assert match is not None
            alleles.setdefault((match[3] or match[2]).strip(), []).append((sequence, line))
            name = f"{match[4]}:{locus}" if match[4] else locus
        # Stacks 1 writes a homozygote once, and more than two alleles are no genotype.
        rows = [(who, *a[i]) for who, a in alleles.items() if len(a) <= 2 for i in (0, -1)]
        if rows:
            yield Alignment(name, *map(list, zip(*rows, strict=True)))


def _fasta_records(path: str) -> Iterator[tuple[str, str, int]]:
    header, parts, start = "", list[str](), 0
    for number, line in enumerate(read_lines(path), start=1):
        if line.startswith(">") and line[1:].strip():
            if header:
                yield header, "".join(parts), start
            header, parts, start = line[1:].strip(), [], number
        elif header and not line.startswith(("#", ";")):
            parts += line.split()
        elif line.strip() and not line.startswith(("#", ";")):
            raise CoalfitError(f"{path} line {number}: a FASTA file starts with > and a name.")
    if not header:
        raise CoalfitError(f"{path} holds no sequence. Leave it out.")
    yield header, "".join(parts), start


def read_phylip(path: str) -> Iterator[Alignment]:
    """Sequential alignments, one after another. A sequence may have spaces and line breaks."""
    lines = ((n, line) for n, line in enumerate(read_lines(path), start=1) if line.strip())
    for count, (start, header) in enumerate(lines, start=1):
        if not (sizes := _PHYLIP_HEADER.fullmatch(header)) or not int(sizes[1]) * int(sizes[2]):
            raise CoalfitError(
                f'{path} line {start}: "{header.strip()[:40]}" is not the numbers of sequences and '
                "of bases that start a locus. Correct the last such line, or remove this text."
            )
        locus, length = Alignment(str(count), [], [], []), int(sizes[2])
        for _ in range(int(sizes[1])):
            number, line = next(lines, (start, "none"))
            name, *parts = line.split()
            bases = sum(map(len, parts))
            while bases < length and (more := next(lines, (0, ""))[1].split()):
                parts, bases = parts + more, bases + sum(map(len, more))
            if bases != length:
                raise CoalfitError(
                    f"{path} line {number}: the locus does not have the {sizes[1]} sequences of "
                    f"{length:,} bases that line {start} states. Give whole sequential PHYLIP, not "
                    "interleaved, with a space after each name."
                )
            locus.individuals.append(_individual(name))
            locus.sequences.append("".join(parts))
            locus.lines.append(number)
        yield locus


def _individual(label: str) -> str:
    """BPP's labels end in ^ and the name that its Imap file lists."""
    return label.rpartition("^")[2] or label
