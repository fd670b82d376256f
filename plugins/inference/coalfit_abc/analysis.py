"""`coalfit infer abc`, from data and models to a result."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from threadpoolctl import threadpool_limits

from coalfit.data import Data, Variants
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checks import require_mutation_rate, warn_of_unequal_rates
from coalfit.tables.building import build_table
from coalfit.tables.recipe import Recipe
from coalfit.tables.storage import Table
from coalfit.workflows.individuals import states_selfing
from coalfit_abc import references
from coalfit_abc.adequacy import PREDICTIVE_SIMULATIONS, fit_p_values
from coalfit_abc.features import Inputs
from coalfit_abc.findings import Findings
from coalfit_abc.learning import Learner, Training
from coalfit_abc.linkage import tempered_choice, widened
from coalfit_abc.observation import Observation, observe
from coalfit_abc.posterior import Posterior
from coalfit_abc.presentation import present
from coalfit_abc.refinement import region_around

if TYPE_CHECKING:
    from coalfit_abc import Abc


def analyse(options: Abc, data: Data, models: Sequence[Model], run: Run) -> Result:
    """Check everything, simulate, learn, and test the fit."""
    if not models:
        raise CoalfitError("ABC needs a model to fit, or several to compare. Give --model.")
    given = references.match_tables(options.table, models)
    template = next(iter(given.values()), None)
    references.require_common_rates(given, models)
    if (
        isinstance(data, Variants)
        and isinstance(data.source, OneHaplotype)
        and data.source.inbreeding
        and not states_selfing(models, run)
    ):
        models = [references.with_effective_recombination(model, run) for model in models]
    models = [references.complete_rates(m, given.get(m.name, template), run) for m in models]
    warn_of_unequal_rates(models, run)
    for model in models:
        require_mutation_rate(model)
        _ = model.trial  # A faulty prior shows before the data are read.

    observation = observe(data, options.each, template, run)
    run.note_tally(observation.tally)
    run.note(f"The data: {observation.design}.")
    recipes = [Recipe.prepare(m, observation.design, observation.statistics, run) for m in models]
    for recipe in recipes:
        if table := given.get(recipe.model.name):
            references.require_suitable(table, recipe, run.simulator_spec is not None)
    tables = [given.get(r.model.name) or _table(r, options.simulations, run) for r in recipes]
    with threadpool_limits(1):  # The result must not depend on the number of cores.
        findings = _learn(options, observation, recipes, tables, run)
    return present(findings)


def _table(recipe: Recipe, simulations: int, run: Run) -> Table:
    return build_table(recipe, simulations, references.table_path(recipe, run), run)


def _learn(
    options: Abc, observation: Observation, recipes: list[Recipe], tables: list[Table], run: Run
) -> Findings:
    learner, inputs = options.make_learner(), observation.inputs
    features = [inputs.of_table(table, smooth=True) for table in tables]
    rows = features if learner.uses_features else [inputs.of_table(t, False) for t in tables]
    observed_features = inputs.features(observation.rows)
    observed = inputs.of_rows(observation.rows, learner.uses_features)

    choice, best = None, 0
    if len(tables) > 1:
        fewest = min(map(len, tables))  # Equal numbers give the models equal prior odds.
        choice = learner.choose([own[:fewest] for own in rows], observed, run)
        chosen = np.bincount(choice.chosen, minlength=len(tables))
        best = int((chosen + choice.probabilities.mean(axis=0) / 2).argmax())

    recipe = recipes[best]
    training = Training(rows[best], references.quantiles_of(tables[best], recipe.model))
    rounds = int(learner.joint) if options.rounds is None else options.rounds
    if recipe.model.prior.free:
        first, size = learner.estimate(recipe.model, training, observed, run), len(tables[best])
        posteriors, rounds = refine(learner, recipe, first, observed, inputs, rounds, size, run)
    else:
        posteriors, rounds = [Posterior.at(recipe.model, np.zeros((1, 0)))] * len(observed), 0
    if (linkage := observation.design.linkage) > 1 and learner.joint:
        choice = choice and tempered_choice(choice, linkage)
        posteriors = [widened(posterior, recipe.model, linkage) for posterior in posteriors]
    predicted = _simulate_from(posteriors, recipe, run)
    return Findings(
        learner=options.learner,
        joint=learner.joint,
        rounds=rounds,
        observation=observation,
        models=[recipe.model for recipe in recipes],
        tables=tables,
        features=features,
        choice=choice,
        best=best,
        posteriors=posteriors,
        fit=np.column_stack([fit_p_values(own, observed_features) for own in features]),
        predicted=predicted,
        predictive_fit=fit_p_values(inputs.features(predicted), observed_features),
    )


def refine(
    learner: Learner,
    recipe: Recipe,
    posteriors: list[Posterior],
    observed: np.ndarray,
    inputs: Inputs,
    rounds: int,
    simulations: int,
    run: Run,
) -> tuple[list[Posterior], int]:
    """Sharper posteriors, and how many of the rounds could narrow the prior."""
    model = recipe.model
    for done in range(rounds):
        samples = np.concatenate([posterior.quantiles for posterior in posteriors])
        region = region_around(samples, np.random.default_rng(run.seed_for("region", done)))
        if region is None:
            run.note("No further round is run, as the posterior still fills most of the prior.")
            return posteriors, done
        run.note(f"Refining {model.name} within {region.prior_share:.2%} of its prior.")
        table = _table(attrs.evolve(recipe, proposal=region), simulations, run)
        training = Training(inputs.of_table(table, learner.uses_features), table.quantiles)
        posteriors = learner.estimate(model, training, observed, run)
    return posteriors, rounds


def _simulate_from(posteriors: Sequence[Posterior], recipe: Recipe, run: Run) -> np.ndarray:
    """Statistics of data sets simulated from the posterior."""
    samples = np.concatenate([posterior.quantiles for posterior in posteriors])
    resampled = attrs.evolve(recipe, proposal=lambda rng, count: rng.choice(samples, count))
    tasks = [(20, run.seed_for("predictive", i)) for i in range(PREDICTIVE_SIMULATIONS // 20)]
    chunks = run.map(resampled.simulate, tasks, "Simulating from the posterior")
    return np.concatenate([chunk.statistics for chunk in chunks])
