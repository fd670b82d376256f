"""An ordered map over the workers of a Dask cluster that someone else started.

A client only connects, so nothing here listens on any port.
"""

from __future__ import annotations

import atexit
import concurrent.futures
import json
import logging
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from coalfit.errors import CoalfitError
from coalfit.run.versions import versions

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

TASKS_AHEAD_PER_THREAD = 16
"""Bounds the results that wait in memory behind a slow task."""
MOST_REPEATED_BYTES = 20_000_000
"""Up to this total, each task carries its function, and so may start on any worker at once."""
_RECOUNT_SECONDS = 2.0
_RESUME = "Run the same command again to resume."

_clients: dict[str, Client] = {}


def connect(scheduler: str) -> Client:
    """The client of the scheduler at an address, or in a scheduler file."""
    try:
        from distributed import Client
    except ImportError:
        raise CoalfitError("--scheduler needs Dask: pip install 'coalfit[dask]'") from None

    for name in ("distributed.batched", "distributed.client"):
        # They print tracebacks when a connection drops, which is reported here in a sentence.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address = _address_in(scheduler) if scheduler.endswith(".json") else scheduler
    if address not in _clients or _clients[address].status != "running":
        try:
            _clients[address] = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise CoalfitError(
                f"Cannot reach a Dask scheduler at {address}: {error}. Start one, and give the "
                "address that it prints, as in --scheduler tcp://127.0.0.1:8786."
            ) from None
        atexit.register(_clients[address].close)
    return _clients[address]


def _address_in(path: str) -> str:
    try:
        return json.loads(Path(path).read_bytes())["address"].strip()
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise CoalfitError(
            f"{path} gives no scheduler's address. Write it with: dask scheduler --scheduler-file"
        ) from None


def cluster_map(
    function: Callable[[T], R], tasks: Sequence[T], scheduler: str, note: Callable[[str], None]
) -> Iterator[R]:
    """`map(function, tasks)`. Dask gives the tasks of a lost worker to the others."""
    if not len(tasks):
        return
    client = connect(scheduler)
    from distributed import KilledWorker

    try:
        yield from _in_order(client, _packed(function), tasks, note)
    except KilledWorker:
        raise CoalfitError(
            "Several workers in turn died on one task, perhaps for lack of memory. Give them more. "
            + _RESUME
        ) from None
    except ImportError as error:
        raise CoalfitError(
            f"A worker lacks a package ({error}). Start the workers from this command's Python "
            "environment."
        ) from None
    except concurrent.futures.CancelledError:
        raise _lost(scheduler) from None
    except Exception:
        # Dask has no one error for a request that meets a closed connection.
        if client.status != "running":
            raise _lost(scheduler) from None
        raise


def _lost(scheduler: str) -> CoalfitError:
    return CoalfitError(f"The scheduler at {scheduler} was lost or restarted. {_RESUME}")


def _packed(function: Callable[..., object]) -> bytes:
    import cloudpickle

    return pickle.dumps((versions(), cloudpickle.dumps(function)))


def _in_order(
    client: Client, packed: bytes, tasks: Sequence[Any], note: Callable[[str], None]
) -> Iterator[Any]:
    """Dask sees only bytes, since it would take a task's tuples and strings for parts of a graph.

    Each result is fetched as soon as it exists, so that it cannot be lost with its worker.
    """
    import cloudpickle
    import dask
    from distributed import as_completed

    def call(packed: bytes, task: bytes) -> bytes:
        """Being local, it is sent whole, and the scheduler need not have coalfit."""
        from coalfit.run.worker import run_task

        return run_task(packed, task)

    def submit(*arguments: Any, **settings: Any) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return client.submit(*arguments, **settings)

    name = f"coalfit{uuid.uuid4().hex}"  # Dask learns how long tasks take by this part of a key.
    # Unlike scattered data, the result of a task can be made again if its workers are lost.
    repeated = len(packed) * len(tasks) <= MOST_REPEATED_BYTES
    function: Any = packed if repeated else submit(bytes, packed, key=f"function{name}")
    finished = as_completed(loop=client.loop, with_results=True, raise_errors=False)
    running: dict[Any, int] = {}
    results: dict[int, bytes] = {}
    submitted, threads, recount = 0, 0, 0.0
    try:
        for wanted in range(len(tasks)):
            while wanted not in results:
                if time.monotonic() >= recount:
                    threads = sum(client.nthreads().values())
                    if not (threads or recount):
                        note("The cluster has no workers yet. Waiting for them.")
                    recount = time.monotonic() + _RECOUNT_SECONDS
                limit = min(wanted + TASKS_AHEAD_PER_THREAD * (threads + 4), len(tasks))
                for index in range(submitted, limit):
                    task = cloudpickle.dumps(tasks[index])
                    future = submit(call, function, task, key=f"{name}-{index}", priority=-index)
                    running[future] = index
                    finished.add(future)
                submitted = max(submitted, limit)
                for future, result in finished.next_batch():
                    if not isinstance(result, bytes):
                        raise result if isinstance(result, BaseException) else result[1]
                    results[running.pop(future)] = result
                    future.release()
            yield pickle.loads(results.pop(wanted))
    finally:
        finished.clear()
        for future in [*running, *([] if repeated else [function])]:
            future.release()
