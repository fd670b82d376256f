"""Turns `.smc` files into tree sequences.

A node keeps its number from tree to tree, and an SPR gives the number of the node that it breaks
to the one that it makes. So each tree follows from the one before in a few steps, and the Newick is
read only now and then, as a check.
"""

from __future__ import annotations

import graphlib
import math
import re
from collections.abc import Iterator, Sequence

import tskit

from coalfit.data import Region
from coalfit.data.versions import format_tag
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED
from coalfit_argweaver.headers import (
    Header,
    Row,
    in_order,
    individuals_in,
    read_header,
    require_same_names,
)

LEAST_TIME, LEAST_GROWTH = 1e-3, 1 + 1e-10
"""A coalescence at time 0 moves to the first, and one at its child's time rises by the second."""
_TREES_BETWEEN_CHECKS = 50
_TOKEN = re.compile(r"([(,)])|(\d+)(?::[^\[(,)]*)?(?:\[&&NHX([^\]]*)\])?|;|(.)")
_AGE = re.compile(r"[:,]age=([^:,]+)")


def read_regions(paths: Sequence[str]) -> tuple[Region, ...]:
    """A region for each contig. Files with one REGION are samples; other REGIONs are joined on."""
    headers = [read_header(path)[0] for path in sorted(paths, key=_natural)]
    require_same_names(headers)
    individuals = individuals_in(sorted(headers[0].names, key=_natural))
    contigs: dict[str, dict[tuple[int, int], list[Header]]] = {}
    for header in headers:
        contigs.setdefault(header.contig, {}).setdefault((header.start, header.end), []).append(
            header
        )
    regions = []
    for contig, spans in contigs.items():
        parts = [spans[own.start, own.end] for own in in_order(own[0] for own in spans.values())]
        for part in parts:
            if len(part) != len(parts[0]):
                raise CoalfitError(
                    f"The REGION of {part[0].path} has {len(part)} samples, and that of "
                    f"{parts[0][0].path} has {len(parts[0])}. Give as many of each."
                )
        samples = [_tree_sequence(files, individuals) for files in zip(*parts, strict=True)]
        regions.append(Region(contig, tuple(samples)))
    return tuple(regions)


