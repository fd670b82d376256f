"""A YAML file as text values with their lines.

Scalars stay text, as on the command line, so that `region: 01` or `each: NO` mean what they say.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import attrs
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from coalfit.data.text import read_text
from coalfit.errors import CoalfitError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
_MAX_DEPTH = 20
_REMEDIES = {
    r"'\t'": "Replace the tab with spaces, wherever on the line it stands.",
    "another document": "Remove the --- line: a file holds one pipeline.",
    "escape": "Put text that holds a backslash in single quotes.",
    "": "Close each bracket, indent with spaces, and put quotes around text that holds a colon or "
    "starts with a symbol.",
}
"""By what the parser's words hold."""


class Block(dict[str, Any]):
    """A mapping that knows where each of its keys stands."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[str, str] = {}


def read_document(path: str) -> tuple[str, Any]:
    """Its text, and what that holds."""
    if Path(path).is_file() and Path(path).stat().st_size > MAX_BYTES:
        raise CoalfitError(f"{path} is too large for a pipeline: the limit is {MAX_BYTES:,} bytes.")
    text = read_text(path)
    try:
        root = YAML(typ="safe", pure=True).compose(text)
    except (YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path} line {mark.line + 1}" if mark else path
        problem = str(getattr(error, "problem", None) or error)
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in problem)
        if "\xa0" in text:
            remedy = "It holds no-break spaces, as pasted text can. Replace them with plain ones."
        raise CoalfitError(f"{place}: not valid YAML ({problem}). {remedy}") from None
    return text, None if root is None else _Walk(path).value(root, 0)


@attrs.define
class _Walk:
    path: str
    visited: int = 0

    def value(self, node: Node, depth: int) -> Any:
        self.visited += 1
        if self.visited > MAX_VALUES or depth > _MAX_DEPTH:
            raise CoalfitError(
                f"{self.path} expands to more than {MAX_VALUES:,} values or {_MAX_DEPTH} levels."
            )
        if isinstance(node, SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if isinstance(node, MappingNode):
            return self.block(node, depth)
        if re.search(r"[\0\ud800-\udfff]", node.value):
            raise CoalfitError(
                f"{self.path} line {node.start_mark.line + 1}: an escape gives no character. "
                + _REMEDIES["escape"]
            )
        return None if str(node.tag).endswith(":null") else node.value

    def block(self, node: MappingNode, depth: int) -> Block:
        block, merged = Block(), []
        for key, value in node.value:
            place = f"{self.path} line {key.start_mark.line + 1}"
            own = self.value(value, depth + 1)
            if not isinstance(key.value, str):
                raise CoalfitError(f"{place}: a key must be a name.")
            if key.value in block:
                raise CoalfitError(
                    f'{place}: "{key.value}" is given twice. Give it once; several values go in '
                    "a list, as in [a, b]."
                )
            if key.value != "<<":
                block[key.value], block.places[key.value] = own, place
                continue
            merged += own if isinstance(own, list) else [own]
            if not all(isinstance(other, Block) for other in merged):
                raise CoalfitError(f"{place}: << takes a mapping, such as *name.")
        for other in merged:
            for name in [name for name in other if name not in block]:
                block[name], block.places[name] = other[name], other.places[name]
        return block
