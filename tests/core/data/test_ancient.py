"""Ages, pseudo-haploid calls, transversions and CpG sites."""

import functools

import msprime
import numpy as np
import pytest

import coalfit
from coalfit import CoalfitError
from helpers import vcf_text, write

RATE, AGE, LENGTH = 3e-8, 6000, 3_000_000
NAMES = ["m1", "m2", "old"]
MODEL = """time_units: generations
parameters: {N: "loguniform(1000, 30000)", AGE: "uniform(0, 7900)"}
demes:
  - {name: A, epochs: [{start_size: N}]}
  - {name: B, ancestors: [A], start_time: 8000, epochs: [{start_size: N, end_time: AGE}]}"""
QUIET = {"assume_callable": True, "quiet": True}


@functools.cache
def damaged_text():
    """A third of mutations are transversions. The old sample is one read, with false Ts."""
    demography = msprime.Demography.isolated_model([5000, 5000])
    demography.add_mass_migration(8000, source=1, dest=0, proportion=1)
    samples = [msprime.SampleSet(2, 0), msprime.SampleSet(1, 1, AGE)]
    rng, records = np.random.default_rng(1), []
    replicates = msprime.sim_ancestry(
        samples, demography=demography, sequence_length=5000, num_replicates=600, random_seed=1
    )
    for number, ts in enumerate(replicates):
        ts = msprime.sim_mutations(ts, RATE, model="binary", random_seed=number + 1)
        sites = dict.fromkeys(rng.integers(0, 5000, 3).tolist(), ("0/0 0/0 1/1", "T"))
        for position, (a, b, c, d, *old) in zip(
            ts.sites_position, ts.genotype_matrix(), strict=True
        ):
            read = rng.choice(old)
            sites[int(position)] = f"{a}/{b} {c}/{d} {read}/{read}", rng.choice(list("TTA"))
        records += [
            ("1", 5000 * number + position + 1, calls, {"ref": "C", "alt": alternate})
            for position, (calls, alternate) in sorted(sites.items())
        ]
    return vcf_text(NAMES, records, {"1": LENGTH})


@pytest.fixture
def damaged(tmp_path):
    return write(tmp_path / "damaged.vcf", damaged_text())


def test_an_age_is_found_from_damaged_pseudo_haploid_calls(damaged, tmp_path):
    """An unscaled rate would give a third of N, and the damage an age of 0."""
    data = QUIET | {"popmap": write(tmp_path / "p.tsv", "m1 A\nm2 A\nold B\n")}
    stored = tmp_path / "sfs.json"
    summary = coalfit.stat("sfs", damaged, transversions_only=2, output=stored, **data)
    assert str(summary.design.samples) == "A=4,B=1"
    fit = {"model": write(tmp_path / "m.yaml", MODEL), "mutation_rate": RATE, "seed": 1, "jobs": 1}
    for result in (
        coalfit.infer("sfs", damaged, transversions_only=2, **data, **fit),
        coalfit.infer("sfs", stored, quiet=True, **fit),
    ):
        assert result.parameters["N"].estimate == pytest.approx(5000, rel=0.15)
        assert result.parameters["AGE"].estimate > 2500
        assert result.history.mutation_rate == pytest.approx(RATE)
    with pytest.raises(CoalfitError, match="could not record"):
        coalfit.stat("sfs", damaged, transversions_only=2, output=tmp_path / "a.fs", **data)


@pytest.mark.parametrize("method", ["smc", "arg"])
def test_methods_that_follow_haplotypes_refuse_pseudo_haploids(damaged, tmp_path, method):
    popmap = write(tmp_path / "p.tsv", "sample,population,age\nm1,A,\nm2,A,0\nold,B,6000\n")
    with pytest.raises(CoalfitError, match="old are pseudo-haploid"):
        coalfit.infer(method, damaged, popmap=popmap, mutation_rate=RATE, **QUIET)


@pytest.fixture
def small(tmp_path):
    records = [
        ("1", 3, "0/1 0/0 0/0", {"ref": "C", "alt": "A"}),
        ("1", 5, "0/1 0/1 0/0", {"ref": "A", "alt": "G"}),
        ("1", 9, "0/1 0/1 0/1", {"ref": "T", "alt": "A"}),
        ("1", 11, "0/0 0/1 0/0", {"ref": "G", "alt": "T"}),
    ]
    return write(tmp_path / "a.vcf", vcf_text(NAMES, records, {"1": 12}))


@pytest.mark.parametrize(
    "text",
    [
        "sample\tpopulation\tage\nm1\tA\t\nm2\tA\tNA\nold\tB\t1500\n",
        "Age (generations);ID;Pop\r\n;m1;A\r\n;m2;A\r\n\r\n1.5e3;old;B\r\n",
        "#sample pop AGE\nm1 A\nm2 A\nold B 1500\n",
    ],
)
def test_ages_come_from_the_map(small, tmp_path, text):
    options = QUIET | {"popmap": write(tmp_path / "p.tsv", text)}
    assert str(coalfit.stat("sfs", small, **options).design.samples) == "A=4,B=2@1500"
    stated = coalfit.stat("sfs", small, haplotypes="A=4,B=2@9", **options)
    assert str(stated.design.samples) == "A=4,B=2@9"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,pop,age\nm1,A,10\nm2,A,20\n", "differ in age"),
        ("sample,pop,age\nm1,A,adult\n", "line 2: the age"),
        ("sample,pop,age\nm1,A,-5\n", "line 2: the age"),
        ("sample,pop,age\nm1,A,1,500\n", "line 2: the age"),
        ("sample,pop,date_BP\nm1,A,4500\n", "in generations"),
        ("sample,pop,Age (years)\nm1,A,4500\n", "in generations"),
    ],
)
def test_doubtful_ages_are_refused(small, tmp_path, text, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.stat("sfs", small, popmap=write(tmp_path / "p.tsv", text), **QUIET)


def test_cpg_sites_leave_the_data_and_the_length(small, tmp_path):
    reference = write(tmp_path / "r.fa", ">chr1 text\nTTcgATTTTC\nGT\n")
    values = coalfit.stat("sfs", small, exclude_cpg=reference, **QUIET).values
    assert values.tolist()[:4] == [6, 0, 1, 1]
    with pytest.raises(CoalfitError, match="has 4 bases"):
        coalfit.stat("sfs", small, exclude_cpg=write(tmp_path / "s.fa", ">1\nACGT\n"), **QUIET)


def test_a_transition_among_all_sites_stays_callable(tmp_path):
    records = [("1", site, "0/0 0/0 0/0", {"alt": "."}) for site in range(1, 11)]
    records[3] = ("1", 4, "0/1 0/1 0/0", {"ref": "C", "alt": "T"})
    records[6] = ("1", 7, "0/1 0/0 0/0", {"ref": "C", "alt": "G"})
    path = write(tmp_path / "a.vcf", vcf_text(NAMES, records, {"1": 10}))
    values = coalfit.stat("sfs", path, transversions_only=2, quiet=True).values
    assert values.tolist()[:4] == [9, 1, 0, 0]
