"""Population maps and BED files, as people and spreadsheets save them."""

import gzip

import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data.bed import read_loci, read_mask
from helpers import vcf_text, write


@pytest.fixture
def vcf(tmp_path):
    return write(
        tmp_path / "data.vcf", vcf_text(["NA12890", "NA2", "x3"], [("1", 5, "0/1 0/0 0/0")])
    )


@pytest.mark.parametrize(
    "text",
    [
        "NA2\tB\nNA12890\tA\nx3\tB\n",
        "NA2   B\r\n\r\nNA12890 A \r\nx3 B",
        "NA2 B\rNA12890 A\rx3 B\r",
        '\ufeff"Sample ID","Population"\n"NA2","B"\n,\n"NA12890","A"\n"x3","B"\n',
        "My samples;;\n;;\nsex;Pop;Individual\nF;B;NA2\nM;A;NA12890\n;B;x3\n",
        "#sample\tpop\n# a note\nna2 \tB\t1\nNA12890\tA\t2\nX3\tB\t3\nNA2\tB\n",
        "V1,V2\nNA2,B # resequenced\nNA12890,A\nx3,B\n",
        "sample species sex\nNA2 B F\nNA12890 A M\nx3 B F\n",
        "id,site\nNA2,B\nNA12890,A\nx3,B\n",
    ],
)
def test_maps_in_many_forms_agree(vcf, tmp_path, text):
    data = coalfit.load_data(vcf, popmap=write(tmp_path / "pops.tsv", text))
    assert list(data.populations.items()) == [("B", ["NA2", "x3"]), ("A", ["NA12890"])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "NA2 B\nNA1290 A\n",
            r'pops\.tsv line 2: sample "NA1290" is not in .*Did you mean "NA12890"',
        ),
        ("NA1290 A\nNA2 B\n", r'line 1: sample "NA1290"'),
        ("NA2 B\nx3\n", "line 2: .*lacks a sample or a population"),
        ("NA2 B\nNA2 A\n", "line 2: .*already in"),
        ("NA2 B\nx3 b\n", "line 2: .*differ only in case"),
        ("B NA2\n", "line 1: the sample comes second"),
        ("\n", "lists no sample"),
    ],
)
def test_faulty_maps(vcf, tmp_path, text, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.load_data(vcf, popmap=write(tmp_path / "pops.tsv", text))


def test_haplotypes_select_and_order_the_populations(vcf, tmp_path):
    popmap = write(tmp_path / "pops.tsv", "NA2 B\nNA12890 A\nx3 C\nelsewhere D\n")
    options = {"popmap": popmap, "skip_absent_samples": True}
    assert list(coalfit.load_data(vcf, haplotypes="c=2,B=2", **options).populations) == ["C", "B"]
    with pytest.raises(CoalfitError, match='no population "D"'):
        coalfit.load_data(vcf, haplotypes="A=2,D=2", **options)


def test_a_file_in_another_encoding_is_named(vcf, tmp_path):
    (tmp_path / "pops.txt").write_text("NA2\tB\n", encoding="utf-16")
    with pytest.raises(CoalfitError, match=r"pops\.txt is not UTF-8"):
        coalfit.load_data(vcf, popmap=tmp_path / "pops.txt")


@pytest.mark.parametrize(
    "text",
    [
        "1\t0\t10\n1\t500\t100000\n",
        "track name=x\n# note\nchr1 500 1e+05 name\n\nCHR1 5 10\nChr1 0 7\n",
        "My mask\r\nchrom,start,end\r\n1,0,10\r\n,,\r\n1,500,100000\r\n1,20,20",
    ],
)
@pytest.mark.parametrize("compressed", [False, True])
def test_masks_in_many_forms_agree(tmp_path, text, compressed):
    path = tmp_path / ("m.bed.gz" if compressed else "m.bed")
    path.write_bytes(gzip.compress(text.encode()) if compressed else text.encode())
    assert read_mask([str(path)])["1"].tolist() == [[0, 10], [500, 100_000]]


@pytest.mark.parametrize(
    "row", ["1\t9\t3", "1\t-1\t3", "1\t5", "1\t1,000\t2,000", "1\t1.5\t3", "1\tx\ty"]
)
def test_faulty_mask_rows(tmp_path, row):
    with pytest.raises(CoalfitError, match=r"m\.bed line 2"):
        read_mask([write(tmp_path / "m.bed", f"1\t0\t1\n{row}\n")])


def test_overlapping_loci_are_refused(tmp_path):
    with pytest.raises(CoalfitError, match=r"line 1: .*overlaps"):
        read_loci(write(tmp_path / "m.bed", "1\t5\t20\n1\t0\t10\n"), None)
