"""The `.tab` layout of ABC-SeS: the FDSS as one line of counts, and nothing of its design."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import attrs

from coalfit.data import Design, Summary
from coalfit.data.text import read_rows
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit_fdss.statistics import Fdss, pair_axes


@attrs.frozen(kw_only=True)
class AbcSes:
    """An FDSS in the ABC-SeS layout (.tab). It needs --haplotypes and --locus-length."""

    name: ClassVar[str] = "abc-ses"
    writes: ClassVar[type] = Summary

    def claims(self, source: str) -> bool:
        return source.lower().endswith(".tab")

    def read(self, sources: Sequence[str], selection: Selection) -> Summary:
        import numpy as np

        path, samples = sources[0], selection.haplotypes
        counts = _read_counts(sources)
        if samples is None or selection.locus_length is None:
            raise CoalfitError(
                f"{path} does not record its design. Give --haplotypes, with the populations in "
                "the file's order, and --locus-length."
            )
        axes = pair_axes(tuple(sample.population for sample in samples))
        shape = len(axes["pair"]), len(axes["class"])
        bins, left_over = divmod(len(counts), shape[0] * shape[1])
        values = np.array(counts[left_over:], dtype=np.int64).reshape(*shape, bins)
        loci = int(values[0, 0].sum())
        if left_over or bins < 2 or not loci or (values.sum(axis=2) != loci).any():
            raise CoalfitError(
                f"{path}: {len(counts):,} counts do not form {shape[0] * shape[1]} histograms of "
                f"the same loci, as --haplotypes {samples} implies. Check the number of "
                "populations, and that the file is whole."
            )
        if len(samples) == 1 and _is_several_histograms(counts):
            raise CoalfitError(
                f"{path} holds the FDSS of several populations. Name them all in --haplotypes."
            )
        if selection.loci not in (None, loci):
            raise CoalfitError(f"{path} counts {loci:,} loci. Leave out --loci {selection.loci}.")
        design = Design(samples, (selection.locus_length,) * loci)
        return Summary(Fdss.name, values, {**axes, "bin": range(bins)}, {"cap": bins - 1}, design)

    def write(self, data: Summary, path: Path) -> None:
        if data.statistic != Fdss.name:
            raise CoalfitError(f"A .tab file holds the fdss, not {data.statistic}. Use .json.")
        path.write_text(" ".join(map(str, data.values.ravel())) + "\n", encoding="utf-8")


def _read_counts(paths: Sequence[str]) -> list[int]:
    counts: list[int] = []
    for path in paths:
        for number, fields in read_rows(path):
            fields = [field for field in fields if field not in ("", "|")]
            if not counts and not any(field[0].isdigit() for field in fields[:2]):
                continue  # A title, or the header that R adds.
            if counts or not all(field.isdecimal() and len(field) < 9 for field in fields):
                raise CoalfitError(
                    f"{path} line {number}: an observed FDSS is one line of whole numbers. Keep "
                    "just that line."
                )
            counts = [int(field) for field in fields]
    return counts


def _is_several_histograms(counts: list[int]) -> bool:
    quarter, left_over = divmod(len(counts), 4)
    totals = {sum(counts[start * quarter : (start + 1) * quarter]) for start in range(4)}
    return not left_over and quarter > 5 and len(totals) == 1
