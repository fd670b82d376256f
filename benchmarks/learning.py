"""The learners' cost and accuracy, on the paper's two-population models.

choice      the network, coalfit's forest and abcrf, on the same 150,000 rows
parameters  the network against a regression forest on the raw FDSS, at equal total CPU
saturation  how much four times the simulations still gain
refinement  coverage and error with the default round of refinement, one analysis a data set
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import coalfit
import common
from coalfit.data import Design
from coalfit.flags import Execution, parse_samples
from coalfit.run import Run
from coalfit.tables.building import build_table
from coalfit.tables.recipe import Recipe
from coalfit_abc.analysis import refine
from coalfit_abc.features import Inputs
from coalfit_abc.forest import Forest
from coalfit_abc.learning import Training
from coalfit_abc.network import Network
from coalfit_fdss import Fdss

ROWS, HELD_OUT = 50_000, 2000
INPUTS = Inputs([Fdss(cap=50)], [(1, 4, 51)])
ABCRF = """
library(abcrf)
arguments <- commandArgs(TRUE)
rows <- read.csv(arguments[1], header = FALSE)
tests <- read.csv(arguments[2], header = FALSE)
rows$V1 <- factor(rows$V1)
began <- proc.time()
forest <- abcrf(V1 ~ ., rows, ntree = 500)
answer <- predict(forest, tests[-1], rows, ntree = 500)
cat("\\n", sum((proc.time() - began)[1:2]), as.character(answer$allocation), answer$post.prob)
"""


def recipes(run: Run, loci: int) -> list[Recipe]:
    design = Design(parse_samples("A=4,B=4"), [1000] * loci)
    models = [
        coalfit.load_model(m, mutation_rate=1e-8) for m in common.models_of("two-populations")
    ]
    return [Recipe.prepare(model, design, INPUTS.statistics, run) for model in models]


def table_of(recipe: Recipe, rows: int, run: Run):
    return build_table(recipe, rows, run.directory / f"{recipe.model.name}-{rows}.h5", run)


def choice(run: Run) -> None:
    tables = [table_of(r, ROWS + HELD_OUT, run).statistics for r in recipes(run, 5000)]
    training, tests = [t[:ROWS] for t in tables], np.concatenate([t[ROWS:] for t in tables])
    truth, results = np.repeat(range(3), HELD_OUT), {}
    for name, learner in (("network", Network()), ("forest", Forest(500))):
        began = time.process_time()
        *inputs, observed = (INPUTS.of_rows(r, learner.uses_features) for r in (*training, tests))
        answer = learner.choose(inputs, observed, run)
        confidence = answer.probabilities[np.arange(len(truth)), answer.chosen]
        results[name] = time.process_time() - began, answer.chosen, confidence
        print(f"{name} took {results[name][0]:.1f} s.", file=sys.stderr)
    if rscript := common.find_peer("Rscript"):
        rows = np.concatenate(training)
        varying = np.ptp(rows, axis=0) > 0
        paths = run.directory / "rows.csv", run.directory / "tests.csv"
        for path, values in zip(paths, (rows, tests), strict=True):
            labels = np.repeat(range(3), len(values) // 3)
            np.savetxt(path, np.column_stack([labels, values[:, varying]]), "%d", ",")
        printed = subprocess.check_output([rscript, "-e", ABCRF, *paths], text=True)
        numbers = np.array(printed.splitlines()[-1].split(), dtype=float)
        results["abcrf"] = numbers[0], *np.split(numbers[1:], 2)
    common.print_table(
        ["Learner", "CPU seconds", "Error", "Brier score of the chosen model's probability"],
        [
            [
                name,
                f"{seconds:.1f}",
                f"{(chosen != truth).mean():.3f}",
                f"{np.square(p - (chosen == truth)).mean():.4f}",
            ]
            for name, (seconds, chosen, p) in results.items()
        ],
    )


def rmse(estimates: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(estimates - truth).mean(axis=0))


def coverage(posteriors: list, truth: np.ndarray, columns: list[int]) -> np.ndarray:
    ends = np.array([np.quantile(p.values[:, columns], [0.025, 0.975], axis=0) for p in posteriors])
    return ((ends[:, 0] <= truth) & (truth <= ends[:, 1])).mean(axis=0)


def forest_within(seconds: float, rows: np.ndarray, target: np.ndarray, tests: np.ndarray):
    """The predictions of as many trees as fit in the time, and at least one."""
    forest = RandomForestRegressor(
        0, max_features=1 / 3, min_samples_split=6, warm_start=True, random_state=1
    )
    began = time.process_time()
    while time.process_time() - began < seconds or not forest.n_estimators:
        forest.set_params(n_estimators=forest.n_estimators + 2).fit(rows, target / target.std())
    return forest.predict(tests) * target.std()


def parameters(run: Run) -> None:
    """The forest may split its budget between simulations and trees in whichever way is best."""
    rows = []
    for recipe in recipes(run, 5000):
        model, table = recipe.model, table_of(recipe, ROWS + HELD_OUT, run)
        recipe.example()
        began = time.process_time()
        recipe.simulate((1000, run.seed_for("timing")))
        per_row = (time.process_time() - began) / 1000
        columns = [model.prior.names.index(parameter.name) for parameter in model.prior.free]
        raw, values = table.statistics.astype(np.float32), table.parameters[:, columns]
        began = time.process_time()
        features = INPUTS.features(raw)
        training = Training(features[:ROWS], table.quantiles[:ROWS])
        Network().estimate(model, training, features[:1], run)
        budget = time.process_time() - began + ROWS * per_row

        posteriors = Network().estimate(model, training, features[ROWS:], run)
        ours = rmse(
            np.array([p.values[:, columns].mean(axis=0) for p in posteriors]), values[ROWS:]
        )
        forests = []
        for count in (ROWS // 2, ROWS * 3 // 4):
            each = (budget - count * per_row) / len(columns)
            guesses = [forest_within(each, raw[:count], v[:count], raw[ROWS:]) for v in values.T]
            forests.append(rmse(np.transpose(guesses), values[ROWS:]))
        best = min(forests, key=lambda errors: np.log(errors).sum())
        covered = coverage(posteriors, values[ROWS:], columns)
        for parameter, ratio, share in zip(model.prior.free, ours / best, covered, strict=True):
            rows.append([model.name, parameter.name, f"{1 - ratio:.0%}", f"{share:.1%}"])
        rows.append(
            [model.name, "geometric mean", f"{1 - np.exp(np.log(ours / best).mean()):.0%}", ""]
        )
    common.print_table(["Model", "Parameter", "RMSE below the forest's", "Coverage"], rows)


def saturation(run: Run) -> None:
    rows = []
    for recipe in recipes(run, 5000):
        model, table = recipe.model, table_of(recipe, ROWS + HELD_OUT, run)
        columns = [model.prior.names.index(parameter.name) for parameter in model.prior.free]
        features, truth = INPUTS.of_table(table, smooth=True), table.parameters[ROWS:, columns]
        errors = []
        for count in (ROWS // 4, ROWS):
            training = Training(features[:count], table.quantiles[:count])
            posteriors = Network().estimate(model, training, features[ROWS:], run)
            means = np.array([p.values[:, columns].mean(axis=0) for p in posteriors])
            errors.append(np.exp(np.log(rmse(means, truth) / truth.std(axis=0)).mean()))
        covered = coverage(posteriors, truth, columns)
        rows.append(
            [
                model.name,
                *(f"{e:.3f}" for e in errors),
                f"{covered.min():.1%} to {covered.max():.1%}",
            ]
        )
    common.print_table(
        ["Model", "RMSE over the prior's, 12,500 rows", "50,000 rows", "Coverage"], rows
    )


def refinement(run: Run) -> None:
    simulations, data_sets = 2000, 500
    recipe = recipes(run, 500)[0]
    table = table_of(recipe, simulations + data_sets, run)
    features, columns = INPUTS.of_table(table, smooth=True), list(range(len(table.parameter_names)))
    training = Training(features[:simulations], table.quantiles[:simulations])
    first = Network().estimate(recipe.model, training, features[simulations:], run)
    refined = [
        refine(Network(), recipe, [posterior], row[None], INPUTS, 1, simulations, run)[0][0]
        for posterior, row in zip(first, features[simulations:], strict=True)
    ]
    truth = table.parameters[simulations:]
    rows = [
        [
            label,
            *(
                f"{error:,.0f}, {share:.1%}"
                for error, share in zip(
                    rmse(np.array([p.values[:, columns].mean(axis=0) for p in posteriors]), truth),
                    coverage(posteriors, truth, columns),
                    strict=True,
                )
            ),
        ]
        for label, posteriors in (("No refinement", first), ("One round", refined))
    ]
    common.print_table(["RMSE, coverage", *table.parameter_names], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (choice, parameters, saturation, refinement)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--work", type=Path, required=True, help="Where tables are kept.")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        execution = Execution(seed=1, jobs=1, quiet=True)
        parts[arguments.part](Run(execution=execution, directory=arguments.work))
