"""The transition matrix and its HMM, against eSMC2, dense arithmetic and msprime."""

import itertools
import os
import pickle
import subprocess
import sys

import msprime
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coalfit
from coalfit.data import Design, Summary, Variants, intervals
from coalfit.data.convert import convert
from coalfit.data.sequences import Sequencing
from coalfit.flags import parse_samples
from coalfit_transitions.chain import Chain, Moves
from coalfit_transitions.hmm import Hmm, Sequences
from coalfit_transitions.pairing import Differences, evenly_across, evenly_paired
from coalfit_transitions.sweep import CALLED, DIFFERENCE, START
from coalfit_transitions.time_grid import time_grid
from coalfit_transitions.tracks import BLOCK, SEGMENT, Layout, Tracks
from helpers import CONSTANT, PUBLIC_DATA, needs_public_data, simulate, vcf_text, write

EDGES = time_grid("auto", 9, 20_000)
PARAMETERS = np.log([*(np.array([1, 3, 9, 2, 0.3, 0.5, 1, 2, 1]) / 20_000), 1e-8, 1.25e-8])


@needs_public_data
def test_the_matrix_is_esmc2s():
    edges, times, sizes, shares = np.loadtxt(
        PUBLIC_DATA / "reference/esmc-states.tsv", skiprows=1
    ).T
    selfing, germination, rho = 0.7, 0.4, 1e-3
    chain = Chain.of(edges, 2 * germination**2 / ((2 - selfing) * sizes))
    moves = chain.per_base(np.array([rho * germination * (1 - selfing) / (2 - selfing)]))
    reference = np.loadtxt(PUBLIC_DATA / "reference/esmc-transitions.tsv")
    np.testing.assert_allclose(moves.matrix(), reference, rtol=1e-11)
    np.testing.assert_allclose([chain.mean_time, chain.probability], [times, shares], rtol=1e-11)


@pytest.mark.parametrize("lineages", [2, 4])
def test_counted_moves_are_those_that_the_chain_expects(lineages):
    """Each kind of move is within 5 Poisson errors and 3%; a lost factor of n or of 2 is not."""
    demography = msprime.Demography.isolated_model([10_000])
    demography.add_population_parameters_change(3000, initial_size=3000)
    ts = msprime.sim_ancestry(
        lineages // 2,
        demography=demography,
        sequence_length=3e7,
        recombination_rate=1e-8,
        model="smc_prime",
        random_seed=1,
    )
    scale = 3000 / time_grid("auto", 40, 1)[20]
    summary = coalfit.stat(
        "transitions", ts, first_coalescence=True, states=40, time_scale=scale, quiet=True
    )
    edges, counts = np.array(summary.axes["from"]), summary.values[0]
    chain = Chain.of(edges, 0.5 / np.where(edges < 2999, 10_000, 3000), lineages)
    expected = counts.sum(axis=1, keepdims=True) * chain.per_base(np.array([1e-8])).matrix()
    assert counts.sum() == 3e7 - 1
    for triangle, axis in itertools.product(
        (lambda m: np.tril(m, -1), lambda m: np.triu(m, 1)), (0, 1)
    ):
        seen, wanted = (
            triangle(m).sum(axis=axis).reshape(8, 5).sum(axis=1) for m in (counts, expected)
        )
        assert (np.abs(seen - wanted) < 5 * np.sqrt(wanted + 1) + 0.03 * wanted).all()


def test_counts_match_a_walk_along_the_bases(tmp_path):
    ts = msprime.sim_ancestry(
        2, population_size=1e4, sequence_length=3000, recombination_rate=1e-6, random_seed=2
    )
    ts.dump(path := tmp_path / "one.trees")
    bed = write(tmp_path / "mask.bed", "one\t100\t1200\none\t1500\t2900\n")
    summary = coalfit.stat(
        "transitions", path, callable=bed, states=8, quiet=True, output=tmp_path / "t.json"
    )
    counts, called = np.zeros((8, 8)), {*range(100, 1200), *range(1500, 2900)}
    for pair in itertools.combinations(range(4), 2):
        times = np.repeat(
            [t.tmrca(*pair) for t in ts.trees()], np.diff(ts.breakpoints(True)).astype(int)
        )
        states = np.searchsorted(summary.axes["from"], times, side="right") - 1
        for base in (base for base in called if base + 1 in called):
            counts[states[base], states[base + 1]] += 1
    np.testing.assert_array_equal(Summary.load(tmp_path / "t.json").values[0], counts)


def random_tracks(seed, pairs=2, segments=21):
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.exponential(0.2, pairs * segments * 4), SEGMENT // 4)
    symbols = 1 + 2 * np.minimum(rng.poisson(rates), 7)
    symbols[rng.random(len(symbols)) < 0.2] = 0
    symbols[[5, 900]] = 15
    fresh = np.isin(np.arange(segments), [0, 3, 4, 18])
    return Tracks(symbols.reshape(pairs, segments, SEGMENT).astype(np.uint8), fresh)


