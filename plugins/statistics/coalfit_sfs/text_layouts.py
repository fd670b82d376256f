"""dadi's and ANGSD's layouts of a spectrum. Both go by the ending .sfs, so content decides."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coalfit.data import Summary
from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError, listing
from coalfit.flags import UNNAMED, Sample, Samples, Selection
from coalfit_sfs.selecting import added_up, numbered_name, recount, select
from coalfit_sfs.spectra import fold
from coalfit_sfs.statistic import MAX_CELLS, Sfs
from coalfit_sfs.stored import StoredSpectrum, in_pairs

MAX_FILE_CELLS = 20 * MAX_CELLS
_AGES = "# Ages of the samples in generations:"
_SEPARATORS = re.compile(r"[\s,;]+")
_DADI_HEADER = re.compile(
    r'(?P<shape>\d+(?:[\s,;]+\d+)*)[\s,;]*(?P<fold>(?:un)?folded)?(?P<names>(?:[\s,;]*"[^"]*")*)',
    re.IGNORECASE,
)

Line = tuple[int, str]


def read_spectra(paths: Sequence[str], selection: Selection) -> Summary:
    """Several files are the blocks of one spectrum, or else ANGSD's spectra of every pair."""
    source, samples = listing(paths, 2), selection.haplotypes or ()
    files = [(path, _lines(path)) for path in paths]
    pairs, first = list(itertools.combinations(samples, 2)), files[0][1]
    if len(paths) == len(pairs) > 1 and not _dadi_header(*files[0]):
        width = len(_SEPARATORS.split(first[0][1]))
        if width < math.prod(sample.haplotypes + 1 for sample in samples):
            parts = [
                _read_angsd(*file, pair).whole() for file, pair in zip(files, pairs, strict=True)
            ]
            return select(in_pairs(parts, samples, source), selection, source)
    parts = [_read(path, lines, samples).whole() for path, lines in files]
    if any(part.settings["folded"] for part in parts):
        parts = [recount(part, Sfs(folded=True).bind(part)) for part in parts]
    return select(added_up(parts, source), selection, source)


def _lines(path: str) -> list[Line]:
    """All but blank ones, comments and titles."""
    numbered = ((n, line.strip(" \t\r\n,;")) for n, line in enumerate(read_lines(path), start=1))
    filled = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    lines = list(itertools.dropwhile(lambda own: _is_title(own[1]), filled))
    if not lines:
        place = f"{path} line {filled[-1][0]}" if filled else path
        raise CoalfitError(
            f"{place} holds no spectrum. Give numbers only, with no labels or quotes."
        )
    return lines


def _is_title(line: str) -> bool:
    """It starts with no number, or else with one and then two words."""
    return not re.match(r"(?i)[-+.\d]|nan\b", line) or bool(
        re.match(r"(?i)\d+ (?!(un)?folded|nan)[a-z]+ [a-z]", line)
    )


def _dadi_header(path: str, lines: Sequence[Line]) -> re.Match[str] | None:
    header = _DADI_HEADER.fullmatch(lines[0][1]) if len(lines[0][1]) < 10_000 else None
    widths = {len(_SEPARATORS.split(line)) for _, line in lines}
    named_dadi = path.lower().removesuffix(".gz").endswith(".fs")
    if named_dadi and not header:
        raise CoalfitError(
            f"{path} line {lines[0][0]}: a dadi spectrum starts with its shape and any names in "
            'double quotes, as in 21 21 unfolded "A" "B". End the name of an ANGSD one with .sfs.'
        )
    return (
        header
        if header and (header["fold"] or header["names"] or len(widths) > 1 or named_dadi)
        else None
    )


def _read(path: str, lines: Sequence[Line], samples: Sequence[Sample]) -> StoredSpectrum:
    header = _dadi_header(path, lines)
    return _read_dadi(path, lines, header) if header else _read_angsd(path, lines, samples)


def _numbers(path: str, line: Line) -> np.ndarray:
    try:
        values = np.array(_SEPARATORS.split(line[1]), dtype=float)
    except ValueError as error:
        raise CoalfitError(f"{path} line {line[0]}: {error}. Give numbers only.") from None
    if (values < 0).any() or np.isinf(values).any():
        raise CoalfitError(f"{path} line {line[0]}: a count is negative or infinite. Correct it.")
    return values


