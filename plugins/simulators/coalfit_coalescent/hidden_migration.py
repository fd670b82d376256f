"""Draws where a lineage is after any time Δt of migration within its cluster.

Δt is split into whole steps and a remainder. The steps are written in base RADIX, and each digit
is one draw from a stored exp(Q · step · digit · RADIX^level): the ladder. The remainder, which
rarely holds a migration, is simulated event by event. Only sums and products of non-negative
numbers occur, so Q may be stiff, irreversible or defective.

Where all of a cluster's demes send lineages to the same places, only the last hop matters, and it
is enough to draw whether there was one.
"""

import math
from typing import Any

import numpy as np

from coalfit.toolkit.jit import Int, inline, routine
from coalfit_coalescent.layout import Schedule
from coalfit_coalescent.random_numbers import categorical, exponential

DIGIT_BITS = 7
RADIX = 1 << DIGIT_BITS
MAX_LEVELS = 6
HOPS_PER_STEP = 0.125
NEVER = 1 << 62


@routine
def build_ladder(
    ladder: np.ndarray, epoch: Any, duration: float, rates: np.ndarray, cluster: np.ndarray
) -> None:
    """Fill an epoch's ladder from the migration `rates` between its slots."""
    size = len(cluster)
    rung = _exponential_of_step(rates, epoch.step)
    epoch.mixed_steps = NEVER
    for level in range(epoch.levels):
        power = np.zeros((size, size))
        for i in range(size):
            power[i, i] = 1.0
        for digit in range(RADIX):
            for i in range(size):
                total = 0.0
                for j in range(size):
                    total += power[i, j]
                    ladder[level, digit, i, j] = total
            if _has_mixed(power, cluster):
                epoch.mixed_steps = digit << (DIGIT_BITS * level)
                return
            if digit << (DIGIT_BITS * level) > duration * epoch.steps_per_generation:
                return
            power = _stochastic_product(power, rung)
        rung = power


@routine
def _exponential_of_step(rates: np.ndarray, step: float) -> np.ndarray:
    """exp(Q · step) = Σ Poisson(k; h) · (I + Q · step / h)^k, with h = HOPS_PER_STEP."""
    size = len(rates)
    jump, power, total = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
    for i in range(size):
        staying = 1.0
        for j in range(size):
            jump[i, j] = rates[i, j] * step / HOPS_PER_STEP
            staying -= jump[i, j]
        jump[i, i] = max(staying, 0.0)
        power[i, i] = 1.0
    weight = math.exp(-HOPS_PER_STEP)
    for hops in range(1, 13):  # The first term left out is below 1e-19.
        for i in range(size):
            for j in range(size):
                total[i, j] += weight * power[i, j]
        power = _stochastic_product(power, jump)
        weight *= HOPS_PER_STEP / hops
    return total


@routine
def _stochastic_product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The matrix product, with rows rescaled to sum to 1 so that rounding cannot build up."""
    size = len(left)
    product = np.zeros((size, size))
    for i in range(size):
        total = 0.0
        for j in range(size):
            entry = 0.0
            for k in range(size):
                entry += left[i, k] * right[k, j]
            product[i, j] = entry
            total += entry
        for j in range(size):
            product[i, j] /= total
    return product


@routine
def _has_mixed(transition: np.ndarray, cluster: np.ndarray) -> bool:
    """Whether, to rounding error, the destination depends on the cluster alone."""
    for i in range(len(cluster)):
        for other in range(i):
            if cluster[other] == cluster[i]:
                for j in range(len(cluster)):
                    if abs(transition[i, j] - transition[other, j]) > 1e-14:
                        return False
    return True


@inline
def locate(lineage: Any, time: float, schedule: Schedule, index: int, stream: Any) -> None:
    """Draw the deme of a lineage, in a cluster of several, at `time` within epoch `index`."""
    elapsed, deme = time - lineage.located, lineage.deme
    lineage.located = time
    if schedule.demes[index, deme].forgetful:
        stays = exponential(stream) >= elapsed * schedule.demes[index, deme].hop_rate
        landing = categorical(stream, schedule.hops[index, deme], schedule.hops.shape[2])
        lineage.deme = deme if stays else landing
    else:
        lineage.deme = _climb_ladder(deme, elapsed, schedule, index, stream)


@inline
def _climb_ladder(deme: Int, elapsed: float, schedule: Schedule, index: int, stream: Any) -> Int:
    epoch = schedule.epochs[index]
    elapsed = min(elapsed * epoch.steps_per_generation, float(epoch.mixed_steps))
    steps: Int = np.int64(elapsed)
    remainder = (elapsed - steps) * epoch.step
    hazard = exponential(stream)
    while hazard < remainder * schedule.demes[index, deme].hop_rate:
        remainder -= hazard / schedule.demes[index, deme].hop_rate
        deme = categorical(stream, schedule.hops[index, deme], schedule.hops.shape[2])
        hazard = exponential(stream)
    slot = schedule.demes[index, deme].slot
    level, climbing = 0, True
    while climbing:
        digit = steps & (RADIX - 1)
        if level == epoch.levels - 1:  # The top level takes all that is left, in several rungs.
            digit = min(steps, RADIX - 1)
            steps -= digit
        else:
            steps >>= DIGIT_BITS
        row = schedule.ladders[epoch.ladder, np.uint32(level), np.uint32(digit), slot]
        slot = categorical(stream, row, epoch.slots)
        level, climbing = min(level + 1, epoch.levels - 1), steps > 0
    return schedule.deme_in_slot[index, slot]
