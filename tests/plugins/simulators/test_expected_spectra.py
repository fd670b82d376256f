"""Expected spectra and their derivatives, against theory, moments and msprime.

Each comparison is a z-score over independent batches. A wrong term in the score, such as a missing
stretch of an epoch, moves some of them by ten or more.
"""

import os
import subprocess
import sys

import attrs
import moments
import msprime
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data import Design
from coalfit.flags import parse_samples
from coalfit.model import Draw
from coalfit_coalescent import Coalescent
from coalfit_moments import Moments
from coalfit_msprime import Msprime
from coalfit_sfs.cells import Cells
from coalfit_sfs_likelihood.engines import FromGenealogies
from helpers import EXAMPLES, graph, write

BATCHES = 24


def cells_of(haplotypes, pairwise=False):
    return Cells.each(Design(parse_samples(haplotypes), ()), pairwise)


def batches(engine, draw, cells, effort, nudged=()):
    estimator = engine.expect(draw, nudged, cells)
    return [estimator(effort, seed) for seed in np.random.SeedSequence(1).spawn(BATCHES)]


def largest_z(samples, expected, slack=0.0):
    """`slack` allows for the reference's own error."""
    samples = np.array(samples)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    return (np.abs(samples.mean(axis=0) - expected) / (error + slack + 1e-9)).max()


def test_a_constant_population_has_branch_lengths_of_4n_over_i():
    draw = Draw(graph("demes: [{name: A, epochs: [{start_size: 5000}]}]"), 1e-8)
    lengths = [own.values[1:-1] for own in batches(Coalescent(), draw, cells_of(12), 20_000)]
    assert largest_z(lengths, 4 * 5000 / np.arange(1, 12)) < 4.5
    exact = Moments().expect(draw, [], cells_of(12))(1, None).values[1:-1]
    np.testing.assert_allclose(exact, 4 * 5000 / np.arange(1, 12))


EVERYTHING = """time_units: generations
parameters: {N: 4000, N_start: 1500, N_end: 9000, T: 3000, T_pulse: 700, T_flow: 1800, m: 2e-4,
             p: 0.2, share: 0.3, T_mix: 400, N_same: 3000}
demes:
  - {name: A, epochs: [{start_size: N, end_time: T + 500}, {start_size: 3000, end_size: N_same}]}
  - {name: B, ancestors: [A], start_time: T, epochs: [{start_size: N_start, end_size: N_end}]}
  - {name: C, ancestors: [A, B], proportions: [share, 1 - share], start_time: T_mix,
     epochs: [{start_size: 1000}]}
migrations: [{source: A, dest: B, rate: m, start_time: T_flow, end_time: 500}]
pulses: [{sources: [B], dest: A, time: T_pulse, proportions: [p]}]
"""


@pytest.fixture
def everything(tmp_path):
    """N_same starts growth from none, and the eleven parameters fill two chunks of lanes."""
    return coalfit.load_model(write(tmp_path / "m.yaml", EVERYTHING))


def nudged_draws(model, step):
    values = model.prior.constants
    return [model.fix({name: value * (1 + step)}).typical for name, value in values.items()]


def test_derivatives_are_those_of_exact_spectra(everything):
    cells, draw = cells_of("A=3,B=3@450,C=2"), everything.typical

    def exact(history):
        spectrum = moments.Demes.SFS(history.graph, ["A", "B", "C"], [8, 8, 4], [0, 450, 0], u=1)
        return spectrum.project([3, 3, 2]).data.ravel()[1:-1]

    centre = exact(draw)
    slopes = np.transpose(
        [(exact(other) - centre) / 1e-3 for other in nudged_draws(everything, 1e-3)]
    )
    estimates = batches(Coalescent(), draw, cells, 60_000, nudged_draws(everything, 1e-6))
    assert largest_z([own.values[1:-1] for own in estimates], centre, 0.001 * centre) < 5
    measured = np.array([own.changes[1:-1] * 1e6 for own in estimates])
    assert largest_z(measured, slopes, 0.001 * centre[:, None]) < 5
    # The test has power: every parameter moves some cell by many standard errors.
    errors = measured.std(axis=0) / np.sqrt(BATCHES)
    assert (np.abs(slopes) / (errors + 1e-9)).max(axis=0).min() > 8


def test_the_moments_plugin_agrees_in_values_and_changes(everything):
    model, cells = everything.fix({"m": 0}), cells_of("A=2,C=3")
    model = attrs.evolve(model, build=lambda values: _without_migration(everything, values))
    exact = Moments().expect(model.typical, nudged_draws(model, 1e-4), cells)(1, None)
    estimates = batches(Coalescent(), model.typical, cells, 20_000, nudged_draws(model, 1e-6))
    slack = 0.001 * exact.values[1:-1]
    assert largest_z([own.values[1:-1] for own in estimates], exact.values[1:-1], slack) < 5
    changes = [own.changes[1:-1] * 1e6 for own in estimates]
    assert largest_z(changes, exact.changes[1:-1] * 1e4, slack[:, None]) < 5