def _read_dadi(path: str, lines: Sequence[Line], header: re.Match[str]) -> StoredSpectrum:
    """The shape, the values in C order, and perhaps a mask in which 1 hides a cell."""
    shape = [int(size) for size in _SEPARATORS.split(header["shape"])]
    names, place = re.findall(r'"([^"]*)"', header["names"]), f"{path} line {lines[0][0]}"
    cells = math.prod(shape)
    if min(shape) < 2 or not 3 <= cells <= MAX_FILE_CELLS:
        raise CoalfitError(
            f"{place}: the shape is each sample's size plus one, for 3 to {MAX_FILE_CELLS:,} cells "
            "in all. Correct it."
        )
    if names and (len({name.casefold() for name in names}) != len(shape) or not all(names)):
        raise CoalfitError(f"{place}: give {len(shape)} different names, or none.")
    numbers = np.concatenate([[], *(_numbers(path, line) for line in lines[1:])])
    values, mask = numbers[:cells], numbers[cells:]
    if len(numbers) not in (cells, 2 * cells) or not np.isin(mask, (0, 1)).all():
        raise CoalfitError(
            f"{place}: this shape needs {cells:,} values, and perhaps a mask of as many 0s and 1s, "
            f"but {len(numbers):,} numbers follow. Check that the file is whole."
        )
    masked = np.isnan(values) | (mask == 1 if len(mask) else False)
    return StoredSpectrum(
        source=path,
        blocks=np.nan_to_num(values).reshape(1, *shape),
        folded=(header["fold"] or "").lower() == "folded",
        names=names,
        ages=_stated_ages(path, len(shape)),
        masked=masked.reshape(shape),
    )


def _stated_ages(path: str, count: int) -> list[float | None]:
    """From the comment in which coalfit keeps what dadi's layout has no place for."""
    stated = re.fullmatch(
        rf"{_AGES}((?: (?:\d+\.?\d*(?:e[-+]\d+)?|none)){{{count}}})\s*", next(read_lines(path))
    )
    return [None if age == "none" else float(age) for age in stated[1].split()] if stated else []


def _read_angsd(path: str, lines: Sequence[Line], samples: Sequence[Sample]) -> StoredSpectrum:
    """A line for each block, with the first population slowest, or one block over many lines."""
    if not samples:
        raise CoalfitError(
            f"{path} does not record its samples. Give --haplotypes, with the populations in the "
            "order in which realSFS got them, and two haplotypes for each diploid."
        )
    shape = [sample.haplotypes + 1 for sample in samples]
    cells, rows = math.prod(shape), [(line[0], _numbers(path, line)) for line in lines]
    if len(rows) > 1 and np.array_equal(rows[0][1], np.arange(len(rows[0][1]))):
        del rows[0]  # A header of allele counts.
    if sum(len(row) for _, row in rows) == cells and len(rows[0][1]) in (1, shape[-1]):
        rows = [(rows[0][0], np.concatenate([row for _, row in rows]))]
    for number, row in rows:
        if len(row) != cells or np.isnan(row).any():
            raise CoalfitError(
                f"{path} line {number}: the samples {Samples(samples)} imply {cells:,} counts, but "
                f"there are {np.isfinite(row).sum():,}. Count two haplotypes for each diploid, and "
                "fill up the short form of a folded spectrum with zeros."
            )
    blocks = np.array([row for _, row in rows]).reshape(-1, *shape)
    return StoredSpectrum(
        source=path, blocks=blocks, names=[sample.population for sample in samples]
    )


def write_dadi(summary: Summary, path: Path) -> None:
    """The corners are masked, as dadi expects, unless the first counts monomorphic bases."""
    settings, names = summary.settings, summary.design.populations
    if summary.statistic != Sfs.name or settings["pairwise"] or summary.cells is not None:
        raise CoalfitError(
            f"dadi's layout holds a joint spectrum of up to {MAX_CELLS:,} cells. Use .json."
        )
    if not path.name.lower().endswith(".fs"):
        raise CoalfitError(f"Cannot write {path.name}. End its name with .fs or .json.")
    if any('"' in name or not name.isprintable() for name in names):
        raise CoalfitError("dadi's layout cannot hold these populations' names. Use .json.")
    shape = summary.values.shape
    masked = fold(np.ones(shape)) == 0 if settings["folded"] else np.zeros(shape, bool)
    masked.flat[0], masked.flat[-1] = not settings["monomorphic"], True
    for cell in settings.get("masked", ()):
        masked[tuple(cell)] = True
    header = [*map(str, shape), "folded" if settings["folded"] else "unfolded"]
    if names not in ((UNNAMED,), tuple(map(numbered_name, range(len(names))))):
        header += [f'"{name}"' for name in names]
    rows = header, (f"{v:.16g}" for v in summary.values.flat), (str(int(m)) for m in masked.flat)
    ages = ["none" if s.age is None else f"{s.age:.10g}" for s in summary.design.samples]
    comment = [(_AGES, *ages)] if set(ages) != {"none"} else []
    path.write_text("".join(" ".join(row) + "\n" for row in (*comment, *rows)), encoding="utf-8")
