"""Makes a model of a Newick species tree: a deme, a size and a time for each node."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

import attrs
import demes

from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.model import Model
from coalfit.model.model import InvalidHistory
from coalfit.model.prior import Prior
from coalfit_waiting.newick import Node, node_times, parse_newick

SIZE_RANGE, ROOT_TIME_RANGE = "loguniform(10, 1e8)", "loguniform(1, 1e9)"

Sizes = float | Mapping[str, float] | None


class _Branch(NamedTuple):
    name: str
    ancestor: str | None
    age: float | None
    """That of a tip. An ancestor ends at the time that its parameter gives."""


@attrs.frozen
class _Builder:
    source: str
    branches: tuple[_Branch, ...]

    def __call__(self, values: Mapping[str, float]) -> demes.Graph:
        builder = demes.Builder()
        for name, ancestor, age in self.branches:
            end = values[f"T_{name}"] if age is None else age
            epoch = {"start_size": values[f"N_{name}"], "end_time": end}
            builder.add_deme(name, ancestors=[ancestor] if ancestor else [], epochs=[epoch])
        try:
            return builder.resolve()
        except ValueError as error:
            raise InvalidHistory(f"{self.source}: {error.__cause__ or error}") from None


def newick_model(text: str, source: str, sizes: Sizes = None) -> Model:
    """Sizes that neither the comments nor `sizes` give are free. If any is, so are the times.

    A tree without sizes mostly comes from a phylogenetic program, whose lengths are no generations.
    """
    nodes = parse_newick(text, source)
    names = _deme_names(nodes, source)
    if isinstance(sizes, Mapping):
        for name in sizes.keys() - set(names.values()):
            advice = suggestion(name, names.values())
            raise CoalfitError(f'{source} has no branch "{name}" to give a size. {advice}')
    for node, name in names.items():
        node.size = sizes.get(name, node.size) if isinstance(sizes, Mapping) else node.size or sizes
    dated = all(node.size is not None for node in nodes)
    dated = dated and any(node.length is not None for node in nodes[1:])
    times = node_times(nodes, source) if dated else {}
    parameters: list[tuple[object, object, str]] = [
        (f"N_{names[node]}", SIZE_RANGE if node.size is None else node.size, source)
        for node in nodes
    ]
    branches = []
    for node in nodes:
        ancestor = names[node.parent] if node.parent else None
        if node.children:
            free = f"uniform(0, T_{ancestor})" if ancestor else ROOT_TIME_RANGE
            parameters.append((f"T_{names[node]}", times.get(node, free), source))
        branches.append(
            _Branch(names[node], ancestor, None if node.children else times.get(node, 0))
        )
    notes = []
    if not dated and any(node.length for node in nodes):
        notes.append(
            f"{source} does not give every branch a size, as in A[&Ne=10000], so its branch "
            "lengths are not taken for generations, and its times are free."
        )
    if ancient := [f"{own.name} at {own.age:,.6g}" for own in branches if own.age]:
        notes.append(
            f"{source} is not ultrametric, so some tips end before the present: {listing(ancient)} "
            "generations ago. If they are living species, give all tips the same depth."
        )
    return Model(
        name="species-tree",
        source=source,
        definition=repr(branches),
        build=_Builder(source, tuple(branches)),
        prior=Prior.parse(parameters, []),
        notes=notes,
    )


def _deme_names(nodes: list[Node], source: str) -> dict[Node, str]:
    """An ancestor with no name, or with a support value, joins the first tips of its children."""
    names: dict[Node, str] = {}
    first_tips: dict[Node, str] = {}
    for node in reversed(nodes):
        if not node.children and not (node.name.isidentifier() and node.name.isascii()):
            raise CoalfitError(
                f'{source}: "{node.name}" cannot name a deme. Use letters, digits and _, and '
                "start with a letter."
            )
        first_tips[node] = first_tips[node.children[0]] if node.children else node.name
        joined = "_".join(first_tips[child] for child in node.children)
        names[node] = node.name if re.fullmatch(r"[A-Za-z_]\w*", node.name, re.ASCII) else joined
    if len(set(names.values())) < len(names):
        raise CoalfitError(f"{source}: two branches have one name. Give each ancestor its own.")
    return names
