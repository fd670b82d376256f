"""A model, and draws from it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs
import demes
import numpy as np

from coalfit.data import Design
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import DesignOptions, Rates
from coalfit.model.placement import Part, Placement, place_samples
from coalfit.model.prior import Parameter, Prior
from coalfit.model.selfing import inbreeding_of, selfing_rates, with_effective_sizes, with_selfing
from coalfit.options import flag_name, option_fields, settings_of

RATE_NAMES = tuple(option_fields(Rates))
RATE_LIMITS = {
    "mutation_rate": 0.01,
    "recombination_rate": 0.01,
    "selfing_rate": 1,
    "rate_variation": 10,
    "generation_time": 10_000,
}
LEAST_VALID_SHARE = 1e-3
_TRIAL_DRAWS = 20_000

# The Demes specification fixes the order of such pulses, and the warning would come with each draw.
warnings.filterwarnings("ignore", "Multiple pulses are defined", module="demes")

Proposal = Callable[[np.random.Generator, int], np.ndarray]
"""Gives up to that many rows of quantiles, uniform over some part of the unit cube."""


class InvalidHistory(CoalfitError):
    """These parameter values make no valid Demes graph."""


@attrs.frozen(eq=False)
class Draw:
    """One history, in generations, with its rates."""

    graph: demes.Graph
    mutation_rate: float
    recombination_rate: float = 0.0
    rate_variation: float = 0.0
    generation_time: float | None = None
    sampling: Mapping[str, Sequence[Part]] = attrs.field(factory=dict)
    """Where a population's haplotypes come from, if not from the end of the deme of its name."""

    def place(self, design: Design) -> list[Placement]:
        """The deme and age of each sample, or of its parts."""
        return place_samples(self.graph, design.samples, self.sampling)

    @property
    def selfing_rate(self) -> float:
        """The one that all epochs share."""
        rate, *others = selfing_rates(self.graph)
        if others:
            raise CoalfitError(
                "selfing_rate differs between its epochs, and so would the effective recombination "
                "rate. Give all one selfing_rate or, where linkage does not matter, as in a "
                "spectrum, --recombination-rate 0."
            )
        return rate

    def outcrossing(self) -> Draw:
        """The history with no selfing that gives the same genealogy to separate individuals."""
        if (graph := with_effective_sizes(self.graph)) is self.graph:
            return self
        rate = self.recombination_rate
        effective = rate and rate * (1 - inbreeding_of(self.selfing_rate))
        return attrs.evolve(self, graph=graph, recombination_rate=effective)

    def locus_mutation_rates(self, design: Design, rng: np.random.Generator) -> np.ndarray:
        """Each locus's rate of visible mutations per base: gamma-distributed, less its gaps."""
        rates = np.full(design.loci, self.mutation_rate * design.gaps.draw(design.loci, rng))
        if (variance := self.rate_variation**2) > 1e-12:
            rates *= rng.gamma(1 / variance, variance, design.loci)
        return rates


class Draws(NamedTuple):
    """Valid draws from a prior, a row each."""

    quantiles: np.ndarray
    """[draw, free parameter]"""
    values: np.ndarray
    """[draw, parameter]"""
    draws: list[Draw]
    rejections: Counter[str]
    """How many candidates each reason ruled out."""
    valid_share: float


