"""The events of one locus, backward in time: coalescence, migration and recombination."""

import math
from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, inline
from coalfit_coalescent import branches, score
from coalfit_coalescent.ancestral_material import merge, merge_unbroken, split
from coalfit_coalescent.branches import Branches
from coalfit_coalescent.hidden_migration import locate
from coalfit_coalescent.layout import (
    UNCERTAIN,
    Schedule,
    Workspace,
)
from coalfit_coalescent.random_numbers import (
    below,
    categorical,
    distinct_pair,
    exponential,
    locate_in,
    uniform,
)

MAX_EVENTS = 200_000_000

# Events are of kind 2c for a coalescence in cluster c, 2c + 1 for an exit from it, and one more
# than the last of these for a recombination.
_STAGE_ENDS = 2**32 - 1


@inline
def simulate_locus(
    schedule: Schedule, work: Workspace, recombination_rate: float, sums: Branches | None
) -> bool:
    """Append the locus's sites to the workspace. Returns False if it ran out of room or events.

    Given `sums`, it adds the branches to them in place of mutating. numba compiles the two uses
    apart, so neither pays for the other.

    With k lineages in a cluster, coalescences are proposed at k(k − 1)/2 times its bound and
    exits at k times its bound. Recombination has the given rate for each link.
    """
    state = work.state[0]
    state.lineages = state.links = state.segments = 0
    time, hazard, events, unbroken = 0.0, exponential(state), 0, True
    for s in range(len(schedule.stages)):
        stage = schedule.stages[s]
        if stage.opens_epoch:
            _open_epoch(schedule, work, s, sums)
        clusters = np.int64(schedule.epochs[stage.epoch].clusters)
        only_coalescence = clusters == 1 and recombination_rate == 0
        pair_rate = schedule.clusters[s, 0].coalescence_bound
        while events < MAX_EVENTS:
            kind = np.uint32(0)
            if stage.lone_growth != 0:
                time, kind, pair_rate = _race_under_growth(
                    state, stage, time, pair_rate, recombination_rate
                )
                if kind == _STAGE_ENDS:
                    break
            else:
                if only_coalescence:
                    total = _coalescence_rate(schedule, work, s, 0)
                else:
                    total = (
                        _fill_rates(schedule, work, s, clusters) + recombination_rate * state.links
                    )
                if hazard >= total * (stage.end - time):
                    hazard -= total * (stage.end - time)
                    break
                time += hazard / total
                hazard = exponential(state)
                if not only_coalescence:
                    kind = locate_in(work.rates, 2 * clusters + 1, uniform(state) * total)
            events += 1
            if sums is not None:
                sums.clock[0].events += 1
            if kind == 2 * clusters:
                _recombine(schedule, work, s, time)
                unbroken = False
            elif kind & 1:
                _propose_exit(schedule, work, s, np.uint32(kind >> 1), time, sums)
            else:
                _propose_coalescence(schedule, work, s, np.uint32(kind >> 1), time, unbroken, sums)
            if not unbroken and _is_full(work):
                return False
            if state.lineages == 0:
                return state.sites < len(work.positions)
        time = stage.end
    return False


@inline
def _race_under_growth(
    state: Any, stage: Any, time: float, pair_rate: float, recombination_rate: float
) -> tuple[float, np.uint32, float]:
    """The time and kind of the next event in a lone growing deme, and its pair rate by then.

    After a wait t the pair rate is c·exp(gt), so P pairs meet a hazard E when it is c + gE/P.
    """
    growth, pairs = stage.lone_growth, (state.lineages * (state.lineages - 1)) >> 1
    next_time, kind = stage.end, np.uint32(_STAGE_ENDS)
    next_rate = pair_rate + growth / pairs * exponential(state)
    if (next_rate - stage.final_pair_rate) * growth < 0:
        next_time, kind = time + math.log(next_rate / pair_rate) * (1 / growth), np.uint32(0)
    if recombination_rate > 0:
        hazard, rate = exponential(state), recombination_rate * state.links
        if hazard < rate * (next_time - time):
            return time + hazard / rate, np.uint32(2), pair_rate * math.exp(growth * hazard / rate)
    return next_time, kind, next_rate


