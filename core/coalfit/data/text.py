"""Small text files as users save them."""

import csv
import fileinput
import zlib
from collections.abc import Iterator

from coalfit.errors import CoalfitError


def read_lines(path: str, errors: str = "strict") -> Iterator[str]:
    """The lines of a UTF-8 file, which may be compressed."""
    try:
        with fileinput.hook_compressed(path, "r", encoding="utf-8-sig", errors=errors) as lines:
            yield from lines
    except UnicodeError:
        raise CoalfitError(f"{path} is not UTF-8 text. Save it again as plain UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise CoalfitError(f"Cannot read {path}: {reason}. Check the path and the file.") from None


def read_text(path: str) -> str:
    """The whole of such a file."""
    return "".join(read_lines(path))


def read_rows(path: str) -> Iterator[tuple[int, list[str]]]:
    """The number and fields of each line that has any.

    Fields are separated by tabs, semicolons, commas or spaces: the first of these in the line.
    """
    for number, line in enumerate(read_lines(path), start=1):
        line = line.strip()
        separator = next((mark for mark in "\t;," if mark in line), None)
        if '"' in line:
            fields = next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True))
        else:
            fields = line.split(separator)
        fields = [field.strip() for field in fields]
        if any(fields):
            yield number, fields
