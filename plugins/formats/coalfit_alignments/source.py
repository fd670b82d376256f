"""Streams alignments as blocks, each locus a contig."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import numpy as np

from coalfit.data import Block, intervals
from coalfit.data.text import read_rows
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError, listing
from coalfit.flags import MAX_HAPLOTYPES, Selection
from coalfit_alignments import letters
from coalfit_alignments.layouts import Alignment, reader_of

LEAST_HETEROZYGOUS = 0.05
"""The share of variable columns with an ambiguity code, from which sequences count as diploid."""
MOST_VARIABLE = 0.8
_COLUMNS_TO_SNIFF = 5000
_ALLELE_NAME = re.compile(r"(.+?)[_.-]?([012abAB])")


@attrs.frozen
class AlignmentSource:
    """A `VariantSource` that `HoldsLoci`."""

    paths: Sequence[str]
    ploidies: Mapping[str, int]
    contig_lengths: Mapping[str, int]
    diploid: bool
    """Whether each sequence is the consensus of two haplotypes."""
    owners: Mapping[str, str]
    """The individual of each name in the files."""
    populations: Mapping[str, str] = attrs.field(factory=dict)
    ages: Mapping[str, float] = attrs.field(factory=dict)
    states_callable = True

    @property
    def name(self) -> str:
        return listing(self.paths, 2)

    @property
    def loci(self) -> int:
        return len(self.contig_lengths)

    @classmethod
    def open(cls, paths: Sequence[str], selection: Selection) -> AlignmentSource:
        """Learn the samples and lengths from all the loci, and the ploidy from the first."""
        copies: dict[str, int] = {}
        lengths: dict[str, int] = {}
        columns = np.zeros(3, dtype=np.int64)
        for path, locus in _alignments(paths):
            if locus.locus in lengths:
                raise CoalfitError(
                    f'{path} line {locus.lines[0]}: the locus "{locus.locus}" came earlier. Give '
                    "each locus its own name, and keep its sequences together."
                )
            lengths[locus.locus] = letters.require_aligned(locus, path)
            for name, count in Counter(locus.individuals).items():
                if count > copies.get(name, 0):
                    copies[name] = count
            if len(copies) > MAX_HAPLOTYPES:
                raise CoalfitError(
                    f"{path}: the loci name over {MAX_HAPLOTYPES:,} samples. Give each sample the "
                    "same name at every locus."
                )
            if columns[1] < _COLUMNS_TO_SNIFF:
                columns += _kinds_of_column(letters.bases_of(locus, path))
        _refuse_unusable(listing(paths, 2), len(lengths), *columns[:2].tolist())
        diploid = bool(columns[2] > LEAST_HETEROZYGOUS * columns[1])
        owners = {name: name for name in copies}
        if not diploid:
            owners = _allele_owners(list(copies), paths[0], selection.popmap) or owners
        ploidies: Counter[str] = Counter()
        for name, count in copies.items():
            ploidies[owners[name]] += count * (1 + diploid)
        return cls(tuple(paths), dict(sorted(ploidies.items())), lengths, diploid, owners)

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        ends = np.cumsum([0, *(self.ploidies[name] for name in individuals)]).tolist()
        first = dict(zip(individuals, ends, strict=False))
        columns = {name: first[owner] for name, owner in self.owners.items() if owner in first}
        kind = "diploid sequences, with ambiguity codes" if self.diploid else "haploid sequences"
        for path, locus in _alignments(self.paths):
            bases, taken, rows, places = letters.bases_of(locus, path), dict[int, int](), [], []
            for row, name in enumerate(locus.individuals):
                if (start := columns.get(name)) is not None:
                    taken[start] = taken.get(start, start - 1 - self.diploid) + 1 + self.diploid
                    rows.append(row)
                    places.append(taken[start])
            alleles, own = np.zeros((ends[-1], bases.shape[1]), np.uint8), bases[rows]
            if self.diploid:
                alleles[places] = letters.FIRST_BASE.take(own)
                alleles[[place + 1 for place in places]] = letters.SECOND_BASE.take(own)
            else:
                alleles[places] = letters.ONLY_BASE.take(own)
            tally["alignments read"] += 1
            tally[kind] += len(rows)
            positions, genotypes, callable = _sites(alleles, tally)
            phased = np.full((len(positions), len(individuals)), not self.diploid)
            unknown = np.full(len(positions), MISSING, np.int8) if ancestral else None
            extent = locus.locus, 0, bases.shape[1]
            yield Block(*extent, positions, genotypes, phased, callable, unknown)


def _alignments(paths: Sequence[str]) -> Iterator[tuple[str, Alignment]]:
    for path in paths:
        reader, stem = reader_of(path), Path(path.removesuffix(".gz")).stem
        assert reader is not None
        for locus in reader(path):
            numbered = len(paths) > 1 and locus.locus != stem
            yield path, locus._replace(locus=f"{locus.locus}.{stem}") if numbered else locus


def _sites(alleles: np.ndarray, tally: Counter[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions and genotypes of the columns that vary or lack a call, and what is callable."""
    seen = np.bitwise_or.reduce(alleles, axis=0)
    count = letters.BASE_COUNT.take(seen)
    usable = (count == 1) | (count == 2)
    positions = (usable & ((count == 2) | (alleles.min(axis=0) == 0))).nonzero()[0]
    own = alleles.T[positions]
    genotypes = (own > letters.FIRST_BASE.take(seen[positions])[:, None]).view(np.int8)
    genotypes -= own == 0
    if usable.all():
        return positions, genotypes, intervals.interval(0, len(usable))
    tally["sites with more than two alleles"] += int((count > 2).sum())
    edges = np.concatenate(([False], usable, [False]))
    return positions, genotypes, (edges[1:] != edges[:-1]).nonzero()[0].reshape(-1, 2)


def _kinds_of_column(bases: np.ndarray) -> np.ndarray:
    """How many have a call, how many vary, and how many have an ambiguity code."""
    count = letters.BASE_COUNT.take(np.bitwise_or.reduce(bases, axis=0))
    coded = (letters.BASE_COUNT.take(bases) == 2).any(axis=0)
    return np.array([count > 0, count > 1, coded]).sum(axis=1)


def _refuse_unusable(name: str, loci: int, called: int, variable: int) -> None:
    if variable > max(MOST_VARIABLE * called, 50):
        raise CoalfitError(
            f"{variable / called:.0%} of the columns of {name} vary, so it holds SNPs alone or is "
            "not aligned. Give alignments of whole loci, with their invariant bases."
        )
    if loci < 2:
        raise CoalfitError(
            f"{name} holds {'one alignment' if loci else 'no alignment'}, and it takes many loci. "
            "A concatenation hides where they end: give ipyrad's .loci, a file for each locus, or "
            "a PHYLIP file of one locus after another."
        )


def _allele_owners(names: list[str], path: str, popmap: str | None) -> dict[str, str]:
    """Joins X_0 and X_1, or Xa and Xb, in ipyrad's .alleles or where the map lists just X."""
    matches = list(map(_ALLELE_NAME.fullmatch, names))
    owners = {match[0]: match[1] for match in matches if match}
    if len(owners) < len(names) or set(Counter(owners.values()).values()) != {2}:
        return {}
    if not popmap:
        return owners if ".alleles" in Path(path).name.lower() else {}
    mapped = {field.casefold() for _, fields in read_rows(popmap) for field in fields}
    return owners if mapped.isdisjoint(map(str.casefold, names)) else {}
