"""How `infer arg` made the samples, and the point of the model under which it threaded them."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import demes
import numpy as np

from coalfit.data import Data, Genealogies
from coalfit.data.genealogies import own_metadata
from coalfit.errors import CoalfitError
from coalfit.flags import Rates
from coalfit.model import Model
from coalfit.options import flag_name
from coalfit_mssmc.edge import approach
from coalfit_mssmc.inferred.lines import log_values, shape_of
from coalfit_mssmc.surface import Point, Surface
from coalfit_waiting.kernels.embedding import Species
from coalfit_waiting.reading import UNSELECTED_BASES
from coalfit_waiting.sequence import GenealogySequence
from coalfit_waiting.species_tree import SpeciesTree

LEAST_SAMPLES = 4
MOST_MISSING = 0.002
"""The samples lack the mutations that missing calls hide, so their branches look too long."""
_SAME = 1e-6
_APPROACHES = 3


class Origin(NamedTuple):
    """The `prior` of the samples' metadata. `morgans` is a sum over the regions."""

    history: demes.Graph
    mutation_rate: float
    recombination_rate: float
    mapped: frozenset[str]
    morgans: float
    missing: float
    haplotypes: int
    cell_width: float

    @classmethod
    def of(cls, data: Genealogies) -> Origin:
        priors = [[own_metadata(ts).get("prior", {}) for ts in own.samples] for own in data.regions]
        if len(set(map(len, priors))) > 1 or len(priors[0]) < LEAST_SAMPLES:
            raise CoalfitError(
                f"mssmc needs {LEAST_SAMPLES} or more samples of each contig's ARG, and as many "
                "of each, to see how far they disagree. Give the whole folder of infer arg."
            )
        every = [prior for own in priors for prior in own]
        try:
            shared = {(p["history"], p["haplotypes"], p["cell_width"]) for p in every}
            rates = [(float(p["mutation_rate"]), float(p["recombination_rate"])) for p in every]
            (history, haplotypes, width), *others = shared
            origin = cls(
                demes.loads(history, format="json"),
                *rates[0],
                frozenset(name for prior in every for name in prior["mapped"]),
                sum(float(own[0]["morgans"]) for own in priors),
                float(np.mean([own[0]["missing"] for own in priors])),
                int(haplotypes),
                float(width),
            )
        except (KeyError, TypeError, ValueError):
            raise CoalfitError(
                "Some of the genealogies lack the record of how infer arg made them. Give the "
                "samples of one run, as it wrote them."
            ) from None
        if others or not np.allclose(rates, rates[0], rtol=_SAME, atol=0):
            raise CoalfitError(
                "The genealogies were threaded under different histories, rates or time grids. "
                "Give those of one run of infer arg."
            )
        return origin

    def check(self, has_map: bool) -> None:
        """Refuse samples whose likelihood cannot be worked out from what they hold."""
        if "mutation_rate" in self.mapped:
            raise CoalfitError(
                "mssmc needs one mutation rate, and infer arg had a --mutation-map. Thread with "
                "--mutation-rate alone."
            )
        if has_map != ("recombination_rate" in self.mapped):
            raise CoalfitError(
                f"infer arg had {'no' if has_map else 'a'} --recombination-map. Give both "
                "commands the same map, or neither."
            )
        if self.missing > MOST_MISSING:
            raise CoalfitError(
                f"{self.missing:.1%} of the calls behind these genealogies were missing, and the "
                f"mutations that they hide would bias the fit above {MOST_MISSING:.1%}. Give "
                "infer arg a --callable mask of the bases at which every sample was called."
            )

    def rate_scale(self, sequence: GenealogySequence) -> float:
        """The mean recombination rate along the trees, over that at the callable bases."""
        length = sequence.weights(sequence.stretches) @ sequence.stretches.length
        scale = self.morgans / (self.recombination_rate * length)
        is_cut = UNSELECTED_BASES in sequence.tally or (not self.mapped and abs(scale - 1) > _SAME)
        if is_cut or sum(sample.haplotypes for sample in sequence.samples) != self.haplotypes:
            raise CoalfitError(
                "The samples of infer arg rest on all its haplotypes and positions, so mssmc "
                "cannot fit a part of them. Give --haplotypes, --region and masks to infer arg."
            )
        return float(scale)

    def with_rates(self, model: Model) -> Model:
        """The model with the rates of the threading, where it has none."""
        rates = {name: getattr(self, name) for name in ("mutation_rate", "recombination_rate")}
        for name, rate in rates.items():
            if not math.isclose(own := model.prior.constants.get(name, rate), rate, rel_tol=_SAME):
                raise CoalfitError(
                    f"{flag_name(name)} is {own:.7g}, and the genealogies were threaded at "
                    f"{rate:.7g}. Give both commands the same rate."
                )
        return model.with_default_rates(Rates(**{name: repr(own) for name, own in rates.items()}))

    def locate(self, surface: Surface) -> tuple[np.ndarray, bool]:
        """The model's nearest point to the history of the threading, and whether it is that."""
        space, samples = surface.space, surface.likelihood.sequence.samples
        starts = space.starts(20, np.random.default_rng(0))
        x, point = next((x, point) for x in starts if (point := surface.point(x)))
        _require_steady_lines(point.species, space.model)
        try:
            threaded = SpeciesTree.from_demes(self.history).arrays(samples)
        except CoalfitError:  # It has growth, or no deme for a population.
            threaded = None
        if threaded is None or shape_of(threaded) != shape_of(point.species):
            raise CoalfitError(
                "The genealogies were threaded under a history whose demes or epochs are not "
                f"those of {space.model.source}, and they would carry it into the fit. Give infer "
                "arg this model, with --set for a guess at each parameter."
            )
        target = np.r_[log_values(threaded), math.log(self.recombination_rate)]

        def errors(own: Point) -> np.ndarray:
            return log_values_at(own) - target

        for _ in range(_APPROACHES * bool(len(x))):
            x = approach(surface, x, errors)
        return x, bool(np.abs(errors(surface.neighbours(x).centre)).max() < _SAME)


def is_inferred(data: Data) -> bool:
    """Whether any of these are samples from `infer arg`."""
    regions = data.regions if isinstance(data, Genealogies) else ()
    return any("prior" in own_metadata(region.samples[0]) for region in regions)


def log_values_at(point: Point) -> np.ndarray:
    return np.r_[log_values(point.species), math.log(point.rate)]


def _require_steady_lines(species: Species, model: Model) -> None:
    """The grid of the threading has a point at each split, but none at a mere change of size."""
    joining = Counter(zip(species.target, species.arrival_time, strict=True))
    for source, target, time in zip(
        species.source, species.target, species.arrival_time, strict=True
    ):
        earlier = ((species.target == target) & (species.arrival_time < time)).any()
        if source >= 0 and joining[target, time] == 1 and not earlier:
            raise CoalfitError(
                f"{model.source} changes a size where no sampled populations split, and the "
                "samples of infer arg do not date coalescences closely enough there. Give each "
                "branch one size, and leave out species with no samples."
            )
