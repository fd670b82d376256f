"""VCFs as users bring them."""

import gzip
import re
import tracemalloc
from collections import Counter

import cyvcf2
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data import Loci
from coalfit.data.convert import convert
from coalfit.data.masking import callable_blocks
from helpers import PUBLIC_DATA, TWO_POPULATIONS, needs_public_data, vcf_text, write

SAMPLES = ["a", "b"]
RECORDS = [("1", 10, "0/1 0/0"), ("1", 30, "1/1 0|1"), ("2", 5, "0/0 0/1")]
CONTIGS = {"1": 100, "2": 100}


def sites(source, **options):
    """Each site's contig, 1-based position and genotypes; the callable bases; and the tally."""
    tally = Counter()
    blocks = list(callable_blocks(coalfit.load_data(source, **options), tally))
    found = [
        (block.contig, position + 1, "".join("01."[allele] for allele in row))
        for block in blocks
        for position, row in zip(block.positions.tolist(), block.genotypes, strict=True)
    ]
    return found, tally["callable bases"], tally


def recoded(source, path, mode):
    reader = cyvcf2.VCF(source)
    writer = cyvcf2.Writer(str(path), reader, mode=mode)
    for record in reader:
        writer.write_record(record)
    writer.close()
    return str(path)


EXPECTED = [("1", 10, "0100"), ("1", 30, "1101"), ("2", 5, "0001")]


@pytest.mark.parametrize(
    "form", ["plain", "crlf", "no final newline", "gzip", "bgzip", "bcf", "split"]
)
def test_every_container_gives_the_same_sites(tmp_path, form):
    text = vcf_text(SAMPLES, RECORDS, CONTIGS)
    source = write(
        tmp_path / "x.vcf",
        {"crlf": text.replace("\n", "\r\n"), "no final newline": text[:-1]}.get(form, text),
    )
    if form == "gzip":
        (source := tmp_path / "X.VCF.GZ").write_bytes(gzip.compress(text.encode()))
    elif form in ("bgzip", "bcf"):
        name, mode = {"bgzip": ("x.vcf.bgz", "wz"), "bcf": ("x.bcf", "wb")}[form]
        source = recoded(source, tmp_path / name, mode)
    elif form == "split":
        swapped = vcf_text(["b", "a "], [("2", 5, "0/1 0/0")], CONTIGS)
        first = vcf_text(SAMPLES, RECORDS[:2], CONTIGS)
        source = [write(tmp_path / "1.vcf", first), write(tmp_path / "2.vcf", swapped)]
    assert sites(source, assume_callable=True)[:2] == (EXPECTED, 200)


def test_only_single_base_changes_among_the_samples_count(tmp_path):
    records = [
        ("1", 1, "0/1 0/0", {"ref": "a", "alt": "g"}),
        ("1", 2, "0/1 0/0", {"alt": "AT"}),
        ("1", 3, "0/1 0/2", {"alt": "G,T"}),
        ("1", 4, "0/2 0/0", {"alt": "G,T"}),
        ("1", 5, "1/2 2/2", {"alt": "G,T"}),
        ("1", 6, "0/1 0/2", {"alt": "G,*"}),
        ("1", 7, "0/1 0/0", {"filter": "low"}),
        ("1", 8, "0/1 0/0", {"ref": "ATT", "alt": "GTT,A"}),
        ("1", 20, "0/1 0/0", {"ref": "ACT", "alt": "GCA"}),
        ("1", 21, "0/0 0/1"),
        ("1", 30, "0/1 0/0"),
        ("1", 30, "0/1 0/0"),
        ("1", 31, "0/1 0/0"),
        ("1", 31, "0/0 0/1", {"alt": "T"}),
        ("1", 32, "0/0 0/1", {"alt": "<DEL>"}),
        ("1", 32, "1/1 0/0"),
        ("1", 40, "./1 ."),
        ("1", 41, "1 0/1"),
        ("1", 42, "0/1 0/0/1/1"),
    ]
    found, _, tally = sites(
        write(tmp_path / "x.vcf", vcf_text(SAMPLES, records)), assume_callable=True
    )
    assert {position: calls for _, position, calls in found} == {
        1: "0100", 4: "0100", 5: "0111", 6: "010.", 8: "0100", 20: "0100", 21: "0001", 22: "0100",
        30: "0100", 32: "1100", 40: ".1..", 41: "..01", 42: "01..",
    }  # fmt: skip
    assert tally["sites with more than two alleles"] == 2
    assert tally["records of indels and other variants that are not SNPs"] == 2
    assert tally["records that failed a filter"] == 1
    assert tally["calls of an unexpected ploidy, taken as missing"] == 2


def test_haploids_and_tetraploids_are_counted_by_haplotype(tmp_path):
    records = [("1", 1, "1 0/1/1/1"), ("1", 2, "0 0/0/0/1")]
    path = write(tmp_path / "x.vcf", vcf_text(SAMPLES, records))
    assert sites(path, assume_callable=True)[0] == [("1", 1, "10111"), ("1", 2, "00001")]


