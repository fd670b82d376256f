"""A spectrum that another program counted, checked and brought to coalfit's form."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from coalfit.data import Design, Summary
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import UNNAMED, Sample, Selection
from coalfit.options import settings_of
from coalfit_sfs.sources import from_summary
from coalfit_sfs.spectra import fold
from coalfit_sfs.statistic import Sfs

MOST_POLYMORPHIC_SHARE = 0.25
"""Past this, the first cell is taken to hold only the SNPs that a projection made monomorphic."""


def numbered_name(index: int) -> str:
    """The name of a population that its file does not name."""
    return f"population {index + 1}"


@attrs.frozen(kw_only=True, eq=False)
class StoredSpectrum:
    """A joint spectrum as its file has it."""

    source: str
    blocks: np.ndarray
    """[block, count, ...]"""
    folded: bool = False
    names: Sequence[str] = ()
    masked: np.ndarray | None = None
    """The cells that do not count. If the first is among them, the length is not known."""

    def summary(self, selection: Selection) -> Summary:
        """The spectrum of the selected populations, projected to the selected sizes."""
        wanted, length = selection.haplotypes, selection.sequence_length
        if selection != Selection(haplotypes=wanted, sequence_length=length):
            raise CoalfitError(
                f"{self.source} is already a spectrum. Of the flags that select data, only "
                "--haplotypes and --sequence-length apply to it."
            )
        shape = self.blocks.shape[1:]
        minor = fold(np.ones(shape)) > 0
        masked = np.zeros(shape, bool) if self.masked is None else self.masked.copy()
        # Folding is right for any spectrum, so it is safe where the major alleles' half is empty.
        major = ~minor
        major.flat[-1] = False
        folded = self.folded or (major.any() and not self.blocks[:, major].any())
        counted, masked.flat[[0, -1]] = not masked.flat[0], False
        blocks = np.array([fold(own) if folded else own for own in self.blocks])
        flat, notes = self._with_monomorphic(blocks.reshape(len(blocks), -1), counted, length)

        names = self._names(wanted)
        design = Design(
            [Sample(name, size - 1) for name, size in zip(names, shape, strict=True)], ()
        )
        statistic = Sfs(
            folded=bool(folded),
            pairwise=False,
            monomorphic=bool(flat[:, 0].any()),
            blocks=len(flat) if len(flat) > 1 else 0,
        )
        settings = settings_of(statistic)
        if (masked := masked & minor if folded else masked).any():
            settings["masked"] = np.argwhere(masked).tolist()
        summary = Summary(
            Sfs.name,
            flat.sum(axis=0).reshape(shape),
            {name: range(size) for name, size in zip(names, shape, strict=True)},
            settings,
            design,
            blocks=sparse.csr_array(flat) if len(flat) > 1 else None,
            notes=notes,
        )
        return from_summary(summary, statistic, self._selected(design, wanted or ()))

    def _with_monomorphic(
        self, flat: np.ndarray, counted: bool, length: int | None
    ) -> tuple[np.ndarray, list[str]]:
        """Each block with its monomorphic bases in the first cell, or 0 if they are not known."""
        variable, fixed = flat[:, 1:-1].sum(axis=1), flat[:, 0] + flat[:, -1]
        sites, bases = variable.sum(), variable.sum() + fixed.sum()
        if not sites:
            raise CoalfitError(f"{self.source} has no variable sites. Check that it is whole.")
        known, notes = counted and sites <= MOST_POLYMORPHIC_SHARE * bases, []
        if length and (length < sites or (known and abs(length / bases - 1) > 0.01)):
            raise CoalfitError(
                f"--sequence-length {length:,} disagrees with {self.source}, which counts "
                f"{sites:,.0f} variable sites among {bases:,.0f}. Correct one of them."
            )
        if length and not known:
            fixed = variable * (length / sites - 1)
        elif not known:
            if counted and fixed.any():
                notes.append(
                    f"The {fixed.sum():,.0f} monomorphic sites of {self.source} are too few to be "
                    "all that were sequenced, so they are ignored. Give --sequence-length."
                )
            fixed = np.zeros(len(flat))
        return np.column_stack([fixed, flat[:, 1:-1], np.zeros(len(flat))]), notes

    def _names(self, wanted: Sequence[Sample] | None) -> Sequence[str]:
        count = self.blocks.ndim - 1
        if self.names and not (count == 1 and wanted):
            return self.names
        if not wanted:
            return [UNNAMED] if count == 1 else list(map(numbered_name, range(count)))
        if len(wanted) != count:
            raise CoalfitError(
                f"{self.source} has {count} populations and no names. List them all in "
                "--haplotypes, in the file's order."
            )
        return [sample.population for sample in wanted]

    def _selected(self, design: Design, wanted: Sequence[Sample]) -> list[Sample]:
        available = {sample.population.casefold(): sample for sample in design.samples}
        selected = []
        for sample in wanted:
            if not (own := available.get(sample.population.casefold())):
                advice = suggestion(sample.population, design.populations)
                raise CoalfitError(
                    f'{self.source} has no population "{sample.population}". {advice}'
                )
            if sample.haplotypes > own.haplotypes:
                raise CoalfitError(
                    f"--haplotypes {sample}: {self.source} has the samples {design.samples}. Check "
                    "the order of the populations, and ask for that many or fewer."
                )
            selected.append(attrs.evolve(sample, population=own.population))
        return selected
