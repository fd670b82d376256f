"""Files that appear whole or not at all, and that never replace others unasked."""

from __future__ import annotations

import contextlib
import filecmp
import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from coalfit.errors import CoalfitError

Content = str | Callable[[Path], object]
"""A file's text, or a function that writes the file to a path."""


@contextlib.contextmanager
def staged(path: Path, replace: bool = True) -> Iterator[Path]:
    """A temporary path to write. On success it, and any files beside it, move to `path`'s folder.

    Unless `replace` is set, an existing file with other content stops them all.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".coalfit-") as folder:
            yield Path(folder, path.name)
            written = sorted(Path(folder).iterdir(), key=lambda file: file.name == path.name)
            for file in reversed(written):
                target = path.with_name(file.name)
                if not replace and target.exists() and not filecmp.cmp(file, target, shallow=False):
                    raise already_exists(target)
            for file in written:
                file.replace(path.with_name(file.name))
    except OSError as error:
        raise CoalfitError(
            f"Cannot write {path}: {error.strerror or error}. Check the path and the free space."
        ) from None


def write_text(path: Path, text: str) -> None:
    with staged(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_content(path: Path, content: Content) -> None:
    if isinstance(content, str):
        write_text(path, content)
    else:
        with staged(path) as temporary:
            content(temporary)


def file_stem(name: str, variant: str = "") -> str:
    """A part of a file's name that no user's name can steer, or share with another's."""
    stem = re.sub(r"[^a-z0-9_-]+", "_", name.lower())[:60]
    if stem != name or variant:
        stem += "-" + hashlib.sha256(f"{name} {variant or None}".encode()).hexdigest()[:8]
    return stem


def already_exists(path: Path, differences: str = "") -> CoalfitError:
    what = f"holds the output of a different command (it differs in: {differences})"
    return CoalfitError(
        f"{path} {what if differences else 'already exists, with different content'}. Choose "
        "another path with -o, or pass --force to replace it."
    )


def require_output(output: str | None, example: str) -> Path:
    if output is None:
        raise CoalfitError(f"Say where to write with -o, as in -o {example}.")
    return Path(output)
