"""The spectrum of genomes, against counts made site by site, and its files."""

import itertools
import json
import math
import re
from pathlib import Path

import moments
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.flags import Selection
from coalfit_sfs.blocks import Tiles, cut_blocks
from coalfit_sfs.stored import StoredSpectrum
from helpers import (
    CONSTANT,
    PUBLIC_DATA,
    design,
    graph,
    needs_public_data,
    simulate,
    vcf_text,
    write,
)

CALLS = np.array(["0/0", "0/1", "1/1", "./."])


def sfs(data, **options):
    """The made-up genotypes here are far from Hardy-Weinberg proportions, and all count."""
    if str(data).endswith(".vcf"):
        options = {"copies": "all", **options}
    return coalfit.stat("sfs", data, quiet=True, **options)


def genomes(tmp_path, dosages, populations, length=100_000, more=lambda site: {}):
    """A VCF with its map. A dosage of 3 is a missing call."""
    names = [f"s{index}" for index in range(len(populations))]
    places = 1 + np.sort(np.random.default_rng(0).choice(length, len(dosages), replace=False))
    records = [("1", places[i], " ".join(CALLS[row]), more(i)) for i, row in enumerate(dosages)]
    lines = "".join(f"{name} {own}\n" for name, own in zip(names, populations, strict=True))
    return {
        "data": write(tmp_path / "x.vcf", vcf_text(names, records, {"1": length})),
        "popmap": write(tmp_path / "map", lines),
        "assume_callable": True,
    }


def by_hand(dosages, populations, sizes):
    """Every way of drawing the sizes, at each site with enough calls."""
    spectrum = np.zeros([size + 1 for size in sizes.values()])
    for row in dosages:
        own = [row[(np.array(populations) == name) & (row < 3)] for name in sizes]
        if all(2 * len(calls) >= size for calls, size in zip(own, sizes.values(), strict=True)):
            for cell in np.ndindex(spectrum.shape):
                spectrum[cell] += math.prod(
                    math.comb(calls.sum(), k)
                    * math.comb(2 * len(calls) - calls.sum(), n - k)
                    / math.comb(2 * len(calls), n)
                    for calls, n, k in zip(own, sizes.values(), cell, strict=True)
                )
    return spectrum


@pytest.fixture
def dosages():
    return np.random.default_rng(1).choice(4, (300, 8), p=[0.55, 0.2, 0.1, 0.15])


POPULATIONS = list("AAABBBCC")


def test_projection_averages_over_every_draw(tmp_path, dosages):
    data, sizes = genomes(tmp_path, dosages, POPULATIONS), {"A": 4, "B": 3, "C": 2}
    summary, expected = (
        sfs(**data, haplotypes=sizes, ancestral="ref"),
        by_hand(dosages, POPULATIONS, sizes),
    )
    np.testing.assert_allclose(summary.values.ravel()[1:-1], expected.ravel()[1:-1])
    np.testing.assert_allclose(summary.blocks.sum(axis=0), summary.values.ravel())
    assert re.search(r"A .*4: 9\d% \(used\)", str(summary))

    pairs = sfs(**data, haplotypes=sizes, ancestral="ref", pairwise=True).values
    for own, names in zip(pairs, itertools.combinations(sizes, 2), strict=True):
        alone = by_hand(dosages, POPULATIONS, {name: sizes[name] for name in names})
        cut = own[: alone.shape[0], : alone.shape[1]]
        np.testing.assert_allclose(cut.ravel()[1:-1], alone.ravel()[1:-1])


@pytest.mark.parametrize("whole_loci", [False, True])
def test_the_length_shrinks_with_the_sites_that_missing_calls_take(tmp_path, whole_loci):
    """Diversity must not change. Keeping the full length would lower it by a tenth or more."""
    history = graph("""demes:
      - {name: root, epochs: [{start_size: 5000, end_time: 30000}]}
      - {name: A, ancestors: [root], epochs: [{start_size: 10000}]}
      - {name: B, ancestors: [root], epochs: [{start_size: 10000}]}""")
    layout = design("A=2,B=2", 8000)
    layout = type(layout)([s for s in layout.samples for _ in range(4)], layout.lengths)
    loci, rng = simulate(history, layout), np.random.default_rng(1)
    full, locus = loci.counts.T, np.repeat(np.arange(8000), np.diff(loci.offsets))
    lost = (rng.random((8000, 8)) < 0.3)[locus] if whole_loci else rng.random(full.shape) < 0.3
    listed = ((full > 0) & ~lost).any(axis=1)
    shares = []
    for own in (full, np.where(lost, 3, full)[listed]):
        data = genomes(tmp_path, own, "AAAABBBB", 8_000_000)
        values = sfs(**data, haplotypes="A=6,B=6").values
        shares.append(1 - values[0, 0] / values.sum())
    assert values.sum() == pytest.approx(8e6 * 0.6517**2, rel=0.05)
    assert shares[1] == pytest.approx(shares[0], rel=0.04)


