"""dadi's and ANGSD's layouts of a spectrum. Both go by the ending .sfs, so content decides."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from coalfit.data import Summary
from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED, Selection
from coalfit_sfs.spectra import fold
from coalfit_sfs.statistic import MAX_CELLS, Sfs
from coalfit_sfs.stored import StoredSpectrum, numbered_name

MAX_FILE_CELLS = 20 * MAX_CELLS
_SEPARATORS = re.compile(r"[\s,;]+")
_DADI_HEADER = re.compile(
    r'(?P<shape>\d+(?:[\s,;]+\d+)*)[\s,;]*(?P<fold>(?:un)?folded)?(?P<names>(?:[\s,;]*"[^"]*")*)',
    re.IGNORECASE,
)

Line = tuple[int, str]


def read_spectra(paths: Sequence[str], selection: Selection) -> Summary:
    """Several files, or ANGSD's several lines, are the blocks of one spectrum."""
    parts = [_read(path, selection) for path in paths]
    first = parts[0]
    layouts = [(p.blocks.shape[1:], p.folded, p.names, np.array(p.masked).tolist()) for p in parts]
    for part, layout in zip(parts, layouts, strict=True):
        if layout != layouts[0]:
            raise CoalfitError(
                f"{part.source} and {first.source} differ in their samples, folding or mask. "
                "Several files must be parts of one genome, such as its chromosomes."
            )
    blocks = np.concatenate([part.blocks for part in parts])
    return attrs.evolve(first, blocks=blocks).summary(selection)


def _read(path: str, selection: Selection) -> StoredSpectrum:
    numbered = ((n, line.strip(" \t\r\n,;")) for n, line in enumerate(read_lines(path), start=1))
    lines = [(number, line) for number, line in numbered if line and not line.startswith("#")]
    while lines and not re.match(r"[-+.\d]|nan\b", lines[0][1]):
        del lines[0]  # A title.
    if not lines:
        raise CoalfitError(f"{path} holds no spectrum. Check that it is whole.")
    header = _DADI_HEADER.fullmatch(lines[0][1]) if len(lines[0][1]) < 10_000 else None
    widths = {len(_SEPARATORS.split(line)) for _, line in lines}
    named_dadi = path.lower().removesuffix(".gz").endswith(".fs")
    if header and (header["fold"] or header["names"] or len(widths) > 1 or named_dadi):
        return _read_dadi(path, lines, header)
    if named_dadi:
        raise CoalfitError(
            f"{path} line {lines[0][0]}: a dadi spectrum starts with its shape, as in 21 21 "
            'unfolded "A" "B". End the name of an ANGSD spectrum with .sfs.'
        )
    return _read_angsd(path, lines, selection)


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
        masked=masked.reshape(shape),
    )


def _read_angsd(path: str, lines: Sequence[Line], selection: Selection) -> StoredSpectrum:
    """A line for each block, with the first population slowest."""
    if selection.haplotypes is None:
        raise CoalfitError(
            f"{path} does not record its samples. Give --haplotypes, with the populations in the "
            "order in which realSFS got them, and two haplotypes for each diploid."
        )
    shape = [sample.haplotypes + 1 for sample in selection.haplotypes]
    cells, blocks = math.prod(shape), []
    for line in lines:
        values = _numbers(path, line)
        if len(values) != cells or np.isnan(values).any():
            raise CoalfitError(
                f"{path} line {line[0]}: --haplotypes {selection.haplotypes} implies {cells:,} "
                f"counts, but there are {np.isfinite(values).sum():,}. Count two haplotypes for "
                "each diploid, and check that the file is whole."
            )
        blocks.append(values.reshape(shape))
    return StoredSpectrum(source=path, blocks=np.array(blocks))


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
    if names[0] not in (UNNAMED, numbered_name(0)):
        header += [f'"{name}"' for name in names]
    rows = header, (f"{v:.16g}" for v in summary.values.flat), (str(int(m)) for m in masked.flat)
    path.write_text("".join(" ".join(row) + "\n" for row in rows), encoding="utf-8")