@inline
def _is_full(work: Workspace) -> bool:
    state = work.state[0]
    # Room is kept for the ancient samples still to come.
    return (state.segments + state.haplotypes >= len(work.segments)) | (
        state.lineages + state.haplotypes >= work.lineages.shape[1]
    )


@inline
def _coalescence_rate(schedule: Schedule, work: Workspace, s: Int, c: Int) -> float:
    count = np.int64(work.occupancy[c])
    return ((count * (count - 1)) >> 1) * schedule.clusters[s, c].coalescence_bound


@inline
def _fill_rates(schedule: Schedule, work: Workspace, s: Int, clusters: Int) -> float:
    """Accumulate, for each cluster in turn, its rate of coalescence and then of exit."""
    total = 0.0
    for c in range(clusters):
        coalescence = _coalescence_rate(schedule, work, s, c)
        work.rates[2 * c] = total + coalescence
        total += coalescence + work.occupancy[c] * schedule.clusters[s, c].exit_bound
        work.rates[2 * c + 1] = total
    return total


@inline
def _links(lineage: Any) -> Int:
    return np.int64(lineage.right) - np.int64(lineage.left) - 1


@inline
def _enter(work: Workspace, cluster: Int, lineage: Any) -> None:
    work.lineages[cluster, work.occupancy[cluster]] = lineage
    work.occupancy[cluster] += 1


@inline
def _remove(work: Workspace, cluster: Int, index: Int) -> None:
    work.occupancy[cluster] -= 1
    work.lineages[cluster, index] = work.lineages[cluster, work.occupancy[cluster]]


@inline
def _open_epoch(schedule: Schedule, work: Workspace, s: Int, sums: Branches | None) -> None:
    """Apply the splits, admixtures and pulses at an epoch's start, then add its samples."""
    e, state = schedule.stages[s].epoch, work.state[0]
    epoch = schedule.epochs[e]
    if sums is not None:
        branches.reach(sums, schedule, work, max(np.int64(e) - 1, 0), epoch.start)
    if epoch.regroups:
        previous, spare = schedule.stages[s - 1].epoch, np.uint32(len(work.occupancy) - 1)
        for c in range(np.int64(schedule.epochs[previous].clusters)):
            for index in range(np.int64(work.occupancy[c])):
                if schedule.clusters[s - 1, c].hidden:
                    locate(work.lineages[c, index], epoch.start, schedule, previous, state)
                _enter(work, spare, work.lineages[c, index])
            work.occupancy[c] = 0
        for index in range(np.int64(work.occupancy[spare])):
            lineage = work.lineages[spare, index]
            lineage.located = epoch.start
            origin = lineage.deme
            lineage.deme = _move(schedule, e, origin, state)
            if sums is not None:
                score.move(sums.score, e, origin, lineage.deme)
            _enter(work, schedule.demes[e, lineage.deme].cluster, lineage)
        work.occupancy[spare] = 0
    if epoch.has_samples:
        for population in range(len(schedule.samples)):
            if schedule.samples[population].epoch == e:
                _add_sample(schedule, work, population, sums)
    if sums is not None:
        score.begin_epoch(sums.score, schedule, work, e)


@inline
def _move(schedule: Schedule, e: Int, deme: Int, stream: Any) -> Int:
    destination = schedule.demes[e, deme].destination
    if destination == UNCERTAIN:
        row = schedule.moves[e, deme]
        return categorical(stream, row, len(row))
    return destination


@inline
def _add_sample(
    schedule: Schedule, work: Workspace, population: Int, sums: Branches | None
) -> None:
    sample, state = schedule.samples[population], work.state[0]
    time, length = schedule.epochs[sample.epoch].start, state.length
    deme, haplotypes = sample.deme, np.int64(sample.haplotypes)
    cluster = schedule.demes[sample.epoch, deme].cluster
    word, packed = sample.word, sample.packed
    first_segment, first_lineage = state.segments + 1, np.int64(work.occupancy[cluster])
    for offset in range(haplotypes):
        index = np.uint32(first_segment + offset)
        segment = work.segments[index]
        segment.left, segment.right, segment.birth, segment.next = 0, length, time, 0
        segment.clade, segment.haplotypes = index, 1
        segment.descendants = packed if word == 0 else np.uint64(0)
        for column in range(work.further_descendants.shape[1]):
            work.further_descendants[index, column] = packed if word == column + 1 else np.uint64(0)
        lineage = work.lineages[cluster, np.uint32(first_lineage + offset)]
        lineage.head, lineage.left, lineage.right = index, 0, length
        lineage.deme, lineage.located = deme, time
        if sums is not None:
            branches.begin(sums, index)
    work.occupancy[cluster] += haplotypes
    state.segments += haplotypes
    state.lineages += haplotypes
    state.links += haplotypes * (np.int64(length) - 1)


