"""Alignments of whole loci, which state their own lengths and include the invariant loci."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Variants
from coalfit.hookspecs import hookimpl
from coalfit_alignments.layouts import files_in, reader_of

if TYPE_CHECKING:
    from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class Alignments:
    """Whole loci: ipyrad's .loci, Stacks' samples.fa, BPP's PHYLIP, or a FASTA for each."""

    name: ClassVar[str] = "alignments"

    def claims(self, source: str) -> bool:
        return bool(files_in(source) if Path(source).is_dir() else reader_of(source))

    def read(self, sources: Sequence[str], selection: Selection) -> Variants:
        from coalfit_alignments.source import AlignmentSource

        paths = [path for source in sources for path in files_in(source) or [source]]
        return Variants.select(AlignmentSource.open(paths, selection), selection)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Alignments]
