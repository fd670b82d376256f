"""A spectrum that another program counted, checked and brought to coalfit's form."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np
from scipy import sparse

from coalfit.data import Design, Summary
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED, Sample, Selection
from coalfit.options import settings_of
from coalfit_sfs.selecting import numbered_name, select
from coalfit_sfs.spectra import axes_of, fold, shape_of
from coalfit_sfs.statistic import Sfs

MOST_POLYMORPHIC_SHARE = 0.25
"""Past this, the first cell is taken to hold only the SNPs that a projection made monomorphic."""


@attrs.frozen(kw_only=True, eq=False)
class StoredSpectrum:
    """A joint spectrum as its file has it."""

    source: str
    blocks: np.ndarray
    """[block, count, ...]"""
    folded: bool = False
    names: Sequence[str] = ()
    ages: Sequence[float | None] = ()
    masked: np.ndarray | None = None
    """The cells that do not count. If the first is among them, the length is not known."""

    def summary(self, selection: Selection) -> Summary:
        return select(self.whole(), selection, self.source)

    def whole(self) -> Summary:
        shape = self.blocks.shape[1:]
        minor = fold(np.ones(shape)) > 0
        masked = np.zeros(shape, bool) if self.masked is None else self.masked.copy()
        # Folding is right for any spectrum, so it is safe where the major alleles' half is empty.
        major = ~minor
        major.flat[-1] = False
        folded = bool(self.folded or (major.any() and not self.blocks[:, major].any()))
        counted, masked.flat[[0, -1]] = not masked.flat[0], False
        blocks = np.array([fold(own) if folded else own for own in self.blocks])
        flat, notes = self._with_monomorphic(blocks.reshape(len(blocks), -1), counted)

        names = self.names or (
            [UNNAMED] if len(shape) == 1 else list(map(numbered_name, range(len(shape))))
        )
        samples = map(Sample, names, (size - 1 for size in shape), self.ages or [None] * len(shape))
        count = len(flat) if len(flat) > 1 else 0
        settings = settings_of(
            Sfs(folded=folded, pairwise=False, monomorphic=bool(flat[:, 0].any()), blocks=count)
        )
        if (masked := masked & minor if folded else masked).any():
            settings["masked"] = np.argwhere(masked).tolist()
        return Summary(
            Sfs.name,
            flat.sum(axis=0).reshape(shape),
            {name: range(size) for name, size in zip(names, shape, strict=True)},
            settings,
            Design(list(samples), ()),
            blocks=sparse.csr_array(flat) if count else None,
            notes=notes,
        )

    def _with_monomorphic(self, flat: np.ndarray, counted: bool) -> tuple[np.ndarray, list[str]]:
        """Each block with its monomorphic bases in the first cell, or 0 if they are not known."""
        sites, fixed, notes = flat[:, 1:-1].sum(), flat[:, 0] + flat[:, -1], []
        if sites <= 1.001:
            raise CoalfitError(
                f"{self.source} has no variable sites, or holds proportions. Give counts of sites."
            )
        too_few = sites > MOST_POLYMORPHIC_SHARE * (sites + fixed.sum())
        if fixed.any() and (too_few or not counted):
            reason = "too few to be all that were sequenced" if too_few else "masked"
            notes.append(
                f"The {fixed.sum():,.0f} monomorphic sites of {self.source} are {reason}, so only "
                "--sequence-length can give its length."
            )
        known = fixed * (counted and not too_few)
        return np.column_stack([known, flat[:, 1:-1], np.zeros(len(flat))]), notes


def in_pairs(pairs: Sequence[Summary], samples: Sequence[Sample], source: str) -> Summary:
    """The spectra of all pairs of these samples, in order, as one. Their blocks need not match."""
    design, first = Design(samples, ()), pairs[0].settings
    if any(pair.settings["monomorphic"] != first["monomorphic"] for pair in pairs):
        raise CoalfitError(f"Only some of {source} count their monomorphic bases. Make them alike.")
    folded = any(pair.settings["folded"] for pair in pairs)
    values = np.zeros(shape_of(design.haplotypes.tolist(), True))
    for padded, pair in zip(values, pairs, strict=True):
        padded[tuple(map(slice, pair.values.shape))] = fold(pair.values) if folded else pair.values
    statistic = Sfs(folded=folded, pairwise=True, monomorphic=first["monomorphic"], blocks=0)
    return Summary(Sfs.name, values, axes_of(design, True), settings_of(statistic), design)
