"""The tree at one position: each sample's in Newick, and a drawing of the most typical."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from coalfit.data import intervals
from coalfit.data.bed import contig_key
from coalfit.errors import CoalfitError, listing
from coalfit.report.figures import COLOURS, WIDTH
from coalfit_landscape.layout import Draw, Layout, Stretch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LABELLED_TIPS = 120


class Place(NamedTuple):
    label: str
    stretch: Stretch
    position: int


class LocalTree(NamedTuple):
    """Nodes in postorder. A clade has a bit for each of its tips."""

    newick: str
    clades: list[int]
    parents: list[int]
    times: list[float]


def find_place(text: str, layout: Layout) -> Place:
    contig, _, digits = text.rpartition(":")
    position = int(digits.replace(",", "")) - 1
    loci = [(stretch, extent) for stretch in layout.stretches for extent in stretch.extents]
    named = [own for own in loci if not contig or contig_key(own[1].contig) == contig_key(contig)]
    if len(named) != 1:
        contigs = listing((extent.contig for _, extent in loci), 5)
        raise CoalfitError(f"--position {text}: name one of the contigs {contigs}, as in CHR:1000.")
    stretch, extent = named[0]
    if not intervals.contains(extent.kept, np.array(position)):
        spans = listing((f"{start + 1}-{end}" for start, end in extent.kept), 3) or "nothing"
        raise CoalfitError(f"--position {text} has no tree. Choose a position within {spans}.")
    return Place(f"{extent.contig}:{position + 1}", stretch, position + extent.offset)


def local_tree(draw: Draw, place: Place, names: Sequence[str]) -> LocalTree:
    tree = draw.ts.at(place.position)
    if not tree.has_single_root:
        raise CoalfitError(
            f"--position {place.label}: the samples have no common ancestor there. Choose another."
        )
    nodes = tree.postorder().tolist()
    index = {node: number for number, node in enumerate(nodes)}
    clades = [1 << node if node < len(names) else 0 for node in nodes]
    parents = [index.get(tree.parent(node), -1) for node in nodes]
    for child, parent in enumerate(parents[:-1]):
        clades[parent] |= clades[child]
    labels = {node: _quoted(name) for node, name in enumerate(names)}
    digits = max(3, 8 - int(np.log10(tree.time(tree.root))))
    newick = tree.as_newick(node_labels=labels, precision=digits)
    return LocalTree(newick, clades, parents, draw.ts.nodes_time[nodes].tolist())


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) else "'" + name.replace("'", "''") + "'"


def draw_typical(
    figure: Figure, trees: Sequence[LocalTree], names: Sequence[str], level: float, units: str
) -> None:
    """The tree whose clades have the most support, with that support and their times' intervals."""
    support = Counter(clade for tree in trees for clade in tree.clades)
    tree = max(trees, key=lambda own: np.mean([np.log(support[clade]) for clade in own.clades]))
    times: dict[int, list[float]] = {clade: [] for clade in tree.clades}
    for other in trees:
        for clade, time in zip(other.clades, other.times, strict=True):
            times.get(clade, []).append(time)
    tips = [clade.bit_length() - 1 for clade in tree.clades if clade.bit_count() == 1]
    labelled = len(tips) <= _MOST_LABELLED_TIPS
    figure.set_size_inches(WIDTH, 1 + 0.15 * min(max(len(tips), 10), _MOST_LABELLED_TIPS))
    axes = figure.add_subplot()
    below: list[list[float]] = [[] for _ in tree.clades]
    rows = iter(range(len(tips)))
    stems, forks = [], []
    for node, (clade, parent, time) in enumerate(zip(*tree[1:], strict=True)):
        row = float(np.mean(below[node])) if below[node] else next(rows)
        if below[node]:
            forks.append((time, min(below[node]), max(below[node])))
        if below[node] and len(trees) > 1 and labelled:
            interval = np.quantile(times[clade], [(1 - level) / 2, (1 + level) / 2])
            axes.plot(interval, [row, row], color=COLOURS[1], linewidth=4, alpha=0.4)
            text = f"{support[clade] / len(trees):.2f}"
            axes.annotate(
                text, (time, row), (-2, 2), textcoords="offset points", ha="right", size=7
            )
        if parent >= 0:
            below[parent].append(row)
            stems.append((row, time, tree.times[parent]))
    axes.hlines(*np.transpose(stems), color=COLOURS[0], linewidth=1)
    axes.vlines(*np.transpose(forks), color=COLOURS[0], linewidth=1)
    axes.set_yticks(range(len(tips) * labelled), [names[tip] for tip in tips if labelled])
    axes.yaxis.tick_right()
    axes.spines["left"].set_visible(False)
    axes.set_xlim(axes.get_xlim()[1], 0)
    axes.set_xlabel(f"time ({units})")
