"""RAD loci, of which samples lack many, against the complete data."""

import numpy as np
import pytest

import coalfit
import rad_cases
from coalfit import CoalfitError
from coalfit.data.heterozygosity import measure_inbreeding
from coalfit.data.picking import pick_loci
from coalfit.model import Draw
from coalfit.run import Run
from coalfit.tables.recipe import Recipe
from helpers import CONSTANT, graph, per_locus, write
from rad_cases import assembled, write_popmap, write_vcf

GROWTH = graph("""demes:
  - {name: A, epochs: [{start_size: 30000, end_time: 20000}, {start_size: 300000}]}""")


def variable_share(path, **options):
    summary = coalfit.stat("sfs", path, quiet=True, **options)
    return 1 - summary.values.flat[0] / summary.values.sum(), str(summary.design.samples)


@pytest.fixture(scope="module")
def growing():
    return rad_cases.simulate(GROWTH, {"A": 16}, 3000, 200, 1e-8, seed=1)


@pytest.mark.parametrize("chosen", [16, 3], ids=["everyone", "a few of the file's samples"])
def test_the_length_shrinks_with_the_loci_that_are_lost(growing, tmp_path, chosen):
    """Weights that suit a constant size miss the first by 6%. Forgetting the loci that none of the
    chosen samples has misses the second by 25%. Noise is about 1.5%."""
    popmap = write(tmp_path / "map", "".join(f"A{number} A\n" for number in range(chosen)))
    lossy = rad_cases.lose_loci(growing, 0.6, 1)
    path = write_vcf(lossy, tmp_path / "x.vcf", 20_000)
    stated = {"popmap": popmap, "loci": assembled(lossy), "locus_length": 200}
    share, haplotypes = variable_share(path, **stated)
    loci = pick_loci(coalfit.load_data(path, **stated))
    whole = write_vcf(growing, tmp_path / "whole.vcf", 20_000)
    expected, _ = variable_share(whole, sequence_length=600_000, haplotypes=haplotypes)
    assert share == pytest.approx(expected, rel=0.04)

    design = loci.design
    assert (str(design.samples), design.loci) == (haplotypes, assembled(lossy))
    assert (design.gaps.correlation, design.gaps.pool) == (1, ())
    seen = design.gaps.visible * design.length_array.sum()
    assert len(loci.positions) / seen == pytest.approx(expected, rel=0.04)


def test_simulations_copy_what_stand_ins_do_within_a_locus(tmp_path):
    """The measure is the share of a locus's pairs of sites that have the same count. Simulating the
    sample alone, with no pool, gives 0.1 more; noise is about 0.01."""

    def alike(loci):
        minor = np.minimum(loci.counts[0], loci.design.haplotypes[0] - loci.counts[0])
        by_count = per_locus(loci, minor == np.arange(1, minor.max() + 1)[:, None])
        sites = by_count.sum(axis=0)
        return (by_count * (by_count - 1)).sum() / (sites * (sites - 1)).sum()

    history = graph("demes: [{name: A, epochs: [{start_size: 50000}]}]")
    data = rad_cases.lose_calls(rad_cases.simulate(history, {"A": 10}, 1500, 1000, 1e-8, 1), 0.3, 1)
    options = {"popmap": write_popmap(data, tmp_path / "map"), "loci": 1500, "locus_length": 1000}
    observed = pick_loci(coalfit.load_data(write_vcf(data, tmp_path / "x.vcf", 20_000), **options))
    design = observed.design
    assert design.haplotypes[0] >= 10
    assert design.gaps.visible > 0.9

    run, model = Run(), coalfit.load_model(CONSTANT, mutation_rate=1e-8)
    recipe = Recipe.prepare(model, design, run.statistics("fdss"), run)
    simulated = list(recipe._data_sets([Draw(history, 1e-8)] * 5, np.random.SeedSequence(1)))
    assert np.mean(list(map(alike, simulated))) == pytest.approx(alike(observed), abs=0.025)
    sites = np.mean([len(loci.positions) for loci in simulated])
    assert sites == pytest.approx(len(observed.positions), rel=0.04)


def test_every_way_of_giving_the_loci_gives_the_same_counts(rad, tmp_path):
    """Invariant loci put last would pass for linkage, of several hundred."""
    bed = write(tmp_path / "x.bed", "".join(f"RAD_{locus}\t0\t100\n" for locus in range(1200)))
    de_novo, stated = write_vcf(rad, tmp_path / "a.vcf"), {"loci": 1200, "locus_length": 100}
    common = {"popmap": write_popmap(rad, tmp_path / "map"), "quiet": True}
    first, *others = (
        coalfit.stat("fdss", path, cap=12, **options, **common)
        for path, options in (
            (rad_cases.write_loci(rad, tmp_path / "x.loci"), {}),
            (de_novo, stated),
            (de_novo, {"loci": bed}),
            (de_novo, {"callable": bed}),
            (write_vcf(rad, tmp_path / "b.vcf", 20_000), stated),
        )
    )
    for other in others:
        assert other.design == first.design
        assert other.values.tolist() == first.values.tolist()
    assert first.design.linkage == 1
    sites = coalfit.stat("sfs", de_novo, callable=bed, quiet=True).blocks[:, 1:].sum(axis=1)
    assert sites.var() < 3 * sites.mean()


@pytest.mark.parametrize("name", ["sfs", "fdss"])
def test_a_wrong_statement_of_the_loci_is_refused(rad, tmp_path, name):
    path = write_vcf(rad, tmp_path / "x.vcf", 20_000)
    variable = len(np.unique(rad_cases.listed(rad).locus))
    for loci, length, message in (
        (500, 100, "has variable sites in"),
        (variable + 5, 100, "or more that do not"),
        (1200, 30, "do not fall into separate loci"),
    ):
        with pytest.raises(CoalfitError, match=message):
            coalfit.stat(name, path, loci=loci, locus_length=length)


def test_f_is_measured_through_missing_calls(growing, tmp_path):
    """Of the four individuals who self, each is homozygous at 60% of the loci."""
    alleles = growing.alleles.copy()
    tracts = (np.random.default_rng(1).random((3000, 16)) < 0.6) & (np.arange(16) < 4)
    alleles[:, :, 1] = np.where(tracts[growing.locus], alleles[:, :, 0], alleles[:, :, 1])
    data = rad_cases.lose_loci(growing._replace(alleles=alleles), 0.3, 1)
    found = measure_inbreeding(coalfit.load_data(write_vcf(data, tmp_path / "x.vcf", 20_000)))
    estimates, errors, _ = np.array(list(found.individuals.values())).T
    scores = (estimates - 0.6 * (np.arange(16) < 4)) / errors
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.6
    assert [f.clearly_positive for f in found.individuals.values()] == [True] * 4 + [False] * 12
