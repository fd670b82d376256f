"""Model files, Python models and their priors."""

import demes
import numpy as np
import pytest
from scipy import stats

import coalfit
from coalfit import CoalfitError
from coalfit.model.expressions import parse_expression
from helpers import EXAMPLES, TWO_POPULATIONS, design, write

DEME = "demes:\n  - {name: A, epochs: [{start_size: 100}]}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **rates):
        return coalfit.load_model(
            write(tmp_path / "m.yaml", "time_units: generations\n" + text), **rates
        )

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * x ** 2 / 3", 7),
        ("-x ** 2", -9),
        ("min(x, 2, 5) + max(1, abs(-x))", 5),
        ("log(exp(x)) * sqrt(4) + log10(1e2)", 8),
        ("round(2.6) + floor(2.6) + ceil(2.1)", 8),
        ("10 if 1 < x <= 3 and not x == 2 else 20", 10),
        ("10 if x < 3 or x > 3 else 20", 20),
    ],
)
def test_arithmetic(text, expected):
    assert parse_expression(text, ["x"], "here").evaluate({"x": 3.0}) == pytest.approx(expected)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os')",
        "x.real",
        "[x]",
        "'x'",
        "lambda: 1",
        "x ^ 2",
        "1,000",
        "2 x",
        "log(1, 2)",
        "-" * 500 + "x",
        "x+" * 1500 + "x",
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(CoalfitError, match=r"^here: "):
        parse_expression(text, ["x"], "here")


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        ("uniform(5, 9)", stats.uniform(5, 4)),
        ("LogUniform(1e-8, 1e-3)", stats.loguniform(1e-8, 1e-3)),
        ("exponential(10)", stats.expon(scale=10)),
        ("normal(-3, 2)", stats.norm(-3, 2)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
        ("gamma(2, 30)", stats.gamma(2, scale=30)),
        ("beta(2, 5)", stats.beta(2, 5)),
        ("integer(2, 10)", stats.randint(2, 11)),
    ],
)
def test_each_distribution_has_scipys_quantiles(load, prior, reference):
    quantiles = np.linspace(0.003, 0.997, 50)
    values, valid = load(f"parameters:\n  x: {prior}\n{DEME}").prior.transform(quantiles[:, None])
    assert valid.all()
    np.testing.assert_allclose(values[:, 0], reference.ppf(quantiles))


def test_a_broken_constraint_redraws_every_parameter(load):
    """Given y < x, x has the density 2x. Redrawing y alone would leave it uniform."""
    constrained = load(
        f"parameters:\n  x: uniform(0, 1)\n  y: uniform(0, 1)\nconstraints: [y < x]\n{DEME}"
    )
    nested = load(f"parameters:\n  x: uniform(0, 1)\n  y: uniform(0, x)\n{DEME}")
    for model, reference in ((constrained, stats.beta(2, 1)), (nested, stats.uniform())):
        x, y = model.sample(3000, np.random.default_rng(1)).values.T
        assert (y < x).all()
        assert stats.kstest(x, reference.cdf).pvalue > 1e-3


def test_the_published_pulse_model_keeps_27_percent():
    assert coalfit.check_model(TWO_POPULATIONS[2]).valid_share == pytest.approx(0.27, abs=0.03)


def test_draws_that_make_no_history_are_redrawn_and_reported(load):
    model = load("parameters:\n  N: uniform(-100, 100)\n" + DEME.replace("100", "N"))
    check = coalfit.check_model(model)
    assert check.valid_share == pytest.approx(0.5, abs=0.06)
    assert "m.yaml line 5" in check.reason
    assert check.parameters.rows[0][2] > 0


