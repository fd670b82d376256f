"""Recombination maps: bedGraph, HapMap, `pos chr cM` and PLINK, as rates by contig."""

from __future__ import annotations

import array
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from coalfit.data.bed import contig_key
from coalfit.data.text import read_rows
from coalfit.errors import CoalfitError, listing

ANY_CONTIG = ""
"""The key of a map whose file names no contig."""
MOST_MEAN_RATE = 1e-4
"""Per base and generation. A map whose mean is higher is in other units."""

_LAYOUTS = (
    "Give a bedGraph (contig, start, end, rate per base), a PLINK map, or a table whose header "
    "names the position and the cM, as HapMap's and SHAPEIT's do."
)
_HEADINGS = {
    "contig": r"chr(om(osome)?)?|contig|scaffold",
    "start": r"(chrom_?)?start|begin|left",
    "end": r"(chrom_?)?end|stop|right",
    "position": r"(physical_?|p)?pos(ition)?(\W?bp\W?)?|bp",
    "cm_per_mb": r".*cm\W?(per)?_?mb.*",
    "cm": r".*(\b|_)cm\W?|(genetic_?)?map|gpos",
    "rate": r".*rate.*|r|value",
}


class RateMap(NamedTuple):
    """`rates[i]` holds from `edges[i]` up to `edges[i + 1]`, per base and generation.

    The edges start at 0. The rate is NaN where the map is silent, as it is past the last edge.
    """

    edges: np.ndarray
    rates: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """The intervals [interval, 2] that have a rate."""
        changes = np.diff(np.r_[False, ~np.isnan(self.rates), False])
        return self.edges[changes].reshape(-1, 2)

    @property
    def mean_rate(self) -> float:
        """The mean over the bases that have a rate."""
        return float(self.morgans(self.edges[-1]) / np.diff(self.known).sum())

    def morgans(self, positions: np.ndarray) -> np.ndarray:
        """The genetic distance from 0 to each position, to which silent stretches add nothing."""
        through = np.r_[0, np.nancumsum(self.rates * np.diff(self.edges))]
        return np.interp(positions, self.edges, through)


def read_rate_map(path: str, relative: bool = False) -> dict[str, RateMap]:
    """The map of each contig under its `contig_key`, or the only one under `ANY_CONTIG`.

    The rates of a `relative` map may be in any units.
    """
    columns, rows = _find_layout(path)
    wanted = [name for name in columns if name != "contig"]
    flat: dict[str, array.array] = defaultdict(lambda: array.array("d"))
    for number, fields in rows:
        try:
            contig = fields[columns["contig"]] if "contig" in columns else ANY_CONTIG
            row = [_number(fields[columns[name]]) for name in wanted]
            flat[contig_key(contig)].extend([*row, number])
        except (ValueError, IndexError):
            if _columns_named(fields) != columns:  # Joined files repeat their header.
                raise CoalfitError(
                    f'{path} line {number}: cannot read "{" ".join(fields)[:60]}". Give each row '
                    "the same columns, in plain numbers, and start any other line with #."
                ) from None
    maps = {}
    for key, values in flat.items():
        table = dict(
            zip([*wanted, "line"], np.reshape(values, (-1, len(wanted) + 1)).T, strict=True)
        )
        own = _from_stretches(table, path) if "start" in table else _from_markers(table, path)
        if len(own.known):
            maps[key] = own
    if not maps:
        raise CoalfitError(f"{path} gives no stretch a rate. {_LAYOUTS}")
    if (mean := max(own.mean_rate for own in maps.values())) > MOST_MEAN_RATE and not relative:
        raise CoalfitError(
            f"{path} has a mean rate of {mean:.3g} per base and generation, which no genome has. "
            "If its rates are in cM/Mb, multiply them by 1e-8, or head their column cM/Mb."
        )
    return maps


def map_of(maps: Mapping[str, RateMap], contig: str, path: str) -> RateMap:
    """The map of one contig, among those read from `path`."""
    own = maps.get(contig_key(contig), maps.get(ANY_CONTIG))
    if own is None:
        raise CoalfitError(
            f'{path} has no map for "{contig}", only for {listing(maps, 5)}. Use the same names '
            "in both, or leave that contig out."
        )
    return own