def test_the_default_sizes_are_all_haplotypes_or_else_keep_most_sites(tmp_path):
    dosages = np.random.default_rng(1).choice(3, (500, 20), p=[0.8, 0.15, 0.05])
    complete = sfs(**genomes(tmp_path, dosages, "A" * 12 + "B" * 8))
    assert (str(complete.design.samples), complete.notes) == ("A=24,B=16", [])
    dosages[np.random.default_rng(2).random(dosages.shape) < 0.2] = 3
    summary = sfs(**genomes(tmp_path, dosages, "A" * 12 + "B" * 8))
    assert 12 <= summary.design.haplotypes[0] <= 18
    assert 400 < summary.tally["sites kept"] < 500


def test_an_all_sites_file_counts_its_bases_exactly(tmp_path):
    dosages = np.random.default_rng(1).choice(4, (3000, 3), p=[0.77, 0.02, 0.01, 0.2])
    varies = ((dosages > 0) & (dosages < 3)).any(axis=1)
    data = genomes(tmp_path, dosages, "AAA", 3000, lambda i: {"alt": "G" if varies[i] else "."})
    summary = sfs(data["data"], haplotypes=4, ancestral="ref")
    expected = by_hand(dosages, list("AAA"), {"A": 4})
    np.testing.assert_allclose(summary.values, [expected[0] + expected[4], *expected[1:4], 0])


def test_ancestral_alleles_come_from_the_tag_and_never_from_ref_unasked(tmp_path):
    dosages = np.array([[1, 0]] * 10)
    untagged = genomes(tmp_path, dosages, "AA", 1000)
    assert sfs(**untagged).settings["folded"]
    with pytest.raises(CoalfitError, match="no usable AA tag"):
        sfs(**untagged, folded=False)
    assert sfs(**untagged, ancestral="ref").values.tolist() == [990, 10, 0, 0, 0]

    tags = ["A", "a", "A|||", "A", "A", "G", "g", "G", "T", "."]
    tagged = genomes(tmp_path, dosages, "AA", 1000, lambda i: {"info": f"AA={tags[i]}"})
    assert sfs(**tagged).values.tolist() == [792, 5, 0, 3, 0]
    assert sfs(**tagged, folded=True).values.tolist() == [990, 10, 0, 0, 0]


def test_long_and_multiple_alleles_are_polarised_base_by_base(tmp_path):
    records = [
        ("1", 1, "1/1 1/2", {"alt": "C,T", "info": "AA=T"}),
        ("1", 5, "0/0 0/1", {"ref": "AC", "alt": "GT", "info": "AA=AT"}),
    ]
    path = write(tmp_path / "x.vcf", vcf_text(["a", "b"], records))
    assert sfs(path, sequence_length=50).values.tolist() == [47, 1, 0, 2, 0]


def test_only_a_spectrum_without_monomorphic_bases_needs_no_length(tmp_path, dosages):
    path = genomes(tmp_path, dosages % 3, POPULATIONS)["data"]
    with pytest.raises(CoalfitError, match="--callable"):
        sfs(path)
    assert sfs(path, monomorphic=False).values[0] == 0
    assert sfs(path, sequence_length=50_000).values.sum() == pytest.approx(50_000)


@pytest.mark.parametrize("folded", [True, False])
def test_ten_populations_are_listed_sparsely(tmp_path, folded):
    dosages = np.random.default_rng(1).choice(3, (400, 30), p=[0.4, 0.3, 0.3])
    data = genomes(tmp_path, dosages, [f"P{index // 3}" for index in range(30)])
    data |= {"folded": folded, "ancestral": "ref"}
    summary = sfs(**data, output=tmp_path / "s.json")
    assert summary.values.sum() == 100_000
    assert len(summary.cells) < 801
    assert json.loads((tmp_path / "s.json").read_text())["cells"][0] == [0] * 10
    direct, later = sfs(**data, pairwise=True), sfs(tmp_path / "s.json", pairwise=True)
    np.testing.assert_allclose(later.values, direct.values)
    np.testing.assert_allclose(later.blocks.toarray(), direct.blocks.toarray())