def test_plain_demes_in_years_resolves_as_the_library_does(tmp_path):
    text = """
time_units: years
generation_time: 25
defaults: {epoch: {start_size: 1e3}}
demes:
  - {name: A, start_time: Infinity, epochs: [&old {end_time: 5000}, {end_size: 50}]}
  - {name: "no", ancestors: [A], start_time: 9_000, epochs: [{<<: *old}]}
migrations: [{demes: [A, "no"], rate: 1e-8}]
"""
    draw = coalfit.load_model(
        write(tmp_path / "m.yaml", "\ufeff" + text.replace("\n", "\r\n"))
    ).typical
    draw.graph.assert_close(demes.loads(text).in_generations())
    assert draw.generation_time == 25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "parameters:\n  N_a: 5\n" + DEME.replace("100", "N_A"),
            r'line 5: "N_A" is not .*Did you mean "N_a"',
        ),
        ("parameters:\n  a: b\n  b: 1\n" + DEME, r'line 3: "b" is not a parameter defined before'),
        ("parameters:\n  a: unifrom(1, 2)\n" + DEME, r'line 3: .*Did you mean "uniform"'),
        ("parameters:\n  a: uniform(1, 50,000)\n" + DEME, r"line 3: write uniform\(low, high\)"),
        ("parameters:\n  a: uniform(9, 1)\n" + DEME, "line 3: .*needs low < high"),
        ("parameters:\n  a: 1\n  a: 2\n" + DEME, "line 4: .*duplicate key"),
        ("parameters:\n  a:\n" + DEME, "line 3: give a number"),
        ("parameters: [a]\n" + DEME, "line 2: parameters must be"),
        ("parameter:\n  a: 1\n" + DEME, 'line 2: .*Did you mean "parameters"'),
        (
            "parameters:\n  a: uniform(0, 1)\nconstraints: [a < 0.0005]\n" + DEME,
            "line 4: .*one valid draw in 1,000",
        ),
        (
            "parameters:\n  a: uniform(-9, 0.001)\n" + DEME.replace("100", "a"),
            "line 5: .*one valid draw in 1,000",
        ),
        ("constraints: [1 + 1]\n" + DEME, "line 2: a constraint is a comparison"),
        (DEME.replace("100", "min(100, 200)"), "line 3: .*unbalanced bracket.*quotes"),
        (DEME.replace("100", "'uniform(1, 2)'"), "line 3: .*under parameters"),
        (DEME.replace("start_size", "size"), "line 3: .*unexpected field: 'size'"),
        (
            DEME + "  - {name: B, ancestors: [C], epochs: [{start_size: 1}]}",
            "line 4: .*'C' not found",
        ),
        (
            DEME + "  - {name: B, epochs: [{start_size: 1}]}",
            "m.yaml: lineages in the demes A, B can never meet",
        ),
        (DEME + "migrations:\n  - {source: A, dest: Z, rate: 0.1}", "line 5: .*Z"),
        ("metadata: {coalfit: {mutation_rat: 1}}\n" + DEME, 'Did you mean "mutation_rate"'),
        (
            "metadata: {coalfit: {mutation_rate: 2}}\n" + DEME,
            "line 2: mutation_rate must lie between",
        ),
        ("\tdemes: x", "line 2: not valid YAML"),
        ("doi: &a [*a]\n" + DEME, "m.yaml"),
    ],
)
def test_faults_are_named_with_their_line(load, text, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.check_model(load(text))


def test_flags_override_a_files_rates_and_may_be_priors(load):
    text = (
        "metadata: {coalfit: {mutation_rate: 1e-8, recombination_rate: 2 * mutation_rate}}\n" + DEME
    )
    assert load(text, mutation_rate=3e-8).typical.recombination_rate == 6e-8
    assert list(load(text, rate_variation="uniform(0, 1)").reported) == [
        "recombination_rate",
        "rate_variation",
    ]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ("A=2,C=2", 'population "C" has no deme'),
        ("4", "any of the demes A, B"),
        ("A=2@1e6", "lives from"),
    ],
)
def test_samples_that_fit_no_deme(samples, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.check_model(TWO_POPULATIONS[0], haplotypes=samples)


def test_a_catalog_model_brings_its_rates_and_sampling_times():
    draw = coalfit.load_model("mine=stdpopsim:homsap/PapuansOutOfAfrica_10J19").typical
    assert (draw.mutation_rate, draw.generation_time) == (1.4e-8, 29)
    assert [p.age for p in draw.place(design("YRI=2,DenA=2,NeaA=2", 1))] == [0, 2058, 2612]
    with pytest.raises(CoalfitError, match='Did you mean "OutOfAfrica_3G09"'):
        coalfit.load_model("stdpopsim:HomSap/OutOfAfrica_3G9")


def test_a_python_model_may_change_shape():
    model = coalfit.load_model(f"{EXAMPLES}/one-population/models.py:structured")
    draws = model.sample(100, np.random.default_rng(1))
    assert [len(draw.graph.demes) for draw in draws.draws] == draws.values[:, 1].tolist()
    assert set(draws.values[:, 1]) == set(range(2, 11))


def test_a_fault_in_a_python_model_names_its_line(tmp_path):
    code = "import coalfit\n@coalfit.define_model({'N': 1})\ndef broken(N):\n    return oops\n"
    path = write(tmp_path / "m.py", code)
    with pytest.raises(CoalfitError, match=r"m\.py line 4: NameError"):
        coalfit.check_model(f"{path}:broken")
    with pytest.raises(CoalfitError, match='Did you mean "broken"'):
        coalfit.load_model(f"{path}:brokn")


MODELS = sorted(path for path in EXAMPLES.glob("*/*.yaml") if path.parent.name != "pipelines")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_every_example_is_valid_and_can_be_drawn(path, tmp_path):
    model = coalfit.load_model(path)
    assert model.trial.valid_share == 1 or path.stem == "pulse"
    picture = coalfit.draw_model(model, output=tmp_path / "m.svg").read_text()
    assert all(f">{deme.name}<" in picture for deme in model.typical.graph.demes)


def test_a_parameter_that_nothing_uses_is_named(tmp_path):
    text = "time_units: Generations\nparameters:\n  N: uniform(1, 9)\n  M: uniform(1, 9)\n"
    text += "demes: [{name: A, epochs: [{start_size: N}]}]"
    assert coalfit.check_model(write(tmp_path / "m.yaml", text)).idle == ["M"]
