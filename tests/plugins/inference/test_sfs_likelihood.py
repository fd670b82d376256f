"""`infer sfs` from end to end. moments, or theory, makes the data and judges the fits."""

import json
import math

import attrs
import demes
import moments
import numpy as np
import pytest
from scipy import special

import coalfit
from coalfit import CoalfitError
from coalfit.flags import Selection
from coalfit_sfs.stored import StoredSpectrum
from coalfit_sfs_likelihood import replicates
from coalfit_sfs_likelihood.climbing import Summit
from coalfit_sfs_likelihood.runners import Runner, merged
from coalfit_sfs_likelihood.surface import Point
from helpers import CONSTANT, EXAMPLES, PUBLIC_DATA, TWO_POPULATIONS, needs_public_data, write

RATE, LENGTH = 1e-8, 10_000_000
ISOLATION, CONTACT = TWO_POPULATIONS[0], EXAMPLES / "spectra" / "secondary-contact.yaml"
SPLIT = {"N_anc": 10_000, "N_A": 15_000, "N_B": 5000, "T_split": 8000}
SIZES = {"A": 8, "B": 6}


def infer(data, **options):
    return coalfit.infer(
        "sfs", data, **{"mutation_rate": RATE, "seed": 1, "quiet": True, **options}
    )


def exact_sites(graph, sizes, length=LENGTH, rate=RATE):
    """Expected counts, with the monomorphic bases first."""
    lengths = moments.Demes.SFS(graph, samples=sizes, u=1).filled(0)
    sites = lengths / lengths.sum() * -math.expm1(-rate * lengths.sum()) * length
    sites.flat[0] = length - sites.sum()
    return sites


def stored(counts, sizes, **more):
    spectrum = StoredSpectrum(source="x", blocks=np.array([counts], dtype=float), **more)
    return spectrum.summary(Selection(haplotypes=sizes))


def split_sites():
    return exact_sites(coalfit.load_model(ISOLATION).fix(SPLIT).typical.graph, SIZES)


def noisy(sites):
    return np.random.default_rng(1).multinomial(LENGTH, sites.ravel() / LENGTH).reshape(sites.shape)


def constant_sites(size=8):
    return exact_sites(coalfit.load_model(CONSTANT).fix({"N": 10_000}).typical.graph, {"A": size})


def assert_recovered(result, truth, tolerance):
    for name, value in truth.items():
        own = result.parameters[name]
        assert own.estimate == pytest.approx(value, rel=tolerance), name
        assert own.low < value < own.high, name


@pytest.mark.parametrize("simulator", ["coalescent", "moments"])
@pytest.mark.parametrize("folded", [False, True])
def test_the_optimum_and_its_log_likelihood_are_those_that_moments_gives(simulator, folded):
    data = stored(noisy(split_sites()), SIZES, folded=folded)
    result = infer(data, model=ISOLATION, simulator=simulator)

    def judge(graph):
        expected = stored(exact_sites(graph, SIZES), SIZES, folded=folded).values
        return special.xlogy(data.values, expected / LENGTH).sum()

    own, truth = result.models["isolation"], coalfit.load_model(ISOLATION).fix(SPLIT).typical
    assert judge(result.history.graph) > judge(truth.graph) - 1
    assert own["log_likelihood"] == pytest.approx(
        judge(result.history.graph), abs=4 * own["log_likelihood_error"] + 0.01
    )
    assert own["aic"] == pytest.approx(8 - 2 * own["log_likelihood"])
    assert own["claic"] == pytest.approx(own["aic"], abs=0.2)
    assert own["converged"]
    assert own["agreeing_starts"] >= 3
    assert own["fit_p_value"] > 0.01
    assert result.details["simulator"] == simulator
    (warning,) = result.warnings
    assert "taken as independent" in warning


def test_the_interval_for_one_size_is_the_poisson_one():
    sites = constant_sites()
    own = infer(stored(sites, {"A": 8}), model=CONSTANT, simulator="moments").parameters["N"]
    assert own.estimate == pytest.approx(10_000, rel=1e-3)
    assert own.high - own.low == pytest.approx(
        2 * 1.96 * 10_000 / math.sqrt(sites[1:].sum()), rel=0.02
    )


