"""A learner's inputs, from flat rows of statistics."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from coalfit.protocols import HasFeatures, SummaryStatistic
from coalfit.tables.storage import Table


@attrs.frozen
class Inputs:
    """Knows which columns belong to which statistic."""

    statistics: Sequence[SummaryStatistic]
    shapes: Sequence[tuple[int, ...]]

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Each statistic's own features, or else its values with large ones compressed."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        parts = [
            statistic.features(values.reshape(len(rows), *shape))
            if isinstance(statistic, HasFeatures)
            else np.arcsinh(values)
            for statistic, shape, values in zip(
                self.statistics, self.shapes, np.split(rows, ends[:-1], axis=1), strict=True
            )
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def of_rows(self, rows: np.ndarray, smooth: bool) -> np.ndarray:
        return self.features(rows) if smooth else rows.astype(np.float32)

    def of_table(self, table: Table, smooth: bool, columns: slice = slice(None)) -> np.ndarray:
        """The inputs of a whole table, whose raw rows are never all in memory."""
        return np.concatenate([self.of_rows(rows, smooth) for rows in table.blocks(columns)])
