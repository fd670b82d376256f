"""The files and the command line of fastsimcoal2 (Excoffier et al. 2013, 2021)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from coalfit.data import Summary
from coalfit.hookspecs import hookimpl
from coalfit.protocols import Command
from coalfit_fastsimcoal.flags import OPTIONS

if TYPE_CHECKING:
    from coalfit.flags import Selection
    from coalfit.model import Model


@attrs.frozen(kw_only=True)
class Spectra:
    """fastsimcoal2's observed spectra (.obs): one file, or one for each pair of demes."""

    name: ClassVar[str] = "fastsimcoal"
    writes: ClassVar[type] = Summary

    def claims(self, source: str) -> bool:
        return source.lower().endswith(".obs")

    def read(self, sources: Sequence[str], selection: Selection) -> Summary:
        from coalfit_fastsimcoal.obs_reading import read_obs

        return read_obs(sources, selection)

    def write(self, data: Summary, path: Path) -> None:
        from coalfit_fastsimcoal.obs_writing import write_obs

        write_obs(data, path)


@attrs.frozen(kw_only=True)
class Models:
    """A fastsimcoal2 model: a .tpl with its .est beside it, or a .par."""

    name: ClassVar[str] = "fastsimcoal-model"

    def claims(self, source: str) -> bool:
        return source.lower().endswith((".tpl", ".par", ".est"))

    def read(self, sources: Sequence[str], selection: Selection) -> Model:
        from coalfit_fastsimcoal.model import read_model

        return read_model(sources[0]).model


def fsc(**options: Any) -> str:
    """The twin of `coalfit fsc`. Its keywords are fastsimcoal2's long flags."""
    from coalfit_fastsimcoal.command import run_command

    return run_command(options)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Spectra, Models]


@hookimpl
def coalfit_commands() -> list[Command]:
    purpose = "Fit or simulate spectra with fastsimcoal2's flags, files and outputs."
    return [Command("fsc", purpose, fsc, OPTIONS)]