def test_blocks_are_cut_between_contigs_where_they_can_be():
    tiles = Tiles.of_contigs(np.array([9500, 10_500, 40_000]), 60_000)
    assert cut_blocks(tiles, 6).tolist() == [0, 10, 21, 31, 41, 51]


@pytest.mark.parametrize("folded", [True, False])
def test_moments_reads_what_is_written_and_the_reverse(tmp_path, dosages, folded):
    data = genomes(tmp_path, dosages % 3, POPULATIONS)
    options = {"haplotypes": "B=6,A=4", "folded": folded, "ancestral": "ref"}
    ours = sfs(**data, **options, output=tmp_path / "x.fs")
    theirs = moments.Spectrum.from_file(str(tmp_path / "x.fs"))
    assert (theirs.pop_ids, theirs.folded) == (["B", "A"], folded)
    assert theirs.S() == pytest.approx(ours.values.sum() - ours.values[0, 0])
    np.testing.assert_allclose(sfs(tmp_path / "x.fs").values, ours.values)

    theirs.to_file(str(tmp_path / "y.fs"))
    smaller = sfs(tmp_path / "y.fs", haplotypes="A=3,B=2", sequence_length=100_000)
    projected = theirs.project([2, 3]).filled(0).T
    np.testing.assert_allclose(smaller.values.ravel()[1:], projected.ravel()[1:])
    assert smaller.values.sum() == pytest.approx(100_000)


@pytest.mark.parametrize(
    "text",
    [
        '5 unfolded "A"\n900 50 30 20 0\n0 0 0 0 1\n',
        '\ufeff# a note\r\n\r\n5\tUnfolded\t"A"\r\n900\t50\t30\t20\t0\t\r\n',
        "My spectrum,,,,\n5,,,,\n899,50,30,20,1\n",
        "5\n900\n50\n3e1\n20.0\n0\n",
    ],
)
def test_dadi_files_in_many_forms_agree(tmp_path, text):
    summary = sfs(write(tmp_path / "x.fs", text), haplotypes="A=4")
    assert summary.values.tolist() == [900, 50, 30, 20, 0]


@pytest.mark.parametrize(
    "text", ["5\nnan 50 30 20 0", "5\n9000 50 30 20 0\n1 0 0 0 1", "5\n7 50 30 20 0"]
)
def test_a_masked_or_tiny_first_cell_is_not_the_monomorphic_count(tmp_path, text):
    path = write(tmp_path / "x.fs", text)
    assert not sfs(path).settings["monomorphic"]
    assert sfs(path, sequence_length=1000).values[0] == 900


def test_angsd_lines_are_blocks_with_the_first_population_slowest(tmp_path):
    path = write(tmp_path / "x.sfs", "100.5 1 2 3 4 0.5 \n200 1 0 0 2 0\n")
    summary = sfs(path, haplotypes="A=1,B=2")
    assert summary.values.tolist() == [[301, 2, 2], [3, 6, 0]]
    assert summary.blocks.toarray()[1].tolist() == [200, 1, 0, 0, 2, 0]
    assert sfs(write(tmp_path / "y.sfs", "900 7 5 0 0"), haplotypes=4).settings["folded"]


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("x.fs", "3 3\n1 2 3 4\n", {}, r"x\.fs line 1: this shape needs 9 values"),
        ("x.fs", "3\n1 two 3\n", {}, r"x\.fs line 2: .*two"),
        ("x.fs", "3\n1 -2 3\n", {}, "line 2: a count is negative"),
        ("x.fs", "9999 9999\n1\n", {}, "line 1: the shape"),
        ("x.fs", "", {}, "holds no spectrum"),
        ("x.fs", "3\n5 0 0\n", {}, "no variable sites"),
        ("x.fs", "2 3\n99 1 1 1 1 0\n", {"haplotypes": "A=2,B=1"}, "Check the order"),
        ("x.fs", "3\n990 10 0\n", {"sequence_length": 5000}, "disagrees"),
        ("x.fs", "4 folded\n990 10 0 0\n", {"folded": False}, "already folded"),
        ("x.fs", "3\n990 10 0\n", {"region": "1"}, "already a spectrum"),
        ("x.sfs", "90 5 3 2 0\n", {}, "Give --haplotypes"),
        ("x.sfs", "90 5 3 2 0\n", {"haplotypes": 2}, "line 1: .* imply 3 counts"),
    ],
)
def test_faulty_spectra(tmp_path, name, text, options, message):
    with pytest.raises(CoalfitError, match=message):
        sfs(write(tmp_path / name, text), **options)