def all_sites_vcf(path, skip=(), **special):
    records = [
        ("1", p, *special.get(f"p{p}", ("0/0 0/0", {"alt": "."})))
        for p in range(1, 101)
        if p not in skip
    ]
    return write(path, vcf_text(SAMPLES, records, {"1": 5000}))


def test_an_all_sites_vcf_says_what_is_callable(tmp_path):
    path = all_sites_vcf(
        tmp_path / "x.vcf",
        skip=range(50, 60),
        p3=("0/1 0/0",),
        p4=("./. ./.", {"alt": "."}),
        p5=("0/0 0/0", {"alt": ".", "filter": "low"}),
        p6=("./. 0/0", {"alt": "<NON_REF>"}),
        p100=("0/0 0/0", {"alt": "<NON_REF>", "info": "END=199"}),
    )
    assert sites(path)[:2] == ([("1", 3, "0100"), ("1", 6, "..00")], 187)
    assert sites(path, assume_callable=True)[1] == 187
    assert sites(path, callable=write(tmp_path / "m.bed", "1\t40\t70\n"))[1] == 20


def test_files_of_both_kinds_are_refused(tmp_path):
    whole = vcf_text(SAMPLES, [("1", p, "0/0 0/0", {"alt": "."}) for p in range(1, 2500)])
    sparse = vcf_text(SAMPLES, [("2", 100 * p, "0/1 0/0") for p in range(1, 300)])
    with pytest.raises(CoalfitError, match=r"2\.vcf line .* variable sites only"):
        sites([write(tmp_path / "1.vcf", whole), write(tmp_path / "2.vcf", sparse)])


@pytest.mark.parametrize("step", [1, 50])
def test_variable_sites_alone_need_a_word_on_what_was_callable(tmp_path, step):
    path = write(
        tmp_path / "x.vcf", vcf_text(SAMPLES, [("1", step * p, "0/1 0/0") for p in range(1, 50)])
    )
    with pytest.raises(CoalfitError, match=r"--callable.*--assume-callable"):
        sites(path)


def test_a_contig_with_no_records_is_not_callable(tmp_path):
    path = write(tmp_path / "x.vcf", vcf_text(SAMPLES, RECORDS[:2], CONTIGS))
    mask = write(tmp_path / "m.bed", "1\t0\t50\n2\t0\t50\n")
    assert sites(path, assume_callable=True)[1] == 100
    _, bases, tally = sites(path, callable=mask)
    assert (bases, tally["contigs left out for having no records"]) == (50, 1)


def test_listed_fragments_with_no_records_are_invariant(tmp_path):
    path = write(
        tmp_path / "x.vcf", vcf_text(SAMPLES, [(f"rad{i}", 7, "0/1 0/0") for i in range(30)])
    )
    bed = write(tmp_path / "loci.bed", "".join(f"rad{i}\t0\t{90 + i}\n" for i in range(50)))
    summary = coalfit.stat("fdss", path, loci=bed, quiet=True)
    assert summary.values[0, 0, :2].tolist() == [20, 30]
    assert sorted(summary.design.lengths) == list(range(90, 140))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-9], r"x\.vcf line 11: .*truncated"),
        (lambda text: text.replace("\t30\t", "\t3\t"), r"x\.vcf line 10: .*out of order"),
        (lambda text: text + text.splitlines()[8] + "\n", r"x\.vcf line 12: .*came earlier"),
        (lambda text: text.replace("0|1", "0|3"), "1:30 names an allele"),
        (lambda text: text.replace("\tb\n", "\ta\n"), "no sample's name twice"),
        (lambda text: text.partition("\n1\t")[0] + "\n", "has no records"),
        (lambda text: "", "does not start like a VCF"),
        (lambda text: text.replace("\t", " "), "does not start like a VCF"),
    ],
)
def test_faults_are_named_with_their_place(tmp_path, change, message):
    path = write(tmp_path / "x.vcf", change(vcf_text(SAMPLES, RECORDS, CONTIGS)))
    with pytest.raises(CoalfitError, match=message):
        sites(path, assume_callable=True)


def long_vcf(path, count):
    rng = np.random.default_rng(1)
    calls = rng.choice(["0/0 0/1", "0/1 1/1", "1/1 0/0"], count)
    return write(
        path,
        vcf_text(SAMPLES, [("1", 1 + 100 * i, c) for i, c in enumerate(calls)], {"1": 100 * count}),
    )


@pytest.mark.parametrize("form", ["gzip", "bgzip", "bgzip at a block's end", "bcf"])
def test_a_truncated_compressed_file_is_refused(tmp_path, form):
    plain = long_vcf(tmp_path / "x.vcf", 30_000)
    path = tmp_path / ("x.bcf" if form == "bcf" else "x.vcf.gz")
    if form == "gzip":
        path.write_bytes(gzip.compress((tmp_path / "x.vcf").read_bytes()))
    else:
        recoded(plain, path, "wb" if form == "bcf" else "wz")
    path.write_bytes(path.read_bytes()[: -28 if "end" in form else -5000])
    with pytest.raises(CoalfitError, match="truncated"):
        sites(path, assume_callable=True)


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        path = long_vcf(tmp_path / "x.vcf", count)
        data = coalfit.load_data(path, assume_callable=True, assume_complete=True, locus_gap=10**6)
        tracemalloc.start()
        convert(data, (Loci,))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(100)  # The first pass imports modules.
    assert peak(200_000) < 1.1 * peak(70_000)


