"""The site frequency spectrum."""

from __future__ import annotations

import math
from typing import ClassVar, Self

import attrs

from coalfit.data import Design, Loci, Summary
from coalfit.errors import CoalfitError
from coalfit.hookspecs import hookimpl
from coalfit.options import boolean, option, settings_of

MAX_CELLS = 1_000_000
MOST_JOINT_CELLS = 2000
"""Past this, the default for three or more populations is pairwise."""


@attrs.frozen(kw_only=True)
class Sfs:
    """The loci's sites by allele count in each population, jointly or pair by pair."""

    name: ClassVar[str] = "sfs"
    accepts: ClassVar[tuple[type, ...]] = (Loci,)

    folded: bool = option(
        True, "Count the minor allele, not the derived one.", boolean, metavar="true|false"
    )
    pairwise: bool | None = option(
        None,
        "A spectrum for each pair of populations (default: where the joint one is large).",
        boolean,
        metavar="true|false",
    )

    def bind(self, source: Loci | Design) -> Self:
        design = source if isinstance(source, Design) else source.design
        if not self.folded and isinstance(source, Loci) and not source.polarised:
            raise CoalfitError(
                "An unfolded spectrum needs ancestral alleles, which these data do not give. "
                "Use the folded one."
            )
        sizes = [sample.haplotypes + 1 for sample in design.samples]
        pairwise = math.prod(sizes) > MOST_JOINT_CELLS if self.pairwise is None else self.pairwise
        pairwise = pairwise and len(sizes) > 2
        cells = math.comb(len(sizes), 2) * max(sizes) ** 2 if pairwise else math.prod(sizes)
        if cells > MAX_CELLS:
            raise CoalfitError(
                f"This spectrum would have {cells:,} cells, and the limit is {MAX_CELLS:,}. Use "
                "sfs:pairwise=true, or fewer --haplotypes."
            )
        return attrs.evolve(self, pairwise=pairwise)

    def compute(self, data: Loci) -> Summary:
        from coalfit_sfs.spectra import joint_spectrum, pairwise_spectra

        values, axes = (pairwise_spectra if self.pairwise else joint_spectrum)(data, self.folded)
        return Summary(self.name, values, axes, settings_of(self), data.design, data.tally)


@hookimpl
def coalfit_statistics() -> list[type]:
    return [Sfs]
