"""SHA-256 digests of inputs and outputs."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from coalfit.errors import CoalfitError

JOB_FILE = "job.json"
MAX_FILES = 200_000
_REMEMBERED_BYTES = 20_000_000
"""A smaller file is cheap to read again, and could be rewritten within a tick of the clock."""


def checksums(paths: Iterable[str]) -> dict[str, str]:
    """The digest of each of these that is a file."""
    return {path: of_file(path) for path in paths if os.path.isfile(path)}  # noqa: PTH113


def source_checksums(sources: Sequence[str]) -> dict[str, str]:
    """The digest of each of these that is a file or a folder."""
    folders = {source: of_folder(source) for source in sources if Path(source).is_dir()}
    return checksums(sources) | folders


def of_file(path: str | Path) -> str:
    try:
        info = Path(path).stat()
        if info.st_size < _REMEMBERED_BYTES:
            return _read(path)
        return _remembered(path, info.st_dev, info.st_ino, info.st_size, info.st_ctime_ns)
    except OSError as error:
        raise CoalfitError(f"Cannot read {path}: {error.strerror}. Check the file.") from None


def of_folder(folder: str | Path) -> str:
    """Of its files' names and contents, but for hidden files and the results of later analyses."""
    files = []
    for path in _files_within(Path(folder)):
        files.append(path)
        if len(files) > MAX_FILES:
            raise CoalfitError(f"{folder} holds over {MAX_FILES:,} files. Name the data's own.")
    return of_value([[path.relative_to(folder).as_posix(), of_file(path)] for path in files])


def of_value(value: object) -> str:
    """Of anything that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _files_within(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not Path(parent, name, JOB_FILE).exists()
        )
        paths = (Path(parent, name) for name in sorted(names) if name[0] != ".")
        yield from filter(Path.is_file, paths)


def _read(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _remembered(path: str | Path, *identity: int) -> str:
    return _read(path)