def test_a_stored_summary_can_be_added_to_cut_down_and_given_its_length(tmp_path, dosages):
    data = genomes(tmp_path, dosages % 3, POPULATIONS) | {"ancestral": "ref"}
    paths = [tmp_path / name for name in ("left.json", "right.json", "pairs.json", "snps.json")]
    for path, region in zip(paths, ("1:1-50000", "1:50001-100000"), strict=False):
        sfs(**data, region=region, output=path)
    sfs(**data, pairwise=True, output=paths[2])
    sfs(**data, monomorphic=False, output=paths[3])
    wanted = sfs(**data, haplotypes="C=3,A=4").values
    for source, more in ((paths[:2], {}), (paths[2], {}), (paths[3], {"sequence_length": 100_000})):
        np.testing.assert_allclose(sfs(source, haplotypes="C=3,A=4", **more).values, wanted)
    with pytest.raises(CoalfitError, match="named twice"):
        sfs([paths[0], paths[0]])


def test_a_large_stored_spectrum_is_projected_site_by_site():
    counts = np.zeros((1, 71, 71, 71))
    counts[0, 1, 0, 0] = counts[0, 0, 1, 0] = 7000
    whole = StoredSpectrum(source="x", blocks=counts + (counts[:, ::-1, ::-1, ::-1] > 0))
    values = whole.summary(Selection(haplotypes="A=60,B=60,C=60")).values
    assert [values[1, 0, 0], values[0, 1, 0]] == pytest.approx([6000, 6000], rel=0.02)


def test_blocks_lie_where_the_records_are_if_nothing_says_what_was_callable(tmp_path, dosages):
    data = genomes(tmp_path, dosages % 3, POPULATIONS, 300_000)
    path = write(
        tmp_path / "y.vcf", Path(data["data"]).read_text().replace("=300000", "=250000000")
    )
    for options in ({"sequence_length": 300_000}, {"monomorphic": False}):
        sites = sfs(path, **options).blocks.toarray()[:, 1:].sum(axis=1)
        assert 10 <= sites.min() <= sites.max() <= 20


def test_ages_and_masks_survive_a_dadi_file(tmp_path):
    path = write(tmp_path / "x.fs", '5 unfolded "A"\n0 400 200 130 0\n1 0 0 1 1')
    sfs(path, haplotypes="A=4@1500", folded=True, output=tmp_path / "y.fs")
    again = sfs(tmp_path / "y.fs")
    assert (str(again.design.samples), again.settings["masked"]) == ("A=4@1500", [[1]])


def test_angsd_files_as_a_matrix_with_a_header_or_for_each_pair(tmp_path):
    for text in ("90 1 2\n3 4 0\n", "90\n1\n2\n3\n4\n0\n", "0,1,2,3,4,5\n90,1,2,3,4,0\n"):
        assert sfs(write(tmp_path / "x.sfs", text), haplotypes="A=1,B=2").values.tolist() == [
            [90, 1, 2],
            [3, 4, 0],
        ]
    texts = {"ab": "90 1 2 3 4 0", "ac": "95 2 3 0", "bc": "80 1 2 3 4 0"}
    paths = [write(tmp_path / f"{name}.2dsfs", text) for name, text in texts.items()]
    pairs = sfs(paths, haplotypes="A=1,B=2,C=1")
    assert pairs.values[2].tolist() == [[80, 1, 0], [2, 3, 0], [4, 0, 0]]


def test_a_filter_on_rare_alleles_shows_through_a_projection(tmp_path):
    dosages = np.random.default_rng(1).choice(3, (600, 6), p=[0.6, 0.3, 0.1])
    data = genomes(tmp_path, dosages[abs(dosages.sum(axis=1) - 6) < 5], "A" * 6)
    with pytest.raises(CoalfitError, match="fewer than 2 times"):
        coalfit.infer("sfs", **data, haplotypes=6, model=CONSTANT, mutation_rate=1e-8)


@needs_public_data
def test_real_genomes_give_the_spectrum_that_moments_counts():
    folder = PUBLIC_DATA / "yri-ceu"
    sites = moments.Misc.make_data_dict_vcf(str(folder / "data.vcf.gz"), str(folder / "popmap.txt"))
    theirs = moments.Spectrum.from_data_dict(sites, ["YRI", "CEU"], [20, 16])
    ours = sfs(
        folder / "data.vcf.gz", popmap=folder / "popmap.txt", haplotypes="YRI=20,CEU=16",
        monomorphic=False,
    )  # fmt: skip
    np.testing.assert_allclose(ours.values, theirs.filled(0), rtol=0.002, atol=0.01)
