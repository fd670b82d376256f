"""psmc's input: a letter for each bin of one diploid's genome."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from coalfit.data import Design, Summary
from coalfit.data.chromosomes import LeftOut
from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED, Sample, Selection
from coalfit_transitions.genome import Genome

STATISTIC = "heterozygous bins"
USUAL_BIN = 100
_SAME, _DIFFERENT, _UNKNOWN = b"TKN"


def read_psmcfa(paths: Sequence[str], selection: Selection) -> Summary:
    """The values are the letters' codes, contig after contig."""
    contigs: list[str] = []
    letters: list[list[str]] = []
    for path in paths:
        begun = False
        for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
            if line.startswith(">"):
                contigs.append("".join(line[1:].split()[:1]))
                letters.append([])
                begun = True
            elif line and not (begun and re.fullmatch("[TKNtkn]+", line)):
                raise CoalfitError(
                    f'{path} line {number}: "{line[:20]}" is not psmcfa, which has a line of >NAME '
                    "and then the letters T, K and N. Make it with psmc's fq2psmcfa."
                )
            elif line:
                letters[-1].append(line.upper())
    left_out = LeftOut(selection, contigs)
    kept = [index for index, contig in enumerate(contigs) if not left_out.drops(contig)]
    if contigs and not kept:
        raise left_out.nothing_else(paths[0])
    contigs, joined = [contigs[i] for i in kept], ["".join(letters[i]) for i in kept]
    values = np.frombuffer("".join(joined).encode(), np.uint8)
    if (values == _UNKNOWN).all():
        raise CoalfitError(f"{paths[0]} has no called bin. Check the depth limits that made it.")
    settings = {"files": list(paths), "contigs": contigs, "bins": list(map(len, joined))}
    design = Design([Sample(UNNAMED, 2)], ())
    return Summary(STATISTIC, values, {"bin": range(len(values))}, settings, design, left_out.tally)


def genome_of(summary: Summary, bin_size: int | None) -> Genome:
    """A diploid with one heterozygous site at the start of each such bin."""
    if summary.statistic != STATISTIC:
        raise CoalfitError(
            f"The data are a summary ({summary.statistic}) with no positions along the genome. "
            "Start from a VCF, multihetsep or psmcfa file, or from genealogies."
        )
    size, lengths = bin_size or USUAL_BIN, summary.settings["bins"]
    ends = np.cumsum(lengths)
    letters = np.insert(summary.values, ends, _UNKNOWN)  # It keeps contigs apart.
    callable = np.flatnonzero(np.diff(letters != _UNKNOWN, prepend=False)).reshape(-1, 2)
    positions = np.flatnonzero(letters == _DIFFERENT)
    return Genome(
        name=summary.settings["files"][0],
        contigs=summary.settings["contigs"],
        offsets=(ends - lengths + np.arange(len(ends))) * size,
        callable=callable * size,
        positions=positions * size,
        genotypes=np.repeat(np.array([[0], [1]], np.int8), len(positions), axis=1),
        phased=np.zeros((1, len(positions)), dtype=bool),
        ploidies={"diploid": 2},
        populations={UNNAMED: ["diploid"]},
        block=size,
        tally={
            "bases taken to be in a bin (--bin-size)": size,
            "called bins": int((letters != _UNKNOWN).sum()),
            "heterozygous bins": len(positions),
            **summary.tally,
        },
    )
