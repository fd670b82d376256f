"""The one way that coalfit compiles a kernel."""

import contextlib
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numba

F = TypeVar("F", bound=Callable)


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba names the cache file after the function and notices changes to that one source file
    # only. A digest in the name makes it notice changes to compiled callees too.
    folder = Path(function.__code__.co_filename).parent
    function.__qualname__ += "_" + _digest_of_sources(folder)
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    if compiled is not function:  # They are one under NUMBA_DISABLE_JIT.
        with contextlib.suppress(RuntimeError):  # Raised where no folder is writable.
            compiled.enable_caching()
    return compiled


def routine(function: F) -> F:
    """Compile a function that only kernels call."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, _nrt=True)(function)


def inline(function: F) -> F:
    """Compile a step of a hot loop. It cannot allocate, and so counts no references."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, _nrt=False, **options)(function)


@functools.cache
def _digest_of_sources(folder: Path) -> str:
    sources = sorted(folder.glob("*.py")) + sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
