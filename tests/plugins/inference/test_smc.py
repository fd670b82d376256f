"""`infer smc` recovers what msprime simulated, whatever form the data take."""

import functools
import json
from pathlib import Path

import demes
import msprime
import numpy as np
import pytest
from scipy import optimize

import coalfit
from coalfit.data import Genealogies, Region, Variants
from coalfit.data.convert import convert
from coalfit.flags import Execution, Rates
from coalfit.run import Run
from coalfit_smc import Smc
from coalfit_smc.analysis import analyse
from coalfit_smc.curve_files import read_overlays
from coalfit_smc.life_history import LifeHistory
from coalfit_transitions.chain import Moves
from coalfit_transitions.sweep import START
from helpers import EXAMPLES, PUBLIC_DATA, cli, needs_public_data, vcf_text, write

MUTATION, RECOMBINATION, LENGTH = 2.5e-8, 1e-8, 1_000_000
FREE_BOTTLENECK = EXAMPLES / "size-change" / "free-bottleneck.yaml"
TIMES = np.geomspace(1000, 50_000, 40)


def history(name):
    return coalfit.load_model(EXAMPLES / "size-change" / f"{name}.yaml").typical.graph


@functools.cache
def trees(
    name="constant", contigs=20, diploids=1, rate=RECOMBINATION, mutation=MUTATION, length=LENGTH
):
    replicates = msprime.sim_ancestry(
        diploids,
        demography=msprime.Demography.from_demes(history(name)),
        sequence_length=length,
        recombination_rate=rate,
        num_replicates=contigs,
        random_seed=1,
    )
    return tuple(
        msprime.sim_mutations(ts, mutation, random_seed=i + 1) for i, ts in enumerate(replicates)
    )


def genealogies(simulated):
    return Genealogies(tuple(Region(f"c{i}", (ts,)) for i, ts in enumerate(simulated)))


def sequences(simulated):
    return convert(genealogies(simulated), (Variants,))


def sites(simulated):
    """Rows of contig, 1-based position and each haplotype's allele."""
    return [
        (f"c{i}", int(position) + 1, alleles)
        for i, ts in enumerate(simulated)
        for position, alleles in zip(ts.sites_position, ts.genotype_matrix().tolist(), strict=True)
        if set(alleles) == {0, 1}
    ]


def vcf(path, rows, call=lambda a: f"{a[0]}/{a[1]}"):
    records = [(contig, position, call(alleles)) for contig, position, alleles in rows]
    names = [f"s{n}" for n in range(len(records[0][2].split()))]
    return write(path, vcf_text(names, records, dict.fromkeys((row[0] for row in rows), LENGTH)))


def fit(data, **options):
    return coalfit.infer(
        "smc", data, **{"mutation_rate": MUTATION, "quiet": True, "seed": 1} | options
    )


def at(curve, key="size", times=TIMES):
    return np.array(curve[key])[np.searchsorted(curve["time"], times, side="right") - 1]


def only_curve(result):
    (curve,) = result.details["curves"].values()
    return curve


def error(result, truth=10_000):
    return np.sqrt(np.mean(np.log10(at(only_curve(result)) / truth) ** 2))


def covers(estimate, value):
    return estimate.low < value < estimate.high


@functools.cache
def constant_fit():
    return fit(sequences(trees()))


@pytest.mark.parametrize("level", [sequences, genealogies])
def test_a_bottleneck_is_recovered_within_its_band(level):
    """A flat curve has an error of 0.36, and a factor of 2 in the units more than 0.3."""
    result = fit(level(trees("bottleneck", 40)))
    curve, truth = (
        only_curve(result),
        np.array([history("bottleneck").demes[0].size_at(t) for t in TIMES]),
    )
    assert error(result, truth) < 0.25
    assert at(curve, times=[3000]) < 4500
    assert np.mean((at(curve, "low") < truth) & (truth < at(curve, "high"))) >= 0.9
    assert covers(result.parameters["recombination_rate"], RECOMBINATION)
    assert not any("density" in warning or "converge" in warning for warning in result.warnings)


