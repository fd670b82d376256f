"""The libraries whose versions can change a result."""

import functools
from importlib import metadata

LIBRARIES = ("coalfit", "demes", "msprime", "numba", "numpy", "scikit-learn", "scipy")


@functools.cache
def versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in LIBRARIES}
