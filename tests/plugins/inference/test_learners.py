"""Both learners on problems whose posterior is known exactly, and on the coalescent."""

import textwrap

import numpy as np
import pytest
from scipy import special, stats

import coalfit
from coalfit.flags import Execution
from coalfit.run import Run
from coalfit_abc.adequacy import bounds_reached, fit_p_values
from coalfit_abc.features import Inputs
from coalfit_abc.forest import Forest
from coalfit_abc.learning import Training
from coalfit_abc.network import Network
from coalfit_abc.posterior import Posterior, normal_scores, valid_part
from coalfit_abc.refinement import region_around
from coalfit_fdss import Fdss
from helpers import TWO_POPULATIONS, write

LEARNERS = pytest.mark.parametrize("learner", [Network(), Forest(100)], ids=["network", "forest"])


@pytest.fixture
def run():
    return Run(execution=Execution(seed=1, jobs=1, quiet=True))


@pytest.fixture
def model_with(tmp_path):
    def load(**priors):
        lines = "".join(f"  {name}: {prior}\n" for name, prior in priors.items())
        rest = "time_units: generations\ndemes: [{name: A, epochs: [{start_size: 1}]}]"
        return coalfit.load_model(write(tmp_path / "m.yaml", f"parameters:\n{lines}{rest}"))

    return load


@pytest.mark.parametrize(("learner", "tolerance"), [(Network(), 0.02), (Forest(100), 0.09)])
def test_probabilities_are_those_of_bayes_rule(learner, tolerance, run):
    """Three Gaussians. Reporting the mean error everywhere would miss by 0.15 on average."""
    rng, centres = np.random.default_rng(1), np.array([[0, 0, 0, 0], [2, 0, 0, 0], [0, 1, 1, 0]])
    inputs = [(centre + rng.normal(size=(4000, 4))).astype("f4") for centre in centres]
    observed = (np.repeat(centres, 200, axis=0) + rng.normal(size=(600, 4))).astype("f4")
    exact = special.softmax(-np.square(observed[:, None] - centres).sum(axis=2) / 2, axis=1)
    choice = learner.choose(inputs, observed, run)
    np.testing.assert_allclose(choice.probabilities.sum(axis=1), 1)
    assert np.abs(choice.probabilities - exact).mean() < tolerance
    assert choice.prior_error_rate == pytest.approx(1 - exact.max(axis=1).mean(), abs=0.04)


@LEARNERS
def test_posteriors_are_those_of_a_gaussian_model(learner, run, model_with):
    """a + b, seen with noise of variance 1/4, leaves variances of 5/9 and a correlation of −0.8."""
    rng, model = (
        np.random.default_rng(1),
        model_with(a="normal(0, 1)", b="normal(0, 1)", both="a + b"),
    )
    quantiles = rng.random((8000, 2))
    inputs = rng.normal(size=(8000, 3)) / 2
    inputs[:, 0] += special.ndtri(quantiles).sum(axis=1)
    observed = np.c_[np.linspace(-2, 2, 20), np.zeros((20, 2))].astype("f4")
    posteriors = learner.estimate(model, Training(inputs.astype("f4"), quantiles), observed, run)
    centred = np.concatenate(
        [
            p.values - x * np.array([4, 4, 8]) / 9
            for p, x in zip(posteriors, observed[:, 0], strict=True)
        ]
    )
    np.testing.assert_allclose(centred.mean(axis=0), 0, atol=0.07 if learner.joint else 0.12)
    np.testing.assert_allclose(centred.var(axis=0), [5 / 9, 5 / 9, 2 / 9], rtol=0.2)
    for posterior in posteriors:  # Pooling the forests' weights would give broader points.
        points = model.prior.transform(posterior.quantiles)[0][:, :2]
        np.testing.assert_allclose(np.sort(points, 0), np.sort(posterior.values[:, :2], 0))
    correlations = [np.corrcoef(normal_scores(p.quantiles).T)[0, 1] for p in posteriors]
    assert np.mean(correlations) == pytest.approx(-0.8, abs=0.05 if learner.joint else 0.1)


