"""The statistic `sfs`, and the settings that it chooses from the data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, Self

import attrs

from coalfit.data import Design, Loci, Summary, Variants
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit.options import boolean, choice, integer, option

MAX_CELLS = 1_000_000
"""A joint spectrum with more is listed sparsely, and nothing can be simulated for it."""
MOST_JOINT_CELLS_OF_LOCI = 2000
"""Past this, loci get pairwise spectra by default, since a table has a column for each cell."""
LEAST_POLARISED_SHARE = 0.8


@attrs.frozen(kw_only=True)
class SpectrumOptions:
    """How a spectrum is counted."""

    folded: bool | None = option(
        None,
        "Count the minor allele (default: unless the data give ancestral alleles).",
        boolean,
        metavar="true|false",
    )
    ancestral: str | None = option(
        None,
        "Take ancestral alleles from the AA tag (the default), or take REF as ancestral.",
        choice("aa", "ref"),
        metavar="aa|ref",
    )
    pairwise: bool | None = option(
        None,
        "A spectrum for each pair of populations, in place of the joint one.",
        boolean,
        metavar="true|false",
    )
    monomorphic: bool | None = option(
        None,
        "Count the monomorphic bases (default: true, unless a spectrum's file lacks them).",
        boolean,
        metavar="true|false",
    )
    blocks: int | None = option(
        None,
        "Stretches of genome to count apart, for resampling; 0 for none (default: 20 to 100).",
        integer(0, 1000),
        metavar="N",
    )


@attrs.frozen(kw_only=True)
class Sfs(SpectrumOptions):
    """Sites by their allele count in each population, jointly or pair by pair."""

    name: ClassVar[str] = "sfs"
    accepts: ClassVar[tuple[type, ...]] = (Variants, Loci, Summary)

    def bind(self, source: Variants | Loci | Summary | Design) -> Self:
        if isinstance(source, Variants) and not _picks_loci(source):
            return self._bound_to_genomes(source)
        if isinstance(source, Summary):
            return self._bound_to_summary(source)
        if isinstance(source, Variants) or (isinstance(source, Loci) and not source.polarised):
            self._require_folded("picked loci do not keep ancestral alleles")
        design = source if isinstance(source, Design) else convert(source, (Loci,)).design
        sizes = [sample.haplotypes for sample in design.samples]
        pairwise = _default(self.pairwise, joint_cells(sizes) > MOST_JOINT_CELLS_OF_LOCI)
        if not pairwise and joint_cells(sizes) > MAX_CELLS and isinstance(source, Design):
            raise too_many_cells(joint_cells(sizes))
        return attrs.evolve(
            self,
            folded=_default(self.folded, self.ancestral is None),
            ancestral=None,
            pairwise=pairwise and len(sizes) > 2,
            monomorphic=_default(self.monomorphic, True),
            blocks=self.blocks or 0,
        )

    def _bound_to_genomes(self, variants: Variants) -> Self:
        from coalfit_sfs.blocks import default_block_count
        from coalfit_sfs.reading import read_sites

        monomorphic = _default(self.monomorphic, True)
        origin = None if self.folded else self.ancestral or "aa"
        sites = read_sites(variants, origin, monomorphic)
        share = sites.polarised_share if origin else 0
        if not share:
            self._require_folded(f"{variants.source.name} gives no usable AA tag")
        folded = _default(self.folded, share < LEAST_POLARISED_SHARE and self.ancestral is None)
        return attrs.evolve(
            self,
            folded=folded,
            ancestral=None if folded else origin,
            pairwise=bool(self.pairwise) and len(variants.populations) > 2,
            monomorphic=monomorphic,
            blocks=default_block_count(sites.tiles) if self.blocks is None else self.blocks,
        )

    def _bound_to_summary(self, summary: Summary) -> Self:
        if summary.statistic != self.name:
            raise CoalfitError(
                f"The data are the {summary.statistic} of some loci, from which no spectrum can "
                "be made. Start from the VCF."
            )
        stored = summary.settings
        if stored["folded"]:
            self._require_folded("this spectrum is already folded")
        if self.monomorphic and not stored["monomorphic"]:
            raise CoalfitError(
                "This spectrum does not count its monomorphic bases. Give --sequence-length."
            )
        if stored["pairwise"] and self.pairwise is False:
            raise CoalfitError("A joint spectrum cannot be made from pairs. Start from the VCF.")
        if self.blocks not in (None, 0, stored["blocks"]):
            raise CoalfitError("A spectrum cannot be cut into other --blocks. Start from the VCF.")
        if self.ancestral not in (None, stored["ancestral"]):
            raise CoalfitError("A spectrum's alleles are already counted. Leave out --ancestral.")
        folded = _default(self.folded, stored["folded"])
        return attrs.evolve(
            self,
            folded=folded,
            ancestral=None if folded else stored["ancestral"],
            pairwise=bool(self.pairwise or stored["pairwise"]) and len(summary.design.samples) > 2,
            monomorphic=_default(self.monomorphic, stored["monomorphic"]),
            blocks=stored["blocks"] if self.blocks is None else self.blocks,
        )

    def _require_folded(self, reason: str) -> None:
        if self.folded is False or (self.folded is None and self.ancestral):
            raise CoalfitError(
                f"An unfolded spectrum needs ancestral alleles, but {reason}. Use the folded one "
                "or, for a whole VCF whose REF alleles are ancestral, --ancestral ref."
            )

    def select(self, parts: Sequence[Summary], selection: Selection, source: str) -> Summary:
        from coalfit_sfs.selecting import added_up, select

        return select(added_up(parts, source), selection, source)

    def compute(self, data: Variants | Loci | Summary) -> Summary:
        from coalfit_sfs import sources

        assert self.folded is not None, "bind the statistic first"
        if isinstance(data, Summary):
            from coalfit_sfs.selecting import recount

            return recount(data, self)
        if isinstance(data, Variants) and not _picks_loci(data):
            return sources.from_genomes(data, self)
        return sources.from_loci(convert(data, (Loci,)), self)


def joint_cells(haplotypes: list[int]) -> int:
    return math.prod(count + 1 for count in haplotypes)


def too_many_cells(cells: int) -> CoalfitError:
    return CoalfitError(
        f"This spectrum has {cells:,} cells, and the limit here is {MAX_CELLS:,}. Use fewer "
        "--haplotypes or, for a joint spectrum of three or more populations, --pairwise true."
    )


def _default(given: bool | None, default: bool) -> bool:
    return default if given is None else given


def _picks_loci(variants: Variants) -> bool:
    from coalfit.data.lengths import stated_loci

    selection = variants.selection
    picks = isinstance(selection.loci, int) or selection.locus_length is not None
    return picks and not stated_loci(variants)
