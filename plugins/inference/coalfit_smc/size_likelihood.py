"""The HMM's likelihood, for fits that add it to others."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from coalfit.curves.climbing import LEAST_REGIONS, count_regions
from coalfit.curves.fitting import explore
from coalfit.curves.free_curve import FreeCurve
from coalfit.data import Variants, intervals
from coalfit.errors import CoalfitError
from coalfit.flags import Sample
from coalfit.protocols import Nuisance, Point, Review
from coalfit.run import Run
from coalfit_smc.cautions import sequence_cautions
from coalfit_smc.density import survey_density
from coalfit_smc.evidence import SequenceEvidence, recombination_nuisance
from coalfit_smc.life_history import LifeHistory
from coalfit_smc.observation import (
    MODEL_STATES,
    Observation,
    Sequenced,
    observe,
    with_shorter_steps,
)
from coalfit_smc.preparation import Known
from coalfit_transitions.tracks import BLOCK, Tracks

if TYPE_CHECKING:
    from coalfit_smc import Smc

_STATES = 40
"""The default window's, and eight more for the recent times that many pairs reach."""
_PILOT_STEPS = 400_000
_EFFECTIVE = LifeHistory(
    estimate="recombination",
    recombination_rate=None,
    selfing_rate=None,
    germination_rate=None,
    seed_bank_mutation=1.0,
)


@attrs.frozen(eq=False)
class PairLikelihood:
    """A `SizeLikelihood`. Each state has the mean rate of the steps that it spans."""

    observation: Observation
    sequences: Sequenced
    evidence: SequenceEvidence
    start: float
    recombination: float
    costly = True

    @classmethod
    def of(
        cls, options: Smc, data: Variants, mutation_rate: float, for_models: bool, run: Run
    ) -> PairLikelihood:
        options = attrs.evolve(
            options,
            window="recent" if options.window == "auto" else options.window,
            states=options.states or (MODEL_STATES if for_models else _STATES),
        )
        known = Known(mutation_rate, None, _EFFECTIVE)
        observation = observe(options, data, known, for_models, run, in_order=True)
        (name,) = observation.ages
        _refuse_inbred(observation, name)
        recombination = _pilot_recombination(observation, name)
        if not options.bin_size:
            finer = with_shorter_steps(observation, recombination / mutation_rate, run)
            observation = finer or observation
        evidence, sequences = observation.evidence[name], observation.sequences
        assert isinstance(evidence, SequenceEvidence)
        assert sequences
        return cls(observation, sequences, evidence, observation.starts[name][0], recombination)

    @property
    def sample(self) -> Sample:
        ((name, age),) = self.observation.ages.items()
        return Sample(name, len(self.sequences.paired.samplings[name].haplotypes), age)

    @property
    def tally(self) -> Mapping[str, int]:
        return self.observation.tally

    @property
    def times(self) -> np.ndarray:
        return self.sequences.edges

    @property
    def nuisances(self) -> Sequence[Nuisance]:
        return [recombination_nuisance(self.recombination)]

    @functools.cached_property
    def places(self) -> np.ndarray:
        callable, starts = self.sequences.paired.genome.callable, self.sequences.layout.start
        before = intervals.length_before(callable, starts[::BLOCK])
        shares = np.r_[before / intervals.total_length(callable), 1]
        return (shares[1:] + shares[:-1]) / 2

    @property
    def regions(self) -> int:
        return count_regions(len(self.places))

    @property
    def weight(self) -> float:
        """With too few regions to correct it, all pairs together count as one."""
        return self.evidence.pairs ** (-1 if self.regions < LEAST_REGIONS else -0.4)

    def at(self, edges: np.ndarray, parameters: np.ndarray) -> Point:
        bounds, starts = np.r_[self.times, 2 * self.times[-1]], np.r_[edges, np.inf]
        spent = np.diff(np.clip(starts, bounds[:-1, None], bounds[1:, None]), axis=1)
        hazards = spent * np.exp(parameters[:-1])
        rates = hazards.sum(axis=1) / np.diff(bounds)
        jacobian = np.zeros((len(rates) + 1, len(parameters)))
        jacobian[:-1, :-1], jacobian[-1, -1] = hazards / hazards.sum(axis=1, keepdims=True), 1
        point = self.evidence.by_block(np.r_[np.log(rates), parameters[-1]])
        information = jacobian.T @ point.information @ jacobian
        return Point(point.log_likelihood, point.scores @ jacobian, information)

    def review(self, edges: np.ndarray, parameters: np.ndarray, nuisances: np.ndarray) -> Review:
        ((name, density),) = survey_density(self.observation).items()
        rates = self.observation.drawn_recombination(nuisances[:, 0])
        return Review(
            nuisances={"recombination_rate": rates},
            figures={"pairs": self.evidence.pairs, "heterozygosity": density.mean},
            remarks=[*self.sequences.paired.remarks, self.sequences.remark],
            warnings=list(sequence_cautions(self.observation, density, name)),
        )


def _refuse_inbred(observation: Observation, name: str) -> None:
    """Other likelihoods count both haplotypes of an individual."""
    assert observation.sequences
    inbreeding = observation.sequences.paired.samplings[name].inbreeding
    if inbreeding and inbreeding.is_real:
        raise CoalfitError(
            f"The individuals are inbred (F = {inbreeding.estimate:.2f}), which in a spectrum "
            "passes for a crash. Use infer smc, or give one haplotype of each as a haploid call."
        )


def _pilot_recombination(observation: Observation, name: str) -> float:
    """From a rough fit to a little of the data, which is enough to choose the length of a step."""
    evidence = observation.evidence[name]
    assert isinstance(evidence, SequenceEvidence)
    (tracks,) = evidence.groups
    pairs = max(_PILOT_STEPS // tracks.symbols[0].size, 1)
    stride = max(tracks.symbols[0].size // _PILOT_STEPS, 1)
    segments = np.flatnonzero(np.arange(len(tracks.fresh)) // (8 * BLOCK) % stride == 0)
    pilot = attrs.evolve(
        evidence, groups=[Tracks(tracks.symbols[:pairs], tracks.fresh).take(segments)]
    )
    curve = FreeCurve.of(pilot.edges, None, None, observation.starts[name])
    return math.exp(explore(pilot.at, curve, curve.centre, 1 / pilot.pairs).parameters[-1])
