"""Selfers: simulated by a change of scale, and fitted from one haplotype of each."""

import functools
from collections import Counter

import demes
import msprime
import numpy as np
import pytest

import coalfit
from coalfit.data.heterozygosity import measure_inbreeding
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.model import Draw
from helpers import design, graph, simulate, vcf_text, write, z_score

SIZE, SELFING, F = 20_000, 0.9, 0.9 / 1.1
RATE, CROSSING, LENGTH, CONTIGS = 2e-8, 4e-8, 40_000, 40
QUIET = {"assume_callable": True, "mutation_rate": RATE, "seed": 1, "jobs": 1, "quiet": True}
TWO_EPOCHS = """time_units: generations
parameters: {N_old: "loguniform(3000, 60000)", N_now: "loguniform(300, 60000)"}
demes: [{name: A, epochs: [{start_size: N_old, end_time: 3000}, {start_size: N_now}]}]"""


@functools.cache
def selfers_text(count=10):
    """After k generations of selfing, a contig is still heterozygous with chance 2^-k."""
    rng, records = np.random.default_rng(1), []
    generations = rng.geometric(1 - SELFING, count) - 1
    for contig in range(CONTIGS):
        ts = msprime.sim_ancestry(
            count,
            population_size=SIZE / (1 + F),
            sequence_length=LENGTH,
            recombination_rate=CROSSING * (1 - F),
            random_seed=contig + 1,
        )
        ts = msprime.sim_mutations(ts, RATE, model="binary", random_seed=contig + 1)
        alleles = ts.genotype_matrix().reshape(-1, count, 2)
        alike = rng.random(count) > 0.5**generations
        alleles[:, alike, 1] = alleles[:, alike, 0]
        records += [
            (f"c{contig}", int(position) + 1, " ".join(f"{a}/{b}" for a, b in np.sort(calls)))
            for position, calls in zip(ts.sites_position, alleles, strict=True)
            if 0 < calls.sum() < 2 * count
        ]
    contigs = {f"c{contig}": LENGTH for contig in range(CONTIGS)}
    return vcf_text([f"s{i}" for i in range(count)], records, contigs)


@pytest.fixture
def selfers(tmp_path):
    return write(tmp_path / "selfers.vcf", selfers_text())


@pytest.mark.parametrize("simulator", ["coalescent", "msprime"])
def test_simulators_rescale_size_and_recombination(simulator):
    """Against the outcrosser of theory. Leaving r as it is would halve the variance."""
    text = "demes: [{{name: A, epochs: [{{start_size: {}, selfing_rate: {}}}]}}]"
    layout = design(2, 1500, 5000)
    ours, theirs = (
        np.diff(simulate(Draw(graph(text.format(*own)), 1e-7, r), layout, simulator, seed).offsets)
        for own, r, seed in (((10_000, SELFING), 1e-7, 1), ((5500, 0), 1e-7 * (1 - F), 2))
    )
    assert abs(z_score(ours, 4 * 5500 * 1e-7 * 5000)) < 4
    assert ours.var() == pytest.approx(theirs.var(), rel=0.25)


def test_selfing_that_changes_cannot_recombine():
    epochs = "[{start_size: 90, end_time: 9}, {selfing_rate: 1}]"
    history = graph(f"demes: [{{name: A, epochs: {epochs}}}]")
    sizes = [e.start_size for e in Draw(history, 1e-8).outcrossing().graph["A"].epochs]
    assert sizes == [90, 45]
    with pytest.raises(coalfit.CoalfitError, match="differs between its epochs"):
        Draw(history, 1e-8, 1e-8).outcrossing()


@pytest.mark.parametrize("stated", [None, SELFING])
def test_selfers_are_not_given_a_crash(selfers, tmp_path, stated):
    """With both haplotypes of each, N_now comes out at under half of N_old."""
    model, folder = write(tmp_path / "two.yaml", TWO_EPOCHS), tmp_path / "fit"
    result = coalfit.infer("sfs", selfers, model=model, selfing_rate=stated, output=folder, **QUIET)
    for name in ("N_old", "N_now"):
        expected = SIZE if stated else SIZE / (1 + F)
        assert result.parameters[name].estimate == pytest.approx(expected, rel=0.3)
    assert result.details["sizes"] == ("before selfing" if stated else "effective")
    assert any("One haplotype is used from each of 10" in text for text in result.warnings)
    assert demes.load(folder / "model.yaml")["A"].epochs[0].selfing_rate == (stated or 0)


def test_a_spectrum_counts_one_haplotype_of_each(selfers):
    options = {"assume_callable": True, "quiet": True}
    assert len(coalfit.stat("sfs", selfers, **options).values) == 11
    assert len(coalfit.stat("sfs", selfers, copies="all", **options).values) == 21
    with pytest.raises(coalfit.CoalfitError, match='leaves "A" with 10'):
        coalfit.stat("sfs", selfers, haplotypes="A=20", **options)
    found = measure_inbreeding(coalfit.load_data(selfers)).populations["all"]
    assert found.is_real
    assert found.estimate == pytest.approx(F, abs=0.15)


def test_threading_needs_the_selfing_rate_and_uses_it(selfers):
    options = QUIET | {"recombination_rate": CROSSING, "sweeps": 8, "haplotypes": 4, "region": "c1"}
    with pytest.raises(coalfit.CoalfitError, match="give --selfing-rate"):
        coalfit.infer("arg", selfers, **options)
    result = coalfit.infer("arg", selfers, selfing_rate=SELFING, **options)
    assert result.details["prior"]["recombination_rate"] == pytest.approx(CROSSING * (1 - F))


def test_alleles_are_drawn_fairly_and_tracts_hidden(tmp_path):
    calls = ["0/1 0|1 0/1"] * 2000 + ["1/1 0|1 0/0"] * 100 + ["0/1 0|1 0/0"] + ["1/1 0|1 0/0"] * 99
    records = [("1", 10 * site + 1, own) for site, own in enumerate(calls)]
    path = write(tmp_path / "a.vcf", vcf_text(["x", "y", "z"], records, {"1": 30_000}))

    def genotypes(names, hide):
        source = OneHaplotype.of(coalfit.load_data(path).source, frozenset("xy"), {}, hide)
        return np.concatenate([block.genotypes for block in source.blocks(names, Counter())])

    drawn = genotypes(["x", "y", "z"], False)
    assert abs(z_score(drawn[:2000, 0], 0.5)) < 4
    assert not drawn[:, 1].any()  # The first of a phased pair.
    assert drawn[0, 2:].tolist() == [0, 1]
    assert (genotypes(["z", "x"], False)[:, 2] == drawn[:, 0]).all()
    assert np.flatnonzero(genotypes(["x", "y"], True)[:, 0] < 0).tolist() == list(range(2000))
