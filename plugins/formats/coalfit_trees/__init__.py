"""tskit's `.trees` files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Genealogies
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class Trees:
    """Tree sequences (.trees): one file for each region."""

    name: ClassVar[str] = "trees"
    writes: ClassVar[type] = Genealogies

    def claims(self, source: str) -> bool:
        return source.lower().endswith((".trees", ".ts"))

    def read(self, sources: Sequence[str], selection: Selection) -> Genealogies:
        from coalfit_trees.files import read_regions

        return Genealogies(read_regions(sources), selection=selection)

    def write(self, data: Genealogies, path: Path) -> None:
        from coalfit_trees.files import write_end_to_end

        write_end_to_end(data, path)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Trees]
