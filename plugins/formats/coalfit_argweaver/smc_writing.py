"""Writes tree sequences as `.smc`, in which each tree is one SPR from the last."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path

import tskit

from coalfit.data import Genealogies
from coalfit.data.extents import Extent, by_region, selected_extents
from coalfit.data.from_trees import TreeSource
from coalfit.data.tips import choose_tips
from coalfit.errors import CoalfitError
from coalfit.run.outputs import file_stem
from coalfit_argweaver.headers import beside, created, header_text
from coalfit_argweaver.moves import Tree, next_move

MOST_FILES = 20_000
MOST_BRIDGED = 0.02
"""The share of bases that may hold a tree which only leads from one true tree to the next."""


def write_smc(genealogies: Genealogies, path: Path) -> None:
    """A file for each sample of each unbroken stretch.

    Several go beside `path`, as NAME.CONTIG.START-END.NUMBER.smc.
    """
    tips, every = choose_tips(genealogies), TreeSource(genealogies).haplotype_names()
    names = [every[column] for column in tips.columns]
    regions = list(by_region(genealogies, selected_extents(genealogies)))
    files = sum(len(region.samples) * len(e.kept) for region, own in regions for e in own)
    if files > MOST_FILES:
        raise CoalfitError(
            f"An .smc file has no gaps, so this would make {files:,} files. Leave out the masks, "
            "or choose a --region."
        )
    for region, extents in regions:
        spans = [(own, start, end) for own in extents for start, end in own.kept.tolist()]
        for number, ts in enumerate(region.samples if spans else (), start=1):
            nodes = tips.nodes(ts, region.name, dated=True)
            tree = ts.simplify(nodes, record_provenance=False).first()
            for extent, start, end in spans:
                label = f"{file_stem(extent.contig)}.{start + 1}-{end}.{number}"
                with created(path if files == 1 else beside(path, label)) as file:
                    file.write(header_text(names, extent.contig, start, end).encode())
                    file.writelines(map(str.encode, _lines(tree, extent, start, end)))


def _lines(source: tskit.Tree, extent: Extent, start: int, end: int) -> Iterator[str]:
    """Where one SPR is not enough, each further one takes a base from the tree that follows.

    A tree sequence does not record the time of a recombination, so it is put at the foot of the
    branch that is cut.
    """
    tree: Tree = {}
    labels: dict[int, int] = {}
    begun, bridged = start, 0
    for left, right, goal in _trees(source, extent, start, end):
        if not tree:
            by_size = sorted(goal, key=lambda clade: (clade.bit_count(), clade))
            tree, labels = goal, {clade: label for label, clade in enumerate(by_size)}
        for position in range(left, right):
            if tree == goal:
                break
            move = next_move(tree, goal)
            yield f"TREE\t{begun + 1}\t{position}\t{_newick(tree, labels)}\n"
            cut = f"{labels[move.cut]}\t{tree[move.cut]:f}"
            yield f"SPR\t{position}\t{cut}\t{labels[move.target]}\t{move.time:f}\n"
            labels = {move.renamed.get(clade, clade): label for clade, label in labels.items()}
            tree, begun, bridged = move.tree, position, bridged + (move.tree != goal)
        if bridged > MOST_BRIDGED * (end - start) + 2 * len(tree):
            raise CoalfitError(
                f"The trees of {extent.contig} differ by too many SPRs for an .smc file, which has "
                "room for one at each base. Keep them as .trees."
            )
    yield f"TREE\t{begun + 1}\t{end}\t{_newick(tree, labels)}\n"


def _trees(
    source: tskit.Tree, extent: Extent, start: int, end: int
) -> Iterator[tuple[int, int, Tree]]:
    """Each tree with the bases at which it stands. Those that lie between two bases are skipped."""
    ts, left = source.tree_sequence, start
    tips, times = ts.num_samples, ts.nodes_time
    while left < end:
        source.seek(left + extent.offset)
        if not source.num_edges:  # The edges may start within this base.
            source.next()
        nodes = source.postorder()
        if not source.has_single_root or len(nodes) != 2 * tips - 1:
            raise CoalfitError(
                f"The tree at {extent.contig}:{left + 1} has a polytomy or several roots, and an "
                ".smc file holds only binary trees. Keep it as .trees."
            )
        clades: list[int] = []
        stack: list[int] = []
        for node in nodes.tolist():
            stack.append(1 << node if node < tips else stack.pop() | stack.pop())
            clades.append(stack[-1])
        right = min(math.ceil(source.interval.right) - extent.offset, end)
        yield left, right, dict(zip(clades, times[nodes].tolist(), strict=True))
        left = right


def _newick(tree: Tree, labels: dict[int, int]) -> str:
    """A clade is a smaller number than any that holds it, so children come before parents."""
    tops: dict[int, tuple[int, str]] = {}  # Under the lowest tip of each subtree so far.
    for clade in sorted(tree):
        text, tip = str(labels[clade]), clade & -clade
        if clade != tip:
            rest = clade ^ tops[tip][0]
            branches = [
                f"{below}:{tree[clade] - tree[child]:f}[&&NHX:age={tree[child]:f}]"
                for child, below in (tops[tip], tops[rest & -rest])
            ]
            text = f"({branches[0]},{branches[1]}){text}"
        tops[tip] = clade, text
    root, text = tops[1]
    return f"{text}[&&NHX:age={tree[root]:f}];"