@attrs.frozen(kw_only=True, eq=False)
class Model:
    """A prior, and the function that turns its parameters into a history.

    Rates are parameters with the names in `RATE_NAMES`.
    """

    name: str
    source: str
    """Where it came from, for messages."""
    definition: str
    """Text that changes whenever `build` does."""
    build: Callable[[Mapping[str, float]], demes.Graph]
    """Raises `InvalidHistory` for values that make no history."""
    prior: Prior = attrs.field(factory=Prior)
    sampling: Callable[[Mapping[str, float]], Mapping[str, Sequence[Part]]] | None = None
    """Gives a draw's. `definition` covers it."""
    design: DesignOptions = attrs.field(factory=DesignOptions)
    """The samples and loci that its file states."""
    reference: str | None = None
    """A parameter that may be fixed if nothing else sets the scale."""
    notes: Sequence[str] = ()
    """What the user must know of how its file was read."""

    @property
    def fingerprint(self) -> str:
        """A digest of the history and its prior, whatever the rates."""
        own = [p for p in self.prior.parameters if p.name not in RATE_NAMES]
        parts = self.definition, [(p.name, p.text) for p in own]
        tests = [constraint.text for constraint in self.prior.constraints]
        return hashlib.sha256(repr((parts, tests)).encode()).hexdigest()

    @property
    def rates(self) -> dict[str, str]:
        """The definition of each rate that the model has, with constants written one way."""
        return {
            p.name: f"{_constant(p):.12g}" if p.is_constant else "".join(p.text.split())
            for p in self.prior.parameters
            if p.name in RATE_NAMES
        }

    @property
    def reported(self) -> dict[str, int]:
        """The column of each parameter that tables and results list: all but the fixed rates."""
        return {
            p.name: column
            for column, p in enumerate(self.prior.parameters)
            if p.name not in RATE_NAMES or not p.is_constant
        }

    @property
    def typical(self) -> Draw:
        """The history at the middle of each prior, or else the nearest valid one of a few."""
        values, valid = self.prior.transform(np.full((1, len(self.prior.free)), 0.5))
        if valid[0]:
            with contextlib.suppress(InvalidHistory):
                return self.draw(values[0].tolist())
        return self.trial.draws[int(np.square(self.trial.quantiles - 0.5).sum(axis=1).argmin())]

    def with_rates(self, rates: Rates) -> Model:
        """This model with the given rates in place of its own."""
        model = self
        for name, text in settings_of(rates).items():
            if text is not None:
                model = model.define(name, text, flag_name(name))
        return model

    def with_default_rates(self, rates: Rates) -> Model:
        """This model with the given rates where it has none."""
        return self.with_rates(attrs.evolve(rates, **dict.fromkeys(self.rates)))

    def fix(self, values: Mapping[str, object]) -> Model:
        """This model with some parameters set."""
        model = self
        for name, value in values.items():
            if name not in self.prior.names:
                advice = suggestion(name, self.prior.names)
                raise CoalfitError(f'{self.source} has no parameter "{name}". {advice}')
            model = model.define(name, value, f"--set {name}")
        return model

    def define(self, name: str, text: object, place: str) -> Model:
        """This model with a parameter replaced or added. Errors in its text name the `place`."""
        names = self.prior.names
        index = names.index(name) if name in names else len(names)
        parameters = list(self.prior.parameters)
        # Another program's file may use names that coalfit's own do not allow.
        parsed = Parameter.parse("known" if name in names else name, text, names[:index], place)
        parameters[index : index + 1] = [attrs.evolve(parsed, name=name)]
        return attrs.evolve(self, prior=attrs.evolve(self.prior, parameters=tuple(parameters)))

    def draw(self, values: Sequence[float]) -> Draw:
        """The history and rates at one row of parameter values."""
        named = dict(zip(self.prior.names, values, strict=True))
        for name, limit in RATE_LIMITS.items():
            if not 0 <= named.get(name, 0) <= limit or (name, named.get(name)) == (
                "generation_time",
                0,
            ):
                place = self.prior.parameters[self.prior.names.index(name)].place
                raise InvalidHistory(f"{place}: {name} must lie between 0 and {limit:,}")
        graph, years = self.build(named), named.get("generation_time")
        if "selfing_rate" in named:
            if len(selfing_rates(graph)) > 1:
                raise CoalfitError(
                    f"{self.source} gives its epochs different selfing rates, and --selfing-rate "
                    "or a parameter named selfing_rate sets one for all. Leave out the flag, or "
                    "rename the parameter."
                )
            graph = with_selfing(graph, named["selfing_rate"])
        if graph.time_units == "years":
            if years not in (None, graph.generation_time):
                raise CoalfitError(
                    f"{self.source} counts {graph.generation_time:g} years to a generation. Change "
                    "that, or leave out --generation-time."
                )
            years = graph.generation_time
        return Draw(
            graph if graph.time_units == "generations" else graph.in_generations(),
            named.get("mutation_rate", math.nan),
            named.get("recombination_rate", 0.0),
            named.get("rate_variation", 0.0),
            years,
            self.sampling(named) if self.sampling else {},
        )

    def sample(
        self,
        count: int,
        rng: np.random.Generator,
        proposal: Proposal | None = None,
        least_share: float = LEAST_VALID_SHARE / 30,
    ) -> Draws:
        """Draw from the prior, or its part that `proposal` covers, until `count` are valid.

        It gives up where a smaller share than `least_share` is.
        """
        free = len(self.prior.free)
        kept: list[tuple[np.ndarray, np.ndarray, Draw]] = []
        rejections: Counter[str] = Counter()
        tried = allowed = built = 0
        while len(kept) < count:
            batch = max(count - len(kept), min(tried, 10_000))
            quantiles = proposal(rng, batch) if proposal else rng.random((batch, free))
            values, valid = self.prior.transform(quantiles, rejections)
            tried += len(valid)
            allowed += int(valid.sum())
            for row in np.flatnonzero(valid):
                if len(kept) == count:
                    break
                built += 1
                try:
                    kept.append((quantiles[row], values[row], self.draw(values[row].tolist())))
                except InvalidHistory as error:
                    if not free:
                        raise
                    rejections[str(error)] += 1
                    if built * least_share >= count:
                        raise self._too_few_valid(rejections) from None
            if len(kept) < count <= tried * least_share / 30:
                raise self._too_few_valid(rejections)
        quantile_rows, value_rows, draws = zip(*kept, strict=True)
        share = allowed / tried * count / built
        return Draws(np.array(quantile_rows), np.array(value_rows), list(draws), rejections, share)

    @functools.cached_property
    def trial(self) -> Draws:
        """The same few draws on each call, for checks that come before long work."""
        rng = np.random.default_rng(0)
        free = len(self.prior.free)
        rejections: Counter[str] = Counter()
        _, valid = self.prior.transform(rng.random((_TRIAL_DRAWS, free)), rejections)
        if valid.mean() < LEAST_VALID_SHARE:
            raise self._too_few_valid(rejections)
        self.sample(5, rng, least_share=LEAST_VALID_SHARE)
        trial = self.sample(50 if free else 1, rng)
        if trial.valid_share < LEAST_VALID_SHARE:
            raise self._too_few_valid(trial.rejections)
        return trial

    def _too_few_valid(self, rejections: Counter[str]) -> CoalfitError:
        reason = commonest_reason(rejections)
        # A fault that reads the same at every draw, and compares no value, is not the priors'.
        fixed = len(rejections) == 1 and not re.search("does not hold|must be greater", reason)
        if fixed or not self.prior.free:
            return CoalfitError(f"{reason}. Correct it.")
        return CoalfitError(
            f"{reason}. That leaves fewer than one valid draw in {1 / LEAST_VALID_SHARE:,.0f} "
            f"from {self.source}. Correct it, or write a bound in terms of earlier parameters, "
            "as in uniform(50, T)."
        )

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Start the message of any error raised inside with this model's source."""
        try:
            yield
        except CoalfitError as error:
            raise CoalfitError(f"{self.source}: {error}") from None


def commonest_reason(rejections: Counter[str]) -> str:
    """One of the reasons from the place in the model that rejected the most draws."""
    places: Counter[str] = Counter()
    for reason, count in rejections.items():
        places[reason.partition(": ")[0]] += count
    place = places.most_common(1)[0][0]
    return next(reason for reason, _ in rejections.most_common() if reason.startswith(place))


def _constant(parameter: Parameter) -> float:
    with np.errstate(all="ignore"):
        return float(parameter.arguments[0].evaluate({}))
