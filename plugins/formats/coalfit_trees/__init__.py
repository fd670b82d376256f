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

_ENDINGS = (".trees", ".ts")


def files_in(folder: str) -> list[str]:
    """The tree sequences in a folder's `samples`, or else in the folder itself."""
    for place in (Path(folder, "samples"), Path(folder)):
        found = [path for path in place.glob("[!.]*") if path.suffix.lower() in _ENDINGS]
        if found:
            return sorted(map(str, found))
    return []


@attrs.frozen(kw_only=True)
class Trees:
    """Tree sequences (.trees): a file for each region or posterior sample, or a folder of them."""

    name: ClassVar[str] = "trees"
    writes: ClassVar[type] = Genealogies
    keeps_selection: ClassVar[bool] = True

    def claims(self, source: str) -> bool:
        return source.lower().endswith(_ENDINGS) or bool(files_in(source))

    def read(self, sources: Sequence[str], selection: Selection) -> Genealogies:
        from coalfit_trees.reading import read_regions

        paths = [path for source in sources for path in files_in(source) or [source]]
        return Genealogies(read_regions(paths), selection=selection)

    def write(self, data: Genealogies, path: Path) -> None:
        from coalfit_trees.writing import write_end_to_end, write_samples

        (write_end_to_end if data.design else write_samples)(data, path)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Trees]
