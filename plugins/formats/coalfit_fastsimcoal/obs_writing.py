"""Writes spectra in the layouts of `.obs` files, which expected spectra share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from coalfit.data import Design, Summary
from coalfit.errors import CoalfitError
from coalfit_sfs import Sfs
from coalfit_sfs.spectra import fold, groups_of
from coalfit_sfs.statistic import MAX_CELLS

_ENDING = re.compile(r"(?i)(.*?)(?:(?:joint)?([DM])AFpop\d+(?:_\d+)?|([DM])SFS)\.obs")
MULTI_HEADING = "No. of demes and sample sizes are on next line"


def ending(demes: Sequence[int], folded: bool, multi: bool) -> str:
    """What follows the model's name in that of a spectrum's file."""
    letter = "M" if folded else "D"
    if multi:
        return f"_{letter}SFS"
    return (
        f"_{letter}AFpop{demes[0]}"
        if len(demes) == 1
        else f"_joint{letter}AFpop{demes[1]}_{demes[0]}"
    )


def layout(spectra: Sequence[np.ndarray], multi: bool, heading: bool = True) -> str:
    """The text of these observations. Only the multidimensional layout always has a heading."""

    def line(cells: Iterable[object]) -> str:
        return "\t".join(f"{cell:.12g}" if isinstance(cell, float) else str(cell) for cell in cells)

    shape, count = spectra[0].shape, f"{len(spectra)} observations"
    if multi:
        lines = [f"{count}. {MULTI_HEADING}", line([len(shape), *(size - 1 for size in shape)])]
        lines += [line(own.ravel().tolist()) for own in spectra]
    elif len(shape) == 1:
        lines = [count] * heading + [line(f"d0_{i}" for i in range(shape[0]))]
        lines += [line(own.tolist()) for own in spectra]
    else:
        lines = [count] * heading + [line(["", *(f"d0_{i}" for i in range(shape[0]))])]
        lines += [
            line([f"d1_{j}", *row]) for own in spectra for j, row in enumerate(own.T.tolist())
        ]
    return "\n".join(lines) + "\n"


def spectra_of(
    values: np.ndarray, design: Design, pairwise: bool
) -> dict[tuple[int, ...], np.ndarray]:
    """Each spectrum among these values, under the places of its populations."""
    sizes = design.haplotypes
    if not pairwise:
        return {tuple(range(len(sizes))): values}
    pairs = zip(groups_of(len(sizes), True), values, strict=True)
    return {(i, j): own[: sizes[i] + 1, : sizes[j] + 1] for (i, j), own in pairs}


def write_obs(summary: Summary, path: Path) -> None:
    """The name's ending picks the layout. One of a pair makes a file for every pair."""
    if summary.statistic != Sfs.name or summary.cells is not None or summary.settings.get("masked"):
        raise CoalfitError(
            f"An .obs file holds a spectrum of up to {MAX_CELLS:,} cells, with no mask. Use .json."
        )
    named, count = _ENDING.fullmatch(path.name), len(summary.design.samples)
    minor = (named[2] or named[3]).upper() == "M" if named else summary.settings["folded"]
    if summary.settings["folded"] != minor and (not minor or not named):
        raise CoalfitError(f"This spectrum is folded, so name {path.name} with MAF or MSFS.")
    multi = bool(named[3]) if named else count > 2
    if named and not multi and ("joint" in path.name.lower()[len(named[1]) :]) != (count > 1):
        raise CoalfitError(f"The name {path.name} does not suit a spectrum of {summary.design}.")
    if multi and summary.settings["pairwise"]:
        raise CoalfitError("Pairwise spectra need a name that ends like _jointDAFpop1_0.obs.")
    values, pairwise = summary.values, summary.settings["pairwise"]
    spectra = spectra_of(
        fold(values) if minor and not pairwise else values, summary.design, pairwise
    )
    if not multi and not pairwise and count > 2:
        (joint,) = spectra.values()
        spectra = {
            (i, j): joint.sum(tuple({*range(count)} - {i, j})) for i, j in groups_of(count, True)
        }
    for demes, own in spectra.items():
        name = path.name
        if named and len(spectra) > 1:
            name = named[1] + ending(demes, minor, multi)[1:] + ".obs"
        path.with_name(name).write_text(
            layout([fold(own) if minor and pairwise else own], multi), encoding="utf-8"
        )
