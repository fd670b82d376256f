"""Chain diagnostics, against processes whose mixing is known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from coalfit.toolkit.chains import Mixing, effective_sample_size, r_hat


def autoregressive(correlation, length=20_000):
    noise = np.random.default_rng(1).normal(size=(4, length))
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
def test_the_effective_size_of_an_autoregression(correlation):
    """It is n(1 − ρ)/(1 + ρ) on any scale. Catches a lost factor of 2 and a sum cut short."""
    draws = autoregressive(correlation)
    expected = draws.size * (1 - correlation) / (1 + correlation)
    assert effective_sample_size(np.exp(5 * draws)) == pytest.approx(expected, rel=0.1)
    assert r_hat(draws) < 1.005


def test_independent_draws_count_in_full_in_the_tails():
    draws = autoregressive(0)
    assert Mixing.of(draws).tail_effective_samples == pytest.approx(draws.size, rel=0.1)


def test_each_way_of_not_mixing_shows():
    """Catches the loss of the split (drift), of the fold (spread) and of the chains' means."""
    draws, first = autoregressive(0, 1000), np.arange(4)[:, None] == 0
    assert r_hat(draws + np.linspace(0, 2, 1000)) > 1.08
    assert r_hat(np.where(first, 3 * draws, draws)) > 1.08
    assert r_hat(draws + first) > 1.08
    assert effective_sample_size(draws + first) < 100


@pytest.mark.parametrize("draws", [np.ones((2, 50)), np.eye(2).repeat(25, 1)[:, :20], np.eye(4)])
def test_stuck_or_short_chains_never_pass(draws):
    assert Mixing.of(draws) == (np.inf, 0, 0)
