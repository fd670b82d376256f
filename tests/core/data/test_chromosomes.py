"""Sex chromosomes and organelles are left out, by name."""

import msprime
import pytest

import coalfit
from coalfit import CoalfitError
from coalfit.data.chromosomes import LeftOut
from coalfit.flags import Selection
from helpers import vcf_text, write

LEFT_OUT = """X chrX Y chrY_KI270740v1_random Z chrW ChrC ChrM MT Mt Pt mitochondrion_genome chrX1
SUPER_Z LGX XL chrX:17 NC_012920.1 Pltd chloroplast"""
KEPT = "1 chr2L XI chrXIV x z1 chrC01 C1 chrUn scaffold_12 NC_000022.11 Mtr1 RAD_1 chrZ12 smitog"


def test_the_usual_names():
    assert [name for name in LEFT_OUT.split() if not LeftOut(Selection(), [])(name)] == []
    assert [name for name in KEPT.split() if LeftOut(Selection(), [])(name)] == []
    for name, beside in (("chrX", "chrXI"), ("groupX", "groupIX"), ("C", "B")):
        assert not LeftOut(Selection(), [beside])(name)


@pytest.fixture
def vcf(tmp_path):
    """The organelle comes first, and has most of the records, all of them haploid."""
    records = [("chrM", place, "0 1") for place in range(1, 60)]
    records += [("chr1", place, "0/1 0/0") for place in range(1, 41)]
    records += [("chrX", place, "0/1 1/1") for place in range(1, 4)]
    contigs = {"chrM": 100, "chr1": 1000, "chrX": 500}
    return write(tmp_path / "a.vcf", vcf_text(["a", "b"], records, contigs))


@pytest.mark.parametrize(
    "length", [{"assume_callable": True}, {"sequence_length": 1600}, {"sequence_length": 1000}]
)
def test_they_go_with_their_bases_and_the_user_is_told(vcf, capsys, length):
    assert coalfit.stat("sfs", vcf, **length).values.tolist() == [960, 40, 0, 0, 0]
    assert "left out: chrM, chrX. --all-contigs keeps them" in capsys.readouterr().err


def test_they_can_be_kept(vcf):
    options = {"assume_callable": True, "quiet": True}
    assert coalfit.stat("sfs", vcf, region="X", **options).values[:2].tolist() == [497, 3]
    everything = coalfit.stat("sfs", vcf, all_contigs=True, **options)
    assert everything.tally["callable bases"] == 1600


def test_an_unlocated_length_loses_their_share_unless_that_is_large(vcf, tmp_path):
    with pytest.raises(CoalfitError, match="61% of the sites"):
        coalfit.stat("sfs", vcf, sequence_length=1200)
    records = [("1", place, "0/1") for place in range(1, 50)] + [("X", 1, "0/1")]
    path = write(tmp_path / "b.vcf", vcf_text(["a"], records))
    assert coalfit.stat("sfs", path, sequence_length=1000, quiet=True).values.sum() == 980


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.vcf", vcf_text(["a"], [("chrZ", 5, "0/1")])),
        ("a.mhs", "chrZ\t10\t10\tAC\n"),
        ("a.sites", "NAMES\ta\tb\nREGION\tchrZ\t1\t10\n5\tAC\n"),
        ("a.loci", "a  AAR\n//  |0:chrZ:1-4|\na  AAA\n//  |1:chrZ:900-903|\n"),
    ],
)
def test_in_any_format_data_of_nothing_else_are_refused(tmp_path, name, text):
    path = write(tmp_path / name, text)
    with pytest.raises(CoalfitError, match=r"only chrZ.*--all-contigs"):
        coalfit.stat("sfs", path, assume_callable=True)
    assert coalfit.stat("sfs", path, assume_callable=True, all_contigs=True).values[1] == 1


def test_psmcfa_loses_them_too(tmp_path):
    path = write(tmp_path / "a.psmcfa", ">chr1\nTTKT\n>chrX\nKK\n")
    data = coalfit.load_data(path)
    assert (data.settings["contigs"], len(data.values)) == (["chr1"], 4)
    assert "left out: chrX" in next(iter(data.tally))
    assert len(coalfit.load_data(path, all_contigs=True).values) == 6


def test_so_do_genealogies_but_not_in_a_conversion(tmp_path):
    for seed, name in enumerate(("chr1", "chrX"), start=1):
        ts = msprime.sim_ancestry(
            2, sequence_length=1e5, recombination_rate=1e-8, population_size=1e4, random_seed=seed
        )
        ts.dump(tmp_path / f"{name}.trees")
    one, both = tmp_path / "chr1.trees", sorted(tmp_path.iterdir())
    for name in ("transitions", "waiting-distances"):
        alone, together = (coalfit.stat(name, data, quiet=True) for data in (one, both))
        assert together.values.tolist() == alone.values.tolist()
        assert any("left out: chrX" in what for what in together.tally)
    with pytest.raises(CoalfitError, match="only chrX"):
        coalfit.stat("transitions", both[1])
    assert len(coalfit.convert(both, output=tmp_path / "out" / "a.trees").paths) == 2
