"""Reads tree sequences, and gathers those that are posterior samples of one contig."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs
import numpy as np
import tskit

from coalfit.data import Region
from coalfit.data.from_trees import individuals_of
from coalfit.data.genealogies import own_metadata
from coalfit.data.tree_spans import stated_callable, with_trees
from coalfit.data.versions import check_version
from coalfit.errors import CoalfitError

MOST_BYTES_IN_MEMORY = 500_000_000


@attrs.frozen(eq=False)
class StoredSamples(Sequence[tskit.TreeSequence]):
    """Posterior samples too large to hold at once. All but the first are read at each use."""

    paths: Sequence[str]

    @functools.cached_property
    def _first(self) -> tskit.TreeSequence:
        return _load(self.paths[0])

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return StoredSamples(self.paths[index])
        return _load(self.paths[index]) if index else self._first


class _File(NamedTuple):
    path: str
    ts: tskit.TreeSequence | None
    contig: str | None
    number: int
    breaks: tuple[int, ...]
    spans: np.ndarray
    columns: int
    names: list[tuple[str, list[int]]]
    """Each individual with its columns, where the file is a posterior sample."""


def read_regions(paths: Sequence[str]) -> tuple[Region, ...]:
    """A region for each contig that files record, and for each other file, named after it."""
    resolved: dict[Path, int] = {}
    for index, path in enumerate(paths):
        if resolved.setdefault(Path(path).resolve(), index) != index:
            raise CoalfitError(f"{path} is named twice, once through its folder. Give it once.")
    held = sum(path.stat().st_size for path in resolved if path.is_file()) < MOST_BYTES_IN_MEMORY
    groups: dict[str, list[_File]] = {}
    first = None
    for path in paths:
        file = _open(path, held)
        first = first or file
        if not _same_samples(file, first):
            raise CoalfitError(f"{path} and {paths[0]} have different samples. Use one or other.")
        name = file.contig or Path(path).stem
        group = groups.setdefault(name, [])
        if group and not (file.contig and group[0].contig):
            raise CoalfitError(f"Two tree sequences are named {name}. Give each once.")
        if group and not np.array_equal(file.spans, group[0].spans):
            raise CoalfitError(
                f'{path} and {group[0].path} cover different parts of "{name}", so they are not '
                "samples of one posterior. Give those of one run, which may have several --region."
            )
        group.append(file)
    return tuple(_region(name, group) for name, group in groups.items())


def _region(name: str, files: list[_File]) -> Region:
    files = sorted(files, key=lambda file: (Path(file.path).parent, file.number))
    held = tuple(file.ts for file in files if file.ts is not None)
    return Region(name, held or StoredSamples([file.path for file in files]), files[0].breaks)


def _same_samples(one: _File, other: _File) -> bool:
    if one.columns != other.columns:
        return False
    return not (one.names and other.names) or one.names == other.names


def _load(path: str) -> tskit.TreeSequence:
    try:
        return tskit.load(path)
    except (OSError, EOFError, tskit.TskitException, tskit.FileFormatError) as error:
        raise CoalfitError(f"Cannot read {path} as a tree sequence: {error}") from None


def _open(path: str, held: bool) -> _File:
    ts = _load(path)
    own = own_metadata(ts)
    if own:
        check_version(own.get("format"), "trees", path)
    try:
        stated_callable(ts)
        number, breaks = int(own.get("sample", 0)), tuple(map(int, own.get("breaks", ())))
    except (TypeError, ValueError):
        raise CoalfitError(
            f"{path}: coalfit's metadata are damaged. Make the file again."
        ) from None
    contig = str(own["contig"]) if "contig" in own else None
    names = [(name, columns) for name, (_, columns) in individuals_of(ts).items()] if contig else []
    kept = ts if held else None
    return _File(path, kept, contig, number, breaks, with_trees(ts), ts.num_samples, names)
