"""What happens on a cluster's worker."""

from __future__ import annotations

import functools
import os
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import numba
from threadpoolctl import ThreadpoolController

from coalfit.errors import CoalfitError
from coalfit.run.parallel import ONE_THREAD
from coalfit.run.versions import versions


def run_task(packed: bytes, task: bytes) -> bytes:
    """The result of a packed function for a task. Dask's threads are the only parallelism."""
    function, pools = _unpacked(packed)
    # numba and OpenMP keep a limit for each thread. It is never lifted, as other tasks rely on it.
    numba.set_num_threads(1)
    pools.limit(limits=1)
    return cloudpickle.dumps(function(pickle.loads(task)))


@functools.lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> tuple[Callable[[Any], Any], ThreadpoolController]:
    required, pickled = pickle.loads(packed)
    for name, wanted in required.items():
        if (found := versions().get(name)) != wanted:
            raise CoalfitError(
                f"A worker has {name} {found}, and this command has {wanted}, so their results "
                "could differ. Start the workers from this command's Python environment."
            )
    os.environ.update(ONE_THREAD)  # For libraries that a task has yet to load.
    return pickle.loads(pickled), ThreadpoolController()