def test_a_vcf_gives_all_the_files_and_one_result_on_any_number_of_workers(tmp_path):
    layout = {"haplotypes": SIZES, "loci": 30, "locus_length": 100_000, "recombination_rate": 1e-8}
    coalfit.simulate(
        ISOLATION, set=SPLIT, mutation_rate=RATE, seed=2, output=tmp_path / "x.vcf", **layout
    )
    options = {"popmap": tmp_path / "x.popmap.tsv", "assume_callable": True, "starts": 6}
    options["model"] = {"<b>apart": ISOLATION, "contact": CONTACT}
    one = infer(tmp_path / "x.vcf", jobs=1, **options)
    infer(tmp_path / "x.vcf", jobs=2, output=tmp_path / "out", **options)
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert result["models"] == one.models
    assert (result["best_model"], result["intervals"], result["blocks"]) == (
        "<b>apart",
        "godambe",
        30,
    )
    assert result["dispersion"] > 3
    assert result["warnings"] == []
    assert result["parameters"]["misidentification"]["estimate"] < 0.01
    assert_recovered(one, SPLIT, 0.2)
    assert (
        demes.load(tmp_path / "out" / "model.yaml")["B"].start_time
        == one.parameters["T_split"].estimate
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.count("<svg") == 5
    assert "<b>apart" not in page
    assert (
        (tmp_path / "out" / "spectrum.tsv")
        .read_text()
        .startswith("A\tB\tobserved\texpected\n0\t1\t")
    )


def linked(model, values, seed, loci=40):
    layout = {"haplotypes": SIZES, "loci": loci, "locus_length": 50_000, "recombination_rate": 2e-9}
    return coalfit.simulate(
        model, set=values, mutation_rate=RATE, seed=seed, quiet=True, **layout
    ).data


def test_intervals_cover_with_linked_sites_only_because_of_the_blocks():
    """Of 48 intervals, fewer than 41 cover with a chance of 0.002. Without blocks about half do."""
    covered = {None: 0, 0: 0}
    for seed in range(12):
        data = linked(ISOLATION, SPLIT, seed)
        for blocks in covered:
            own = infer(
                data, model=ISOLATION, starts=1, blocks=blocks, simulator="moments"
            ).parameters
            covered[blocks] += sum(
                own[name].low < value < own[name].high for name, value in SPLIT.items()
            )
    assert covered[None] >= 41
    assert covered[0] <= 33


def test_blocks_that_are_too_short_are_joined():
    layout = {"haplotypes": 8, "loci": 40, "locus_length": 16_000, "quiet": True}
    data = coalfit.simulate(CONSTANT, set="N=20000", mutation_rate=5e-8, seed=1, **layout).data
    result = infer(data, model=CONSTANT, mutation_rate=5e-8, blocks=640)
    assert result.details["blocks"] in (20, 40)


def test_as_many_parameters_as_cells_is_no_misfit(tmp_path):
    result = infer(stored([0, 400, 200, 130, 0], {"A": 4}), model=two_sizes(tmp_path))
    assert result.models["two"]["fit_p_value"] > 0.05


def test_a_length_given_for_all_blocks_together_leaves_diversity_uncertain(tmp_path):
    rng, sites = np.random.default_rng(1), constant_sites()[1:] / 20
    texts = ["9\nnan " + " ".join(map(str, rng.poisson(sites))) for _ in range(20)]
    paths = [write(tmp_path / f"{number}.fs", text) for number, text in enumerate(texts)]
    own = infer(paths, sequence_length=LENGTH, model=CONSTANT).parameters["N"]
    assert 1 < (own.high - own.low) / (2 * 1.96 * 10_000 / math.sqrt(20 * sites.sum())) < 2


def test_two_times_at_one_bound_keep_their_intervals(tmp_path):
    text = """time_units: generations
parameters: {S: "uniform(100, 9000)", T: "uniform(100, 9000)"}
demes:
  - {name: R, epochs: [{start_size: 10000, end_time: 20000}]}
  - {name: A, ancestors: [R], epochs: [{start_size: 10000, end_time: S}, {start_size: 3000}]}
  - {name: B, ancestors: [R], epochs: [{start_size: 10000, end_time: T}, {start_size: 3000}]}"""
    model = coalfit.load_model(write(tmp_path / "m.yaml", text))
    data = stored(exact_sites(model.fix({"S": 15_000, "T": 14_000}).typical.graph, SIZES), SIZES)
    assert infer(data, model=model, simulator="moments").details["on_bounds"] == {
        "S": "upper",
        "T": "upper",
    }


def test_real_gene_flow_is_found():
    values = {**SPLIT, "T_contact": 2000, "T_split": 15_000, "m_into_A": 3e-5, "m_into_B": 6e-5}
    result = infer(linked(CONTACT, values, 1, 200), model=[ISOLATION, CONTACT], starts=8)
    (test,) = result.details["tests"]
    assert (result.best_model, test["simpler"]) == ("secondary-contact", "isolation")
    assert test["p_value"] <= 0.01
    assert (
        result.models["isolation"]["fit_p_value"]
        < 0.01
        < result.models[result.best_model]["fit_p_value"]
    )


TWO_SIZES = """time_units: generations
parameters: {N_old: "uniform(100, 50000)", N_new: "uniform(100, 50000)", T: %s}
%s
demes: [{name: A, epochs: [{start_size: N_old, end_time: T}, {start_size: N_new}]}]
"""


def two_sizes(tmp_path, time="5000", more=""):
    return coalfit.load_model(write(tmp_path / "two.yaml", TWO_SIZES % (time, more)))


def test_full_refits_give_the_p_value_of_half_a_chi_square(tmp_path):
    """With N_new ≥ N_old, a constant size lies on a bound: twice the gain is 0 or χ²₁, evenly."""
    rich = two_sizes(tmp_path, more="constraints: [N_new >= N_old]")
    data = stored(
        exact_sites(rich.fix({"N_old": 9900, "N_new": 10_400}).typical.graph, {"A": 8}), {"A": 8}
    )
    result = infer(
        data, model=[CONSTANT, rich], simulator="moments", bootstrap=200, starts=2, jobs=1
    )
    (test,) = result.details["tests"]
    assert (test["refits"], test["replicates"]) == ("full", 200)
    assert 0.6 < test["statistic"] < 1.6
    assert test["p_value"] == pytest.approx(special.chdtrc(1, test["statistic"]) / 2, abs=0.06)


def test_an_optimum_on_a_constraint_is_reached_by_sliding_along_it(tmp_path):
    declining = two_sizes(tmp_path).fix({"N_old": 14_000, "N_new": 5000}).typical.graph
    data = stored(exact_sites(declining, {"A": 8}), {"A": 8})
    held = infer(data, model=two_sizes(tmp_path, more="constraints: [N_new >= N_old]"))
    constant = infer(data, model=CONSTANT).parameters["N"].estimate
    for name in ("N_old", "N_new"):
        assert held.parameters[name].estimate == pytest.approx(constant, rel=0.02)
    assert "does not fit" in held.warnings[0]


def test_a_start_stranded_on_a_plateau_is_followed_by_one_from_beside_it(tmp_path):
    """Near T = 0 nothing has a slope, and the best constant size would pass for the optimum."""
    model, truth = two_sizes(tmp_path, '"uniform(0, 8000)"'), {"N_old": 10_000, "N_new": 5000}
    graph = model.fix({**truth, "T": 2000}).typical.graph
    data = stored(exact_sites(graph, {"A": 8}, 3_000_000), {"A": 8})
    stranded = {"N_old": 9000, "N_new": 40_000, "T": 0.1}
    result = infer(data, model=model, starts=1, start=stranded, simulator="moments")
    assert (result.models["two"]["starts"], result.models["two"]["agreeing_starts"]) == (2, 1)
    assert_recovered(result, truth, 0.05)


@pytest.mark.parametrize(("lead", "survivor"), [(1.0, 1), (8.0, 0)])
def test_of_two_level_starts_the_one_that_sees_a_slope_goes_on(lead, survivor):
    """Keeping the higher one would leave it to noise whether the search ends on a plateau."""

    def runner(number, x, slope, height):
        sites, errors = np.full(2, 100.0), np.zeros((1, 2))
        point = Point(
            x=np.array([x]),
            effort=1,
            seconds=0,
            observed=sites,
            expected=sites,
            slopes=np.array([[slope], [-slope]]),
            errors=errors,
            slope_errors=errors[..., None],
            unreached=np.zeros(2, bool),
        )
        summit = Summit(x=point.x, point=point, height=height, loss=2, settled=True, path=[])
        return Runner((number,), summit)

    (joined,) = merged([runner(0, -5, 0, lead), runner(1, 0, 0.5, 0)], 0.5)
    assert joined.starts == (survivor, 1 - survivor)


def test_bounds_and_what_the_data_cannot_show_are_named(tmp_path):
    data = stored(constant_sites(), {"A": 8})
    result = infer(data, model=CONSTANT, set={"N": "uniform(100, 8000)"})
    assert result.details["on_bounds"] == {"N": "upper"}
    assert any("N sits on its upper bound" in warning for warning in result.warnings)

    text = 'parameters: {a: "uniform(1, 1000)", b: "uniform(1, 1000)", idle: "uniform(1, 9)"}\n'
    text += "time_units: generations\ndemes: [{name: A, epochs: [{start_size: a * b}]}]"
    result = infer(data, model=write(tmp_path / "product.yaml", text))
    assert result.details["inseparable"] == [["a", "b"], ["idle"]]
    assert result.parameters["a"].low < 12
    assert result.parameters["a"].high > 900
    assert attrs.astuple(result.parameters["idle"])[1:] == pytest.approx((1, 9), rel=0.01)


@pytest.mark.parametrize("simulator", ["coalescent", "moments"])
def test_a_wide_interval_ends_where_the_profile_likelihood_does(tmp_path, simulator):
    """A recent size is limited from below far more tightly than from above."""
    model = two_sizes(tmp_path, "250")
    graph = model.fix({"N_old": 10_000, "N_new": 3000}).typical.graph
    data = stored(exact_sites(graph, {"A": 8}, 3_000_000), {"A": 8})
    best = infer(data, model=model, simulator=simulator)
    own = best.parameters["N_new"]
    assert own.high / own.estimate > 1.1 * own.estimate / own.low
    for end in (own.low, own.high):
        held = infer(data, model=model, set={"N_new": end}, simulator="moments", starts=1)
        drop = held.details["saturated_log_likelihood"] - held.models["two"]["log_likelihood"]
        assert drop == pytest.approx(1.92, abs=0.25 if simulator == "moments" else 1.3)


def test_without_monomorphic_bases_a_fixed_parameter_must_set_the_scale():
    sites = split_sites()
    sites.flat[0] = 0
    with pytest.raises(CoalfitError, match=r"nothing sets the scale .* --sequence-length"):
        infer(stored(sites, SIZES), model=ISOLATION)
    with pytest.raises(CoalfitError, match="mutation_rate is free too"):
        infer(stored(split_sites(), SIZES), model=ISOLATION, mutation_rate="uniform(1e-9, 1e-7)")
    truth = dict(SPLIT)
    fixed = {"T_split": truth.pop("T_split")}
    assert_recovered(
        infer(stored(sites, SIZES), model=ISOLATION, set=fixed, mutation_rate=None), truth, 0.04
    )


def test_an_ascertained_panel_needs_its_scheme():
    copies = np.arange(9)[:, None]
    panel = stored(3 * split_sites() * 2 * copies * (8 - copies) / (8 * 7), SIZES)
    options, truth = (
        {"model": ISOLATION, "set": "T_split=8000"},
        {"N_anc": 10_000, "N_A": 15_000, "N_B": 5000},
    )
    assert_recovered(infer(panel, ascertained="a", **options), truth, 0.06)
    assert "does not fit" in infer(panel, starts=3, **options).warnings[0]
    with pytest.raises(CoalfitError, match="cannot have been discovered"):
        infer(panel, ascertained="B", **options)


def test_mistaken_ancestral_alleles_are_estimated():
    sites = constant_sites()
    sites[1:-1] = 0.93 * sites[1:-1] + 0.07 * sites[-2:0:-1]
    result = infer(stored(sites, {"A": 8}), model=CONSTANT, misidentification="uniform(0, 0.2)")
    assert_recovered(result, {"N": 10_000, "misidentification": 0.07}, 0.1)
    assert "--misidentification" in infer(stored(sites, {"A": 8}), model=CONSTANT).warnings[0]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_lost_singletons_can_be_ignored(kept):
    sites = constant_sites()
    sites[0] += (1 - kept) * sites[[1, -2]].sum()
    sites[[1, -2]] *= kept
    data = stored(sites, {"A": 8})
    assert_recovered(infer(data, model=CONSTANT, ignore_singletons=True), {"N": 10_000}, 0.02)
    if not kept:
        with pytest.raises(CoalfitError, match="give --ignore-singletons"):
            infer(data, model=CONSTANT)


def test_masked_cells_do_not_count_and_rare_ones_pool():
    sites, masked = constant_sites(), np.arange(9) == 2
    data = stored(np.where(masked, 0, sites), {"A": 8}, masked=masked)
    result = infer(data, model=CONSTANT, simulator="moments", pool=750)
    assert_recovered(result, {"N": 10_000}, 0.005)
    pooled = np.r_[sites[[0, 1, 3, 4, 5]], sites[6:].sum()]
    wanted = special.xlogy(pooled, pooled / pooled.sum()).sum()
    assert result.models["constant"]["log_likelihood"] == pytest.approx(wanted, abs=0.1)


def test_pairs_count_each_site_many_times_and_the_intervals_allow_for_it(tmp_path):
    """Samples of one population under five names hold what the joint spectrum does, and no more."""
    names = "ABCDE"
    text = 'time_units: generations\nparameters: {N: "uniform(500, 50000)"}\ndemes:\n'
    text += "  - {name: root, epochs: [{start_size: N, end_time: 1}]}\n"
    text += "".join(
        f"  - {{name: {n}, ancestors: [root], epochs: [{{start_size: N}}]}}\n" for n in names
    )
    model, layout = write(tmp_path / "m.yaml", text), {"loci": 300_000, "locus_length": 30}
    data = coalfit.simulate(
        model,
        set="N=10000",
        haplotypes=dict.fromkeys(names, 2),
        mutation_rate=RATE,
        seed=1,
        **layout,
    ).data
    joint, pairs = (infer(data, model=model, pairwise=own, blocks=0) for own in (False, True))
    widths = [own.parameters["N"].high - own.parameters["N"].low for own in (joint, pairs)]
    assert 0.95 < widths[1] / widths[0] < 1.5
    assert pairs.details["dispersion"] > 4
    assert pairs.parameters["N"].estimate == pytest.approx(10_000, rel=0.04)


def test_a_bootstrap_agrees_with_the_curvature_and_resumes(tmp_path, monkeypatch):
    options = {"model": CONSTANT, "simulator": "moments", "jobs": 1, "starts": 2}
    data, calls, refit = stored(constant_sites(), {"A": 8}), [], replicates._refit

    def interrupted(*arguments):
        calls.append(1)
        if len(calls) == 60:
            raise KeyboardInterrupt
        return refit(*arguments)

    monkeypatch.setattr(replicates, "_refit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        infer(data, bootstrap=150, output=tmp_path, **options)
    resampled = infer(data, bootstrap=150, output=tmp_path, **options).parameters["N"]
    plain = infer(data, **options).parameters["N"]
    assert len(calls) == 151
    assert resampled.high - resampled.low == pytest.approx(plain.high - plain.low, rel=0.25)
    assert len((tmp_path / "bootstrap.tsv").read_text().splitlines()) == 151
    assert not list(tmp_path.glob("*.partial"))


def test_msprime_works_as_the_engine():
    result = infer(
        stored(constant_sites(4) / 10, {"A": 4}), model=CONSTANT, starts=2, simulator="msprime"
    )
    assert result.details["simulator"] == "msprime"
    assert_recovered(result, {"N": 10_000}, 0.04)


def test_an_exact_engine_is_the_default_only_where_it_is_faster():
    few, many = (stored(constant_sites() * factor, {"A": 8}) for factor in (1, 3000))
    assert infer(few, model=CONSTANT).details["simulator"] == "coalescent"
    assert infer(many, model=CONSTANT).details["simulator"] == "moments"


def test_models_with_nothing_free_and_whole_numbers(tmp_path):
    data = stored(constant_sites(), {"A": 8})
    fixed = {
        name: coalfit.load_model(CONSTANT).fix({"N": n})
        for name, n in (("no", 9000), ("yes", 10_000))
    }
    assert infer(data, model=fixed).models["yes"]["probability"] > 0.99
    whole = infer(data, model=CONSTANT, set={"N": "integer(100, 50000)"}).parameters["N"]
    assert whole.estimate % 1 == 0
    assert 9700 < whole.low < 10_000 < whole.high < 10_300


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": []}, "Give --model"),
        ({"mutation_rate": None}, "has no mutation rate"),
        ({"stat": "fdss"}, "fits one spectrum"),
        ({"folded": True, "misidentification": 0.1}, "folded spectrum"),
        ({"misidentification": 0.9}, "from 0 to 0.5"),
        ({"ascertained": "Z"}, "no such population"),
        ({"haplotypes": None}, "--haplotypes A=2,B=2"),
    ],
)
def test_what_cannot_be_fitted_is_refused(tmp_path, options, message):
    path = write(tmp_path / "x.fs", "3 3\n9000 5 5 5 5 5 5 5 0\n")
    with pytest.raises(CoalfitError, match=message):
        infer(path, **{"model": ISOLATION, "haplotypes": "A=2,B=2", **options})


@needs_public_data
def test_dadis_fit_of_real_genomes_is_reached_from_wide_ranges():
    path, model = (
        PUBLIC_DATA / "yri-ceu" / "YRI_CEU.fs",
        EXAMPLES / "spectra" / "out-of-africa.yaml",
    )
    result = infer(path, haplotypes="YRI=20,CEU=20", model=model, mutation_rate=None)
    fitted = moments.Demes.SFS(result.history.graph, samples={"YRI": 20, "CEU": 20})
    assert (
        moments.Inference.ll_multinom(fitted, moments.Spectrum.from_file(str(path))) > -1066.75 - 3
    )
