"""Data that are not what they seem are refused, and their honest twins are not."""

from pathlib import Path

import numpy as np
import pytest

import coalfit
import rad_cases
from coalfit import CoalfitError
from helpers import CONSTANT, graph, vcf_text, write
from rad_cases import write_popmap, write_vcf

STATED = {"loci": 1200, "locus_length": 100}


def stat(name, path, **options):
    return coalfit.stat(name, path, quiet=True, **options)


def one_a_locus(data):
    data = rad_cases.listed(data)
    return data.sites(np.r_[True, np.diff(data.locus) > 0])


def commoner_than(data, copies=0, frequency=0.0):
    dosages = data.dosages
    called, derived = 2 * (dosages >= 0).sum(axis=1), dosages.clip(0).sum(axis=1)
    return data.sites(
        np.minimum(derived, called - derived) > np.maximum(copies, frequency * called)
    )


@pytest.mark.parametrize(("spacing", "reason"), [(None, "many contigs"), (30_000, "tight groups")])
def test_rad_data_are_not_assumed_callable(rad, tmp_path, spacing, reason):
    path = write_vcf(rad, tmp_path / "x.vcf", spacing)
    for options in ({}, {"assume_complete": True}):
        with pytest.raises(CoalfitError, match=f"reduced-representation data: .*{reason}"):
            stat("sfs", path, assume_callable=True, **options)
    assert stat("sfs", path, sequence_length=120_000).values.sum() == pytest.approx(120_000)


@pytest.mark.parametrize("length", [36_000_000, 30_000_000])
def test_nor_are_they_given_the_length_of_the_genome(rad, tmp_path, length):
    with pytest.raises(CoalfitError, match="counts the bases between them"):
        stat("sfs", write_vcf(rad, tmp_path / "x.vcf", 30_000), sequence_length=length)


@pytest.mark.parametrize("tracts", [False, True], ids=["sparse", "runs of homozygosity"])
def test_a_genome_of_low_diversity_is_not_taken_for_rad_data(tmp_path, tracts):
    rng = np.random.default_rng(1)
    places = rng.integers(1, 30_000_000, 1000)
    if tracts:
        places = np.r_[places, (places[:40, None] + rng.integers(0, 10_000, (40, 60))).ravel()]
    records = [("1", place, "0/1") for place in np.unique(places)]
    path = write(tmp_path / "x.vcf", vcf_text(["s"], records))
    assert stat("sfs", path, assume_callable=True).values[1] == len(records)


@pytest.mark.parametrize(
    ("name", "spacing", "options"),
    [
        ("sfs", None, {"monomorphic": False}),
        ("sfs", 30_000, {"sequence_length": 120_000}),
        ("fdss", 30_000, STATED),
        ("fdss", 30_000, {"loci": "loci.bed"}),
        ("transitions", 30_000, {"callable": "loci.bed"}),
    ],
)
def test_one_snp_a_locus_is_refused(rad, tmp_path, monkeypatch, name, spacing, options):
    monkeypatch.chdir(tmp_path)
    write(Path("loci.bed"), "".join(f"1\t{s}\t{s + 100}\n" for s in range(0, 36_000_000, 30_000)))
    path = write_vcf(one_a_locus(rad), tmp_path / "x.vcf", spacing)
    with pytest.raises(CoalfitError, match="looks thinned"):
        stat(name, path, **options)
    if name != "transitions":
        forced = stat(name, path, assume_complete=True, copies="all", **options)
        assert forced.tally["sites kept"] > 800


def test_an_assemblers_header_shows_thinning_where_no_length_does(rad, tmp_path):
    for data, thinned in ((rad, False), (one_a_locus(rad), True)):
        text = Path(write_vcf(data, tmp_path / "x.vcf", 30_000)).read_text()
        path = write(tmp_path / "x.vcf", text.replace("\n", '\n##source="Stacks v2.6"\n', 1))
        warnings = coalfit.inspect(path).warnings
        assert any("looks thinned" in warning for warning in warnings) == thinned


