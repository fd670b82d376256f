"""ABC random forests, as in abcrf: Pudlo et al. 2016 for models, Raynal et al. 2019 for parameters.

Trees are grown one at a time and asked about the observed data at once, so no forest is stored.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from threadpoolctl import threadpool_limits

from coalfit.model import Model
from coalfit.run import Run
from coalfit_abc.learning import Choice, Training, confusion_matrix, varying_columns
from coalfit_abc.posterior import POSTERIOR_SAMPLES, Posterior, valid_part

BOOTSTRAP_ROWS = 100_000
"""The most rows that a tree draws, as in abcrf."""
SMALLEST_SPLIT = 6
"""Regression trees do not split five rows or fewer, as in abcrf."""


@attrs.frozen
class Forest:
    trees: int
    uses_features: ClassVar[bool] = False
    joint: ClassVar[bool] = False

    def choose(self, inputs: Sequence[np.ndarray], observed: np.ndarray, run: Run) -> Choice:
        """The chosen model's probability is 1 less a second forest's estimate of the local error.

        The method gives no other; the rest is shared out in proportion to the votes.
        """
        models, varying = len(inputs), varying_columns(inputs)
        truth = np.repeat(np.arange(models), [len(rows) for rows in inputs])
        rows, observed = _with_lda_axes(
            np.concatenate(inputs)[:, varying], truth, observed[:, varying]
        )

        def classify(tree: Any, drawn: np.ndarray) -> tuple[np.ndarray, ...]:
            unseen = np.flatnonzero(drawn == 0)
            return tree.predict(observed), unseen, tree.predict(rows[unseen])

        votes, out_of_bag = np.zeros((len(observed), models)), np.zeros((len(rows), models))
        classifier = DecisionTreeClassifier(max_features="sqrt")
        for vote, unseen, guesses in self._grow(classifier, rows, truth, classify, "models", run):
            votes[np.arange(len(observed)), vote] += 1
            out_of_bag[unseen, guesses] += 1
        # A little noise breaks ties evenly.
        rng = np.random.default_rng(run.seed_for("ties"))
        guesses = (out_of_bag + rng.random(out_of_bag.shape)).argmax(axis=1)
        chosen = (votes + rng.random(models)).argmax(axis=1)

        regressor = DecisionTreeRegressor(max_features="sqrt", min_samples_split=SMALLEST_SPLIT)
        mistakes = (guesses != truth).astype(float)
        errors = self._grow(
            regressor, rows, mistakes, lambda t, _: t.predict(observed), "errors", run
        )
        error = sum(errors, np.zeros(len(observed))) / self.trees
        others = np.where(np.arange(models) == chosen[:, None], 0, votes + 1e-9)
        probabilities = others / others.sum(axis=1, keepdims=True) * error[:, None]
        probabilities[np.arange(len(observed)), chosen] = 1 - error
        return Choice(
            probabilities, chosen, confusion_matrix(truth, guesses, models), votes.astype(int)
        )

    def estimate(
        self, model: Model, training: Training, observed: np.ndarray, run: Run
    ) -> list[Posterior]:
        """One forest for each parameter weighs the simulations that share the data's leaves.

        That gives marginals alone. Whole points take their ranks from the pooled weights.
        """
        varying = varying_columns([training.inputs])
        rows, observed = np.asfortranarray(training.inputs[:, varying]), observed[:, varying]
        values, _ = model.prior.transform(training.quantiles)
        samples = np.tile(values[0], (len(observed), POSTERIOR_SAMPLES, 1))
        free = [parameter.name for parameter in model.prior.free]
        marginals = np.full((len(observed), POSTERIOR_SAMPLES, len(free)), 0.5)
        overall = np.zeros((len(observed), len(rows)), dtype=np.float32)

        def weigh(tree: Any, drawn: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
            used = np.flatnonzero(drawn)
            leaves = tree.apply(rows[used])
            members = (used[leaves == leaf] for leaf in tree.apply(observed))
            return [(own, drawn[own] / drawn[own].sum()) for own in members]

        regressor = DecisionTreeRegressor(max_features=1 / 3, min_samples_split=SMALLEST_SPLIT)
        for column in np.flatnonzero(np.ptp(values, axis=0) > 0):
            target, name = values[:, column], model.prior.names[column]
            weights = np.zeros_like(overall)
            # Scaled, since scikit-learn takes a tiny variance for none.
            for leaves in self._grow(regressor, rows, target / target.std(), weigh, name, run):
                for own, (members, shares) in zip(weights, leaves, strict=True):
                    own[members] += shares
            order = np.argsort(target)
            picked = np.array([order[_even_sample(own[order])] for own in weights])
            samples[:, :, column] = target[picked]
            if name in free:
                marginals[:, :, free.index(name)] = training.quantiles[picked, free.index(name)]
            overall += weights
        posteriors = []
        for weights, own, marginal in zip(overall, samples, marginals, strict=True):
            pooled = training.quantiles[_even_sample(weights)]
            points = valid_part(model, _ranked_like(pooled, marginal), pooled).quantiles
            posteriors.append(Posterior(points, own))
        return posteriors

    def _grow(
        self,
        template: Any,
        rows: np.ndarray,
        target: np.ndarray,
        ask: Callable[[Any, np.ndarray], Any],
        label: str,
        run: Run,
    ) -> Iterator[Any]:
        """What `ask` makes of each tree, and of how often its bootstrap drew each row."""

        def grow(index: int) -> Any:
            rng = np.random.default_rng(run.seed_for("forest", label, index))
            picks = rng.integers(len(rows), size=min(len(rows), BOOTSTRAP_ROWS))
            drawn = np.bincount(picks, minlength=len(rows)).astype(float)
            settings = {**template.get_params(), "random_state": int(rng.integers(2**31))}
            return ask(type(template)(**settings).fit(rows, target, sample_weight=drawn), drawn)

        return run.map(grow, range(self.trees), f"Growing a forest for {label}", threads=True)


def _with_lda_axes(
    rows: np.ndarray, truth: np.ndarray, observed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    with threadpool_limits(1):
        lda = LinearDiscriminantAnalysis().fit(rows, truth)
        rows, observed = (
            np.hstack([x, lda.transform(x)], dtype=np.float32) for x in (rows, observed)
        )
    return np.asfortranarray(rows), observed


def _ranked_like(points: np.ndarray, marginals: np.ndarray) -> np.ndarray:
    """Each column of `marginals`, in the order that gives it the ranks of that of `points`."""
    ranks = points.argsort(axis=0, kind="stable").argsort(axis=0)
    return np.take_along_axis(np.sort(marginals, axis=0), ranks, axis=0)


def _even_sample(weights: np.ndarray) -> np.ndarray:
    """Indices at evenly spaced quantiles of the weights."""
    cumulative = np.cumsum(weights, dtype=float)
    points = (np.arange(POSTERIOR_SAMPLES) + 0.5) / POSTERIOR_SAMPLES
    return np.searchsorted(cumulative, points * cumulative[-1])
