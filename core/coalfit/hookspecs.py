"""The hooks through which a package in the entry-point group `coalfit` offers its plugins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import pluggy

if TYPE_CHECKING:
    from coalfit.protocols import Command, Format, InferenceMethod, Simulator, SummaryStatistic

API_VERSION = 1
"""It rises whenever the protocols change so as to break a plugin. A package states the version that
it was written for as `COALFIT_API`, and one that states none is taken for the first."""

hookspec = pluggy.HookspecMarker("coalfit")
hookimpl = pluggy.HookimplMarker("coalfit")


class Hooks(Protocol):
    """A package implements any of these as functions marked with `hookimpl`."""

    @hookspec
    def coalfit_formats(self) -> Sequence[type[Format]]:
        """Readers and writers of data and models."""

    @hookspec
    def coalfit_simulators(self) -> Sequence[type[Simulator]]:
        """Simulators."""

    @hookspec
    def coalfit_statistics(self) -> Sequence[type[SummaryStatistic]]:
        """Summary statistics."""

    @hookspec
    def coalfit_methods(self) -> Sequence[type[InferenceMethod]]:
        """Inference methods."""

    @hookspec
    def coalfit_commands(self) -> Sequence[Command]:
        """Further subcommands of `coalfit`."""