def test_loci_that_lack_the_invariant_ones_are_refused(rad, tmp_path):
    varies = np.isin(np.arange(rad.loci), rad.locus)
    rows = (f"1\t{start}\t{start + 100}\n" for start in 30_000 * np.flatnonzero(varies))
    bed = write(tmp_path / "x.bed", "".join(rows))
    with pytest.raises(CoalfitError, match="Only 0 loci"):
        stat("fdss", write_vcf(rad, tmp_path / "x.vcf", 30_000), loci=bed)
    kept = rad._replace(present=rad.present & varies[:, None])
    with pytest.raises(CoalfitError, match="Only 0 loci"):
        stat("sfs", rad_cases.write_loci(kept, tmp_path / "x.loci"))


def test_short_loci_are_not_followed_as_a_genome(rad, tmp_path):
    with pytest.raises(CoalfitError, match="1,200 short separate loci"):
        coalfit.infer("smc", rad_cases.write_loci(rad, tmp_path / "x.loci"), mutation_rate=1e-8)


@pytest.mark.parametrize("case", ["mac", "maf with missing loci", "a subset", "samples removed"])
def test_a_frequency_filter_is_refused(rad, tmp_path, case):
    """In all but the first, the samples that are analysed have singletons."""
    options, data = dict(STATED), commoner_than(rad, copies=1)
    if case == "maf with missing loci":
        data = commoner_than(rad_cases.lose_loci(rad, 0.4, 1), frequency=0.05)
    elif case == "a subset":
        options["popmap"] = write(tmp_path / "map", "A0 A\nA1 A\nA2 A\n")
    elif case == "samples removed":
        kept = {"alleles": data.alleles[:, 1:], "present": data.present[:, 1:]}
        data = data._replace(populations=data.populations[1:], **kept)
    path = write_vcf(data, tmp_path / "x.vcf", 30_000)
    with pytest.raises(CoalfitError, match="filtered by allele frequency"):
        coalfit.infer("abc", path, model=CONSTANT, mutation_rate=1e-8, quiet=True, **options)
    with pytest.raises(CoalfitError, match=r"fewer than \d times"):
        coalfit.infer("sfs", path, model=CONSTANT, mutation_rate=1e-8, quiet=True, **options)


def test_a_spectrum_without_its_singletons_still_gives_the_size(tmp_path):
    """Fitted as if complete, it would come out a third too small."""
    history = graph("demes: [{name: A, epochs: [{start_size: 25000}]}]")
    data = commoner_than(rad_cases.simulate(history, {"A": 8}, 3000, 300, 1e-8, 1), copies=1)
    options = {"popmap": write_popmap(data, tmp_path / "map"), "sequence_length": 900_000}
    options |= {"model": CONSTANT, "mutation_rate": 1e-8, "haplotypes": "A=10", "seed": 1}
    path = write_vcf(data, tmp_path / "x.vcf", 30_000)
    result = coalfit.infer("sfs", path, ignore_singletons=True, quiet=True, jobs=1, **options)
    assert result.parameters["N"].estimate == pytest.approx(25_000, rel=0.08)


def test_but_not_if_the_filter_also_hides_the_poorly_called_loci(rad, tmp_path):
    """The length would come out over a tenth too large."""
    data = commoner_than(rad_cases.lose_loci(rad, 0.7, 1), copies=1)
    with pytest.raises(CoalfitError, match="cannot be told"):
        stat("sfs", write_vcf(data, tmp_path / "x.vcf", 30_000), sequence_length=120_000)


def test_inbred_lines_are_not_taken_for_filtered_data(rad, tmp_path):
    lines = rad._replace(alleles=rad.alleles[:, :, [0, 0]])
    assert stat("fdss", write_vcf(lines, tmp_path / "x.vcf", 30_000), **STATED).design.loci == 1200
