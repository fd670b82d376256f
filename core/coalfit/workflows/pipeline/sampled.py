"""Whose genomes a step's observed data hold, so that strangers are not compared."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from coalfit.data import Data, Genealogies, Variants
from coalfit.flags import UNNAMED


class Sampled(NamedTuple):
    unnamed: bool = False
    """Whether they form one population that has no name."""
    files: frozenset[Path] = frozenset()
    individuals: frozenset[str] = frozenset()

    @classmethod
    def of(cls, data: Data, sources: Sequence[str]) -> Sampled:
        files = frozenset(Path(source).resolve() for source in sources)
        if isinstance(data, Variants):
            return cls(list(data.populations) == [UNNAMED], files, frozenset(data.individuals))
        unnamed = not isinstance(data, Genealogies) and list(data.design.populations) == [UNNAMED]
        return cls(unnamed, files)

    def is_stranger_to(self, other: Sampled) -> bool:
        """With no population's name to go by, only an individual or a file shows a kinship.

        Genotypes and a summary, which may have been made from them, get the benefit of the doubt.
        """
        if not (self.unnamed or other.unnamed) or bool(self.individuals) != bool(other.individuals):
            return False
        return not (self.individuals & other.individuals or self.files & other.files)
