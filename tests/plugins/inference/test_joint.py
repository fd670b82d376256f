"""`infer joint` adds up likelihoods that are right one by one, and recovers recent history."""

import functools
import json
from typing import ClassVar

import attrs
import demes
import msprime
import numpy as np
import pytest

import coalfit
from coalfit.curves.climbing import Position
from coalfit.curves.fitting import reference_prior
from coalfit.curves.scoring import accuracy, sizes_at
from coalfit.data import Genealogies, Region, Variants
from coalfit.data.convert import convert
from coalfit.flags import Execution
from coalfit.protocols import Nuisance, Point, Review
from coalfit.registry import installed
from coalfit.run import Run
from coalfit_joint.composite import Composite, shared_edges
from coalfit_joint.trend_curve import TrendCurve
from coalfit_joint.weighing import Weighed
from coalfit_sfs_likelihood import SfsLikelihood
from coalfit_sfs_likelihood.one_population import branch_weights, first_coalescences
from coalfit_smc import Smc
from helpers import CONSTANT, EXAMPLES, TWO_POPULATIONS, vcf_text, write

MUTATION, RECOMBINATION = 2.5e-8, 1e-8
SIZE_CHANGE = EXAMPLES / "size-change"
RECENT = np.geomspace(100, 2000, 50)
QUICK = {"max_pairs": 2, "states": 16}


def history(name):
    return coalfit.load_model(SIZE_CHANGE / f"{name}.yaml").typical.graph


@functools.cache
def trees(name="constant", diploids=6, contigs=12, length=250_000, age=0):
    replicates = msprime.sim_ancestry(
        [msprime.SampleSet(diploids, time=age, population="A")],
        demography=msprime.Demography.from_demes(history(name)),
        sequence_length=length,
        recombination_rate=RECOMBINATION,
        num_replicates=contigs,
        random_seed=1,
    )
    return tuple(
        msprime.sim_mutations(ts, MUTATION, random_seed=i + 1, discrete_genome=False)
        for i, ts in enumerate(replicates)
    )


def genotypes(simulated):
    regions = tuple(Region(f"c{i}", (ts,)) for i, ts in enumerate(simulated))
    return convert(Genealogies(regions), (Variants,))


def vcf(path, simulated, change=lambda alleles, rng: alleles, ancestral=lambda rng: "A"):
    """Unphased. `change` gives a site's alleles, with -1 for a missing one, or None to drop it."""
    rng, records = np.random.default_rng(1), []
    for index, ts in enumerate(simulated):
        rows = dict(zip(ts.sites_position.astype(int) + 1, ts.genotype_matrix(), strict=True))
        for position, alleles in rows.items():
            if (alleles := change(alleles, rng)) is not None:
                calls = " ".join(f"{a}/{b}" for a, b in np.sort(alleles.reshape(-1, 2)).tolist())
                info = {"info": f"AA={ancestral(rng)}"}
                records.append((f"c{index}", position, calls.replace("-1", "."), info))
    names = [f"s{number}" for number in range(simulated[0].num_individuals)]
    lengths = {f"c{i}": int(ts.sequence_length) for i, ts in enumerate(simulated)}
    return write(path, vcf_text(names, records, lengths))


def fit(data, method="joint", **options):
    options = {"mutation_rate": MUTATION, "quiet": True, "seed": 1, "jobs": 1} | options
    return coalfit.infer(method, data, assume_callable=isinstance(data, str), **options)


def score(result, name="constant", times=RECENT):
    (curve,) = result.details["curves"].values()
    truth = np.array([history(name).demes[0].size_at(time) for time in times])
    return accuracy(sizes_at(curve, times), truth)


def covers(estimate, value):
    return estimate.low < value < estimate.high


def branch_lengths(haplotypes, edges, sizes):
    weights = branch_weights(haplotypes, np.r_[0, np.arange(1, haplotypes), 0])
    times, _ = first_coalescences(np.array(edges), 0.5 / np.array(sizes), weights.shape[1])
    return (weights @ times)[1:]


@pytest.mark.parametrize("haplotypes", [2, 5, 40, 3000])
def test_a_constant_size_gives_the_classical_spectrum(haplotypes):
    lengths = branch_lengths(haplotypes, [0, 10, 5000], [1000] * 3)
    assert lengths == pytest.approx(4000 / np.arange(1, haplotypes), rel=1e-7)


def test_steps_of_size_give_msprimes_spectrum():
    """Each of the 11 cells is within 4 standard errors, which are about 2%."""
    edges, sizes = [0, 300, 1500], [20_000, 1000, 5000]
    demography = msprime.Demography.isolated_model(sizes[:1])
    for time, size in zip(edges[1:], sizes[1:], strict=True):
        demography.add_population_parameters_change(time, initial_size=size)
    replicates = msprime.sim_ancestry(6, demography=demography, num_replicates=6000, random_seed=1)
    spectra = np.array(
        [ts.allele_frequency_spectrum(mode="branch", polarised=True)[1:-1] for ts in replicates]
    )
    errors = spectra.std(axis=0) / np.sqrt(len(spectra))
    assert (np.abs(spectra.mean(axis=0) - branch_lengths(12, edges, sizes)) < 4 * errors).all()