@inline
def _propose_coalescence(
    schedule: Schedule,
    work: Workspace,
    s: Int,
    c: Int,
    time: float,
    unbroken: bool,
    sums: Branches | None,
) -> None:
    state, cluster, e = work.state[0], schedule.clusters[s, c], schedule.stages[s].epoch
    i, j = distinct_pair(state, np.int64(work.occupancy[c]))
    first, second = work.lineages[c, i], work.lineages[c, j]
    if cluster.thinned:
        if cluster.hidden:
            locate(first, time, schedule, e, state)
        deme = schedule.demes[e, first.deme]
        log_rate = deme.log_coalescence_rate + deme.growth * (time - schedule.epochs[e].start)
        if exponential(state) < cluster.log_coalescence_bound - log_rate:
            return
        if cluster.hidden:
            locate(second, time, schedule, e, state)
            if first.deme != second.deme:
                return
    state.links -= _links(second)
    if sums is not None:
        branches.reach(sums, schedule, work, e, time)
        age = time - schedule.epochs[e].start
        score.coalesce(sums.score, e, first.deme, age, float(work.occupancy[c]))
        branches.join(sums, work, first, second, time)
    elif unbroken:
        merge_unbroken(work, first, second, time)
    else:
        state.links -= _links(first)
        merge(work, first, second, time)
        state.links += _links(first)
    if first.head == 0:
        state.links -= _links(first)
        _remove(work, c, max(i, j))
        _remove(work, c, min(i, j))
        state.lineages -= 2
    else:
        _remove(work, c, j)
        state.lineages -= 1


@inline
def _propose_exit(
    schedule: Schedule, work: Workspace, s: Int, c: Int, time: float, sums: Branches | None
) -> None:
    state, cluster, e = work.state[0], schedule.clusters[s, c], schedule.stages[s].epoch
    index = below(state, np.int64(work.occupancy[c]))
    lineage = work.lineages[c, index]
    if cluster.hidden:
        locate(lineage, time, schedule, e, state)
    point = uniform(state) * cluster.exit_bound
    if point < schedule.demes[e, lineage.deme].exit_rate:
        row = schedule.exits[e, lineage.deme]
        target = locate_in(row, len(row), point)
        entered = schedule.demes[e, target].cluster
        if sums is not None:
            branches.reach(sums, schedule, work, e, time)
            left, joined = work.occupancy[c] - 1.0, float(work.occupancy[entered])
            score.migrate(sums.score, e, lineage.deme, left, target, joined)
        lineage.deme, lineage.located = target, time
        _enter(work, entered, lineage)
        _remove(work, c, index)


@inline
def _recombine(schedule: Schedule, work: Workspace, s: Int, time: float) -> None:
    state = work.state[0]
    link = np.int64(uniform(state) * state.links)
    c = index = 0
    while index == work.occupancy[c] or link >= _links(work.lineages[c, index]):
        if index == work.occupancy[c]:
            c, index = c + 1, 0
        else:
            link -= _links(work.lineages[c, index])
            index += 1
    lineage = work.lineages[c, index]
    if schedule.clusters[s, c].hidden:
        locate(lineage, time, schedule, schedule.stages[s].epoch, state)
    other = work.lineages[c, work.occupancy[c]]
    work.occupancy[c] += 1
    other.deme, other.located = lineage.deme, time
    state.links -= _links(lineage)
    split(work, lineage, other, np.uint32(lineage.left + link + 1))
    state.links += _links(lineage) + _links(other)
    state.lineages += 1