def dense_pass(hmm, parameters, tracks):
    """The textbook forward-backward pass, in float64: the log-likelihood, moves and posteriors."""
    factors = hmm.factors(parameters)
    matrix, total, moves, posteriors = Moves(*factors[:START]).matrix(), 0.0, 0.0, []
    # So few blocks take a lane each, and a lane starts unlinked.
    starts = np.flatnonzero(tracks.fresh | (np.arange(len(tracks.fresh)) % BLOCK == 0))
    for piece in (p.ravel() for own in tracks.symbols for p in np.split(own, starts[1:])):
        emitted = factors[CALLED] ** (piece[:, None] & 1) * factors[DIFFERENCE] ** (
            piece[:, None] >> 1
        )
        forward, backward, own = [factors[START]], np.ones(len(matrix)), []
        for emission in emitted:
            step = forward[-1] @ matrix * emission
            total += np.log(step.sum())
            forward.append(step / step.sum())
        for before, emission, symbol in zip(
            forward[-2::-1], emitted[::-1], piece[::-1], strict=True
        ):
            joint = before[:, None] * matrix * emission * backward
            moves += joint / joint.sum() * (symbol & 1)
            own.append(joint.sum(axis=0) / joint.sum())
            backward = matrix @ (emission * backward) / joint.sum()
        posteriors += own[::-1]
    return total, moves, np.array(posteriors)


@pytest.mark.parametrize("binary", [False, True])
def test_the_fast_pass_matches_a_dense_one(binary):
    hmm, tracks = Hmm(EDGES, 200, binary), random_tracks(1)
    if binary:
        tracks = Tracks(np.minimum(tracks.symbols, 3), tracks.fresh)
    sequences = Sequences.of(hmm, tracks)
    total, moves, posteriors = dense_pass(hmm, PARAMETERS, tracks)
    fast = sequences.scores(PARAMETERS)
    assert fast.log_likelihood == pytest.approx(total, abs=2e-3)
    np.testing.assert_allclose(
        sequences.expected_moves(PARAMETERS, np.zeros(2, int))[0], moves, rtol=1e-4
    )
    decoded = np.concatenate(list(sequences.posteriors(PARAMETERS, 1))).reshape(
        -1, 2 * BLOCK * SEGMENT, 9
    )
    np.testing.assert_allclose(decoded[:2, : 21 * SEGMENT].reshape(-1, 9), posteriors, atol=1e-4)
    nudge = 1e-4 * np.random.default_rng(0).standard_normal(len(PARAMETERS))
    above, below = (dense_pass(hmm, PARAMETERS + sign * nudge, tracks)[0] for sign in (1, -1))
    assert fast.scores.sum(axis=(0, 1)) @ nudge == pytest.approx((above - below) / 2, rel=1e-3)


def test_the_compiled_pass_matches_the_uncompiled():
    hmm, tracks = Hmm(EDGES[::2], 200), random_tracks(2, 1, 16)
    script = (
        "import pickle, sys; sequences, at = pickle.load(sys.stdin.buffer); "
        "pickle.dump(tuple(sequences.scores(at)), sys.stdout.buffer)"
    )
    sequences, at = Sequences.of(hmm, tracks), np.r_[PARAMETERS[:9:2], PARAMETERS[9:]]
    plain = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((sequences, at)),
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        check=True,
    )
    for own, theirs in zip(sequences.scores(at), pickle.loads(plain.stdout), strict=True):
        np.testing.assert_allclose(own, theirs, atol=2e-3)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.floats(-25, 0), min_size=9, max_size=9), st.floats(-25, -13))
