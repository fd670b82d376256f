"""Keeps the results of long tasks, so that the same command need not repeat them."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from coalfit.run.context import Run
from coalfit.run.outputs import write_text

T = TypeVar("T")

FOLDER = "checkpoints.partial"


def resumable_map(
    run: Run, function: Callable[[T], Any], tasks: Sequence[T], label: str, threads: bool = False
) -> Iterator[Any]:
    """`run.map`, for results that JSON can hold. The job, the label and the tasks identify them."""
    paths = [checkpoint_path(run, label, task).with_suffix(".json") for task in tasks]
    done = {}
    for path in paths:
        with contextlib.suppress(OSError, ValueError):
            done[path] = json.loads(path.read_bytes())
    missing = [task for task, path in zip(tasks, paths, strict=True) if path not in done]
    if done:
        run.note(f"{label}: resuming at {len(done) / len(tasks):.0%}.")
    fresh = run.map(function, missing, label, threads)
    for path in paths:
        if path not in done:
            done[path] = next(fresh)
            write_text(path, json.dumps(done[path]))
        yield done[path]
    next(fresh, None)  # Lets the progress bar finish.


def checkpoint_path(run: Run, *key: Any) -> Path:
    """Where this job may keep the work that the key names, until its result is saved."""
    text = json.dumps(
        (run.job, *key), default=lambda part: getattr(part, "tolist", part.__repr__)()
    )
    return run.directory / FOLDER / hashlib.sha256(text.encode()).hexdigest()[:24]
