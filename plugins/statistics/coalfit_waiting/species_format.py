"""Newick species trees, wherever a model is expected."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data.text import read_lines, read_text
from coalfit.errors import CoalfitError

if TYPE_CHECKING:
    from coalfit.flags import Selection
    from coalfit.model import Model

MAX_BYTES = 2_000_000


@attrs.frozen(kw_only=True)
class NewickSpeciesTree:
    """A species tree in Newick (.nwk, .newick, .tre, .tree), as a model."""

    name: ClassVar[str] = "species-tree"

    def claims(self, source: str) -> bool:
        if not source.lower().endswith((".nwk", ".newick", ".tre", ".tree")):
            return False
        # Gene trees along a sequence share these endings, and have the span of each before it.
        lines = read_lines(source, errors="replace") if Path(source).is_file() else ()
        first = next((line for line in lines if "(" in line), "")
        return not re.match(r"\s*\[\s*[\d.]", first)

    def read(self, sources: Sequence[str], selection: Selection) -> Model:
        from coalfit_waiting.newick_model import newick_model

        path = Path(sources[0])
        if path.is_file() and path.stat().st_size > MAX_BYTES:
            raise CoalfitError(
                f"{path} is too large for a species tree: the limit is {MAX_BYTES:,} bytes. If it "
                "holds gene trees, start each line with the tree's span, as in [1200]."
            )
        return attrs.evolve(newick_model(read_text(sources[0]), sources[0]), name=path.stem)
