"""Model files: Demes YAML, with parameters and with expressions where numbers stand."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import demes
import numpy as np
from ruamel.yaml import YAML, YAMLError

from coalfit.data.text import read_text
from coalfit.errors import CoalfitError, suggestion
from coalfit.model.expressions import Expression, parse_expression
from coalfit.model.model import RATE_NAMES, InvalidHistory, Model
from coalfit.model.prior import Prior

MAX_BYTES = 2_000_000
MAX_VALUES = 200_000

NUMERIC_KEYS = frozenset(
    {"start_time", "end_time", "time", "generation_time", "start_size", "end_size"}
    | {"rate", "proportions", "selfing_rate", "cloning_rate"}
)
OWN_KEYS = ("parameters", "constraints", "metadata")
HISTORY_KEYS = ("time_units", "generation_time", "defaults", "demes", "migrations", "pulses")
DEMES_KEYS = ("description", "doi", *HISTORY_KEYS)


@attrs.frozen(eq=False)
class Template:
    """A Demes document that holds expressions, with the line of each deme, migration and pulse."""

    path: str
    document: Mapping[str, Any]
    lines: Mapping[tuple[str, int], int]

    def __call__(self, values: Mapping[str, float]) -> demes.Graph:
        with np.errstate(all="ignore"):
            filled = _fill(self.document, values)
        if "generation_time" in values and filled.get("time_units") == "years":
            filled.setdefault("generation_time", values["generation_time"])
        try:
            return demes.Graph.fromdict(filled)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InvalidHistory(self._explain(error)) from None

    def _explain(self, error: BaseException) -> str:
        """The whole chain of demes' reasons, after the line that it points to."""
        reasons = [str(error.args[0])]
        while error.__cause__:
            error = error.__cause__
            reasons.append(str(error.args[0]))
        text = ": ".join(reasons).rstrip(".")
        item = re.search(r"(deme|migration|pulse)s?\[(\d+)\]", text)
        line = self.lines.get((item[1], int(item[2]))) if item else None
        if not item and (named := re.search(r"deme '?(\w+)", text)):
            names = [deme.get("name") for deme in self.document["demes"]]
            line = self.lines["deme", names.index(named[1])] if named[1] in names else None
        return f"{self.path} line {line}: {text}" if line else f"{self.path}: {text}"


def _fill(node: Any, values: Mapping[str, float]) -> Any:
    kind = type(node)
    if kind is dict:
        return {key: _fill(value, values) for key, value in node.items()}
    if kind is list:
        return [_fill(value, values) for value in node]
    return float(node.evaluate(values)) if kind is Expression else node


def read_model_file(path: str) -> Model:
    """Read a model file, or plain Demes."""
    root = _load(path)
    reader = _Reader(path)
    for key in root:
        if key not in OWN_KEYS + DEMES_KEYS:
            advice = suggestion(str(key), OWN_KEYS + DEMES_KEYS)
            raise CoalfitError(f'{reader.place(root, key)}: unknown section "{key}". {advice}')
    if "demes" not in root:
        raise CoalfitError(f"{path} has no demes section. A model is a Demes YAML file.")
    prior = reader.prior(root)
    document = {
        str(key): reader.plain(root, key, key in NUMERIC_KEYS, prior.names)
        for key in root
        if key in DEMES_KEYS
    }
    if isinstance(document.get("time_units"), str):
        document["time_units"] = document["time_units"].lower()
    lines = {
        (kind, index): _line(items, index)
        for kind in ("deme", "migration", "pulse")
        for items in [reader.section(root, f"{kind}s", list)]
        for index in range(len(items))
    }
    history = {key: value for key, value in document.items() if key in HISTORY_KEYS}
    return Model(
        name=Path(path).stem,
        source=path,
        definition=json.dumps(history, default=str, sort_keys=True),
        build=Template(path, document, lines),
        prior=prior,
    )


def _load(path: str) -> Any:
    if Path(path).stat().st_size > MAX_BYTES:
        raise CoalfitError(f"{path} is too large for a model: the limit is {MAX_BYTES:,} bytes.")
    try:
        root = YAML(typ="rt").load(read_text(path))
    except (YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path} line {mark.line + 1}" if mark else path
        raise CoalfitError(
            f"{place}: not valid YAML ({getattr(error, 'problem', None) or error}). Close each "
            "bracket, give each key once, indent with spaces, and put quotes around text that "
            "holds a colon or starts with a symbol."
        ) from None
    if not isinstance(root, dict):
        raise CoalfitError(f"{path} is not a model. A model is a Demes YAML file.")
    return root


def _line(parent: Any, key: Any) -> int:
    # A key merged in from an anchor has no line of its own.
    return (parent.lc.data or {}).get(key, [parent.lc.line])[0] + 1


@attrs.define
class _Reader:
    """Walks ruamel's nodes, which know their lines."""

    path: str
    visited: int = 0

    def place(self, parent: Any, key: Any) -> str:
        return f"{self.path} line {_line(parent, key)}"

    def section(self, parent: Any, key: str, kind: type) -> Any:
        node = parent.get(key)
        if node is not None and not isinstance(node, kind):
            form = "a list, with - before each item" if kind is list else "lines of name: value"
            raise CoalfitError(f"{self.place(parent, key)}: {key} must be {form}.")
        return kind() if node is None else node

    def scalar(self, parent: Any, key: Any) -> Any:
        if parent[key] is None or isinstance(parent[key], dict | list):
            raise CoalfitError(
                f"{self.place(parent, key)}: give a number, an expression or a distribution "
                "such as uniform(500, 50000)."
            )
        return parent[key]

    def prior(self, root: Any) -> Prior:
        declared = self.section(root, "parameters", dict)
        rates = self.section(self.section(root, "metadata", dict), "coalfit", dict)
        for name in rates:
            if name not in RATE_NAMES or name in declared:
                raise CoalfitError(
                    f'{self.place(rates, name)}: "{name}" is unknown here, or defined twice. '
                    + suggestion(str(name), RATE_NAMES)
                )
        entries = [(group, name) for group in (declared, rates) for name in group]
        parameters = [(name, self.scalar(g, name), self.place(g, name)) for g, name in entries]
        tests = self.section(root, "constraints", list)
        constraints = [(self.scalar(tests, i), self.place(tests, i)) for i in range(len(tests))]
        return Prior.parse(parameters, constraints)

    def plain(self, parent: Any, key: Any, numeric: bool, known: list[str], depth: int = 0) -> Any:
        """A node as built-in types, with expressions for the text in numeric fields."""
        node = parent[key]
        self.visited += 1
        if self.visited > MAX_VALUES or depth > 20:
            raise CoalfitError(f"{self.path} expands to more than {MAX_VALUES:,} values.")
        if isinstance(node, dict):
            return {str(k): self.plain(node, k, k in NUMERIC_KEYS, known, depth + 1) for k in node}
        if isinstance(node, list):
            return [self.plain(node, i, numeric, known, depth + 1) for i in range(len(node))]
        if node is None:
            raise CoalfitError(f'{self.place(parent, key)}: "{key}" needs a value.')
        if isinstance(node, int | float) and not isinstance(node, bool):
            return float(str(node + 0))
        return parse_expression(node, known, self.place(parent, key)) if numeric else str(node)
