"""Loci from a VCF, against a count made base by base."""

import itertools
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import coalfit
from coalfit import CoalfitError
from coalfit.data import Loci, intervals
from coalfit.data.subsets import take_loci
from helpers import TWO_POPULATIONS, design, vcf_text, write

SAMPLES = ["a1", "b1", "c1", "a2", "b2"]
POPULATIONS = {"B": [1, 4], "A": [0, 3], "C": [2]}
CONTIGS = {"chr1": 700, "chr2": 350}


def direct_loci(callable_bases, length, gap):
    """The earliest runs of `length` callable bases that span at most twice that."""
    index = 0
    while index + length <= len(callable_bases):
        run = callable_bases[index : index + length]
        if run[-1] - run[0] < 2 * length:
            yield run
            index = np.searchsorted(callable_bases, run[-1] + 1 + gap)
        else:
            index += 1 + next(i for i in range(length) if run[i + 1] != run[i] + 1)


def direct_fdss(loci, cap):
    """`loci` holds each locus's sites, as the alleles of each individual."""
    pairs = list(itertools.combinations(POPULATIONS.values(), 2))
    values = np.zeros((len(pairs), 4, cap + 1), dtype=int)
    for (pair, members), sites in itertools.product(enumerate(pairs), loci):
        counts = [0, 0, 0, 0]
        for site in sites:
            first, second = (set(site[own].ravel()) for own in members)
            if len(first) == 2 or len(second) == 2:
                counts[{(2, 1): 0, (1, 2): 1, (2, 2): 2}[len(first), len(second)]] += 1
            elif first != second:
                counts[3] += 1
        values[pair, range(4), np.minimum(counts, cap)] += 1
    return values


def bases_of(rows):
    return {base for start, end in rows for base in range(start, end)}


