"""Simulators must follow their seed, their design and coalescent theory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import demes
import numpy as np

from coalfit.data import Design, Loci
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import Rates, parse_samples
from coalfit.model import Draw, Model
from coalfit.protocols import Expecting
from coalfit.testing.subject import Subject, require, shipped

LOCI, LENGTH, MUTATION_RATE = 400, 1000, 1e-6
MOST_STANDARD_ERRORS = 5
"""About 25% on each case, whose likely mistake is off by 50% or more."""


class Case(NamedTuple):
    """A history of N = 1,000, and the mean time back to the common ancestor of two haplotypes."""

    feature: str
    demes: str
    haplotypes: str
    time: float


def _split(time: int, a: int = 1000) -> str:
    return f"""demes:
      - {{name: O, epochs: [{{start_size: 1000, end_time: {time}}}]}}
      - {{name: A, ancestors: [O], epochs: [{{start_size: {a}}}]}}
      - {{name: B, ancestors: [O], epochs: [{{start_size: 1000}}]}}
"""


_CONSTANT = "demes: [{name: A, epochs: [{start_size: 1000}]}]"
_APART = """demes:
  - {name: A, epochs: [{start_size: 1000}]}
  - {name: B, epochs: [{start_size: 4000}]}
migrations: [{source: A, dest: B, rate: 0.001}]"""
_GROWTH = """demes:
  - {name: A, epochs: [{start_size: 100, end_time: 2000}, {end_size: 100000}]}"""
_SELFING = "defaults: {epoch: {selfing_rate: 0.99}}\n" + _split(1)
_PULSE = _split(8000) + "pulses: [{sources: [A], dest: B, time: 100, proportions: [0.8]}]"

CASES = (
    Case("a constant size, in diploids", _CONSTANT, "A=2", 2000),
    Case("a split", _split(4000), "A=1,B=1", 4000 + 2000),
    Case("migration, which runs forward in time", _APART, "A=1,B=1", 1000 + 2000),
    # With chance 0.8 both are in A at 100 generations, and otherwise they must wait for O.
    Case("a pulse", _PULSE, "A=1,B=1", 0.8 * 2100 + 0.2 * 10_000),
    Case("an ancient sample", _split(6000), "A=1,B=1@5900", 8000 - 5900 / 2),
    # ∫ exp(−Λ(t)) dt, with Λ(t) = (exp(g t) − 1) / (2 g 100,000) and g = ln(1000) / 2000 at first.
    Case("exponential growth", _GROWTH, "A=2", 1744),
    # N / (1 + F), with F = s / (2 − s). Demes that have just parted give two individuals.
    Case("selfing", _SELFING, "A=1,B=1", 1 + 2000 / (1 + 0.99 / 1.01)),
)


def _model(text: str) -> Model:
    graph = demes.loads("time_units: generations\n" + text)
    model = Model(name="case", source="the case", definition=text, build=lambda _: graph)
    return model.with_rates(Rates(mutation_rate=str(MUTATION_RATE), recombination_rate="0"))


def _simulated(
    plugin: Any, draws: Sequence[Draw], design: Design, level: type, seed: int
) -> list[Loci]:
    data_sets = list(plugin.simulate(draws, design, level, np.random.SeedSequence(seed)))
    require(len(data_sets) == len(draws), "simulate must give one data set for each draw.")
    require(all(type(own) is level for own in data_sets), f"It was asked for {level.__name__}.")
    return [convert(own, (Loci,)) for own in data_sets]


def _for_each_level(rule: Callable[[Any, type], None]) -> Callable[[Subject], None]:
    def check(subject: Subject) -> None:
        for level in subject.cls.produces:
            rule(subject.plugin, level)

    check.__name__ = rule.__name__
    return check


def gives_something(subject: Subject) -> None:
    require(
        subject.cls.produces or isinstance(subject.plugin, Expecting),
        "It must list a level of data in produces, or follow the protocol Expecting.",
    )


@_for_each_level
def follows_its_seed(plugin: Any, level: type) -> None:
    draws, design = [_model(_CONSTANT).typical] * 2, Design(parse_samples("A=4"), [LENGTH] * 10)

    def outcomes(own: Any, seed: int) -> list[list[int]]:
        return [loci.positions.tolist() for loci in _simulated(own, draws, design, level, seed)]

    first = outcomes(plugin, 1)
    require(first == outcomes(shipped(plugin), 1), "One seed must give one result.")
    require(first != outcomes(plugin, 2), "Different seeds must give different results.")
    require(first[0] != first[1], "Each draw needs random numbers of its own.")


@_for_each_level
def follows_the_design(plugin: Any, level: type) -> None:
    """Populations come in the design's order, which is not the model's."""
    model = _model(_split(100_000, a=10))
    design = Design(parse_samples("B=5,A=2"), [300, LENGTH] * 10)
    try:
        plugin.check(model, design)
    except CoalfitError:
        return
    (loci,) = _simulated(plugin, [model.typical], design, level, 1)
    require(loci.design == design, "Its data must carry the design that it was given.")
    require(len(loci.offsets) == design.loci + 1, "It must simulate each locus of the design.")
    ends = np.repeat(design.length_array, np.diff(loci.offsets))
    require((loci.positions < ends).all(), "A site lies beyond the end of its locus.")
    require(loci.counts.max(axis=1).tolist() == [5, 2], "Its samples are not the design's.")
    varies = ((loci.counts > 0) & (loci.counts < design.haplotypes[:, None])).sum(axis=1)
    require(varies[0] > 5 * varies[1], "Populations must come in the design's order.")


@_for_each_level
def agrees_with_theory_or_refuses(plugin: Any, level: type) -> None:
    """Two haplotypes differ at 2 μ L T sites."""
    for case in CASES:
        model, design = _model(case.demes), Design(parse_samples(case.haplotypes), [LENGTH] * LOCI)
        try:
            plugin.check(model, design)
        except CoalfitError:
            require(case is not CASES[0], "It refuses one population of constant size.")
            continue
        (loci,) = _simulated(plugin, [model.typical], design, level, 1)
        differs = np.r_[0, np.cumsum(loci.counts.sum(axis=0) == 1)]
        times = np.diff(differs[loci.offsets]) / (2 * MUTATION_RATE * LENGTH)
        require(
            abs(times.mean() - case.time) <= MOST_STANDARD_ERRORS * times.std() / math.sqrt(LOCI),
            f"Under {case.feature}, two haplotypes are {times.mean():,.0f} generations from their "
            f"ancestor, where theory gives {case.time:,.0f}. Correct it, or refuse it in check.",
        )


CHECKS = (gives_something, follows_its_seed, follows_the_design, agrees_with_theory_or_refuses)