@functools.cache
def composite(**layout):
    data, run = genotypes(trees(**layout)), Run(execution=Execution(quiet=True, jobs=1))
    methods = {"smc": Smc(pairs="within", states=12), "sfs": SfsLikelihood(folded=False)}
    parts = {name: own.size_likelihood(data, MUTATION, False, run) for name, own in methods.items()}
    whole = Composite(parts, shared_edges([part.times for part in parts.values()], 0.4))
    start = [0.5 / 10_000, *(nuisance.start for nuisance in whole.nuisances)]
    return whole, TrendCurve.on(whole.edges, None, start)


@pytest.mark.parametrize("name", ["smc", "sfs", "calibrated"])
def test_scores_are_the_gradient_of_the_likelihood(name):
    whole, shape = composite()
    likelihood, rng = whole.likelihood(name.replace("calibrated", "smc")), np.random.default_rng(1)
    if name == "calibrated":
        anchor = Position.at(likelihood, shape, shape.centre, 1)
        weighed = Weighed.at(likelihood, True, 0.5, anchor, reference_prior(whole.edges, 1, 2))
        assert weighed.step_weights.min() < 0.7
        likelihood = weighed.calibrated
    x = shape.centre + rng.normal(0.2, 0.3, len(shape.centre))
    for nudge in [*rng.normal(0, 0.01, (3, len(x))), 0.02 * np.eye(len(x))[-1]]:
        change = (likelihood(x + nudge).log_likelihood - likelihood(x - nudge).log_likelihood) / 2
        assert likelihood(x).gradient @ nudge == pytest.approx(change, rel=0.01, abs=0.003)


def test_the_likelihoods_blocks_fall_in_the_same_regions():
    """A region with deep genealogies pulls both toward a larger size. If the HMM shuffled these
    short scaffolds, as it does alone, they would seem independent and the band be too narrow."""
    whole, shape = composite(contigs=100, length=50_000)
    pulls = [
        whole.likelihood(name)(shape.centre).scores[:, : len(whole.edges)].sum(axis=1)
        for name in whole.parts
    ]
    assert np.corrcoef(pulls)[0, 1] > 0.5


def test_the_shared_grid_keeps_the_states_and_reaches_the_spectrums_times():
    states = np.array([0, 100, 250, 300, 2000])
    edges = shared_edges([np.array([0, 10.0]), states], 0.25)
    assert edges[:2] == pytest.approx([0, 10])
    assert np.abs(edges[:, None] - states).min(axis=0).max() < 1e-6
    assert 0.15 < np.diff(np.log(edges[1:])).min() <= np.diff(np.log(edges[1:])).max() <= 0.25


def test_recent_growth_is_seen_that_the_hmm_alone_misses():
    """Both get the same few pairs, so the gain is the spectrum's. A flat curve scores 0.5."""
    data = genotypes(trees("recent-expansion", 30, 20, 500_000))
    joint, alone = (fit(data, method, pairs="within", max_pairs=3) for method in ("joint", "smc"))
    error, coverage = score(joint, "recent-expansion")
    assert error < min(0.15, score(alone, "recent-expansion")[0] / 2)
    assert coverage > 0.9
    assert score(joint, "recent-expansion", np.geomspace(2000, 1e5))[0] < 0.06
    assert joint.details["curves"]["A"]["informed"][0] < 300
    assert joint.details["likelihoods"]["sfs"]["folded"]
    assert covers(joint.parameters["recombination_rate"], RECOMBINATION)
    assert not joint.warnings


def test_the_true_model_is_chosen_and_estimated(tmp_path):
    """To three of its own standard errors. Coverage takes many data sets, and is a benchmark."""
    data = genotypes(trees("recent-expansion", 30, 20, 500_000))
    models = [CONSTANT, SIZE_CHANGE / "free-growth.yaml"]
    result = fit(data, model=models, output=tmp_path, **QUICK)
    assert result.best_model == "free-growth"
    assert (
        result.models["constant"]["fit_p_value"]
        < 1e-6
        < result.models["free-growth"]["fit_p_value"]
    )
    truth = {"N": 10_000, "N_now": 100_000, "T": 1000, "recombination_rate": RECOMBINATION}
    for name, value in truth.items():
        own = result.parameters[name]
        assert own.low < own.estimate < own.high
        assert abs(np.log(own.estimate / value)) < 0.8 * np.log(own.high / own.low), name
        assert result.parameters[name].high < 6 * result.parameters[name].low
    stored = demes.load(tmp_path / "model.yaml")
    assert stored.demes[0].size_at(0) == pytest.approx(result.parameters["N_now"].estimate)
    assert stored.metadata["coalfit"]["mutation_rate"] == MUTATION
    assert json.loads((tmp_path / "result.json").read_text())["likelihoods"]["smc"]["pairs"] == 2
    assert (tmp_path / "figures" / "spectrum.svg").exists()


