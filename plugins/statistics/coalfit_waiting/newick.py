"""Reads one Newick tree, with the sizes that its comments give."""

from __future__ import annotations

import math
import re

import attrs

from coalfit.errors import CoalfitError

_TOKEN = re.compile(r"\[[^\]]*\]|'[^']*'|[(),:;]|[^\s()\[\],:;']+|\S")
_SIZE = re.compile(r"[&,:\[]\s*(?:Ne|N|size)\s*=\s*([^,:\]]*)", re.IGNORECASE)
_ROUNDING = 1e-4
"""A tip this close to the present, as a share of the tree's height, is taken to be in it."""


@attrs.define(eq=False)
class Node:
    parent: Node | None = None
    children: list[Node] = attrs.field(factory=list)
    name: str = ""
    length: float | None = None
    size: float | None = None


def parse_newick(text: str, source: str) -> list[Node]:
    """The nodes, each before its children. Errors name the `source`."""
    node = Node()
    nodes, previous = [node], ""
    for match in _TOKEN.finditer(text):
        token, fault = match[0], ""
        if previous == ";":
            fault = "a second tree starts. Give one"
        elif token[0] == "[" and len(token) > 1:
            if size := _SIZE.search(token):
                node.size = _number(size[1])
                fault = "" if node.size > 0 else "a size must be a number above 0"
            token = previous
        elif previous == ":":
            node.length = _number(token)
            fault = "" if node.length >= 0 else "a branch length must be a number, 0 or more"
        elif (token == "(" and previous in ("", "(", ",")) or (token == "," and node.parent):
            parent = node if token == "(" else node.parent
            assert parent is not None
            nodes.append(node := Node(parent))
            parent.children.append(node)
        elif token == ")" and node.parent:
            node = node.parent
        elif token not in "(),:;[]'" and previous in ("", "(", ",", ")"):
            node.name = token.strip("'")
        elif token != ":" and (token != ";" or node.parent):
            fault = "this is not Newick. Match the brackets, and quote names that hold spaces"
        if fault:
            line = text.count("\n", 0, match.start()) + 1
            raise CoalfitError(f'{source} line {line}, at "{match[0][:30]}": {fault}.')
        previous = token
    tips = [own.name for own in nodes if not own.children]
    if node.parent or previous in ("", ":"):
        raise CoalfitError(f"{source} ends before its tree does. Check that it is whole.")
    if not all(tips) or len(set(tips)) < len(tips):
        raise CoalfitError(f"{source}: a tip has no name, or two share one. Name each once.")
    return nodes


def node_times(nodes: list[Node], source: str) -> dict[Node, float]:
    """The generations from each node to the latest tip."""
    depths = {nodes[0]: 0.0}
    for node in nodes[1:]:
        if not node.length or node.parent is None:
            raise CoalfitError(
                f'{source}: the branch above "{node.name or "an unnamed node"}" has no length. '
                "Give each one a length above 0, in generations."
            )
        depths[node] = depths[node.parent] + node.length
    height = max(depths.values())
    times = {node: height - depth for node, depth in depths.items()}
    for node in nodes:
        if not node.children and times[node] <= min(_ROUNDING * height, (node.length or 0) / 100):
            times[node] = 0.0
    return times


def _number(text: str) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else math.nan
    except ValueError:
        return math.nan
