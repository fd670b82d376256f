"""Knows sex chromosomes and organelles by their usual names.

Their copies, sizes and mutation rates are not those of the autosomes, which every model assumes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from coalfit.errors import CoalfitError, listing
from coalfit.flags import Selection

NONAUTOSOMAL_SITES = "sites on sex chromosomes and organelles"

_PREFIX = r"(?i:(?:chromosome|chrom|chr|super|linkage_?group|group|lg|scaffold)[_.-]?)"
_PART = r"(?:[_.:-].*)?"
_SEX = r"[XYZW](?:\d|[LR]|Het)?|XY|PAR[12]"
_ORGANELLE = r"M|C|MT|Mt|PT|Pt|CP|Cp"
_NAME = re.compile(
    # A bare letter must be a capital, since files and loci are often called x or z1.
    rf"(?P<bare>[XYZW][LR]?|[XY]Het|XY|PAR[12]|{_ORGANELLE})(?::.*)?"
    rf"|{_PREFIX}(?P<prefixed>(?i:{_SEX}|{_ORGANELLE})){_PART}"
    r"|(?i:(?:.*[_.-])?(?:chr)?(?:mito(?:genome|chondri\w+)?|mtdna|chloroplast|plastid|plastome|"
    rf"pltd|cpdna|apicoplast){_PART}|mt)"
    # RefSeq's X, Y and mitochondrion of the human and the mouse.
    rf"|NC_(?:000023|000024|012920|000086|000087|005089){_PART}"
)
_NEIGHBOURS = {"X": {"IX", "XI"}, "C": {"B"}, "M": {"L"}}
"""Beside one of these, the name is only a Roman numeral or a letter of the alphabet."""


class LeftOut:
    """Decides contig by contig. One that `--region` names is kept."""

    def __init__(self, selection: Selection, known: Iterable[str]) -> None:
        self.all_contigs = selection.all_contigs
        self.named = {_stem(region) for region in selection.region}
        self.stems = set(map(_stem, known))
        self.names: dict[str, None] = {}

    def __call__(self, contig: str) -> bool:
        self.stems.add(stem := _stem(contig))
        if self.all_contigs or stem in self.named or not (match := _NAME.fullmatch(contig)):
            return False
        letter = (match["bare"] or match["prefixed"] or "").upper()
        return self.stems.isdisjoint(_NEIGHBOURS.get(letter, ()))

    def drops(self, contig: str) -> bool:
        """Decide, and remember the name for `tally`."""
        if dropped := self(contig):
            self.names[contig.partition(":")[0]] = None
        return dropped

    @property
    def tally(self) -> dict[str, int]:
        """The entry that tells the user, if there is anything to tell."""
        what = f"sex chromosomes and organelles left out: {listing(self.names, 6)}"
        return {f"{what}. --all-contigs keeps them": len(self.names)} if self.names else {}

    def nothing_else(self, source: str) -> CoalfitError:
        return CoalfitError(
            f"{source} holds only {listing(self.names, 6)}, and sex chromosomes and organelles are "
            "left out by default. Give --all-contigs to analyse them, or if they are autosomes."
        )


def _stem(name: str) -> str:
    return re.sub(f"^{_PREFIX}", "", name.partition(":")[0]).upper()
