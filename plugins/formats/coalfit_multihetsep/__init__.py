"""The input of MSMC and MSMC2."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Variants
from coalfit.data.text import read_lines
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class Multihetsep:
    """MSMC's multihetsep (.multihetsep.txt, .mhs, .txt): one file, or one for each chromosome."""

    name: ClassVar[str] = "multihetsep"

    def claims(self, source: str) -> bool:
        name = Path(source).name.lower().removesuffix(".gz")
        if re.search(r"\.mhs$|multihetsep(\.txt|\.tsv|\.csv)?$", name):
            return True
        if not (name.endswith((".txt", ".tsv")) and Path(source).is_file()):
            return False
        lines = itertools.islice(read_lines(source, errors="replace"), 5)
        return any(re.fullmatch(r"\S+\s\d+\s\d+\s[ACGT01?,]{2,}\s*", line) for line in lines)

    def read(self, sources: Sequence[str], selection: Selection) -> Variants:
        from coalfit_multihetsep.source import MultihetsepSource

        return Variants.select(MultihetsepSource.open(sources, selection), selection)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Multihetsep]
