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


@attrs.frozen(eq=False)
class Summary:
    """`axes` names each dimension of `values`, in order, and labels its entries."""

    statistic: str
    values: np.ndarray
    axes: Mapping[str, Sequence[Any]]
    settings: Mapping[str, Any]
    design: Design
    tally: Mapping[str, int] = attrs.field(factory=dict)

    def column_names(self) -> list[str]:
        """A name for each value, in C order."""
        cells = itertools.product(*self.axes.values())
        return ["/".join(map(str, (self.statistic, *cell))) for cell in cells]

    def __str__(self) -> str:
        settings = "".join(f", {name} {value}" for name, value in self.settings.items())
        shape = " × ".join(f"{len(labels)} {name}" for name, labels in self.axes.items())
        return f"{self.statistic} of {self.design}{settings}: {shape}"

    def save(self, path: Path) -> None:
        """Write the summary as JSON."""
        document = {
            "format": format_tag("summary"),
            "statistic": self.statistic,
            "values": self.values.tolist(),
            "axes": {name: list(labels) for name, labels in self.axes.items()},
            "settings": dict(self.settings),
            "design": self.design.to_dict(),
            "tally": dict(self.tally),
        }
        path.write_text(json.dumps(document) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Summary:
        """Read what `save` wrote."""
        import numpy as np

        try:
            stored = json.loads(Path(path).read_bytes())
            check_version(stored["format"], "summary", path)
            shape = [len(labels) for labels in stored["axes"].values()]
            values = np.array(stored["values"]).reshape(shape)
            if not np.isfinite(values).all():
                raise ValueError("a value is not finite")
            design = Design.from_dict(stored["design"])
            fields = (stored["axes"], stored["settings"], design, stored["tally"])
            return cls(stored["statistic"], values, *fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CoalfitError(
                f"{path} is not a whole coalfit summary ({error}). Make it again with coalfit stat."
            ) from None
