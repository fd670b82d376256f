"""The default learner: small neural networks on smooth features.

Models get a classifier whose probabilities are calibrated on held-out simulations. Parameters get
the regression adjustment of Blum and François (2010): networks learn each parameter's posterior
mean m and spread s, and the held-out simulations nearest the data lend their joint residuals,

    z* = m(data) + s(data) · (z − m(simulation)) / s(simulation),

with z on the scale of normal scores.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np
from scipy import optimize, special
from sklearn.neural_network import MLPClassifier, MLPRegressor

from coalfit.model import Model
from coalfit.run import Run
from coalfit_abc.learning import Choice, Training, confusion_matrix
from coalfit_abc.posterior import POSTERIOR_SAMPLES, Posterior, normal_scores, valid_part
from coalfit_abc.training import Scaler, train

MEMBERS = 2
"""Networks whose predictions are averaged."""
NEIGHBOUR_SHARE = 0.2
LEAST_NEIGHBOURS = 400
SPREAD_DOUBT_ROWS = 600
LEAST_TRUSTED_SLOPE = 0.9


@attrs.frozen
class Network:
    uses_features: ClassVar[bool] = True
    joint: ClassVar[bool] = True

    def choose(self, inputs: Sequence[np.ndarray], observed: np.ndarray, run: Run) -> Choice:
        """A tenth of the rows steers the training, and another tenth calibrates and scores it."""
        rows = np.concatenate(inputs)
        truth = np.repeat(np.arange(len(inputs)), [len(own) for own in inputs])
        fold = np.concatenate([np.arange(len(own)) % 10 for own in inputs])
        scale = Scaler.fit(rows)
        fitting, steering, testing = (
            (scale(rows[m]), truth[m]) for m in (fold > 1, fold == 1, fold == 0)
        )

        def log_odds(network: Any, scaled: np.ndarray) -> np.ndarray:
            return np.log(network.predict_proba(scaled).astype(float) + 1e-9)

        def member(index: int) -> Any:
            loss = lambda n: _log_loss(log_odds(n, steering[0]), steering[1])  # noqa: E731
            return train(MLPClassifier, fitting, loss, run.seed_for("classifier", index))

        networks = list(run.map(member, range(MEMBERS), "Learning to choose", threads=True))
        tested, asked = (
            np.mean([log_odds(network, scaled) for network in networks], axis=0)
            for scaled in (testing[0], scale(observed))
        )
        # Temperature scaling (Guo et al. 2017), which may soften but never much sharpen.
        sharpness = optimize.minimize_scalar(
            lambda factor: _log_loss(factor * tested, testing[1]), bounds=(0.01, 1.2)
        ).x
        # No probability is more extreme than that many simulations could show.
        probabilities = (special.softmax(sharpness * asked, axis=1) * len(rows) + 1) / (
            len(rows) + len(inputs)
        )
        confusion = confusion_matrix(testing[1], tested.argmax(axis=1), len(inputs))
        return Choice(probabilities, probabilities.argmax(axis=1), confusion)

    def estimate(
        self, model: Model, training: Training, observed: np.ndarray, run: Run
    ) -> list[Posterior]:
        """A tenth of the rows steers the training, and three tenths lend their residuals."""
        scale, scores = Scaler.fit(training.inputs), normal_scores(training.quantiles)
        centre, unit = scores.mean(axis=0), scores.std(axis=0)
        rows = scale(np.concatenate([training.inputs, observed]))
        targets = ((scores - centre) / unit).astype(np.float32)
        fold = np.arange(len(targets)) % 10
        fitting, steering, lending = (np.flatnonzero(m) for m in (fold > 3, fold == 3, fold < 3))

        def regress(values: np.ndarray, label: str, positive: bool = False) -> np.ndarray:
            """Predictions of `values` for all rows, the observed ones last."""

            def member(index: int) -> np.ndarray:
                def loss(network: Any) -> float:
                    guess = network.predict(rows[steering]).reshape(len(steering), -1)
                    if positive:
                        return float(np.mean(np.log(guess) + values[steering] / guess))
                    return float(np.mean(np.square(guess - values[steering])))

                pair = rows[fitting], values[fitting] if values.shape[1] > 1 else values[fitting, 0]
                kind = "poisson" if positive else "squared_error"
                network = train(MLPRegressor, pair, loss, run.seed_for(label, index), loss=kind)
                return network.predict(rows).reshape(len(rows), -1)

            return np.mean(
                list(run.map(member, range(MEMBERS), f"Learning {label}", threads=True)), axis=0
            )

        means = regress(targets, "parameters")
        # What is left is rescaled, so that well-known parameters now count as much as the rest.
        errors = targets - means[: len(targets)]
        typical = errors[fitting].std(axis=0)
        means += regress(errors / typical, "corrections") * typical
        # Networks fitted to few rows spread their answers too widely, which held-out rows reveal.
        guesses = means[lending] - means[lending].mean(axis=0)
        slopes = (guesses * targets[lending]).sum(axis=0) / (np.square(guesses).sum(axis=0) + 1e-9)
        means *= np.where(slopes < LEAST_TRUSTED_SLOPE, np.maximum(slopes, 1e-3), 1)
        errors = targets - means[: len(targets)]
        spreads = regress(np.abs(errors) / typical, "uncertainties", positive=True)

        # Few rows give noisy spreads, and a ratio of two of them would have wild tails.
        trust = len(fitting) / (len(fitting) + SPREAD_DOUBT_ROWS)
        spreads = np.maximum(spreads, 1e-3) ** trust

        count = int(np.clip(NEIGHBOUR_SHARE * len(lending), LEAST_NEIGHBOURS, POSTERIOR_SAMPLES))
        count = min(count, len(lending))
        # So few residuals give the tails only roughly, and the widening allows for that.
        residuals = errors[lending] / spreads[lending] * (1 + 1 / np.sqrt(count))
        posteriors = []
        for mean, spread in zip(means[len(targets) :], spreads[len(targets) :], strict=True):
            nearest = np.argsort(np.square(means[lending] - mean).sum(axis=1))[:count]
            around = spread * residuals[nearest]
            around /= np.maximum(around.std(axis=0), 1)  # No wider than the prior.
            adjusted = special.ndtr((mean + around) * unit + centre)
            posteriors.append(valid_part(model, adjusted, training.quantiles[lending[nearest]]))
        return posteriors


def _log_loss(log_odds: np.ndarray, truth: np.ndarray) -> float:
    return float(-special.log_softmax(log_odds, axis=1)[np.arange(len(truth)), truth].mean())
