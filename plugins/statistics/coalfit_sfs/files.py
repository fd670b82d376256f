"""The format of spectra in text files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import attrs

from coalfit.data import Summary
from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class SpectrumFile:
    """A spectrum from dadi or moments (.fs), or from ANGSD's realSFS (.sfs, .2dsfs, .ml)."""

    name: ClassVar[str] = "spectrum"
    writes: ClassVar[type] = Summary

    def claims(self, source: str) -> bool:
        return (
            source.lower().removesuffix(".gz").endswith((".fs", ".sfs", ".2dsfs", ".3dsfs", ".ml"))
        )

    def read(self, sources: Sequence[str], selection: Selection) -> Summary:
        from coalfit_sfs.text_layouts import read_spectra

        return read_spectra(sources, selection)

    def write(self, data: Summary, path: Path) -> None:
        from coalfit_sfs.text_layouts import write_dadi

        write_dadi(data, path)
