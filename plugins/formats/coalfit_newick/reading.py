"""Turns each replicate's run of Newick trees into a tree sequence."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tskit

from coalfit.data import Region
from coalfit.data.genealogies import CLOCKS
from coalfit.data.text import read_lines
from coalfit.errors import CoalfitError
from coalfit_newick import SPANNED_TREE
from coalfit_waiting.newick import Node, parse_newick

_SAME_TIME = 3e-5
"""Nodes of neighbouring trees this close in time, relatively, are one: scrm prints six digits."""


class Header(NamedTuple):
    """What the simulator's command line says."""

    scale: float = 1.0
    time_units: str = "generations"
    sample_sizes: Sequence[int] = ()
    rounding: float = 0.0


def read_regions(path: str) -> Iterator[Region]:
    """A region for each replicate, named after the file."""
    header, builder, built = Header(), None, []
    for number, line in enumerate(read_lines(path), start=1):
        place = f"{path} line {number}"
        if tree := SPANNED_TREE.match(line):
            builder = builder or _Builder(header)
            builder.add(tree[1], tree[2], place)
        elif line.lstrip().startswith("("):
            raise CoalfitError(
                f"{place}: this tree has no span before it, as in [1200]. Simulate with -r."
            )
        elif builder and line.startswith("//"):
            built.append(builder.finish())
            builder = None
        elif not built and re.match(r"\S+ \d+ \d+ .*-T\b", line):
            header = _read_header(line, place)
    built += [builder.finish()] if builder else []
    if not built:
        raise CoalfitError(f"{path} has no trees. Simulate with -T and -r.")
    stem = Path(path.removesuffix(".gz")).stem
    for number, ts in enumerate(built, start=1):
        yield Region(f"{stem}_{number}" if len(built) > 1 else stem, (ts,))


def _read_header(line: str, place: str) -> Header:
    """Times count 4N generations, and N is not given. θ, or else ρ, turns them into a clock."""
    theta, rho = re.search(r" -t ([\d.eE+-]+)", line), re.search(r" -r ([\d.eE+-]+) (\S+)", line)
    islands = re.search(r" -I (\d+)((?: \d+)+)", line)
    if re.search(r" -e[IA] ", line):
        raise CoalfitError(f"{place}: ancient samples are not read from Newick. Give .trees files.")
    try:
        assert rho
        scale = float((theta or rho)[1]) / float(rho[2])
        assert scale > 0
    except (AssertionError, ValueError, ZeroDivisionError):
        raise CoalfitError(f"{place}: times have no scale without -r and -t above 0.") from None
    sizes = list(map(int, islands[2].split()))[: int(islands[1])] if islands else []
    units = CLOCKS["mutation_rate" if theta else "recombination_rate"]
    return Header(scale, units, sizes, rounding=0.02)


class _Builder:
    def __init__(self, header: Header) -> None:
        self.header, self.position = header, 0.0
        self.tips: dict[str, int] = {}
        self.times: list[float] = []
        self.previous: list[int] = []
        self.edges: list[tuple[float, float, int, int]] = []

    def add(self, span: str, text: str, place: str) -> None:
        try:
            nodes, length = parse_newick(text, place), float(span)
        except CoalfitError as error:
            raise CoalfitError(str(error).replace(f"{place} line 1", place)) from None
        except ValueError:
            length = math.nan
        if not 0 < length < math.inf:
            raise CoalfitError(f"{place}: the span [{span[:20]}] is not a number of bases.")
        names = [node.name for node in nodes if not node.children]
        if not self.tips:
            self.tips = {name: i for i, name in enumerate(sorted(names, key=lambda n: (len(n), n)))}
            self.times = [0.0] * len(names)
        if self.tips.keys() != set(names) or len(names) < 2:
            raise CoalfitError(f"{place}: give the same tips, two or more, in every tree.")
        ids: dict[Node, int] = {}
        for node in reversed(nodes):
            ids[node] = self._ancestor(node, ids, place) if node.children else self.tips[node.name]
        left, self.position = self.position, self.position + length
        self.edges += [(left, self.position, ids[n.parent], ids[n]) for n in nodes if n.parent]
        self.previous = [ids[node] for node in nodes if node.children]

    def _ancestor(self, node: Node, ids: dict[Node, int], place: str) -> int:
        below = [self.times[ids[child]] for child in node.children]
        if any(child.length is None for child in node.children):
            raise CoalfitError(f"{place}: a branch has no length. Give each one.")
        ends = [t + (child.length or 0) for t, child in zip(below, node.children, strict=True)]
        if max(ends) - min(ends) > 1e-3 * max(ends) + self.header.rounding:
            raise CoalfitError(f"{place}: the tips differ in age. Give such trees as .trees files.")
        time = max(ends[0], max(below) * (1 + 1e-9), 1e-9)  # ms rounds short branches to 0.
        for index, known in enumerate(self.previous):
            if abs(self.times[known] - time) <= _SAME_TIME * time and self.times[known] > max(
                below
            ):
                return self.previous.pop(index)
        self.times.append(time)
        return len(self.times) - 1

    def finish(self) -> tskit.TreeSequence:
        tables, header = tskit.TableCollection(self.position), self.header
        tables.time_units = header.time_units
        tables.populations.metadata_schema = tskit.MetadataSchema.permissive_json()
        sizes = header.sample_sizes or [len(self.tips)]
        labels = [label for label, size in enumerate(sizes) for _ in range(size)]
        for label in range(len(sizes)):
            tables.populations.add_row({"name": f"pop{label + 1}"})
        inner = len(self.times) - len(self.tips)
        tables.nodes.set_columns(
            flags=[tskit.NODE_IS_SAMPLE] * len(self.tips) + [0] * inner,
            time=[time * header.scale for time in self.times],
            population=(labels + [tskit.NULL] * len(self.times))[: len(self.times)],
        )
        tables.edges.set_columns(*zip(*self.edges, strict=True))
        tables.edges.squash()
        tables.sort()
        return tables.tree_sequence()