def _natural(text: str) -> list[str | int]:
    """Puts 9 before 10."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d{1,18})", text))]


def _tree_sequence(
    files: Sequence[Header], individuals: dict[str, list[str]]
) -> tskit.TreeSequence:
    names = [name for own in individuals.values() for name in own]
    graph = _Graph(len(names))
    for header in files:
        _Walk(graph, header, [names.index(name) for name in header.names]).follow(
            read_header(header.path)[1]
        )
    tables = tskit.TableCollection(files[-1].end)
    tables.time_units = "generations"
    # Nothing is callable, as the file has no mutations.
    own = {"format": format_tag("trees"), "breaks": [], "contig": files[0].contig, "callable": []}
    tables.metadata_schema = tskit.MetadataSchema.permissive_json()
    tables.metadata = {"coalfit": own}
    for table, rows in ((tables.populations, [UNNAMED]), (tables.individuals, individuals)):
        table.metadata_schema = tskit.MetadataSchema.permissive_json()
        for name in rows:
            table.add_row(metadata={"name": name})
    owners = [index for index, own in enumerate(individuals.values()) for _ in own]
    inner = len(graph.ages) - len(names)
    tables.nodes.set_columns(
        flags=[tskit.NODE_IS_SAMPLE] * len(names) + [0] * inner,
        time=graph.times(),
        population=[0] * len(graph.ages),
        individual=owners + [tskit.NULL] * inner,
    )
    tables.edges.set_columns(*zip(*graph.edges, strict=True))
    tables.edges.squash()
    tables.sort()
    return tables.tree_sequence()


class _Graph:
    """The nodes and edges so far. `tied` lists the children that are as old as their parent."""

    def __init__(self, tips: int) -> None:
        self.tips, self.ages = tips, [0.0] * tips
        self.edges: list[tuple[int, int, int, int]] = []
        self.tied: dict[int, set[int]] = {}

    def add_node(self, age: float) -> int:
        self.ages.append(age)
        return len(self.ages) - 1

    def allows(self, parent: int, child: int) -> bool:
        """Record an edge, unless an earlier tree had the two the other way round at one age."""
        if self.ages[parent] == self.ages[child] and child not in self.tied.get(parent, ()):
            seen, waiting = {child}, [child]
            while waiting:
                below = self.tied.get(waiting.pop(), set()) - seen
                seen |= below
                waiting += below
            if parent in seen:
                return False
            self.tied.setdefault(parent, set()).add(child)
        return True

    def times(self) -> list[float]:
        times = self.ages[: self.tips] + [age or LEAST_TIME for age in self.ages[self.tips :]]
        for node in graphlib.TopologicalSorter(self.tied).static_order():
            for child in self.tied.get(node, ()):
                times[node] = max(times[node], times[child] * LEAST_GROWTH)
        return times


class _Walk:
    """One file's current tree. Lists go by the file's numbers; `node` gives those of the graph."""

    def __init__(self, graph: _Graph, header: Header, tips: list[int]) -> None:
        self.graph, self.header, self.tips = graph, header, len(tips)
        size = 2 * len(tips) - 1
        self.node, self.parent, self.age = (
            tips + [-1] * (size - len(tips)),
            [-1] * size,
            [0.0] * size,
        )
        self.children: list[list[int]] = [[] for _ in range(size)]
        self.open: dict[int, tuple[int, int, int]] = {}
        """The start, parent and child of the edge above each."""

    def follow(self, rows: Iterator[Row]) -> None:
        position, move, trees = self.header.start, None, 0
        for number, fields in rows:
            try:
                if fields[0] == "SPR" and trees and move is None:
                    move = int(fields[2]), int(fields[4]), float(fields[5])
                    _require(int(fields[1]) == position, "it is not at the end of the last tree")
                    self._move(*move, position)
                elif fields[0] != "SPR-INVIS":
                    _require(fields[0] == "TREE", "a TREE is expected")
                    start, end = int(fields[1]) - 1, int(fields[2])
                    _require(start == position < end <= self.header.end, "it is out of sequence")
                    if move is None:
                        self._replace(*_parse("".join(fields[3:]), self.tips), position)
                    elif trees % _TREES_BETWEEN_CHECKS == 1 or end == self.header.end:
                        found = _parse("".join(fields[3:]), self.tips)
                        _require(found == (self.parent, self.age), "the SPRs lead to another tree")
                    position, move, trees = end, None, trees + 1
            except (ValueError, IndexError) as error:
                reason = error if isinstance(error, _Fault) else "a field is absent or no number"
                raise CoalfitError(
                    f'{self.header.path} line {number}: cannot use "{" ".join(fields)[:40]}": '
                    f"{reason}. Give the file as arg-sample wrote it."
                ) from None
        if position < self.header.end or move:
            raise CoalfitError(
                f"{self.header.path} stops at position {position:,} of {self.header.end:,}, or "
                "with an SPR. Give the whole file."
            )
        for label in list(self.open):
            self._close(label, position)

    def _replace(self, parent: list[int], age: list[float], position: int) -> None:
        """Start afresh from a tree that no SPR leads to."""
        for tip in range(self.tips):
            first = not self.graph.edges and not self.open
            _require(first or self.graph.ages[self.node[tip]] == age[tip], "a tip's age changes")
            self.graph.ages[self.node[tip]] = age[tip]
        self.parent, self.age, self.children = parent, age, [[] for _ in parent]
        self.node[self.tips :] = map(self.graph.add_node, age[self.tips :])
        for label, above in enumerate(parent):
            if above >= 0:
                self.children[above].append(label)
        self._record(list(range(len(parent))), position)

    def _move(self, cut: int, target: int, time: float, position: int) -> None:
        if cut == target:
            return
        _require(min(cut, target) >= 0 and self.parent[cut] >= 0, "it names no branch")
        above = target
        while above >= 0 and above != cut:
            above = self.parent[above]
        _require(above != cut, "a branch joins its own descendant")
        broken = self.parent[cut]
        (sibling,) = (label for label in self.children[broken] if label != cut)
        target = sibling if target == broken else target
        self._hang(sibling, self.parent[broken])
        self._hang(broken, self.parent[target])
        self._hang(target, broken)
        top = self.age[self.parent[broken]] if self.parent[broken] >= 0 else math.inf
        within = max(self.age[cut], self.age[target]) <= time <= top and time < math.inf
        _require(within, "its time is off the branch")
        if target != sibling or time != self.age[broken]:
            self.age[broken], self.node[broken] = time, self.graph.add_node(time)
            self._record([cut, target, sibling, broken], position)

    def _hang(self, label: int, parent: int) -> None:
        if self.parent[label] >= 0:
            self.children[self.parent[label]].remove(label)
        if parent >= 0:
            self.children[parent].append(label)
        self.parent[label] = parent

    def _record(self, labels: list[int], position: int) -> None:
        """Start new edges above these. A parent that cannot lie above its child is renewed."""
        while labels:
            label = labels.pop()
            self._close(label, position)
            if (above := self.parent[label]) < 0:
                continue
            if self.graph.allows(self.node[above], self.node[label]):
                self.open[label] = position, self.node[above], self.node[label]
            else:
                self.node[above] = self.graph.add_node(self.age[above])
                labels += [above, *self.children[above]]

    def _close(self, label: int, position: int) -> None:
        if (edge := self.open.pop(label, None)) and edge[0] < position:
            self.graph.edges.append((edge[0], position, *edge[1:]))


class _Fault(ValueError):
    pass


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise _Fault(reason)


def _parse(newick: str, tips: int) -> tuple[list[int], list[float]]:
    """Each node's parent and age."""
    parent, age = [-1] * (2 * tips - 1), [math.nan] * (2 * tips - 1)
    stack: list[list[int]] = [[]]
    closed: list[int] = []
    for mark, digits, comment, stray in _TOKEN.findall(newick):
        _require(not stray, "it is not Newick with numbered nodes")
        if mark == "(":
            stack.append([])
        elif mark == ")":
            _require(not closed and len(stack) > 1, "it is not Newick with numbered nodes")
            closed = stack.pop()
        elif digits:
            label, stated = int(digits), _AGE.search(comment)
            fresh = label < len(age) and math.isnan(age[label])
            _require(fresh and len(closed) == 2 * (label >= tips), "it is no binary tree of NAMES")
            _require(bool(stated) or label < tips, "a node has no [&&NHX:age=]")
            age[label] = float(stated[1]) if stated else 0.0
            youngest = max((age[child] for child in closed), default=0)
            _require(youngest <= age[label] < math.inf, "a node is younger than its child")
            for child in closed:
                parent[child] = label
            stack[-1].append(label)
            closed = []
    _require(parent.count(-1) == len(stack) == 1, "it is no binary tree of NAMES")
    return parent, age