@LEARNERS
def test_intervals_cover_the_truth(learner, run, tmp_path):
    """Over 800 data sets, a coverage of 95% has a standard error under 1%. Forests run wide."""
    settings = {"haplotypes": "A=4,B=4", "loci": 500, "mutation_rate": 1e-8, "stat": "fdss:cap=20"}
    table = coalfit.table(
        TWO_POPULATIONS[0],
        simulations=6800,
        output=tmp_path / "t.h5",
        seed=1,
        quiet=True,
        **settings,
    )
    rows = Inputs([Fdss(cap=20)], [(1, 4, 21)]).of_table(table, learner.uses_features)
    model = coalfit.load_model(TWO_POPULATIONS[0])
    posteriors = learner.estimate(
        model, Training(rows[800:], table.quantiles[800:]), rows[:800], run
    )
    low, median, high = np.transpose(
        [np.quantile(p.values, [0.025, 0.5, 0.975], axis=0) for p in posteriors], (1, 0, 2)
    )
    truth = table.parameters[:800]
    covered = ((low <= truth) & (truth <= high)).mean(axis=0)
    assert (covered > 0.92).all()
    assert (covered < (0.98 if learner.joint else 0.995)).all()
    assert np.std(median - truth, axis=0)[0] < 0.25 * np.std(truth[:, 0])


def test_a_posterior_keeps_only_points_that_make_a_history(tmp_path):
    """One rule is a constraint, and the other is that Demes needs a positive size."""
    text = """
        parameters: {a: "uniform(-1, 1)", b: "uniform(0, 1)"}
        constraints: [b < 0.5]
        time_units: generations
        demes: [{name: A, epochs: [{start_size: a}]}]
    """
    model = coalfit.load_model(write(tmp_path / "m.yaml", textwrap.dedent(text)))
    points = np.array([[0.75, 0.25], [0.25, 0.25], [0.75, 0.75]])
    assert valid_part(model, points, points[:0]).values.tolist() == [[0.5, 0.25]]


def test_a_region_holds_the_posterior_and_draws_from_the_prior():
    rng = np.random.default_rng(1)
    posterior = special.ndtr(rng.normal(1, 0.1, (2000, 1)))
    region = region_around(posterior, rng)
    scores = normal_scores(region(rng, 5000))[:, 0]
    low, high = scores.min(), scores.max()
    assert 0.4 < low < 0.65
    assert 1.35 < high < 1.6
    assert stats.kstest(scores, stats.truncnorm(low, high).cdf).pvalue > 1e-3
    assert region_around(rng.random((2000, 3)), rng) is None


@pytest.mark.parametrize("width", [10, 300])
def test_fit_p_values_are_uniform_and_see_data_just_off_the_surface(width):
    rng = np.random.default_rng(1)
    frequencies = rng.normal(size=(2, width))

    def surface(count):
        return np.sin(rng.random((count, 2)) @ frequencies * 2) + 0.01 * rng.normal(
            size=(count, width)
        )

    table = surface(4000)
    own = fit_p_values(table, surface(400))
    assert own.mean() == pytest.approx(0.5, abs=0.06)
    assert (own < 0.05).mean() == pytest.approx(0.05, abs=0.04)
    assert np.median(fit_p_values(table, surface(50) + 0.06 * rng.normal(size=(50, width)))) < 0.01


def test_only_a_posterior_that_presses_on_a_bound_is_flagged(model_with):
    rng, model = np.random.default_rng(1), model_with(N="uniform(500, 50000)", cv="uniform(0, 1)")

    def flagged(sizes):
        quantiles = np.c_[(sizes - 500) / 49_500, rng.exponential(0.01, 2000)].clip(0, 1)
        return " ".join(bounds_reached(model, Posterior.at(model, quantiles)))

    assert "N piles up on its prior's upper bound, 50000" in flagged(
        50_000 - rng.exponential(900, 2000)
    )
    assert "lower bound" in flagged(500 + np.abs(rng.normal(0, 300, 2000)))
    assert not flagged(rng.normal(2000, 200, 2000))
    assert "lower bound" in flagged(500 + rng.exponential(3000, 2000))
    assert not flagged(rng.lognormal(np.log(4500), 0.65, 2000))  # 95% within 1,250 to 16,000.
    assert not flagged(rng.uniform(500, 50_000, 2000))
