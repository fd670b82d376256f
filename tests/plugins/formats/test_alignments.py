"""One data set in every layout, as the programs write them and as users then save them."""

import gzip

import pytest

import coalfit
from coalfit import CoalfitError
from helpers import write

# The haplotypes of a and b. Only a has the third locus.
LOCI = [
    {"a": ("ACGTACGTNA", "ACGTACGCNA"), "b": ("ACGTAC-TNA", "GCGTAC-TNA")},
    {"a": ("TTTTAA", "TTTTAG"), "b": ("CTTTAC", "CTTTAC")},
    {"a": ("GGGG", "GGAG")},
]
# Both are called, with two alleles at most, at 8 bases of the first and 5 of the second.
SPECTRUM = [[10, 1, 0.5], [1, 0, 0], [0.5, 0, 0]]
CODES = {"AG": "R", "CT": "Y"}


def consensus(pair):
    return "".join(CODES.get("".join(sorted(bases)), bases[0]) for bases in zip(*pair, strict=True))


def ipyrad(rows, end="|{}|"):
    return "".join(
        "".join(f"{name:10}{text}\n" for name, text in rows(locus))
        + f"//     - * {end.format(n)}\n"
        for n, locus in enumerate(LOCI)
    )


def unphased(locus):
    return [(name, consensus(pair)) for name, pair in locus.items()]


def phased(pattern):
    return lambda locus: [
        (pattern.format(name, copy), pair[copy]) for name, pair in locus.items() for copy in (0, 1)
    ]


def phylip(rows):
    return "".join(
        f" {len(own)}  {len(own[0][1])} \n\n"
        + "".join(f"{name}  {text[:2]} {text[2:3]}\n     {text[3:]}\n" for name, text in own)
        for own in map(rows, LOCI)
    )


def stacks(place="", once=False):
    return "# Stacks version 2.66\n" + "".join(
        f">CLocus_{n}_Sample_{ord(name)}_Locus_{n}_Allele_{copy} [{name}{place}]\n{text}\n"
        for n, locus in enumerate(LOCI)
        for name, pair in locus.items()
        for copy, text in enumerate(dict.fromkeys(pair) if once else pair)
    )


def with_reference(locus):
    return [("reference", "A" * len(locus["a"][0])), *unphased(locus)]


FILES = {
    "x.loci": ipyrad(unphased),
    "mapped.loci": ipyrad(with_reference, "|{}:chr1:100-110|"),
    "saved.LOCI": "\ufeff" + ipyrad(unphased).lower().replace("\n", "\r\n\r\n"),
    "x.alleles.loci": ipyrad(phased("{}_{}")),
    "bpp.txt": phylip(lambda locus: [(f"^{name}", text) for name, text in unphased(locus)]),
    "tags.phy": phylip(phased("{1}^{0}")),
    "populations.samples.fa": stacks("; chr1, 1104705, +"),
    "batch_1.fa": stacks(once=True),
}


def spectrum(path, tmp_path):
    popmap = write(tmp_path / "Imap", "a\t   A\nb   B\n")
    return coalfit.stat(
        "sfs", path, popmap=popmap, haplotypes="A=2,B=2", quiet=True
    ).values.tolist()


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_spectrum(tmp_path, name):
    assert spectrum(write(tmp_path / name, FILES[name]), tmp_path) == SPECTRUM


@pytest.mark.parametrize("rows", [unphased, phased("{}.{} some remark")])
def test_so_does_a_fasta_file_for_each_locus(tmp_path, rows):
    (folder := tmp_path / "loci").mkdir()
    for number, locus in enumerate(LOCI):
        text = "".join(f">{name}\n{own[:3]}\n{own[3:]}\n" for name, own in rows(locus))
        (folder / f"uce-{number}.fasta.gz").write_bytes(gzip.compress(text.encode()))
    assert spectrum(folder, tmp_path) == spectrum(sorted(folder.iterdir()), tmp_path) == SPECTRUM


def test_each_alignment_is_one_locus_of_its_own_length(tmp_path):
    path = write(tmp_path / "x.loci", FILES["x.loci"])
    summary = coalfit.stat("fdss", path, haplotypes=2, cap=3, quiet=True)
    assert summary.design.lengths == (9, 5, 4)
    assert summary.values.tolist() == [[[1, 2, 0, 0]]]


def test_sequences_with_no_ambiguity_codes_are_haploid(tmp_path):
    path = write(tmp_path / "x.phy", phylip(phased("{}{}")))
    assert coalfit.load_data(path).source.ploidies == {"a0": 1, "a1": 1, "b0": 1, "b1": 1}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.loci", FILES["x.loci"].rpartition("//")[0], "truncated"),
        ("x.loci", FILES["x.loci"].replace("GGRG", "GGEG"), 'line 7: "E" is not a base'),
        ("x.loci", FILES["x.loci"].replace("TTTTAR", "TTTAR"), "line 5: this sequence has 6"),
        ("x.phy", "2 8\na ACGT\nb ACGT\n\nACGT\nACGT\n", "line 2: .* not interleaved"),
        ("x.phy", "2 4\na ACGT\nb ACGA\n", "one alignment"),
        ("x.snps.phy", f"2 99\na {'A' * 99}\nb {'C' * 99}\n", "SNPs alone"),
        ("x.fa", "ACGT\n", "line 1: a FASTA file starts with >"),
        ("x.fa", stacks() + stacks(), 'the locus "0" came earlier'),
    ],
)
def test_faults_are_named(tmp_path, name, text, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.stat("sfs", write(tmp_path / name, text))
