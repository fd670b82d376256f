"""VCF and BCF, through htslib."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Variants
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class Vcf:
    """VCF, plain or compressed, and BCF: one file, or one for each chromosome."""

    name: ClassVar[str] = "vcf"
    writes: ClassVar[type] = Variants

    def claims(self, source: str) -> bool:
        stem = source.lower().removesuffix(".gz").removesuffix(".bgz")
        return stem.endswith((".vcf", ".gvcf", ".bcf"))

    def read(self, sources: Sequence[str], selection: Selection) -> Variants:
        from coalfit_vcf.source import VcfSource

        return Variants.select(VcfSource.open(sources, selection), selection)

    def write(self, data: Variants, path: Path) -> None:
        from coalfit_vcf.writing import write_vcf

        write_vcf(data, path)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Vcf]
