"""`coalfit inspect`, against figures worked out by hand."""

import json

import pytest

import coalfit
import rad_cases
from helpers import cli, graph, vcf_text, write

RECORDS = [
    ("1", 10, "0/1 0/0 1/1 1/1"),
    ("1", 20, "0/0 1/1 0/0 0/1"),
    ("1", 30, "0/1 0/1 0/0 ./."),
    ("X", 10, "0/1 0/1 0/1 0/1"),
]
NAMES = ["a1", "=a2", "b1", "<b>"]


def test_its_figures_and_files(tmp_path):
    path = write(tmp_path / "x.vcf", vcf_text(NAMES, RECORDS, {"1": 100, "X": 100}))
    popmap = write(tmp_path / "map", "a1 A\n=a2 A\nb1 B\n<b> B\n")
    done = cli("inspect", path, "--popmap", popmap, "--assume-callable", "-o", tmp_path / "out")
    assert "4 samples, 3 variable sites, 100 callable bases, 8% of calls missing" in done.stdout
    assert "organelles left out: X" in done.stdout
    found = json.loads((tmp_path / "out" / "result.json").read_text())
    assert found["populations"]["A"]["diversity"] == pytest.approx((3 + 4 + 4) / 6 / 100)
    assert found["pairs"][0]["divergence"] == pytest.approx((0.75 + 0.5 + 0.5) / 100)
    # Haplotypes of a1 and a2 differ with the chances 1/2, 1 and 1/2.
    assert [found["samples"][name]["F"] for name in NAMES[:2]] == [0, 0.5]
    assert [own["missing"] for own in found["samples"].values()] == [0, 0, 0, 1 / 3]
    assert found["projection"]["B"]["sites_by_haplotypes"] == [3, 3, 3, 2, 2]
    assert "\n'=a2\tA\t2\t" in (tmp_path / "out" / "samples.tsv").read_text()
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()


def test_it_says_which_methods_the_data_support(tmp_path):
    def usable(path, **options):
        methods = coalfit.inspect(path, **options).details["methods"]
        return " ".join(methods[name]["usable"] for name in ("sfs", "abc", "smc", "mssmc"))

    history = graph("demes: [{name: A, epochs: [{start_size: 50000}]}]")
    data = rad_cases.simulate(history, {"A": 5}, 600, 200, 1e-8, seed=1)
    path = rad_cases.write_vcf(data, tmp_path / "x.vcf", 30_000)
    assert usable(path) == "partly no no no"
    assert usable(path, assume_callable=True) == "no no no no"
    assert usable(path, sequence_length=120_000) == "yes no no no"
    assert usable(path, loci=600, locus_length=200) == "yes yes no no"
    assert usable(rad_cases.write_loci(data, tmp_path / "x.loci")) == "yes yes no no"
    genome = rad_cases.write_vcf(data, tmp_path / "y.vcf", 200)
    assert usable(genome, assume_callable=True) == "yes yes yes no"
    common = data.sites(abs(data.dosages.sum(axis=1) - 5) < 4)
    filtered = rad_cases.write_vcf(common, tmp_path / "z.vcf", 200)
    assert usable(filtered, assume_callable=True) == "partly no no no"
