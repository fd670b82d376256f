"""The positions of a reference genome that are not in a CpG."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from coalfit.data import intervals
from coalfit.data.bed import contig_key
from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError, listing


def outside_cpg(path: str, contig: str, kept: np.ndarray, stated: int | None) -> np.ndarray:
    """Those of a contig's `kept` intervals. `stated` is its length according to the data."""
    contigs = _read(path, Path(path).stat().st_mtime if Path(path).exists() else 0)
    if contig_key(contig) not in contigs:
        raise CoalfitError(
            f'--exclude-cpg: {path} has no contig "{contig}", only {listing(contigs, 5)}. Give the '
            "reference that the calls were made on."
        )
    length, starts = contigs[contig_key(contig)]
    if stated not in (None, length):
        raise CoalfitError(
            f'--exclude-cpg: "{contig}" has {length:,} bases in {path} and {stated:,} in the data. '
            "Give the reference that the calls were made on."
        )
    if not len(kept):
        return kept
    reach = np.clip([kept[0, 0] - 1, kept[-1, 1]], 0, length).astype(starts.dtype)
    near = starts[slice(*np.searchsorted(starts, reach))].astype(np.int64)
    return intervals.intersect(kept, intervals.complement(near[:, None] + [0, 2]))


@functools.lru_cache(maxsize=1)
def _read(path: str, modified: float) -> Mapping[str, tuple[int, np.ndarray]]:
    """Each contig's length, and where its CpGs start. A method reads the data several times."""
    contigs, name = {}, None
    lines = filter(None, map(str.strip, read_lines(path)))
    for is_header, group in itertools.groupby(lines, lambda line: line[0] == ">"):
        if is_header:
            name = next(iter(list(group)[-1][1:].split()), "")
        elif name is None:
            break
        else:
            bases = np.frombuffer("".join(group).encode().upper(), np.uint8)
            starts = np.flatnonzero((bases[:-1] == ord("C")) & (bases[1:] == ord("G")))
            contigs[contig_key(name)] = len(bases), starts.astype(np.min_scalar_type(len(bases)))
    if not contigs:
        raise CoalfitError(f"--exclude-cpg: {path} is not FASTA. Give the reference genome.")
    return contigs
