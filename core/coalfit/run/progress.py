"""Progress and time left on stderr: a bar on a terminal, and occasional lines in a log."""

from __future__ import annotations

import datetime
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

_FIRST_LINE_SECONDS = 3


def tracked(items: Iterable[T], total: int, label: str) -> Iterator[T]:
    """Yield the items, showing how many of `total` are done."""
    if sys.stderr.isatty():
        from rich import console, markup, progress

        stream = console.Console(stderr=True)
        yield from progress.track(items, markup.escape(label), total, console=stream)
        return
    began, due = time.monotonic(), float(_FIRST_LINE_SECONDS)
    for done, item in enumerate(items, start=1):
        elapsed = time.monotonic() - began
        if elapsed >= due and done < total:
            left = datetime.timedelta(seconds=round(elapsed / done * (total - done)))
            print(f"{label}: {done / total:.0%}, about {left} left", file=sys.stderr, flush=True)
            due = elapsed + min(2 * elapsed, 300)
        yield item
