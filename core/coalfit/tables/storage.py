"""The HDF5 file of a reference table."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import h5py
import numpy as np

from coalfit.data import Design
from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError
from coalfit.run.outputs import staged
from coalfit.tables.recipe import Rows

_VALUES_PER_READ = 8_000_000
_COLUMNS_PER_CHUNK = 512


@attrs.frozen(eq=False)
class Table:
    """A stored table. Its statistics stay on disk until they are asked for."""

    path: Path
    model_name: str
    job: Mapping[str, Any]
    """What it was made from: the model's fingerprint, rates, design, statistics and seed."""
    parameter_names: Sequence[str]
    quantile_names: Sequence[str]
    statistic_names: Sequence[str]
    parameters: np.ndarray
    quantiles: np.ndarray
    """The position of each free parameter within its prior."""

    def __len__(self) -> int:
        return len(self.parameters)

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        return (
            f"{self.path}: {len(self):,} simulations of {self.model_name}, with "
            f"{len(self.statistic_names):,} statistics each; {self.design}"
        )

    @property
    def design(self) -> Design:
        return Design.from_dict(self.job["design"])

    @property
    def statistics(self) -> np.ndarray:
        """[simulation, statistic], read whole."""
        return np.concatenate(list(self.blocks()))

    def blocks(self, columns: slice = slice(None)) -> Iterator[np.ndarray]:
        """Some columns of the statistics, a run of rows at a time."""
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                dataset = file["statistics"]
                width, height = len(self.statistic_names[columns]), dataset.chunks[0]
                step = height * max(_VALUES_PER_READ // (width * height), 1)
                for start in range(0, len(self), step):
                    yield dataset[start : start + step, columns]
        except OSError as error:
            raise _damaged(self.path, error) from None


def load_table(path: str | os.PathLike[str]) -> Table:
    """Open a table that `coalfit table` or `coalfit infer` wrote."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            check_version(file.attrs.get("format"), "table", str(path))
            return Table(
                Path(path),
                file.attrs["model"],
                json.loads(file["job"][()]),
                file["parameter_names"].asstr()[:].tolist(),
                file["quantile_names"].asstr()[:].tolist(),
                file["statistic_names"].asstr()[:].tolist(),
                file["parameters"][:],
                file["quantiles"][:],
            )
    except (OSError, KeyError, ValueError) as error:
        raise _damaged(path, error) from None


def _damaged(path: object, error: Exception) -> CoalfitError:
    reason = "no such file" if isinstance(error, FileNotFoundError) else "it is not a whole table"
    return CoalfitError(f"Cannot read {path}: {reason}. Make a table with coalfit table.")


def write_table(
    path: Path,
    chunks: Iterable[Rows],
    model_name: str,
    job: Mapping[str, Any],
    names: Mapping[str, Sequence[str]],
    dtype: np.dtype,
) -> None:
    """Write chunks, all but the last of one size, as they come. `names` labels the columns."""
    shape = job["simulations"], len(names["statistic"])
    with staged(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        small, start = [], 0
        for rows in chunks:
            if not start:
                tile = len(rows.statistics), min(shape[1], _COLUMNS_PER_CHUNK)
                packing = {"compression": "gzip", "compression_opts": 1, "shuffle": True}
                statistics = file.create_dataset("statistics", shape, dtype, chunks=tile, **packing)
            statistics[start : start + len(rows.statistics)] = rows.statistics.astype(dtype)
            start += len(rows.statistics)
            small.append((rows.quantiles, rows.parameters))
        file["quantiles"], file["parameters"] = map(np.concatenate, zip(*small, strict=True))
        for kind, labels in names.items():
            file.create_dataset(f"{kind}_names", data=list(labels), dtype=h5py.string_dtype())
        file["job"] = json.dumps(job)
        file.attrs.update(format=format_tag("table"), model=model_name)
