"""Missing calls must not bias the counts.

Each test hides calls in one simulated genome, and compares the sites per locus with what the
design that coalfit reports would give in the complete genome. Dropping loci with a missing call,
or reading it as the reference, would miss by 15% or more; the tolerance is 4%.
"""

import numpy as np
import pytest

import coalfit
from coalfit.data import Design
from coalfit.data.picking import pick_loci
from coalfit.flags import Sample
from helpers import design, graph, simulate, vcf_text, write

LOCI, LENGTH = 4000, 40
HISTORY = graph("demes: [{name: A, epochs: [{start_size: 25000}]}]")
RATE = 2.5e-7  # θ = 1 a locus.


def genome(individuals):
    """Each site's locus, position and the diploids' allele counts."""
    loci = simulate(
        HISTORY, Design([Sample("A", 2)] * individuals, [LENGTH] * LOCI), mutation_rate=RATE
    )
    sizes = np.minimum(np.diff(loci.offsets), LENGTH)
    rows = np.concatenate(
        [start + np.arange(size) for start, size in zip(loci.offsets, sizes, strict=False)]
    )
    locus = np.repeat(np.arange(LOCI), sizes)
    return (
        locus,
        locus * LENGTH + np.concatenate([np.arange(size) for size in sizes]),
        loci.counts.T[rows],
    )


def read(tmp_path, positions, dosages, missing, keep=None, stand_ins=True, **options):
    calls = np.array(["0/0", "0/1", "1/1", "./."])[np.where(missing, 3, dosages)]
    varies = ((dosages > 0) & ~missing).any(axis=1)
    records = [
        ("1", position + 1, " ".join(row), {"alt": "G" if alt or keep == "variable" else "."})
        for position, row, alt in zip(positions, calls, varies, strict=True)
        if alt or keep
    ]
    names = [f"s{index}" for index in range(dosages.shape[1])]
    path = write(tmp_path / "x.vcf", vcf_text(names, records, {"1": LOCI * LENGTH}))
    data = coalfit.load_data(
        path, assume_callable=True, locus_length=LENGTH, locus_gap=0, **options
    )
    return pick_loci(data, stand_ins)


def assert_unbiased(loci):
    expected = sum(1 / k for k in range(1, loci.design.samples[0].haplotypes))
    assert np.diff(loci.offsets).mean() == pytest.approx(
        expected * loci.design.gaps.visible, rel=0.04
    )


@pytest.mark.parametrize("haplotypes", [None, 6])
def test_spare_individuals_stand_in_for_missing_ones(tmp_path, haplotypes):
    _, positions, dosages = genome(20)
    missing = np.random.default_rng(1).random(dosages.shape) < 0.05
    loci = read(tmp_path, positions, dosages, missing, haplotypes=haplotypes)
    assert loci.design.loci == LOCI
    assert loci.design.gaps.visible >= 0.95
    assert (
        loci.design.samples[0].haplotypes == haplotypes
        or 30 <= loci.design.samples[0].haplotypes < 40
    )
    assert_unbiased(loci)


@pytest.mark.parametrize("keep", [None, "variable"], ids=["as callers write", "all records kept"])
@pytest.mark.parametrize("haplotypes", [4, 8])
def test_otherwise_simulations_get_the_same_gaps(tmp_path, keep, haplotypes):
    _, positions, dosages = genome(4)
    missing = np.random.default_rng(1).random(dosages.shape) < 0.3
    loci = read(tmp_path, positions, dosages, missing, keep, stand_ins=False, haplotypes=haplotypes)
    individuals = loci.design.samples[0].haplotypes // 2
    assert loci.design.gaps.visible == pytest.approx(0.7**individuals, rel=0.04)
    assert loci.design.gaps.correlation < 0.03
    assert_unbiased(loci)


def test_fixed_differences_that_a_missing_call_hides_are_allowed_for(tmp_path):
    """Most sites are fixed between two genomes, and vanish from the file if the carrier is missing.

    Judging by the sites that remain would give 0.8 or more.
    """
    history = graph("""demes:
      - {name: root, epochs: [{start_size: 5000, end_time: 50000}]}
      - {name: A, ancestors: [root], epochs: [{start_size: 10000}]}
      - {name: B, ancestors: [root], epochs: [{start_size: 10000}]}""")
    counts = simulate(history, design("A=2,B=2", LOCI, LENGTH), mutation_rate=RATE).counts.T
    missing = np.random.default_rng(1).random(counts.shape) < 0.2
    positions = np.arange(len(counts)) * (LOCI * LENGTH // len(counts))
    popmap = write(tmp_path / "map", "s0 A\ns1 B\n")
    loci = read(tmp_path, positions, counts, missing, popmap=popmap)
    assert loci.design.gaps.visible == pytest.approx(0.64, abs=0.03)


def test_whole_loci_that_go_missing_do_so_in_simulations_too(tmp_path):
    locus, positions, dosages = genome(4)
    missing = (np.random.default_rng(1).random((LOCI, 4)) < 0.1)[locus]
    loci = read(tmp_path, positions, dosages, missing, haplotypes=8)
    assert loci.design.gaps.correlation > 0.95
    assert_unbiased(loci)
    again = simulate(
        HISTORY, design("A=8", 10 * LOCI, LENGTH, gaps=loci.design.gaps), mutation_rate=RATE
    )
    empty = [(np.diff(own.offsets) == 0).mean() for own in (loci, again)]
    assert empty[0] == pytest.approx(empty[1], abs=0.025)


@pytest.mark.parametrize(("share", "haplotypes"), [(0.03, 8), (0.15, 4)])
def test_in_an_all_sites_vcf_loci_are_made_of_complete_bases(tmp_path, share, haplotypes):
    _, variable, counts = genome(4)
    dosages = np.zeros((LOCI * LENGTH, 4), dtype=int)
    dosages[variable] = counts
    missing = np.random.default_rng(1).random(dosages.shape) < share
    loci = read(tmp_path, np.arange(len(dosages)), dosages, missing, keep="all", stand_ins=False)
    assert loci.design.samples[0].haplotypes == haplotypes
    assert loci.design.gaps.visible == 1
    assert_unbiased(loci)