def test_wrong_ancestral_alleles_are_estimated_if_the_spectrum_is_unfolded(tmp_path):
    path = vcf(tmp_path / "x.vcf", trees(), ancestral=lambda rng: "AG"[rng.random() < 0.1])
    result = fit(path, folded=False, **QUICK)
    assert covers(result.parameters["misidentification"], 0.1)
    assert result.parameters["misidentification"].low > 0.04
    assert score(result)[0] < 0.2


def test_missing_calls_leave_the_size_alone(tmp_path):
    def hidden(alleles, rng):
        return np.where(np.repeat(rng.random(len(alleles) // 2) < 0.1, 2), -1, alleles)

    paths = vcf(tmp_path / "x.vcf", trees()), vcf(tmp_path / "y.vcf", trees(), hidden)
    times = np.geomspace(3000, 50_000)
    whole, holed = (sizes_at(fit(p, **QUICK).details["curves"]["all"], times)[0] for p in paths)
    assert np.mean(np.log(holed / whole)) == pytest.approx(0, abs=0.06)


def test_a_spectrum_that_no_history_explains_is_reported(tmp_path):
    def without_most_doubletons(alleles, rng):
        return None if alleles.sum() in (2, 10) and rng.random() < 0.6 else alleles

    result = fit(vcf(tmp_path / "x.vcf", trees(), without_most_doubletons), **QUICK)
    assert any("does not explain the spectrum" in warning for warning in result.warnings)


def test_ancient_samples_curves_start_at_their_age():
    result = fit(genotypes(trees(age=5000)), **QUICK)
    assert result.details["curves"]["A"]["time"][0] == 5000
    assert score(result, times=np.geomspace(8000, 50_000))[0] < 0.1


@attrs.frozen
class Census:
    """A third party's likelihood: the size of the last few generations is known to be 500."""

    name: ClassVar[str] = "census"
    likelihood_options: ClassVar[tuple[str, ...]] = ()
    times, places, regions = np.array([0, 5.0]), np.linspace(0, 1, 200), 200
    weight, costly, nuisances, tally = 1.0, False, (Nuisance("effort", 1.0, 10),), {}

    def size_likelihood(self, data, mutation_rate, for_models, run):
        return self

    def at(self, edges, parameters):
        precision = np.zeros(len(parameters))
        precision[[0, -1]] = 400
        away = parameters - np.r_[[np.log(0.5 / 500)] * len(edges), np.log(2)]
        scores = np.tile(-precision * away / 200, (200, 1))
        return Point(-precision @ away**2 / 2, scores, np.diag(precision))

    def review(self, edges, parameters, nuisances):
        return Review({"effort": nuisances[:, 0]})


def test_another_packages_likelihood_joins_in(monkeypatch):
    monkeypatch.setitem(installed().plugins["method"], "census", Census)
    result = fit(genotypes(trees()), likelihood=["census", "smc:max_pairs=1"], **QUICK)
    assert result.details["curves"]["A"]["size"][0] == pytest.approx(500, rel=0.05)
    assert result.parameters["effort"].estimate == pytest.approx(2, rel=0.01)
    assert result.details["likelihoods"]["smc"]["pairs"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mutation_rate": None}, "Give --mutation-rate"),
        ({"likelihood": "abc"}, "abc exposes none"),
        ({"likelihood": "smc:decode=100"}, "decode would have no effect"),
        ({"likelihood": ["smc", "smc:states=8"]}, "names a method twice"),
        ({"simulator": "msprime"}, "simulates nothing"),
        ({"model": TWO_POPULATIONS[0]}, "several at a time"),
        ({"haplotypes": "A=2"}, "adds nothing to the HMM"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(coalfit.CoalfitError, match=message):
        fit(genotypes(trees()), **QUICK | options)


def test_data_that_would_mislead_are_refused(tmp_path):
    inbred = vcf(tmp_path / "x.vcf", trees(), lambda alleles, rng: np.repeat(alleles[::2], 2))
    with pytest.raises(coalfit.CoalfitError, match="inbred"):
        fit(inbred, copies="all", **QUICK)
    common = vcf(tmp_path / "y.vcf", trees(), lambda own, rng: own if 1 < own.sum() < 11 else None)
    with pytest.raises(coalfit.CoalfitError, match="filtered by allele frequency"):
        fit(common, ignore_singletons=True, **QUICK)  # The HMM needs them still.
    popmap = write(tmp_path / "map.tsv", "".join(f"s{n}\t{'AB'[n % 2]}\n" for n in range(6)))
    with pytest.raises(coalfit.CoalfitError, match="Choose one with --haplotypes"):
        fit(common, popmap=popmap)
    with pytest.raises(coalfit.CoalfitError, match="Start from the VCF"):
        fit(coalfit.stat("sfs", genotypes(trees()), quiet=True))