spans = st.lists(
    st.tuples(st.integers(0, 700), st.integers(0, 120)).map(lambda s: (s[0], sum(s))), max_size=12
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(spans, spans, st.integers(5, 60), st.integers(0, 40), st.integers(1, 50), st.integers(0, 99))
def test_the_fdss_equals_a_direct_count(mask, excluded, length, gap, block_rows, seed):
    rng = np.random.default_rng(seed)
    mask = [(0, 130), *mask]
    genotypes = {
        (contig, base): rng.random((5, 2)) < rng.choice([0.1, 0.5, 0.9], (5, 1))
        for contig, size in CONTIGS.items()
        for base in sorted(rng.choice(size, size // 5, replace=False).tolist())
    }
    records = [
        (c, base + 1, " ".join(f"{a:d}/{b:d}" for a, b in g)) for (c, base), g in genotypes.items()
    ]
    loci = []
    for contig, size in CONTIGS.items():
        bases = (bases_of(mask) & set(range(size))) - (
            bases_of(excluded) if contig == "chr2" else set()
        )
        for run in direct_loci(sorted(bases), length, gap):
            loci.append([genotypes[contig, base] for base in run if (contig, base) in genotypes])

    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch("coalfit_vcf.source._MOST_ROWS_PER_BLOCK", block_rows),
    ):
        folder = Path(name)
        summary = coalfit.stat(
            "fdss",
            write(folder / "x.vcf", vcf_text(SAMPLES, records, CONTIGS)),
            popmap=write(folder / "map", "b2 B\na1 A\nb1 B\nc1 C\na2 A\n"),
            callable=write(
                folder / "m.bed", "".join(f"{c}\t{s}\t{e}\n" for c in "12" for s, e in mask)
            ),
            exclude=write(folder / "e.bed", "".join(f"Chr2\t{s}\t{e}\n" for s, e in excluded)),
            locus_length=length,
            locus_gap=gap,
            copies="all",
            cap=4,
            quiet=True,
        )
    np.testing.assert_array_equal(summary.values, direct_fdss(loci, 4))
    assert summary.axes["pair"] == ["B-A", "B-C", "A-C"]
    accounted = sum(count for what, count in summary.tally.items() if what.startswith("sites"))
    assert accounted == summary.tally["records read"] == len(records)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(spans, spans)
def test_interval_arithmetic_equals_set_arithmetic(first, second):
    a, b = (
        intervals.union(np.array(rows, dtype=np.int64).reshape(-1, 2)) for rows in (first, second)
    )
    assert bases_of(intervals.intersect(a, b)) == bases_of(first) & bases_of(second)
    assert bases_of(intervals.intersect(a, intervals.complement(b))) == bases_of(first) - bases_of(
        second
    )
    inside = np.isin(np.arange(900), list(bases_of(first)))
    np.testing.assert_array_equal(intervals.contains(a, np.arange(900)), inside)
    np.testing.assert_array_equal(
        intervals.length_before(a, np.arange(900)), np.cumsum(inside) - inside
    )


@pytest.fixture
def vcf(tmp_path):
    """One site in the first of ten windows of 100 bases, two in the second, and so on."""
    records = [("1", 100 * w + i + 1, "0/1 0/0") for w in range(10) for i in range(w + 1)]
    return write(tmp_path / "x.vcf", vcf_text(["a", "b"], records, {"1": 1000}))


def sites_per_locus(vcf, **options):
    options = {"locus_length": 100, "locus_gap": 0, **options}
    values = coalfit.stat("fdss", vcf, cap=60, quiet=True, **options).values[0, 0]
    return np.repeat(np.arange(61), values).tolist()


def test_fewer_loci_are_spread_over_the_genome(vcf):
    assert sites_per_locus(vcf, assume_callable=True, loci=5) == [1, 3, 5, 7, 9]
    with pytest.raises(CoalfitError, match="only 10 such loci"):
        sites_per_locus(vcf, assume_callable=True, loci=11)


def test_a_region_counts_from_one(vcf):
    assert sites_per_locus(vcf, assume_callable=True, region="chr1:201-400") == [3, 4]


def test_loci_from_a_bed_keep_their_callable_lengths(vcf, tmp_path):
    bed = write(tmp_path / "loci.bed", "1\t900\t905\n1\t0\t250\n1\t250\t260\n1\t500\t510\n")
    exclude = write(tmp_path / "e.bed", "1\t100\t200\n1\t490\t520\n")
    assert sites_per_locus(vcf, loci=bed, exclude=exclude, locus_length=None) == [0, 4, 5]
    summary = coalfit.stat("fdss", vcf, loci=bed, exclude=exclude, quiet=True)
    assert summary.design.lengths == (150, 10, 5)
    assert summary.tally["listed loci with no callable base"] == 1


def test_a_sequence_length_serves_only_if_it_covers_the_contigs(vcf, tmp_path):
    assert len(sites_per_locus(vcf, sequence_length=1000)) == 10
    with pytest.raises(CoalfitError, match="need to know which"):
        sites_per_locus(vcf, sequence_length=600)
    bare = write(tmp_path / "bare.vcf", vcf_text(["a"], [("1", 150, "0/1")]))
    assert sites_per_locus(bare, sequence_length=300) == [0, 0, 1]


def test_the_gaps_within_loci_set_the_spread(vcf, tmp_path):
    mask = write(tmp_path / "m.bed", "".join(f"1\t{s}\t{s + 2}\n" for s in range(0, 1000, 3)))
    summary = coalfit.stat("fdss", vcf, callable=mask, locus_length=100, locus_gap=0, quiet=True)
    assert summary.design.spread == 1.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"locus_length": 5000}, "Lower --locus-length"),
        ({"region": "X"}, r"contigs of --region \(x\) are not those"),
        ({"region": "1:2000-3000"}, "No position"),
        ({"haplotypes": 3}, None),
        ({"haplotypes": 6}, "only 4 haplotypes"),
    ],
)
def test_selections_that_misfit(vcf, tmp_path, options, message):
    if message is None:
        vcf = write(tmp_path / "y.vcf", vcf_text(["a", "b"], [("1", 5, "0/0 0/1")], {"1": 100}))
    with pytest.raises(CoalfitError, match=message or "split an unphased individual"):
        sites_per_locus(vcf, assume_callable=True, **options)


@pytest.mark.parametrize("run_length", [1, 3])
def test_linkage_is_the_factor_by_which_alike_neighbours_raise_the_variance(run_length):
    """Loci that come in identical threes are worth a third as many."""
    sites = np.repeat(np.random.default_rng(1).geometric(0.3, 6000 // run_length), run_length)
    offsets = np.r_[0, np.cumsum(sites)]
    loci = Loci(design(2, 6000), offsets, np.zeros(offsets[-1]), np.ones((1, offsets[-1])))
    assert take_loci(loci, 6000).design.linkage == pytest.approx(run_length, rel=0.15)
    assert take_loci(loci, 2000).design.linkage == 1


@pytest.mark.parametrize(("length", "warns"), [(2_100_000, False), (5_000_000, True)])
def test_a_long_empty_stretch_assumed_callable_is_challenged(tmp_path, capsys, length, warns):
    records = [("1", position, "0/1") for position in range(1, 2_000_000, 1000)]
    path = write(tmp_path / "x.vcf", vcf_text(["s"], records, {"1": length}))
    coalfit.stat("fdss", path, assume_callable=True, assume_complete=True, quiet=True)
    assert ("--assume-callable looks wrong: 3,001,000 bases" in capsys.readouterr().err) == warns


def test_a_tree_sequence_gives_its_samples_ages(tmp_path):
    layout = {"haplotypes": "A=4,B=2@3000", "loci": 5, "mutation_rate": 1e-8, "quiet": True}
    coalfit.simulate(TWO_POPULATIONS[0], set="T_split=9000", output=tmp_path / "x.trees", **layout)
    assert str(coalfit.stat("fdss", tmp_path / "x.trees").design.samples) == "A=4,B=2@3000"
