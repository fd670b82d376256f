"""`power`, and the designs that it cuts from one simulation."""

import csv

import attrs
import numpy as np
import pytest
from scipy import stats

import coalfit
import coalfit_abc
from coalfit_abc.nesting import Part, enclosing_design
from helpers import CONSTANT, TWO_POPULATIONS, design, per_locus, simulate


def test_a_design_cut_from_a_larger_one_is_as_if_simulated_alone():
    """Each moment of the two must agree within 4.5 standard errors, about 1.5%."""
    draw = coalfit.load_model(
        TWO_POPULATIONS[1], mutation_rate=2e-8, recombination_rate=2e-8
    ).typical
    designs = [design("A=2,B=5", 60_000, 400), design("B=2,A=6", 40_000, 1500)]
    whole = enclosing_design(designs)
    assert (str(whole.samples), whole.lengths[39_999:40_001]) == ("A=2,A=4,B=2,B=3", (1500, 400))
    loci = simulate(draw, whole)

    def measures(own):
        sums = per_locus(
            own, np.r_[own.counts == 1, own.counts, [own.counts.all(axis=0)], [own.positions >= 0]]
        )
        return np.r_[sums, sums**2]

    for part in designs:
        cut, alone = (
            measures(Part.of(part, [], loci).cut_from(loci)),
            measures(simulate(draw, part, seed=2)),
        )
        assert np.abs(stats.ttest_ind(cut, alone, axis=1).statistic).max() < 4.5


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_power_is_that_of_the_best_possible_test(tmp_path):
    """For two haplotypes, the total of the sites is sufficient and negative binomial."""
    sizes = {"=small": 10_000, "large": 12_500}
    models = [
        attrs.evolve(coalfit.load_model(CONSTANT).fix({"N": n}), name=name)
        for name, n in sizes.items()
    ]
    coalfit_abc.power(
        model=models, haplotypes=2, loci=[50, 400], locus_length=[500, 2000], mutation_rate=1e-8,
        simulations=3000, seed=1, quiet=True, output=tmp_path,
    )  # fmt: skip
    rows = rows_of(tmp_path / "power.tsv")
    assert [row["model"] for row in rows[:2]] == ["'=small", "large"]
    assert len(rows) == 8
    for small, large in zip(rows[::2], rows[1::2], strict=True):
        thetas = 4e-8 * int(small["locus_length"]) * np.array([[10_000], [12_500]])
        best = (
            stats.nbinom.pmf(np.arange(2000), int(small["loci"]), 1 / (1 + thetas))
            .max(axis=0)
            .sum()
            / 2
        )
        rate = (float(small["true_positive_rate"]) + float(large["true_positive_rate"])) / 2
        assert rate == pytest.approx(best, abs=0.04)


def test_long_loci_get_a_cap_that_suits_them():
    """Every locus has several hundred sites, so under a cap of 100 all data sets are alike."""
    models = [
        coalfit.load_model(f"{name}={CONSTANT}").fix({"N": size})
        for name, size in (("small", 30_000), ("large", 45_000))
    ]
    result = coalfit_abc.power(
        model=models, haplotypes=10, loci=100, locus_length=100_000, mutation_rate=2e-8,
        simulations=300, held_out=100, seed=1, quiet=True,
    )  # fmt: skip
    assert all(row["true_positive_rate"] > 0.95 for row in result.details["power"])


def test_power_by_parameter_and_by_statistic(tmp_path):
    coalfit_abc.power(
        model=TWO_POPULATIONS[:2], haplotypes="A=2,B=2", loci=300, mutation_rate=1e-8, seed=1,
        stat=["fdss", "fdss-moments"], each_stat=True, bin_by="T_split / N_A", simulations=1500,
        quiet=True, output=tmp_path,
    )  # fmt: skip
    assert {row["stat"] for row in rows_of(tmp_path / "power.tsv")} == {"fdss", "fdss-moments"}
    bins = [
        r
        for r in rows_of(tmp_path / "binned.tsv")
        if (r["model"], r["stat"]) == ("isolation", "fdss")
    ]
    assert sum(int(row["data_sets"]) for row in bins) == 1000
    # A split that is recent, relative to the size, looks the same with or without migration.
    assert float(bins[0]["true_positive_rate"]) + 0.15 < float(bins[-1]["true_positive_rate"])
    assert (tmp_path / "report.html").read_text().count("<svg") == 4
