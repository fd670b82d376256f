"""One statistic's values, and coalfit's own file for them."""

from __future__ import annotations

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data.design import Design
from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError

if TYPE_CHECKING:
    import numpy as np
    from scipy.sparse import csr_array

_CSR_PARTS = ("data", "indices", "indptr")


@attrs.frozen(eq=False)
class Summary:
    """`axes` names each dimension of `values`, in order, and labels its entries."""

    statistic: str
    values: np.ndarray
    axes: Mapping[str, Sequence[Any]]
    settings: Mapping[str, Any]
    design: Design
    tally: Mapping[str, int] = attrs.field(factory=dict)
    cells: np.ndarray | None = None
    """[cell, axis]. Where it is set, `values` is flat and lists these cells; all others are 0."""
    blocks: csr_array | None = None
    """[block, value in C order]: nearly independent parts of the data, which sum to `values`."""
    notes: Sequence[str] = ()
    """What the user should know of how it was made."""

    def column_names(self) -> list[str]:
        """A name for each value, in C order."""
        cells = itertools.product(*self.axes.values())
        return ["/".join(map(str, (self.statistic, *cell))) for cell in cells]

    def __str__(self) -> str:
        shown = {k: v for k, v in self.settings.items() if v and not isinstance(v, list)}
        settings = "".join(f", {k}" if v is True else f", {k} {v}" for k, v in shown.items())
        shape = " × ".join(str(len(labels)) for labels in self.axes.values())
        head = (
            f"{self.statistic} of {self.design}{settings}: {shape} values ({', '.join(self.axes)})"
        )
        return "\n\n".join([head, *self.notes])

    def save(self, path: str | Path) -> None:
        """Write the summary as JSON."""
        document: dict[str, Any] = {
            "format": format_tag("summary"),
            "statistic": self.statistic,
            "values": self.values.tolist(),
            "axes": {name: list(labels) for name, labels in self.axes.items()},
            "settings": dict(self.settings),
            "design": self.design.to_dict(),
            "tally": dict(self.tally),
            "notes": list(self.notes),
        }
        if self.cells is not None:
            document["cells"] = self.cells.tolist()
        if self.blocks is not None:
            document["blocks"] = {part: getattr(self.blocks, part).tolist() for part in _CSR_PARTS}
        Path(path).write_text(json.dumps(document) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Summary:
        """Read what `save` wrote."""
        import numpy as np

        try:
            stored = json.loads(Path(path).read_bytes())
            check_version(stored["format"], "summary", path)
            shape = [len(labels) for labels in stored["axes"].values()]
            cells = blocks = None
            if "cells" in stored:
                cells = np.array(stored["cells"], dtype=np.int64).reshape(-1, len(shape))
                if not ((cells >= 0) & (cells < shape)).all():
                    raise ValueError("a cell lies outside the axes")
            values = np.array(stored["values"]).reshape(shape if cells is None else len(cells))
            if not np.isfinite(values).all():
                raise ValueError("a value is not finite")
            if "blocks" in stored:
                blocks = _load_blocks(stored["blocks"], values)
            design = Design.from_dict(stored["design"])
            fields = (stored["axes"], stored["settings"], design, stored["tally"])
            return cls(stored["statistic"], values, *fields, cells, blocks, stored["notes"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CoalfitError(
                f"{path} is not a whole coalfit summary ({error}). Make it again with coalfit stat."
            ) from None


def _load_blocks(stored: Mapping[str, list], values: np.ndarray) -> csr_array:
    import numpy as np
    from scipy.sparse import csr_array

    shape = len(stored["indptr"]) - 1, values.size
    blocks = csr_array(tuple(stored[part] for part in _CSR_PARTS), shape, dtype=float)
    blocks.check_format()
    if not np.allclose(blocks.sum(axis=0), values.ravel()):
        raise ValueError("its blocks do not sum to its values")
    return blocks