def test_any_history_gives_a_stochastic_matrix_and_a_finite_likelihood(logs, recombination):
    hmm, parameters = Hmm(EDGES, 200), np.r_[logs, recombination, PARAMETERS[-1]]
    matrix = Moves(*hmm.factors(parameters)[:START]).matrix()
    np.testing.assert_allclose(matrix.sum(axis=1), 1, atol=1e-5)
    assert all(
        np.isfinite(part).all() for part in Sequences.of(hmm, random_tracks(3)).scores(parameters)
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.integers(1, 40))
def test_steps_lose_no_base_and_move_none_far(seed, step):
    rng = np.random.default_rng(seed)
    callable = intervals.union(np.sort(rng.choice(20_000, 80, replace=False)).reshape(-1, 2))
    bases = np.concatenate([np.arange(*row) for row in callable])
    whole = len(bases) // step * step
    positions = np.sort(rng.choice(bases[:whole], 30, replace=False))
    layout = Layout.of(callable, np.array([0]), step)
    symbols = layout.symbols(Differences(callable, positions)).ravel()
    if layout.fresh.sum() == 1:
        assert (symbols & 1).sum() * step == whole
        steps = np.repeat(np.arange(len(symbols)), symbols >> 1)
        ranks = np.cumsum(symbols & 1)[steps] - 1
        np.testing.assert_array_equal(ranks, np.searchsorted(bases, positions) // step)


@pytest.mark.parametrize("count", range(2, 10))
def test_pairs_are_all_made_once_and_spread_evenly(count):
    pairs = evenly_paired(range(count))
    assert sorted(pairs) == list(itertools.combinations(range(count), 2))
    assert pairs[: count // 2] == [(2 * n, 2 * n + 1) for n in range(count // 2)]
    assert len(set(evenly_across(range(count), "abc"))) == 3 * count


def test_expected_moves_approach_the_true_ones():
    """Where the fixed HMM is the true one, it finds the share of time in each bin."""
    ts = msprime.sim_ancestry(
        1, population_size=1e4, sequence_length=5e5, recombination_rate=1e-7, random_seed=3
    )
    ts = msprime.sim_mutations(ts, 1e-7, random_seed=3)
    options = {"states": 16, "quiet": True}
    exact = coalfit.stat("transitions", ts, time_scale=2e4, **options).values[0].sum(axis=0)
    variants = convert(coalfit.load_data(ts), (Variants,))
    expected = (
        coalfit.stat("transitions", variants, time_scale=2e-3, **options).values[0].sum(axis=0)
    )
    np.testing.assert_allclose(expected.cumsum() / expected.sum(), exact.cumsum() / 5e5, atol=0.03)


def test_observed_loci_keep_their_holes_and_individuals(tmp_path):
    records = [("1", 11, "0/1 0/0"), ("1", 151, "1/1 0/1"), ("1", 1291, "0/1 0/1")]
    vcf = write(tmp_path / "a.vcf", vcf_text(["x", "y"], records, {"1": 2000}))
    bed = write(tmp_path / "a.bed", "1\t0\t50\n1\t80\t1210\n1\t1250\t2000\n")
    data = coalfit.load_data(vcf, callable=bed, locus_length=200, locus_gap=970)
    loci = convert(data, (coalfit.data.Loci,)).with_holes()
    assert loci.design.holes == ((0, 50, 30), (1, 10, 40))
    assert loci.differs.tolist() == [[True, False, True], [False, True, True]]
    assert Design.from_dict(loci.design.to_dict()) == loci.design


def test_simulated_loci_lose_the_sites_in_their_holes():
    design = Design(
        parse_samples("A=5"), [1000] * 3000, holes=tuple((i, 500, 4000) for i in range(3000))
    )
    route, graph = (
        Sequencing.of(design),
        coalfit.load_model(CONSTANT).fix({"N": 10_000}).typical.graph,
    )
    loci = route.observe(
        simulate(graph, route.simulated, mutation_rate=1e-7, recombination_rate=1e-7)
    )
    assert loci.positions.max() == 999
    np.testing.assert_allclose(loci.differs.sum(axis=1) / 3e6, [4e-3] * 2, rtol=0.05)
    locus = np.repeat(np.arange(3000), np.diff(loci.offsets))
    halves = [
        np.bincount(locus[loci.differs[0] & side], minlength=3000)
        for side in (loci.positions < 500, loci.positions >= 500)
    ]
    assert np.corrcoef(halves)[0, 1] < 0.12  # It is 0.3 where the halves are adjacent.


def test_abc_finds_the_size_from_masked_transitions(tmp_path):
    rates = {
        "mutation_rate": 1e-8,
        "recombination_rate": 1e-8,
        "rate_variation": 0,
        "quiet": True,
        "seed": 1,
    }
    vcf = tmp_path / "a.vcf.gz"
    coalfit.simulate(
        CONSTANT, set="N=20000", haplotypes=4, loci=12, locus_length=60_000, output=vcf, **rates
    )
    holes = "".join(f"locus{n + 1}\t10000\t30000\n" for n in range(12))
    result = coalfit.infer(
        "abc",
        vcf,
        model=CONSTANT,
        stat=["fdss-moments", "transitions:states=6"],
        assume_callable=True,
        jobs=1,
        exclude=write(tmp_path / "holes.bed", holes),
        locus_length=40_000,
        simulations=1500,
        rounds=0,
        **rates,
    )
    size = result.parameters["N"]
    assert len(result.details["design"]["holes"]) == 12
    assert 12_000 < size.low < 20_000 < size.high < 33_000


def test_loci_too_short_to_follow_are_refused(tmp_path):
    with pytest.raises(coalfit.CoalfitError, match="--locus-length 70,000"):
        coalfit.table(
            CONSTANT,
            haplotypes=2,
            loci=10,
            stat="transitions",
            mutation_rate=1e-8,
            output=tmp_path / "t.h5",
        )


def test_inbred_lines_are_not_compared_with_outbred_simulations(tmp_path):
    records = [("1", position, "0/0 1/1") for position in range(1, 200_000, 500)]
    vcf = write(tmp_path / "a.vcf", vcf_text(["x", "y"], records, {"1": 200_000}))
    with pytest.raises(coalfit.CoalfitError, match="inbred"):
        coalfit.infer(
            "abc",
            vcf,
            model=CONSTANT,
            stat="transitions",
            copies="all",
            assume_callable=True,
            locus_length=50_000,
            mutation_rate=1e-8,
            quiet=True,
        )
