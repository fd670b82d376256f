"""Size curves in the files of psmc and MSMC2, whose units are mutations."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from coalfit.curves.plots import Overlay
from coalfit.data.text import read_lines, read_rows
from coalfit.errors import CoalfitError
from coalfit.report import Grid
from coalfit_transitions.chain import Chain
from coalfit_transitions.psmcfa import USUAL_BIN

_PLOTTED_ROUND = 20
"""The round of iterations that psmc's own scripts read by default."""


def read_overlays(paths: Sequence[str], mutation_rate: float | None) -> list[Overlay]:
    if paths and not mutation_rate:
        raise CoalfitError("--overlay needs --mutation-rate, which scales those files.")
    overlays = []
    for path in paths:
        reader = _read_psmc if path.lower().removesuffix(".gz").endswith(".psmc") else _read_msmc
        overlays += reader(path, mutation_rate or 1)
    return overlays


def _read_psmc(path: str, mutation_rate: float) -> list[Overlay]:
    """The last whole round. Bins are taken to be psmc's usual ones."""
    skip, theta, last = 1, 0.0, None
    rows: list[list[float]] = []
    for number, line in enumerate(read_lines(path), start=1):
        kind, *fields = line.split() or [""]
        try:
            if match := re.match(r"MM.*skip:(\d+)", line):
                skip = int(match[1])
            elif kind == "TR":
                theta, rows = float(fields[0]), []
            elif kind == "RS":
                rows.append([float(fields[1]), float(fields[2])])
            elif kind == "//" and rows and theta > 0:
                last = np.array(rows) * theta / (4 * mutation_rate * USUAL_BIN * skip)
        except (ValueError, IndexError):
            raise CoalfitError(
                f"{path} line {number} is not as psmc writes it. Check the file."
            ) from None
    if last is None:
        raise CoalfitError(f"{path} holds no whole round of psmc's output. Check the file.")
    return [Overlay(Path(path).name, 2 * last[:, 0], last[:, 1])]


def _read_msmc(path: str, mutation_rate: float) -> list[Overlay]:
    rows = []
    for number, fields in read_rows(path):
        if fields[0].isdigit():
            try:
                rows.append([float(field) for field in fields[1:] if field])
                if len(rows[-1]) not in (3, 5) or len(rows[-1]) != len(rows[0]):
                    raise ValueError
            except ValueError:
                raise CoalfitError(
                    f"{path} line {number}: a row is an index, two times and one or three rates. "
                    "Give MSMC2's .final.txt, or a file that ends in .psmc."
                ) from None
    if len(rows) < 3:
        raise CoalfitError(f"{path} holds no rates. Give MSMC2's .final.txt, or a .psmc file.")
    times, _, *rates = np.array(rows).T
    name, times = Path(path).name, np.abs(times) / mutation_rate
    sizes = 1 / (2 * mutation_rate * np.maximum(rates, 1e-12))
    if len(rates) == 1:
        return [Overlay(name, times, sizes[0])]
    relative = Overlay(name, times, 2 * rates[1] / (rates[0] + rates[2]), is_relative=True)
    return [
        Overlay(f"{name}, first", times, sizes[0]),
        Overlay(f"{name}, second", times, sizes[2]),
        relative,
    ]


def msmc_table(times: np.ndarray, sizes: Mapping[str, np.ndarray], mutation_rate: float) -> Grid:
    """A `.final.txt`, with a column of rates under each name."""
    bounds = itertools.pairwise([*(times * mutation_rate).tolist(), float("inf")])
    rates = np.transpose([1 / (2 * mutation_rate * own) for own in sizes.values()]).tolist()
    rows = [
        [index, *ends, *own] for index, (ends, own) in enumerate(zip(bounds, rates, strict=True))
    ]
    return Grid(["time_index", "left_time_boundary", "right_time_boundary", *sizes], rows)


def psmc_text(
    times: np.ndarray, sizes: np.ndarray, mutation_rate: float, ratio: float, moves: np.ndarray
) -> str:
    """One round of a `.psmc` file, for bins of the usual size. `moves` is one pair's."""
    chain = Chain.of(times, 1 / (2 * sizes))
    size = float(chain.probability @ (chain.mean_time - times[0])) / 2
    theta, scaled, relative = 4 * size * mutation_rate * USUAL_BIN, times / (2 * size), sizes / size
    arrivals, shares = moves.sum(axis=0) - np.diag(moves), moves.sum(axis=0) / moves.sum()
    columns = zip(scaled, relative, arrivals, arrivals / arrivals.sum(), shares, strict=True)
    pattern, header = f"{len(times)}*1", [theta, theta * ratio, scaled[-1]]
    lines: list[list[object]] = [
        ["CC", f"Written by coalfit, for bins of {USUAL_BIN} bases. It holds the final fit alone."],
        ["MM", f"pattern:{pattern}, n:{len(times) - 1}, n_free_lambdas:{len(times)}"],
        [
            "MM",
            f"n_iterations:{_PLOTTED_ROUND}, skip:1, max_t:{scaled[-1]:g}, theta/rho:{1 / ratio:g}",
        ],
        ["MM", "is_decoding:0"],
        ["RD", _PLOTTED_ROUND],
        ["RI", 0],
        ["TR", *(f"{value:.9f}" for value in header[:2])],
        ["MT", f"{header[2]:.9f}"],
        *(["RS", k, *(f"{value:.9f}" for value in row)] for k, row in enumerate(columns)),
        ["PA", " ".join([pattern, *(f"{value:.9f}" for value in (*header, *relative))])],
        ["//"],
    ]
    return "".join("\t".join(map(str, line)) + "\n" for line in lines)
