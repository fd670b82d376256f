"""Fits scikit-learn's small neural networks, reliably, to tables of any size."""

from __future__ import annotations

import copy
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from sklearn.exceptions import ConvergenceWarning

from coalfit_abc.learning import varying_columns

HIDDEN_LAYERS = (64, 64)
PHASES = ((3e-3, 256, 6), (1e-3, 512, 3), (2e-4, 1024, 2))
"""Each phase's learning rate, its batch size, and the most spells that it may take."""
LEAST_STEPS_PER_SPELL = 400
LEAST_EPOCHS_PER_SPELL = 2

# A spell stops after a set number of epochs by design, and scikit-learn warns of each.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")


@attrs.frozen
class Scaler:
    """Centres features and weakens their correlations, which speeds up training."""

    varying: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    centre: np.ndarray
    rotation: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> Scaler:
        varying = varying_columns([rows])
        some = rows[:: len(rows) // 20_000 + 1, varying].astype(float)
        lowest, highest = rows.min(axis=0)[varying], rows.max(axis=0)[varying]
        centre, scale = some.mean(axis=0), np.maximum(some.std(axis=0), (highest - lowest) / 50)
        standard = (some - centre) / scale
        # Full whitening would divide by the square root, and raise pure noise to the signal's size.
        variances, axes = np.linalg.eigh(standard.T @ standard / len(some))
        rotation = axes / (np.abs(variances) + 1e-3) ** 0.25
        rotation /= (standard @ rotation).std() * scale[:, None]
        return cls(varying, lowest, highest, centre.astype("f4"), rotation.astype("f4"))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Values beyond any simulated are brought to the edge, as networks extrapolate badly."""
        return (
            np.clip(rows[:, self.varying], self.lowest, self.highest) - self.centre
        ) @ self.rotation


def train(
    kind: type,
    training: Sequence[np.ndarray],
    held_out_loss: Callable[[Any], float],
    seed: np.random.SeedSequence,
    **settings: Any,
) -> Any:
    """Fit (inputs, targets) in short spells, keeping a spell only if it lowers the held-out loss.

    A spell that does not, or a phase's last, moves on to smaller steps.
    """
    best = kind(
        hidden_layer_sizes=HIDDEN_LAYERS,
        activation="tanh",
        warm_start=True,
        tol=0,
        n_iter_no_change=10**9,
        **settings,
    )
    rows, least = len(training[0]), math.inf
    rng = np.random.default_rng(seed)
    for rate, batch, spells in PHASES:
        batch = min(batch, max(rows // 16, 8), rows)
        epochs = max(round(LEAST_STEPS_PER_SPELL * batch / rows), LEAST_EPOCHS_PER_SPELL)
        for _ in range(spells):
            network = copy.deepcopy(best).set_params(
                learning_rate_init=rate,
                batch_size=batch,
                max_iter=epochs,
                random_state=int(rng.integers(2**31)),
            )
            if not (held_out := held_out_loss(network.fit(*training))) < least:
                break
            best, least = network, held_out
    return best
