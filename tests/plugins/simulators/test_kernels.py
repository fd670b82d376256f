"""The machinery under the coalescent: random numbers, compilation and the workspace."""

import os
import subprocess
import sys

import numba
import numpy as np
from scipy import stats

from coalfit.model import Draw
from coalfit_coalescent import random_numbers
from coalfit_coalescent.layout import STATE
from coalfit_coalescent.sampler import LocusSampler
from helpers import EXAMPLES, design, graph


@numba.njit
def draw_numbers(state, count):
    exponentials, pairs = np.empty(count), np.zeros((5, 5))
    for index in range(count):
        exponentials[index] = random_numbers.exponential(state[0])
        first, second = random_numbers.distinct_pair(state[0], 5)
        pairs[first, second] += 1
    return exponentials, pairs


def test_random_numbers_have_their_distributions():
    """Four million draws would show one wrong layer of the ziggurat, or a wrong tail."""
    exponentials, pairs = draw_numbers(np.zeros(1, STATE), 4_000_000)
    bins = np.bincount((np.exp(-exponentials) * 2000).astype(int))
    assert stats.chisquare(bins).pvalue > 1e-4
    assert stats.kstest(exponentials[exponentials > 7.7] - 7.7, "expon").pvalue > 1e-4
    assert not pairs.diagonal().any()
    assert stats.chisquare(pairs[~np.eye(5, dtype=bool)]).pvalue > 1e-4


SCRIPT = f"""
import warnings, coalfit
warnings.simplefilter("ignore")  # Uncompiled, numpy warns where the generator wraps around.
for model, samples in [
    ("orangutans/1a.yaml", "BO1=2,BO2=2,ST=2,NT1=2,NT2=2"),
    ("one-population/expansion.yaml", "A=6"),
    ("two-populations/pulse.yaml", "A=3,B=2@20"),
]:
    for rate in (0, 5e-8):
        loci = coalfit.simulate(
            {str(EXAMPLES)!r} + "/" + model, haplotypes=samples, loci=25, mutation_rate=5e-8,
            recombination_rate=rate, seed=3, quiet=True,
        ).data
        print(loci.offsets[-1], loci.counts.tolist(), loci.positions.tolist())
        for name in ("fdss", "differences", "fdss-moments"):
            print(coalfit.stat(name, loci, quiet=True).values.round(9).tolist())
"""


def test_compiled_kernels_equal_uncompiled_ones():
    def run(disable):
        environment = {**os.environ, "NUMBA_DISABLE_JIT": disable}
        return subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)

    compiled = run("0")
    assert int(compiled.split()[0]) > 100
    assert run("1") == compiled


def test_a_workspace_that_must_grow_gives_the_same_data():
    draw = Draw(graph("demes: [{name: A, epochs: [{start_size: 25000}]}]"), 1e-7, 2e-7)
    roomy, cramped = LocusSampler(design(6, 20)), LocusSampler(design(6, 20))
    cramped.capacity.update(lineages=13, segments=25, sites=3)
    cramped.work = cramped._allocate()
    first, second = (s.simulate(draw, np.random.default_rng(1)) for s in (roomy, cramped))
    assert cramped.capacity["lineages"] > 13
    assert cramped.capacity["segments"] > 25
    np.testing.assert_array_equal(first.counts, second.counts)
    np.testing.assert_array_equal(first.offsets, second.offsets)