def test_a_constant_size_gets_no_recent_peak_and_an_honest_range():
    result = constant_fit()
    curve = only_curve(result)
    assert error(result) < 0.05
    assert 0.5 < min(curve["size"]) / 10_000 <= max(curve["size"]) / 10_000 < 2
    assert 500 < curve["informed"][0] < 3000
    assert 50_000 < curve["informed"][1] < 150_000
    assert curve["high"][0] / curve["low"][0] > 3 * at(curve, "high", 20_000) / at(
        curve, "low", 20_000
    )
    assert result.details["effective"]
    assert not result.warnings


def test_a_species_a_hundred_times_as_diverse_needs_no_settings():
    data = trees(rate=5e-7, mutation=2e-6, length=15_000)
    result = fit(sequences(data), mutation_rate=2e-6)
    assert error(result) < 0.07
    assert result.parameters["recombination_rate"].estimate == pytest.approx(5e-7, rel=0.15)


def test_each_format_gives_the_same_history(tmp_path):
    rows, letters = sites(trees()), np.full((20, LENGTH // 100), "T")
    previous, text = {}, ""
    for contig, position, _ in rows:
        text += f"{contig}\t{position}\t{position - previous.get(contig, 0)}\tAC\n"
        previous[contig], letters[int(contig[1:]), (position - 1) // 100] = position, "K"
    results = [
        fit(vcf(tmp_path / "a.vcf", rows), assume_callable=True),
        fit(write(tmp_path / "a.mhs", text)),
        fit(
            write(
                tmp_path / "a.psmcfa",
                "".join(f">{i}\n{''.join(own)}\n" for i, own in enumerate(letters)),
            )
        ),
    ]
    for result in results:
        assert error(result, at(only_curve(constant_fit()))) < 0.015


def unphased_calls(alleles):
    return " ".join(f"{alleles[n]}/{alleles[n + 1]}" for n in range(0, len(alleles), 2))


def test_masks_and_missing_calls_leave_the_size_unbiased(tmp_path):
    """Either fault, taken for homozygosity, would lower the sizes by 30% or more."""
    rng, rows = np.random.default_rng(1), sites(trees())
    pieces = [(i, s) for i in range(20) for s in range(0, LENGTH, 500) if rng.random() > 0.3]
    bed = write(tmp_path / "a.bed", "".join(f"c{i}\t{s}\t{s + 500}\n" for i, s in pieces))
    assert error(fit(vcf(tmp_path / "a.vcf", rows), callable=bed)) < 0.06
    gappy = vcf(
        tmp_path / "b.vcf",
        sites(trees(diploids=4, contigs=8)),
        lambda a: " ".join(
            "./." if rng.random() < 0.3 else f"{a[n]}/{a[n + 1]}" for n in range(0, 8, 2)
        ),
    )
    result = fit(gappy, assume_callable=True)
    assert error(result) < 0.06
    whole = vcf(tmp_path / "c.vcf", sites(trees(diploids=4, contigs=8)), unphased_calls)
    rates = [
        own.parameters["recombination_rate"].estimate
        for own in (result, fit(whole, assume_callable=True))
    ]
    assert rates[0] == pytest.approx(rates[1], rel=0.07)


@pytest.mark.parametrize(
    ("call", "pairs"),
    [
        (lambda a: f"{min(a[:2])}/{max(a[:2])} {min(a[2:4])}/{max(a[2:4])}", 2),
        (lambda a: "{}|{} {}|{}".format(*a), 6),
        (lambda a: "{0}/{0} {1}/{1} {2}/{2}".format(*a), 3),
        (lambda a: "{} {} {}".format(*a), 3),
    ],
    ids=["unphased", "phased", "lines", "haploid"],
)
def test_each_kind_of_sample_pairs_up(tmp_path, call, pairs):
    result = fit(
        vcf(tmp_path / "a.vcf", sites(trees(diploids=4, contigs=8)), call), assume_callable=True
    )
    assert result.details["populations"]["all"]["pairs"] == pairs
    assert error(result) < 0.07


def test_heterozygous_tracts_of_lines_are_left_out(tmp_path):
    """Read as phased, or dropped site by site, they would bend the curve."""
    rows = [
        (c, p, [*a[:3], a[3] if p < 300_000 else a[2]])
        for c, p, a in sites(trees(diploids=4, contigs=8))
    ]
    path = vcf(
        tmp_path / "a.vcf", rows, lambda a: f"{a[0]}/{a[0]} {a[1]}/{a[1]} {min(a[2:])}/{max(a[2:])}"
    )
    result = fit(path, assume_callable=True)
    assert result.details["populations"]["all"]["inbreeding"] == pytest.approx(0.9, abs=0.04)
    assert error(result) < 0.07


def test_lines_with_miscalls_keep_their_history(tmp_path):
    """Masks around false heterozygotes could select for old genealogies, or for young ones."""
    rng = np.random.default_rng(1)
    rows = sites(trees(diploids=4, contigs=8))
    path = vcf(
        tmp_path / "a.vcf",
        rows,
        lambda a: " ".join(f"{x * (rng.random() > 0.05):d}/{x}" for x in a[:5]),
    )
    recent, old = at(only_curve(fit(path, assume_callable=True)), times=[1500, 50_000])
    assert (recent, old) == (pytest.approx(10_000, rel=0.4), pytest.approx(10_000, rel=0.15))


def test_outbred_individuals_of_two_populations_are_not_taken_for_lines(tmp_path):
    rows = [(c, p, a[:4]) for c, p, a in sites(trees(diploids=4, contigs=8))]
    fixed = [(f"c{i}", p, [0, 0, 1, 1]) for i in range(8) for p in range(7, LENGTH, 300)]
    rows = sorted({row[:2]: row for row in rows + fixed}.values())
    with pytest.raises(coalfit.CoalfitError, match="several populations"):
        fit(vcf(tmp_path / "a.vcf", rows, lambda a: "{}|{} {}|{}".format(*a)), assume_callable=True)


def test_phase_that_holds_only_in_short_sets_is_not_used(tmp_path):
    rows = [(c, p, [*a[:4], p // 10_000]) for c, p, a in sites(trees(diploids=4, contigs=8))]
    text = Path(
        vcf(tmp_path / "a.vcf", rows, lambda a: "{0}|{1}:{4} {2}|{3}:{4}".format(*a))
    ).read_text()
    header = '##FORMAT=<ID=PS,Number=1,Type=Integer,Description="">\n#CHROM'
    path = write(
        tmp_path / "b.vcf", text.replace("\tGT\t", "\tGT:PS\t").replace("#CHROM", header) + "\n"
    )
    assert fit(path, assume_callable=True).details["populations"]["all"]["pairs"] == 2


def test_short_scaffolds_need_their_invariant_parts(tmp_path):
    """Without them, the size 1,500 generations ago comes out several times too large."""
    rows = [(f"{c}_{p // 4000}", p % 4000 + 1, "0/1") for c, p, _ in sites(trees())]
    contigs = {f"c{i}_{n}": 4000 for i in range(20) for n in range(250)}
    path = write(tmp_path / "a.vcf", vcf_text(["s"], rows, contigs))
    with pytest.raises(coalfit.CoalfitError, match="short contigs with no record"):
        fit(path, assume_callable=True)
    with pytest.raises(coalfit.CoalfitError, match="end at the last"):
        fit(write(tmp_path / "b.vcf", vcf_text(["s"], rows)), assume_callable=True)
    result = fit(
        path, callable=write(tmp_path / "a.bed", "".join(f"{c}\t0\t4000\n" for c in contigs))
    )
    assert error(result) < 0.07
    assert result.details["populations"]["all"]["likelihood_weight"] > 0.6


def test_an_outgroup_haplotype_is_left_alone():
    demography = msprime.Demography.island_model([10_000] * 2, 1e-4)
    samples = [msprime.SampleSet(2, 0, ploidy=1), msprime.SampleSet(1, 1, ploidy=1)]
    ts = msprime.sim_ancestry(
        samples, demography=demography, sequence_length=1e6, recombination_rate=1e-8, random_seed=1
    )
    assert list(fit(ts).details["curves"]) == ["pop_0"]


def test_copies_of_one_genome_narrow_no_band(tmp_path):
    path = vcf(tmp_path / "a.vcf", sites(trees()), lambda a: f"{a[0]}/{a[1]} " * 6)
    copied = fit(path, assume_callable=True, assume_complete=True)  # No allele is rare.
    widths = [
        np.log(at(curve, "high") / at(curve, "low")).mean()
        for curve in map(only_curve, (copied, constant_fit()))
    ]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)  # Taken as independent, they give half.


def test_selfing_and_dormancy_rescale_as_their_theory_says(tmp_path):
    """Selfing of 0.9 leaves 2/11 of recombination, and 0.55 of the size."""
    data = sequences(trees())
    result = fit(data, estimate="selfing", recombination_rate=5.5e-8, output=tmp_path)
    assert result.parameters["selfing_rate"].estimate == pytest.approx(0.9, abs=0.015)
    assert error(result, 10_000 / 0.55) < 0.05
    assert not result.details["effective"]
    assert demes.load(tmp_path / "model.yaml").demes[0].epochs[0].selfing_rate == pytest.approx(
        0.9, abs=0.015
    )
    result = fit(data, estimate="germination", recombination_rate=4e-8)
    assert covers(result.parameters["germination_rate"], 0.25)
    assert error(result, 10_000 / 16) < 0.1
    known = fit(data, germination_rate=0.5, seed_bank_mutation=0, selfing_rate=0)
    assert covers(known.parameters["recombination_rate"], RECOMBINATION)
    assert only_curve(known)["time"] == pytest.approx(
        2 * np.array(only_curve(constant_fit())["time"])
    )
    assert error(known, 5000) < 0.06


@pytest.mark.parametrize("name", ["recombination", "selfing", "germination"])
def test_each_trait_is_the_one_that_gives_the_fitted_rate(name):
    truth = {"recombination_rate": 3e-8, "selfing_rate": 0.4, "germination_rate": 0.3}
    life = LifeHistory(estimate=name, seed_bank_mutation=0.2, **truth | {f"{name}_rate": None})
    fitted = 3e-8 * 0.3 * (2 * 0.6 / 1.6) / (0.3 + 0.7 * 0.2)
    assert np.ravel(life.traits(np.array([fitted]))[:3]) == pytest.approx(
        list(truth.values()), rel=1e-9
    )


def test_incomplete_baum_welch_ends_where_its_own_m_step_stays():
    options = Smc(algorithm="incomplete", pattern="3*4", smoothing=0, window="psmc-prime")
    run = Run(execution=Execution(quiet=True), rates=Rates(mutation_rate=MUTATION))
    findings = analyse(options, sequences(trees()), [], run)
    (found,), (evidence,) = findings.fits.values(), findings.observation.evidence.values()

    def loss(x):
        parameters = evidence.of_group(found.top.shape.expand(x)[0], 0)[0]
        matrix = Moves(*evidence.hmm.factors(parameters)[:START]).matrix()
        return -(found.moves.sum(axis=0) * np.log(matrix)).sum()

    assert found.top.converged
    assert optimize.minimize(loss, found.top.x + 0.2).x == pytest.approx(found.top.x, abs=0.005)


@pytest.mark.parametrize("window", ["psmc-prime", "msmc2", "older"])
def test_the_published_windows_find_the_size(window):
    assert error(fit(sequences(trees()), window=window, pattern="2+8*2+2")) < 0.06


def test_the_bootstrap_agrees_with_the_default_band():
    curves = (
        only_curve(fit(sequences(trees()), bootstrap=60, states=16)),
        only_curve(constant_fit()),
    )
    widths = [np.log(at(curve, "high") / at(curve, "low")).mean() for curve in curves]
    assert widths[0] == pytest.approx(widths[1], rel=0.35)


def test_decoding_follows_the_true_times(tmp_path):
    fit(sequences(trees()), decode=1000, output=tmp_path)
    rows = np.genfromtxt(tmp_path / "decoded.tsv", names=True, dtype=None, encoding="utf-8")[::23]
    truth = np.array(
        [trees()[int(r["contig"][1:])].at((r["start"] + r["end"]) / 2).tmrca(0, 1) for r in rows]
    )
    assert len(set(rows["contig"])) == 20
    assert np.corrcoef(np.log(truth), np.log(rows["mean"]))[0, 1] > 0.75
    assert 0.92 < np.mean((rows["low"] < truth) & (truth < rows["high"])) < 0.99


def test_scaffolds_get_their_own_rates(tmp_path):
    factors = [0.4, 1.6] * 10
    data = [
        msprime.sim_mutations(ts, 2 * MUTATION * f, keep=False, random_seed=1)
        for ts, f in zip(trees(), factors, strict=True)
    ]
    shared = fit(sequences(data), mutation_rate=2 * MUTATION)
    assert any("--scaffold-rates" in warning for warning in shared.warnings)
    own = fit(sequences(data), mutation_rate=2 * MUTATION, scaffold_rates=True)
    rates = np.array([row[2] for row in own.files["scaffolds.tsv"].rows]) / (2 * MUTATION)
    assert np.median(rates.reshape(-1, 2), axis=0) == pytest.approx([0.4, 1.6], rel=0.12)
    assert error(own) < min(0.1, error(shared) / 2)


def test_a_model_is_fitted_and_a_wrong_one_is_seen(tmp_path):
    wrong = write(
        tmp_path / "flat.yaml", (EXAMPLES / "one-population" / "constant.yaml").read_text()
    )
    result = fit(sequences(trees("bottleneck", 40)), model=[wrong, FREE_BOTTLENECK], states=32)
    assert result.best_model == "free-bottleneck"
    truth = {
        "N": 20_000,
        "N_low": 2000,
        "T_end": 2000,
        "duration": 2000,
        "recombination_rate": 1e-8,
    }
    assert all(covers(result.parameters[name], value) for name, value in truth.items())
    assert result.parameters["N"].high / result.parameters["N"].low < 1.2
    assert (
        result.models["flat"]["fit_p_value"]
        < 1e-6
        < 0.01
        < result.models["free-bottleneck"]["fit_p_value"]
    )


def test_the_first_coalescence_and_a_stored_matrix_are_fitted(tmp_path):
    data = genealogies(trees(diploids=4, contigs=8))
    coalfit.stat(
        "transitions", data, first_coalescence=True, output=tmp_path / "t.json", quiet=True
    )
    result = fit(tmp_path / "t.json", mutation_rate=None)
    low, high = (at(only_curve(result), end, [300, 1000, 2000]) for end in ("low", "high"))
    assert ((3000 < low) & (low < 11_000) & (10_000 < high) & (high < 33_000)).all()
    assert only_curve(result)["informed"][1] < 10_000
    assert result.parameters["recombination_rate"].estimate == pytest.approx(1e-8, rel=0.15)


def test_two_populations_get_a_split_time(tmp_path):
    demography = msprime.Demography.isolated_model([10_000, 5000, 10_000])
    demography.add_population_split(8000, derived=[0, 1], ancestral=2)
    replicates = msprime.sim_ancestry(
        {0: 1, 1: 1},
        demography=demography,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        num_replicates=15,
        random_seed=1,
    )
    data = [
        msprime.sim_mutations(ts, MUTATION, random_seed=i + 1) for i, ts in enumerate(replicates)
    ]
    result = fit(sequences(data), output=tmp_path)
    assert covers(result.parameters["split_time"], 8000)
    curve = result.details["curves"]["cross-coalescence"]
    assert at(curve, "relative_rate", [2000, 30_000]) == pytest.approx([0, 1], abs=0.2)
    stored = read_overlays([str(tmp_path / "both.combined.final.txt")], MUTATION)[2]
    assert stored.values == pytest.approx(curve["relative_rate"])


def test_faults_in_the_genome_are_pointed_at(tmp_path):
    rows = [row for row in sites(trees()) if row[0] != "c3" or row[1] < 50_000]
    rows += [("c7", p, [0, 1]) for p in range(200_001, 400_000, 100)]
    rows = sorted({row[:2]: row for row in rows}.values(), key=lambda row: row[:2])
    text = " ".join(fit(vcf(tmp_path / "a.vcf", rows), assume_callable=True).warnings)
    assert "runs of homozygosity, such as c3:" in text
    assert "abnormal SNP density, such as c7:" in text
    assert "ρ/θ is" in fit(sequences(trees(mutation=4e-9)), mutation_rate=4e-9).warnings[0]


def test_the_command_writes_files_that_read_back(tmp_path):
    path, output = vcf(tmp_path / "a.vcf", sites(trees())), tmp_path / "out"
    done = cli(
        "infer",
        "smc",
        path,
        "--assume-callable",
        "--mutation-rate",
        MUTATION,
        "--generation-time",
        25,
        "-o",
        output,
    )
    assert done.returncode == 0, done.stderr
    curve = json.loads((output / "result.json").read_text())["curves"]["all"]
    for other in read_overlays(
        [str(output / "history.psmc"), str(output / "history.final.txt")], MUTATION
    ):
        np.testing.assert_allclose(
            [other.times, other.values], [curve["time"], curve["size"]], rtol=1e-5
        )
    assert coalfit.load_model(output / "model.yaml").typical.graph["all"].size_at(5000) == at(
        curve, times=5000
    )
    assert curve["size"] == pytest.approx(
        only_curve(fit(path, assume_callable=True, jobs=1))["size"], rel=1e-9
    )
    again = cli(
        "infer",
        "smc",
        path,
        "--assume-callable",
        "--mutation-rate",
        1e-8,
        "--generation-time",
        25,
        "-o",
        output,
    )
    assert "differs in: mutation_rate" in again.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimate": ["selfing", "germination"]}, "one ratio"),
        ({"estimate": "selfing,recombination"}, "one ratio"),
        ({"estimate": "selfing"}, "needs --recombination-rate"),
        ({"estimate": "germination", "recombination_rate": 1e-8, "seed_bank_mutation": 0}, "alike"),
        ({"mutation_rate": None}, "Give --mutation-rate"),
        ({"mutation_rate": "uniform(1e-8, 2e-8)"}, "one value"),
        ({"pattern": "4+x"}, "as psmc does"),
        ({"first_coalescence": True}, "needs genealogies"),
        ({"model": EXAMPLES / "two-populations" / "isolation.yaml"}, "one population"),
        ({"loci": 2}, "whole contigs"),
        ({"region": "c0:1-20000"}, "differs at only"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(coalfit.CoalfitError, match=message):
        fit(sequences(trees()[:4]), **options)


def test_a_matrix_expected_under_the_fixed_hmm_is_not_fitted():
    with pytest.raises(coalfit.CoalfitError, match="sequences themselves"):
        fit(coalfit.stat("transitions", sequences(trees()[:4]), quiet=True))


def test_a_preview_shows_that_longer_genomes_inform_more(tmp_path):
    rates = write(tmp_path / "map.bedgraph", "1\t0\t30000\t2e-8\n1\t30000\t60000\t0\n")
    result = coalfit.preview(
        EXAMPLES / "size-change" / "constant.yaml",
        mutation_rate=MUTATION,
        recombination_map=rates,
        seed=1,
        genome_length=[2e6, 12e6],
        scaffold_length=1e6,
        replicates=2,
        quiet=True,
        output=tmp_path / "out",
    )
    short, _, long, best = result.details["preview"]
    assert long["informed_from"] < short["informed_from"]
    assert best["error"] < 0.1


@needs_public_data
def test_daphnia_has_the_published_egg_bank():
    paths = sorted((PUBLIC_DATA / "daphnia").glob("*.gz"))
    result = fit(paths, mutation_rate=4.33e-9, recombination_rate=8e-8, estimate="germination")
    assert 3 < 1 / result.parameters["germination_rate"].estimate < 18


@needs_public_data
def test_a_real_genome_gets_a_smooth_curve_with_the_human_bottleneck():
    """Hotspots make real genomes favour a comb of peaks, which the smoothing must resist."""
    curve = only_curve(
        fit(PUBLIC_DATA / "psmc" / "Papuan_highlands_diploid.psmcfa.gz", mutation_rate=1.25e-8)
    )
    assert at(curve, times=2000) < 4000 < 15_000 < at(curve, times=10_000)
    assert (at(curve, "high") / at(curve, "low")).max() < 10
