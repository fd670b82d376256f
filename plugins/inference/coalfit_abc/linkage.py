"""Allows for loci that are linked, where the simulated ones were not.

Linkage raises the variance of the statistics by a factor f, and so divides the information in them
by f: the likelihood is taken to the power 1/f.
"""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from coalfit.model import Model
from coalfit_abc.learning import Choice
from coalfit_abc.posterior import Posterior, normal_scores, valid_part


def tempered_choice(choice: Choice, linkage: float) -> Choice:
    weights = choice.probabilities ** (1 / linkage)
    return choice._replace(probabilities=weights / weights.sum(axis=1, keepdims=True))


def widened(posterior: Posterior, model: Model, linkage: float) -> Posterior:
    """On normal scores the prior gives a precision of 1, and the data give the rest."""
    scores = normal_scores(posterior.quantiles)
    centre, variance = np.median(scores, axis=0), np.minimum(scores.var(axis=0), 1)
    stretch = 1 / np.sqrt(variance + (1 - variance) / linkage)
    return valid_part(model, ndtr(centre + (scores - centre) * stretch), posterior.quantiles)
