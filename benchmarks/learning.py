"""The learners' cost and accuracy, on the paper's two-population models.

choice      the network, coalfit's forest and abcrf, on the same 150,000 rows
parameters  the network against a regression forest on the raw FDSS, at equal total CPU
saturation  the power to choose a model, by the number of simulations
floor       the parameters' error, by the number of simulations and with far larger networks
refinement  coverage and error with the default round of refinement
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import coalfit
import common
from coalfit.data import Design
from coalfit.flags import Execution, parse_samples
from coalfit.model import Model
from coalfit.run import Run
from coalfit.tables.building import build_table
from coalfit.tables.recipe import Recipe
from coalfit_abc.analysis import refine
from coalfit_abc.features import Inputs
from coalfit_abc.forest import Forest
from coalfit_abc.learning import Training
from coalfit_abc.network import Network
from coalfit_abc.posterior import normal_scores
from coalfit_abc.training import Scaler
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


def recipes(run: Run, loci: int, **rates: str) -> list[Recipe]:
    design = Design(parse_samples("A=4,B=4"), [1000] * loci)
    models = [
        coalfit.load_model(m, mutation_rate=1e-8, **rates)
        for m in common.models_of("two-populations")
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


def means(posteriors: list, columns: list[int]) -> np.ndarray:
    return np.array([p.values[:, columns].mean(axis=0) for p in posteriors])


def free_columns(model: Model) -> list[int]:
    return [model.prior.names.index(parameter.name) for parameter in model.prior.free]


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
        columns, raw = free_columns(model), table.statistics.astype(np.float32)
        values = model.prior.transform(table.quantiles)[0][:, columns]
        began = time.process_time()
        features = INPUTS.features(raw)
        training = Training(features[:ROWS], table.quantiles[:ROWS])
        Network().estimate(model, training, features[:1], run)
        budget = time.process_time() - began + ROWS * per_row

        posteriors = Network().estimate(model, training, features[ROWS:], run)
        ours = rmse(means(posteriors, columns), values[ROWS:])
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
    """With the mean probability of the chosen model, which should equal the mean rate."""
    tables = [table_of(recipe, ROWS + HELD_OUT, run) for recipe in recipes(run, 5000)]
    features = [INPUTS.of_table(table, smooth=True) for table in tables]
    tests, rows = np.concatenate([own[ROWS:] for own in features]), []
    for count in (200, 500, 1000, 2000, 5000, 20_000, ROWS):
        answer = Network().choose([own[:count] for own in features], tests, run)
        rates = (answer.chosen.reshape(3, -1) == np.arange(3)[:, None]).mean(axis=1)
        figures = *rates, rates.mean(), answer.probabilities.max(axis=1).mean()
        rows.append([f"{count:,}", *(f"{figure:.3f}" for figure in figures)])
    names = [table.model_name for table in tables]
    common.print_table(["Simulations", *names, "Mean", "Probability"], rows)


def large_ensemble(features: np.ndarray, values: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """Posterior means from three networks with six times the weights, fitted for the RMSE alone."""
    scale, centre, unit = Scaler.fit(features), values.mean(axis=0), values.std(axis=0)
    rows, targets = scale(features), ((values - centre) / unit).astype(np.float32)
    guesses = []
    for seed in range(3):
        network = MLPRegressor(
            hidden_layer_sizes=(128, 128, 128),
            activation="tanh",
            warm_start=True,
            n_iter_no_change=10**9,
            random_state=np.random.RandomState(seed),
        )
        for rate, epochs in ((2e-3, 24), (6e-4, 12), (1e-4, 4)):
            network.set_params(learning_rate_init=rate, max_iter=epochs).fit(rows, targets)
        guesses.append(network.predict(scale(tests)))
    return np.mean(guesses, axis=0) * unit + centre


def floor(run: Run) -> None:
    """RMSE over the prior's standard deviation, as a geometric mean over the parameters."""
    rows, counts = [], (ROWS // 16, ROWS // 4, ROWS)
    for recipe in recipes(run, 5000):
        model, table = recipe.model, table_of(recipe, ROWS + HELD_OUT, run)
        columns, features = free_columns(model), INPUTS.of_table(table, smooth=True)
        values, guesses = model.prior.transform(table.quantiles)[0][:, columns], []
        for count in counts:
            training = Training(features[:count], table.quantiles[:count])
            posteriors = Network().estimate(model, training, features[ROWS:], run)
            guesses.append(means(posteriors, columns))
        guesses.append(large_ensemble(features[:ROWS], values[:ROWS], features[ROWS:]))
        truth = values[ROWS:]
        errors = [np.exp(np.log(rmse(own, truth) / truth.std(axis=0)).mean()) for own in guesses]
        covered = coverage(posteriors, truth, columns)
        extremes = f"{covered.min():.1%} to {covered.max():.1%}"
        rows.append([model.name, *(f"{error:.3f}" for error in errors), extremes])
    header = ["Model", *(f"{count:,} rows" for count in counts), "Large ensemble", "Coverage"]
    common.print_table(header, rows)


def refinement(run: Run) -> None:
    """Under isolation, at 500 loci whose rates vary.

    A round costs seconds, so the one that is made for a data set also serves the 19 others whose
    first posteriors are most like its own. They are picked by their data alone, which cannot bias
    coverage, and lie further from the region's centre than they would from their own.
    """
    simulations, pool, rounds, group = 3000, 8000, 25, 20
    recipe = recipes(run, 500, rate_variation="uniform(0, 1)")[0]
    model, table = recipe.model, table_of(recipe, simulations + pool, run)
    features, columns = INPUTS.of_table(table, smooth=True), free_columns(model)
    training, tests = Training(features[pool:], table.quantiles[pool:]), features[:pool]
    first = Network().estimate(model, training, tests, run)
    centres = np.array([normal_scores(p.quantiles).mean(axis=0) for p in first])
    refined, narrowed = {}, 0
    for _ in range(rounds):
        unused = np.setdiff1d(np.arange(pool), list(refined))
        distances = np.square(centres[unused] - centres[unused[0]]).sum(axis=1)
        members = unused[np.argsort(distances)[:group]]
        posteriors, done = refine(
            Network(), recipe, [first[members[0]]], tests[members], INPUTS, 1, simulations, run
        )
        refined.update(
            zip(members, posteriors if done else [first[m] for m in members], strict=True)
        )
        narrowed += done
    truth, rows = model.prior.transform(table.quantiles[list(refined)])[0][:, columns], []
    for label, found in (("No refinement", first), ("One round", refined)):
        posteriors = [found[member] for member in refined]
        errors = rmse(means(posteriors, columns), truth) / truth.std(axis=0)
        figures = zip(errors, coverage(posteriors, truth, columns), strict=True)
        rows.append([label, *(f"{error:.3f}, {share:.1%}" for error, share in figures)])
    common.print_table(["RMSE, coverage", *(p.name for p in model.prior.free)], rows)
    print(f"{len(refined)} data sets; {narrowed} of {rounds} rounds could narrow the prior.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (choice, parameters, saturation, floor, refinement)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--work", type=Path, required=True, help="Where tables are kept.")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        execution = Execution(seed=1, jobs=1, quiet=True)
        parts[arguments.part](Run(execution=execution, directory=arguments.work))
