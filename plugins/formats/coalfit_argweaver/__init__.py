"""ARGweaver's files: `.sites` for haplotypes and `.smc` for genealogies."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.data import Genealogies, Variants
from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection


@attrs.frozen(kw_only=True)
class Sites:
    """ARGweaver's phased haplotypes (.sites, .sites.gz): a file for each region."""

    name: ClassVar[str] = "sites"
    writes: ClassVar[type] = Variants
    keeps_selection: ClassVar[bool] = True

    def claims(self, source: str) -> bool:
        return source.lower().endswith((".sites", ".sites.gz"))

    def read(self, sources: Sequence[str], selection: Selection) -> Variants:
        from coalfit_argweaver.sites_reading import SitesSource

        return Variants.select(SitesSource.open(sources), selection)

    def write(self, data: Variants, path: Path) -> None:
        from coalfit_argweaver.sites_writing import write_sites

        write_sites(data, path)


@attrs.frozen(kw_only=True)
class Smc:
    """ARGweaver's genealogies (.smc, .smc.gz): a file for each region and posterior sample."""

    name: ClassVar[str] = "argweaver-smc"
    writes: ClassVar[type] = Genealogies
    keeps_selection: ClassVar[bool] = True

    def claims(self, source: str) -> bool:
        return source.lower().endswith((".smc", ".smc.gz"))

    def read(self, sources: Sequence[str], selection: Selection) -> Genealogies:
        from coalfit_argweaver.smc_reading import read_regions

        return Genealogies(read_regions(sources), selection=selection)

    def write(self, data: Genealogies, path: Path) -> None:
        from coalfit_argweaver.smc_writing import write_smc

        write_smc(data, path)


@hookimpl
def coalfit_formats() -> list[type]:
    return [Sites, Smc]
