"""Reads `.obs` files. Their content gives the layout, and their names the demes and the folding."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coalfit.data import Summary
from coalfit.data.text import read_rows
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Sample, Selection
from coalfit_sfs.selecting import added_up, select
from coalfit_sfs.stored import StoredSpectrum, in_pairs

Row = tuple[int, list[str]]

_PAIR = re.compile(r"pop(\d+)_(\d+)(?:-asc\d+)?\.obs$", re.IGNORECASE)
_MINOR = re.compile(r"(MAFpop[\d_]+|MSFS)(-asc\d+)?\.obs$", re.IGNORECASE)
_LABEL = re.compile(r"d\d*_\d+", re.IGNORECASE)


def read_obs(paths: Sequence[str], selection: Selection) -> Summary:
    """Several files are the pairs of three or more demes, or else parts of one genome."""
    source, parts = listing(paths, 2), [read_file(path).whole() for path in paths]
    by_demes = {part.design.populations: part for part in parts}
    if len(by_demes) == 1:
        return select(added_up(parts, source), selection, source)
    sizes: dict[str, int] = {}
    for path, part in zip(paths, parts, strict=True):
        for sample in part.design.samples:
            if sizes.setdefault(sample.population, sample.haplotypes) != sample.haplotypes:
                raise CoalfitError(
                    f"{path} has {sample.haplotypes} gene copies of {sample.population}, and "
                    f"another file {sizes[sample.population]}. One is transposed or cut short: in "
                    "a file named pop1_0, the rows are deme 1."
                )
    names = sorted(sizes, key=lambda name: (len(name), name))
    pairs = list(itertools.combinations(names, 2))
    if len(parts) != len(pairs) or by_demes.keys() != set(pairs):
        missing = listing(f"{b}_{a[3:]}" for a, b in pairs if (a, b) not in by_demes) or "none"
        raise CoalfitError(
            f"{source}: give one file for each pair of demes, and no other. Missing: {missing}."
        )
    samples = [Sample(name, sizes[name]) for name in names]
    return select(in_pairs([by_demes[pair] for pair in pairs], samples, source), selection, source)


def read_file(path: str) -> StoredSpectrum:
    """Its observations become blocks."""
    rows = [(n, " ".join(fields).split()) for n, fields in read_rows(path) if fields[0][:2] != "//"]
    first = next((i for i, (_, own) in enumerate(rows) if own[0].isdecimal()), len(rows))
    if len(rows) < first + 2 or "obs" not in " ".join(rows[first][1][1:]).lower():
        raise CoalfitError(
            f'{path} does not start with a line such as "1 observations", or has nothing after it. '
            "Check that it is whole."
        )
    count, head, body = int(rows[first][1][0]), rows[first + 1], rows[first + 2 :]
    names: list[str] = []
    if not _LABEL.fullmatch(head[1][0]):
        blocks = _multidimensional(path, count, head, body)
    elif body and _LABEL.fullmatch(body[0][1][0]):
        blocks = _joint(path, count, head, body)
        row, column = map(int, pair.groups()) if (pair := _PAIR.search(Path(path).name)) else (1, 0)
        blocks = blocks.transpose(0, 2, 1) if column < row else blocks
        names = [f"pop{deme}" for deme in sorted((row, column))]
    else:
        blocks = _table(path, body, len(head[1]), f"its {len(head[1])} labels")
        _require_rows(path, len(blocks), count, f"{count} observations")
    if min(blocks.shape[1:], default=0) < 2:
        raise CoalfitError(f"{path} has a deme with no gene copies. Check that it is whole.")
    return StoredSpectrum(source=path, blocks=blocks, names=names, folded=bool(_MINOR.search(path)))


def _table(path: str, rows: Sequence[Row], width: int, reason: str) -> np.ndarray:
    table = np.empty((len(rows), width))
    for target, (number, fields) in zip(table, rows, strict=True):
        if len(fields) != width:
            raise CoalfitError(
                f"{path} line {number}: {len(fields):,} counts, where {reason} call for {width:,}. "
                "Check that the file is whole."
            )
        try:
            target[:] = np.array(fields, dtype=float)
        except ValueError as error:
            raise CoalfitError(f"{path} line {number}: {error}. Give numbers only.") from None
        if not (np.isfinite(target) & (target >= 0)).all():
            raise CoalfitError(f"{path} line {number}: a count is negative or missing. Correct it.")
    return table


def _require_rows(path: str, found: int, wanted: int, reason: str) -> None:
    if found != wanted or not found:
        raise CoalfitError(
            f"{path} has {found:,} rows of counts, where {reason} call for {wanted:,}. Check that "
            "it is whole, and the number on its first line."
        )


def _joint(path: str, count: int, head: Row, body: Sequence[Row]) -> np.ndarray:
    """[observation, row, column]"""
    rows = [(number, fields) for number, fields in body if fields != head[1]]
    copies = [int(own[0].partition("_")[2]) if _LABEL.fullmatch(own[0]) else -1 for _, own in rows]
    height, width = max(copies) + 1, len(head[1])
    for index, ((number, _), own) in enumerate(zip(rows, copies, strict=True)):
        if own != index % height:
            raise CoalfitError(
                f"{path} line {number}: expected the row for {index % height} copies."
            )
    table = _table(path, [(n, fields[1:]) for n, fields in rows], width, f"its {width} labels")
    _require_rows(path, len(table), count * height, f"{count} observations of {height}")
    return table.reshape(count, height, width)


def _multidimensional(path: str, count: int, head: Row, body: Sequence[Row]) -> np.ndarray:
    number, fields = head
    if not all(map(str.isdecimal, fields)) or int(fields[0]) != len(fields) - 1:
        raise CoalfitError(
            f"{path} line {number}: expected the number of demes and then their sample sizes, or "
            "labels such as d0_0."
        )
    shape = [int(size) + 1 for size in fields[1:] if int(size)]
    cells, words = math.prod(shape), [word for _, own in body for word in own]
    if len(words) == cells and count == 1:
        body = [(body[0][0], words)]
    if len(words) < cells:
        raise CoalfitError(
            f"{path} line {number}: these sample sizes call for {cells:,} counts, but "
            f"{len(words):,} follow. Check that the file is whole."
        )
    table = _table(path, body, cells, "the sample sizes")
    _require_rows(path, len(table), count, f"{count} observations")
    return table.reshape(count, *shape)
