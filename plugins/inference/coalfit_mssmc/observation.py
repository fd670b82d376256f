"""The genealogies, checked for what would mislead the likelihood."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from coalfit.data import Data, Genealogies, Region
from coalfit.data.convert import level_name
from coalfit.data.extents import left_out_of
from coalfit.data.genealogies import CLOCKS, own_metadata
from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.options import flag_name
from coalfit.run import Run
from coalfit_mssmc.likelihood import Likelihood
from coalfit_waiting.kernels.local_trees import TOPOLOGY, TREE
from coalfit_waiting.reading import read_genealogies
from coalfit_waiting.sequence import GenealogySequence

if TYPE_CHECKING:
    from coalfit_mssmc import Mssmc

MOST_TANGLED, NOTABLY_TANGLED = 0.1, 0.03
"""Shares of the changes that one recombination cannot explain."""
_MOST_GRID_POINTS = 200
_LEAST_CHANGES_TO_JUDGE = 50


def observe(options: Mssmc, data: Data, models: Sequence[Model], run: Run) -> Likelihood:
    if not isinstance(data, Genealogies):
        raise CoalfitError(
            f"mssmc fits genealogies, which cannot be made from {level_name(type(data))}. Infer "
            "an ARG first with coalfit infer arg, and give its folder."
        )
    data = attrs.evolve(data, regions=tuple(_in_generations(own, models) for own in data.regions))
    if options.posterior_samples:
        data = attrs.evolve(data, regions=_grouped(data.regions))
    _require_distinct(data.regions)
    sequence = read_genealogies(data, options.recombination_map)
    sequence = attrs.evolve(sequence, tally={**sequence.tally, **left_out_of(data).tally})
    run.note_tally(sequence.tally)
    likelihood = Likelihood.of(sequence, options.likelihood)
    needed, what = (TOPOLOGY, "topology") if "topology" in likelihood.name else (TREE, "tree")
    if likelihood.moves is None and not (sequence.stretches.ending >= needed).any():
        raise CoalfitError(
            f"The genealogies show no {what} change, so --likelihood {likelihood.name} has "
            "nothing to fit. Use the default."
        )
    _check_grid(sequence, options.gridded, run)
    _check_moves(likelihood, run)
    return likelihood


def _in_generations(region: Region, models: Sequence[Model]) -> Region:
    """Times that count mutations or crossovers per base are divided by that rate."""
    samples = list(region.samples)
    for index, ts in enumerate(samples):
        for name in (name for name, units in CLOCKS.items() if units == ts.time_units):
            rate, *others = {model.prior.constants.get(name) for model in models}
            if others or not rate:
                raise CoalfitError(
                    f"{region.name} counts time in {ts.time_units}. Give {flag_name(name)}, as "
                    "one number, to turn that into generations."
                )
            tables = ts.dump_tables()
            tables.mutations.clear()
            tables.nodes.time, tables.time_units = ts.nodes_time / rate, "generations"
            samples[index] = tables.tree_sequence()
    return attrs.evolve(region, samples=tuple(samples))


def _grouped(regions: tuple[Region, ...]) -> tuple[Region, ...]:
    groups: dict[str, list[Region]] = {}
    for region in regions:
        # The number in a contig's own name is not that of a sample.
        named = len(region.samples) > 1 or "contig" in own_metadata(region.samples[0])
        stem = region.name if named else re.sub(r"[._-]?\d+$", "", region.name) or "1"
        groups.setdefault(stem, []).append(region)
    for first, *others in groups.values():
        for other in others:
            if other.breaks != first.breaks or _length(other) != _length(first):
                raise CoalfitError(
                    f"--posterior-samples: {first.name} and {other.name} differ in length, so "
                    "they are not of one region. Name samples as in chr1.1.trees, chr1.2.trees."
                )
    return tuple(
        Region(name, tuple(ts for region in own for ts in region.samples), own[0].breaks)
        for name, own in groups.items()
    )


def _length(region: Region) -> float:
    return region.samples[0].sequence_length


def _require_distinct(regions: tuple[Region, ...]) -> None:
    """Samples of one region that were taken for several regions would count its data again."""
    seen: dict[bytes, str] = {}
    for region in regions:
        sites = region.samples[0].sites_position
        if len(sites) >= 10 and seen.setdefault(sites.tobytes(), region.name) != region.name:
            raise CoalfitError(
                f"{seen[sites.tobytes()]} and {region.name} have the same sites, so they seem to "
                "be posterior samples of one region. Give --posterior-samples, and names that "
                "differ only in a final number."
            )


def _check_grid(sequence: GenealogySequence, accepted: bool, run: Run) -> None:
    """On a grid, new coalescences keep falling at the times of earlier ones."""
    times = sequence.trees.times
    times = times[:: max(times.size // 200_000, 1)]
    distinct = len(np.unique(np.round(np.log(times[times > 0]), 6)))
    if distinct > min(_MOST_GRID_POINTS, len(times) / 5) or len(times) < _LEAST_CHANGES_TO_JUDGE:
        return
    problem = (
        f"The coalescences fall at only {distinct} different times, and the likelihood takes them "
        "as exact. A split then lands just under a grid point, with an interval far narrower than "
        "the grid."
    )
    if not accepted:
        raise CoalfitError(
            f"{problem} Give continuous times, or --gridded to fit them as they are."
        )
    run.warn(problem)


def _check_moves(likelihood: Likelihood, run: Run) -> None:
    if likelihood.moves is None:
        return
    changes, tangled = (likelihood.moves.changes > 0).sum(), likelihood.moves.changes > 1
    share = tangled.sum() / max(changes, _LEAST_CHANGES_TO_JUDGE)
    if share > MOST_TANGLED:
        place = likelihood.sequence.place(likelihood.stretches, int(tangled.argmax()) + 1)
        raise CoalfitError(
            f"{tangled.sum() / changes:.0%} of the changes, the first at {place}, take more than "
            "one recombination. Either the genealogies were inferred or rounded one by one, or "
            "they change at most bases. Give an ARG whose neighbouring trees share their other "
            "nodes, or use --likelihood topology-path, which takes each change as one."
        )
    if share > NOTABLY_TANGLED:
        run.warn(
            f"{share:.1%} of the changes take more than one recombination. More are hidden, so "
            f"the recombination rate may be too low by about {share / 2:.0%}."
        )