@pytest.mark.parametrize("name", ["x.vcf", "x.vcf.gz", "x.bcf", "x.trees"])
def test_a_simulated_file_holds_the_simulated_data(tmp_path, name):
    settings = {
        "haplotypes": "A=4,B=3",
        "loci": 150,
        "mutation_rate": 3e-8,
        "recombination_rate": 1e-8,
    }
    model = coalfit.load_model(TWO_POPULATIONS[1])
    simulated = coalfit.simulate(model, output=tmp_path / name, seed=1, quiet=True, **settings)
    reading = (
        {} if name == "x.trees" else {"popmap": tmp_path / "x.popmap.tsv", "assume_callable": True}
    )
    from_file = coalfit.stat("fdss", tmp_path / name, quiet=True, **reading)
    in_memory = coalfit.stat("fdss", simulated.data, quiet=True)
    assert from_file.design == simulated.design
    assert 0 < from_file.values[0, 0, 0] < 150
    np.testing.assert_array_equal(from_file.values, in_memory.values)


@needs_public_data
@pytest.mark.parametrize(("population", "expected"), [("PEL", 0.938e-3), ("TSI", 0.925e-3)])
def test_heterozygosity_of_two_real_genomes(population, expected):
    folder = PUBLIC_DATA / "chr21-two-genomes"
    options = {"popmap": folder / "pops.tsv", "callable": folder / "chr21.pilot_mask.bed"}
    summary = coalfit.stat(
        "fdss", folder / "chr21.vcf.gz", haplotypes={population: 2}, locus_gap=0,
        max_locus_span=10**8, cap=500, quiet=True, **options,
    )  # fmt: skip
    heterozygosity = summary.values[0, 0] @ np.arange(501) / sum(summary.design.lengths)
    assert heterozygosity == pytest.approx(expected, abs=0.002e-3)


@needs_public_data
def test_a_real_all_sites_vcf_of_mixed_ploidy():
    variants = coalfit.load_data(PUBLIC_DATA / "lyrata-all-sites" / "data.vcf.gz")
    assert variants.source.states_callable
    assert set(variants.source.ploidies.values()) == {2, 4}
    assert variants.source.ploidies["PU_1mix-2_4n"] == 4
    assert 700 < sites(PUBLIC_DATA / "lyrata-all-sites" / "data.vcf.gz")[1] <= 941


def test_blank_lines_and_a_lower_case_pass_change_nothing(tmp_path):
    records = [(*record, {"filter": "pass"}) for record in RECORDS]
    text = re.sub(r"(?m)^1\t30", "\n \r\n\n1\t30", vcf_text(SAMPLES, records, CONTIGS)) + "\n\n"
    assert sites(write(tmp_path / "x.vcf", text), assume_callable=True)[0] == EXPECTED
    line = text[: text.index("2\t5")].count("\n") + 1
    with pytest.raises(CoalfitError, match=f"line {line}: cannot read"):
        sites(write(tmp_path / "x.vcf", text.replace("0/0\t0/1", "0/0")), assume_callable=True)


def test_a_plain_file_cut_in_its_last_line_is_refused_or_doubted(tmp_path, capsys):
    text, options = (
        vcf_text(SAMPLES, RECORDS, CONTIGS),
        {"assume_callable": True, "locus_length": 50},
    )
    with pytest.raises(CoalfitError, match="truncated"):
        coalfit.stat("fdss", write(tmp_path / "x.vcf", text[:-3]), **options)
    coalfit.stat("fdss", write(tmp_path / "x.vcf", text[:-1]), **options)
    assert "last line has no line end" in capsys.readouterr().err


def test_contigs_can_be_excluded_by_name_and_a_region_must_exist(tmp_path):
    path = write(tmp_path / "x.vcf", vcf_text(SAMPLES, RECORDS, CONTIGS))
    names = write(tmp_path / "skip.txt", "chr2\nchrX\n1:1-20\n")
    assert sites(path, assume_callable=True, exclude=names)[:2] == (EXPECTED[1:2], 80)
    with pytest.raises(CoalfitError, match="no row of a contig"):
        sites(path, callable=names)
    with pytest.raises(CoalfitError, match='no contig "3"'):
        sites(path, assume_callable=True, region=["1", "3"])


def test_a_listed_locus_is_cut_at_its_contigs_end(tmp_path):
    path = write(tmp_path / "x.vcf", vcf_text(SAMPLES, RECORDS, CONTIGS))
    loci = convert(
        coalfit.load_data(path, loci=write(tmp_path / "l.bed", "1 0 101\n2 0 50\n")), (Loci,)
    )
    assert (loci.design.lengths, loci.offsets.tolist()) == ((100, 50), [0, 2, 3])
