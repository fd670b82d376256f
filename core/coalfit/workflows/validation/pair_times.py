"""Inferred genealogies against the true ones, by the coalescence times of pairs."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from coalfit.data import Genealogies
from coalfit.data.from_trees import individuals_of
from coalfit.report import Grid, Result
from coalfit.run.outputs import write_content
from coalfit.workflows.inputs import format_of, load_data

if TYPE_CHECKING:
    import tskit

POSITIONS, MOST_PAIRS = 200, 10


def pair_times(result: Result, truth: Genealogies, folder: Path) -> np.ndarray:
    """[point, truth | posterior mean | low | high], at even steps along the genome.

    Each pair is one diploid's, whose time does not depend on the phase.
    """
    paths = []
    for name, content in result.files.items():
        if getattr(format_of(name), "writes", None) is Genealogies and not isinstance(
            content, Grid
        ):
            paths.append(folder / name)
            write_content(paths[-1], content)
    inferred = load_data(paths) if paths else Genealogies(())
    assert isinstance(inferred, Genealogies)
    true_trees = {region.name: region.samples[0] for region in truth.regions}
    individuals = individuals_of(truth.regions[0].samples[0]).values()
    pairs = [columns for _, columns in individuals if len(columns) == 2] or [[0, 1]]
    pairs = pairs[:: -(-len(pairs) // MOST_PAIRS)]
    regions = [region for region in inferred.regions if region.name in true_trees]
    regions, rows = regions[:: len(regions) // POSITIONS + 1], [np.zeros((0, 4))]
    for region in regions:
        ts, count = true_trees[region.name], POSITIONS // len(regions)
        positions = (np.arange(count) + 0.5) * ts.sequence_length / count
        times = np.array([_times(sample, positions, pairs) for sample in region.samples])
        ends = np.quantile(times, [0.025, 0.975], axis=0, method="weibull")
        rows.append(np.c_[_times(ts, positions, pairs), times.mean(axis=0), ends.T])
    points = np.concatenate(rows)
    return points[np.isfinite(points).all(axis=1)]


def _times(ts: tskit.TreeSequence, positions: np.ndarray, pairs: Sequence[list[int]]) -> np.ndarray:
    """NaN where a pair has no common ancestor, as in a gap."""
    tree, nodes, ancestors = ts.first(), ts.samples()[np.array(pairs)].tolist(), []
    for position in positions:
        tree.seek(position)
        ancestors += [tree.mrca(*pair) for pair in nodes]
    return np.r_[ts.nodes_time, np.nan][ancestors]