def _without_migration(model, values):
    document = model.build(values).asdict()
    return type(model.typical.graph).fromdict({**document, "migrations": []})


@pytest.mark.parametrize("scored", [False, True], ids=["hidden migration", "each event"])
def test_fast_migration_and_an_ancient_sample_match_msprimes_branches(scored):
    model = coalfit.load_model(EXAMPLES / "two-populations" / "migration.yaml")
    values = {"N_anc": 3000, "N_A": 2000, "N_B": 1000, "T_split": 4000}
    draw = model.fix({**values, "Nm_into_A": 8, "Nm_into_B": 3}).typical
    trees = msprime.sim_ancestry(
        [msprime.SampleSet(3, "A", ploidy=1), msprime.SampleSet(2, "B", 900, ploidy=1)],
        demography=msprime.Demography.from_demes(draw.graph),
        num_replicates=12_000,
        random_seed=1,
    )
    options = {"mode": "branch", "polarised": True}
    spectra = np.array(
        [ts.allele_frequency_spectrum([[0, 1, 2], [3, 4]], **options) for ts in trees]
    )
    spectra = spectra.reshape(len(spectra), -1)[:, 1:-1]
    estimates = batches(Coalescent(), draw, cells_of("A=3,B=2@900"), 5000, [draw] * scored)
    error = spectra.std(axis=0) / np.sqrt(len(spectra))
    assert largest_z([own.values[1:-1] for own in estimates], spectra.mean(axis=0), error) < 4


def test_pairs_are_the_margins_of_the_joint_spectrum_with_any_weights():
    """Six populations span two words of counts. One seed gives both the same genealogies."""
    model = coalfit.load_model(EXAMPLES / "spectra" / "ten-islands.yaml")
    other = model.fix({"M1": 1.000001}).typical
    haplotypes, seed = "I0=2,I1=3,I2=1,I5=2,I6=3,I9=2", np.random.SeedSequence(1)
    weighted = {"ascertained": 4, "weights": np.array([0, 0.5, 1, 0.25])}
    joint, pairs = (attrs.evolve(cells_of(haplotypes, kind), **weighted) for kind in (False, True))
    whole, paired = (
        Coalescent().expect(model.typical, [other], c)(500, seed) for c in (joint, pairs)
    )
    counts, unweighted = np.indices(joint.shape).reshape(6, -1), cells_of(haplotypes, True)
    varies = np.indices(pairs.shape)[1:].any(axis=0).ravel()
    for got, parts in ((paired.values, whole.values), (paired.changes[:, 0], whole.changes[:, 0])):
        wanted = unweighted.sum_branches(counts, parts)
        np.testing.assert_allclose(got[varies], wanted[varies], atol=1e-9 * np.abs(wanted).max())
    assert not whole.values.reshape(joint.shape)[:, :, :, :, 0].any()
    assert whole.changes.any()


def test_any_simulator_of_genealogies_gives_spectra_and_rough_changes():
    def history(size):
        return Draw(graph(f"demes: [{{name: A, epochs: [{{start_size: {size}}}]}}]"), 1e-8)

    engine, exact = FromGenealogies(Msprime(), None), 4 * 5000 / np.arange(1, 5)
    estimates = batches(engine, history(5000), cells_of(5), 100, [history(6000)])
    assert largest_z([own.values[1:-1] for own in estimates], exact) < 4.5
    assert largest_z([own.changes[1:-1, 0] for own in estimates], exact / 5) < 4.5


def test_moments_refuses_what_is_too_large():
    model = coalfit.load_model(EXAMPLES / "spectra" / "ten-islands.yaml")
    with pytest.raises(CoalfitError, match="moments takes 5 demes"):
        Moments().check(model, cells_of("I0=4,I9=4").design)


SCRIPT = """
import sys, warnings, numpy as np, coalfit
from coalfit.data import Design
from coalfit.flags import parse_samples
from coalfit_coalescent import Coalescent
from coalfit_sfs.cells import Cells
warnings.simplefilter("ignore")  # Uncompiled, numpy warns where the generator wraps around.
model = coalfit.load_model(sys.argv[1])
nudged = [model.fix({k: v * 1.000001}).typical for k, v in model.prior.constants.items()]
for pairwise in (False, True):
    cells = Cells.each(Design(parse_samples("A=3,B=3@600,C=2"), ()), pairwise)
    own = Coalescent().expect(model.typical, nudged, cells)(40, np.random.SeedSequence(1))
    print(*own.values, *own.changes.ravel() * 1e6)
"""


def test_compiled_kernels_equal_uncompiled_ones(everything):
    def run(disable):
        environment = {**os.environ, "NUMBA_DISABLE_JIT": disable}
        command = [sys.executable, "-c", SCRIPT, everything.source]
        return np.array(subprocess.check_output(command, env=environment).split(), dtype=float)

    compiled = run("0")
    assert np.count_nonzero(compiled) > 300
    np.testing.assert_allclose(run("1"), compiled, rtol=1e-6, atol=1e-3)
