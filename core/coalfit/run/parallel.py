"""An ordered map over this process and as many more as repay their start."""

from __future__ import annotations

import collections
import itertools
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from pathlib import Path
from typing import Any, TypeVar

from coalfit.errors import CoalfitError

T = TypeVar("T")
R = TypeVar("R")

WORKER_START_SECONDS = 1.0
_IDLE_SECONDS = 20
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def available_cores() -> int:
    """The cores that this process may use, within its affinity and any container quota."""
    import loky

    return loky.cpu_count()


def ordered_map(
    function: Callable[[T], R], tasks: Sequence[T], jobs: int, threads: bool = False
) -> Iterator[R]:
    """`map(function, tasks)` on `jobs` workers: threads, if the function releases the GIL."""
    if threads and jobs > 1:
        yield from _on_slots(tasks, [function] * jobs, jobs)
        return
    # Work starts here, until it is clear that enough is left to repay starting processes.
    done, began = 0, time.perf_counter()
    while done < len(tasks):
        left = len(tasks) - done
        seconds_left = (time.perf_counter() - began) / max(done, 1) * left
        workers = min(jobs - 1, left - 1, int(seconds_left / WORKER_START_SECONDS))
        if done and workers > 0:
            yield from _on_processes(function, tasks[done:], workers)
            return
        yield function(tasks[done])
        done += 1


def _on_processes(function: Callable[[T], R], tasks: Sequence[T], workers: int) -> Iterator[R]:
    import loky

    # loky starts clean processes without importing the user's script again, and sends them
    # functions that cannot be imported, such as those of Python models.
    # Workers are reused only with the same environment, and so only in the same folder.
    environment = {**ONE_THREAD, "NUMBA_NUM_THREADS": "1", "PWD": str(Path.cwd())}
    pool = loky.get_reusable_executor(workers, timeout=_IDLE_SECONDS, env=environment)

    def remotely(task: T) -> R:
        return pool.submit(function, task).result()

    # A second task waits at each worker, so that it never idles while this process is busy.
    waiting = 2 if len(tasks) > 8 * workers else 1
    slots = [function] + [remotely] * (waiting * workers)
    try:
        yield from _on_slots(tasks, slots, workers + 1, lambda: pool.shutdown(kill_workers=True))
    except futures.BrokenExecutor:
        raise CoalfitError(
            "A worker was killed, perhaps for lack of memory. Run the same command again to "
            "resume, with a lower --jobs if it recurs."
        ) from None


def _on_slots(
    tasks: Sequence[T],
    slots: Sequence[Callable[[T], R]],
    workers: int,
    abort: Callable[[], Any] = lambda: None,
) -> Iterator[R]:
    """Run each task by whichever slot is free, a bounded number ahead of the consumer."""
    free: queue.SimpleQueue[Callable[[T], R]] = queue.SimpleQueue()
    for slot in slots:
        free.put(slot)

    def run(task: T) -> R:
        slot = free.get()
        try:
            return slot(task)
        finally:
            free.put(slot)

    with futures.ThreadPoolExecutor(len(slots)) as drivers:
        submitted = (drivers.submit(run, task) for task in tasks)
        pending = collections.deque(itertools.islice(submitted, 32 * workers))
        try:
            while pending:
                result = pending.popleft().result()
                pending.extend(itertools.islice(submitted, 1))
                yield result
        finally:
            if pending:
                drivers.shutdown(wait=False, cancel_futures=True)
                abort()
