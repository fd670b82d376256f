"""What every kind of plugin must declare."""

from __future__ import annotations

import functools
import inspect
import subprocess
import sys

import attrs

from coalfit.errors import CoalfitError
from coalfit.options import Flag, option_fields, settings_of
from coalfit.registry import installed, require_well_formed
from coalfit.testing.subject import Subject, require, shipped

HEAVY = ("numpy", "scipy", "numba", "demes", "tskit", "msprime", "h5py", "matplotlib", "pandas")


def is_registered(subject: Subject) -> None:
    try:
        require_well_formed(subject.kind, subject.cls)
    except CoalfitError as error:
        raise AssertionError(str(error)) from None
    require(
        installed().plugins[subject.kind].get(subject.name) is subject.cls,
        "It is not installed. Return it from a hook, name its module in the entry-point group "
        f"coalfit, and pip install the package. {' '.join(installed().problems)}",
    )


def is_described(subject: Subject) -> None:
    require(inspect.getdoc(subject.cls), "It needs a docstring, whose first line help shows.")
    for name, field in option_fields(subject.cls).items():
        require(field.metadata[Flag].help, f"The option {name} has no help.")


def is_a_frozen_value(subject: Subject) -> None:
    """Jobs are recognised by a plugin's options, and workers get a copy."""
    plugin = subject.plugin
    require(shipped(plugin) == plugin, "A copy of it must equal it.")
    rebuilt = subject.cls(**settings_of(plugin))
    require(rebuilt == plugin, "Each option's parser must accept what it returns, unchanged.")
    try:
        plugin.name = subject.name
    except attrs.exceptions.FrozenInstanceError:
        return
    except AttributeError:
        pass
    raise AssertionError("Declare it with @attrs.frozen.")


def loads_nothing_heavy(subject: Subject) -> None:
    """Every command imports every plugin's entry module."""
    if _heavy_after("import coalfit.registry as r; r.installed()"):
        heavy = _heavy_after(f"import {subject.cls.__module__}")
        require(not heavy, f"Its module loads {', '.join(heavy)}. Import them where they are used.")


@functools.cache
def _heavy_after(code: str) -> list[str]:
    command = [
        sys.executable,
        "-c",
        f"import sys; sys.path = {sys.path!r}; {code}; print(*sys.modules)",
    ]
    loaded = subprocess.check_output(command, text=True).split()
    return [name for name in HEAVY if name in loaded]


CHECKS = (is_registered, is_described, is_a_frozen_value, loads_nothing_heavy)
