"""Each statistic against tskit, scipy or a direct count, and the ABC-SeS layout."""

import itertools

import numpy as np
import pytest
from scipy import stats

import coalfit
from coalfit import CoalfitError
from coalfit.data import Loci
from coalfit.data.convert import convert
from coalfit_fdss import Fdss
from coalfit_fdss.counting import sites_by_class
from helpers import PUBLIC_DATA, TWO_POPULATIONS, design, needs_public_data, per_locus, write

SETS = [[0, 1, 2, 3], [4, 5], [6, 7, 8]]


@pytest.fixture(scope="module")
def genealogies():
    model = coalfit.load_model("stdpopsim:HomSap/OutOfAfrica_3G09")
    settings = {"haplotypes": "YRI=4,CEU=2,CHB=3", "loci": 200, "locus_length": 3000}
    return coalfit.simulate(model, simulator="msprime", seed=1, quiet=True, **settings).data


def trees(genealogies):
    return [region.samples[0] for region in genealogies.regions]


def spectrum(genealogies, sets):
    options = {"polarised": True, "span_normalise": False}
    return sum(ts.allele_frequency_spectrum(sets, **options) for ts in trees(genealogies))


def test_the_spectrum_is_tskits(genealogies):
    expected = spectrum(genealogies, SETS)
    expected[0, 0, 0] = 200 * 3000 - expected.sum()
    np.testing.assert_allclose(coalfit.stat("sfs", genealogies, folded=False).values, expected)


def test_pairwise_spectra_are_padded_and_folded_alone(genealogies):
    summary = coalfit.stat("sfs", genealogies, pairwise=True, folded=True)
    assert summary.axes["pair"] == ["YRI-CEU", "YRI-CHB", "CEU-CHB"]
    unfolded, folded = spectrum(genealogies, SETS[:2]), summary.values[0]
    assert folded[1, 1] == unfolded[1, 1] + unfolded[3, 1]
    assert folded[3, 0] == folded[1, 2] == (unfolded[3, 0] + unfolded[1, 2]) / 2
    assert not folded[4].any()
    assert not folded[:, 3:].any()
    assert summary.values.sum(axis=(1, 2)).tolist() == [200 * 3000] * 3


def test_differences_are_tskits(genealogies):
    options = {"span_normalise": False}
    within = [[ts.segregating_sites(own, **options) for ts in trees(genealogies)] for own in SETS]
    between = [
        [ts.divergence([a, b], **options) * len(a) * len(b) for ts in trees(genealogies)]
        for a, b in itertools.combinations(SETS, 2)
    ]
    expected = [
        np.bincount(np.rint(row).astype(int).clip(max=60), minlength=61) for row in within + between
    ]
    np.testing.assert_array_equal(coalfit.stat("differences", genealogies, cap=60).values, expected)


def test_moments_are_scipys(genealogies):
    counts = sites_by_class(convert(genealogies, (Loci,)))[0, 0]
    expected = [
        counts.mean(),
        counts.var(),
        stats.skew(counts),
        stats.kurtosis(counts, fisher=False),
    ]
    np.testing.assert_allclose(coalfit.stat("fdss-moments", genealogies).values[0, 0], expected)


def test_a_locus_with_more_sites_than_a_packed_field_holds():
    counts = np.random.default_rng(1).integers(0, 2, (2, 400_000)).astype(np.uint16)
    loci = Loci(design("A=2,B=1", 2), np.array([0, 10, 400_000]), counts[0].astype("u4"), counts)
    found = sites_by_class(loci)[0]
    np.testing.assert_array_equal(found[0], per_locus(loci, counts[0] == 1)[0])
    np.testing.assert_array_equal(found[3], per_locus(loci, (counts[0] == 0) & (counts[1] == 1))[0])
    assert not found[1:3].any()


@pytest.mark.parametrize("rate", [1e-9, 1e-8, 3e-7])
def test_the_default_cap_follows_the_data(rate):
    settings = {"haplotypes": "A=6,B=6", "loci": 3000, "mutation_rate": rate}
    loci = coalfit.simulate(TWO_POPULATIONS[0], seed=2, quiet=True, **settings).data
    summary, most = coalfit.stat("fdss", loci), sites_by_class(loci).max()
    assert summary.values[..., -1].max() <= 3
    assert summary.settings["cap"] <= 2 * most + 10


def test_features_are_zero_where_counts_are_poisson():
    histogram = stats.poisson.pmf(np.arange(60), 4.0) * 1e9
    features = Fdss().features(histogram.reshape(1, 1, 1, -1))[0]
    np.testing.assert_allclose(features, [np.log(4), 2, 0, 0, 0, 0, 0], atol=1e-5)


def test_a_summary_survives_both_files(genealogies, tmp_path):
    summary = coalfit.stat("fdss", genealogies, output=tmp_path / "s.json")
    coalfit.stat("fdss", tmp_path / "s.json", output=tmp_path / "s.tab")
    assert (tmp_path / "s.tab").read_text().split() == [str(v) for v in summary.values.ravel()]
    again = coalfit.load_data(tmp_path / "s.tab", haplotypes="YRI=4,CEU=2,CHB=3", locus_length=3000)
    np.testing.assert_array_equal(again.values, summary.values)
    assert (again.design, again.settings) == (summary.design, summary.settings)
    with pytest.raises(CoalfitError, match="already a summary"):
        coalfit.stat("fdss", tmp_path / "s.json", cap=3)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("1 2 0 3 0 0 3 0 0 2 1 0", {}, "Give --haplotypes"),
        ("1 2 0 3 0 0 3 0 0 2 1", {"haplotypes": "A=2,B=2"}, "do not form 4 histograms"),
        ("1 2 0 3 0 0 3 0 0 2 9 0", {"haplotypes": "A=2,B=2"}, "do not form 4 histograms"),
        ("3 0 0 0 0 0 " * 4, {"haplotypes": "A=2"}, "several populations"),
        ("1 2 0\n1 2 0", {"haplotypes": "A=2"}, "line 2: .*one line"),
        ("1 2.5 0", {"haplotypes": "A=2"}, "line 1: .*whole numbers"),
    ],
)
def test_faulty_tab_files(tmp_path, text, options, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.load_data(write(tmp_path / "s.tab", text), locus_length=100, **options)


@needs_public_data
def test_the_authors_own_tab_file():
    path = PUBLIC_DATA / "abc-fdss" / "Observed.SummaryStatistics.tab"
    summary = coalfit.load_data(path, haplotypes="A=2,B=2", locus_length=1000)
    assert (summary.settings["cap"], summary.design.loci) == (50, 1000)
    assert summary.values[0, :, 0].tolist() == [549, 809, 984, 708]
