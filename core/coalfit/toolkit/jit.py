"""The one way that coalfit compiles a kernel."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

F = TypeVar("F", bound=Callable)

Int = Any
"""An integer in a kernel. Its width and sign are numba's to infer: an unsigned index is spared
the check for being negative."""

Records = Any
"""An array whose type `record` made."""


def record(**fields: Any) -> np.dtype:
    """A type of named fields, which read as attributes whether or not a kernel is compiled."""
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


def _compile(function: Callable, **options: Any) -> Any:
    return numba.njit(error_model="numpy", **options)(function)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba names the cache file after the function and notices changes to that one source file
    # only. A digest in the name makes it notice changes to compiled callees too.
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += "_" + _digest_of_sources(folder)
    compiled = _compile(function, nogil=True)
    if compiled is not function:  # They are one under NUMBA_DISABLE_JIT.
        with contextlib.suppress(RuntimeError):  # Raised where no folder is writable.
            compiled.enable_caching()
    return compiled


def routine(function: F) -> F:
    """Compile a function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True, _nrt=True)


def inline(function: F) -> F:
    """Compile a step of a hot loop. It cannot allocate, and so counts no references."""
    wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return _compile(function, forceinline=True, _nrt=False, **wrappers)


@functools.cache
def _digest_of_sources(folder: Path) -> str:
    sources = sorted(folder.glob("*.py")) + sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
