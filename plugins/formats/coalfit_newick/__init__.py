"""Gene trees along a sequence, in Newick."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Genealogies
from coalfit.data.text import read_lines
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection

SPANNED_TREE = re.compile(r"\s*\[\s*([\d.][^\]]*)\](.*)")


@attrs.frozen(kw_only=True)
class GeneTrees:
    """Newick gene trees with their spans, as ms -T and scrm -T print them (.ms, .scrm, .nwk)."""

    name: ClassVar[str] = "newick"

    def claims(self, source: str) -> bool:
        ending = Path(source.lower().removesuffix(".gz")).suffix
        if ending in (".nwk", ".newick", ".tre", ".tree", ".txt") and Path(source).is_file():
            lines = zip(read_lines(source, errors="replace"), range(20), strict=False)
            return any(SPANNED_TREE.match(line) for line, _ in lines)
        return ending in (".ms", ".scrm")

    def read(self, sources: Sequence[str], selection: Selection) -> Genealogies:
        from coalfit_newick.reading import read_regions

        return Genealogies(
            tuple(r for path in sources for r in read_regions(path)), None, selection
        )


@hookimpl
def coalfit_formats() -> list[type]:
    return [GeneTrees]