def _number(text: str) -> float:
    return math.nan if text in ("NA", ".") else float(text)


def _find_layout(path: str) -> tuple[dict[str, int], Iterator[tuple[int, list[str]]]]:
    """The column of each quantity that is used, and the rows of data."""
    rows = ((number, " ".join(fields).split()) for number, fields in read_rows(path))
    data: Iterator[tuple[int, list[str]]] = (row for row in rows if not _is_remark(row[1]))
    for number, fields in rows:
        if columns := _columns_named(fields):
            return columns, data
        if _is_remark(fields):
            continue
        whole = [bool(re.fullmatch(r"\d+(\.0+)?|\d(\.\d+)?[eE]\+?\d+", field)) for field in fields]
        data = itertools.chain([(number, fields)], data)
        if len(fields) == 4 and whole[1] and whole[2] and float(fields[1]) < float(fields[2]):
            return {"contig": 0, "start": 1, "end": 2, "rate": 3}, data
        if len(fields) == 4 and whole[3] and not whole[1]:
            return {"contig": 0, "position": 3, "cm": 2}, data
        raise CoalfitError(f"{path} line {number}: cannot tell what the columns are. {_LAYOUTS}")
    raise CoalfitError(f"{path} is empty. {_LAYOUTS}")


def _is_remark(fields: list[str]) -> bool:
    return fields[0].startswith("#") or fields[0] in ("track", "browser")


def _columns_named(fields: list[str]) -> dict[str, int]:
    """The columns to use if this is a header, and otherwise none."""
    text = re.sub(r" (?=\()", "", " ".join(fields)).casefold().lstrip("# ")
    found: dict[str, int] = {}
    for column, heading in enumerate(text.split()):
        names = (name for name, pattern in _HEADINGS.items() if re.fullmatch(pattern, heading))
        found.setdefault(next(names, ""), column)
    # Cumulative cM come before rates, whose rows differ between programs in the side they cover.
    for used in (("start", "end", "cm_per_mb"), ("start", "end", "rate"), ("position", "cm")):
        if found.keys() >= set(used):
            return {name: found[name] for name in ("contig", *used) if name in found}
    return {}


def _from_stretches(table: dict[str, np.ndarray], path: str) -> RateMap:
    order = np.argsort(table["start"], kind="stable")
    start, end, line = (table[name][order] for name in ("start", "end", "line"))
    rates = table["rate"][order] if "rate" in table else table["cm_per_mb"][order] * 1e-8
    valid = (start >= 0) & (start <= end) & np.isfinite(end)
    _require(valid, line, path, "this is no interval. Count from 0, and put the start first")
    _require(np.r_[True, start[1:] >= end[:-1]], line, path, "it overlaps another. Remove one")
    _require(~((rates < 0) | np.isinf(rates)), line, path, "give a rate of 0 or more, or NA")
    edges = np.unique(np.r_[0, start, end])
    filled = np.full(len(edges) - 1, np.nan)
    filled[np.searchsorted(edges, start[start < end])] = rates[start < end]
    return RateMap(edges, filled)


def _from_markers(table: dict[str, np.ndarray], path: str) -> RateMap:
    order = np.lexsort((table["cm"], table["position"]))
    position, cm, line = (table[name][order] for name in ("position", "cm", "line"))
    valid = (position >= 0) & np.isfinite(position + cm)
    _require(valid, line, path, "give a position of 0 or more and its cM, or remove the row")
    reason = "the cM fall as the position rises. Remove the markers that are out of order"
    _require(np.r_[True, np.diff(cm) >= 0], line, path, reason)
    edges, first = np.unique(position, return_index=True)
    rates = np.diff(cm[first]) / 100 / np.diff(edges)
    return RateMap(np.r_[0, edges], np.r_[np.nan, rates]) if edges[0] else RateMap(edges, rates)


def _require(holds: np.ndarray, lines: np.ndarray, path: str, reason: str) -> None:
    if not holds.all():
        raise CoalfitError(f"{path} line {lines[~holds][0]:.0f}: {reason}.")
