"""The data, as the evidence for each population's curve and for the one across two."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import attrs
import numpy as np

from coalfit.curves.rates import required_rate
from coalfit.data import Data, Genealogies, Summary, Variants
from coalfit.data.genealogies import CLOCKS
from coalfit.errors import CoalfitError
from coalfit.options import flag_name, settings_of, take
from coalfit.run import Run
from coalfit_smc.evidence import CountEvidence, Evidence, SequenceEvidence
from coalfit_smc.preparation import Known
from coalfit_transitions import DEFAULT_STATES, Transitions
from coalfit_transitions.comparisons import PairedGenome, step_for
from coalfit_transitions.hmm import Hmm
from coalfit_transitions.time_grid import time_grid
from coalfit_transitions.tracks import BLOCK, Layout

if TYPE_CHECKING:
    from coalfit_smc import Smc

MODEL_STATES = 64
"""A model's events may fall anywhere, so they get a finer grid than a free curve needs."""
MOST_SCAFFOLD_GROUPS = 100
LEAST_MOVES = 100
_LEAST_SCAFFOLD_SEGMENTS = 3 * BLOCK


class Scaffolds(NamedTuple):
    """Those that share their rates."""

    name: str
    segments: np.ndarray


@attrs.frozen(kw_only=True, eq=False)
class Observation:
    evidence: Mapping[str, Evidence]
    """Under the name of each population, and then of the two that any cross pairs join."""
    ages: Mapping[str, float]
    """Of each population's samples."""
    starts: Mapping[str, tuple[float, float]]
    """Rough rates of coalescence and recombination."""
    known: Known
    sequences: Sequenced | None = None
    tally: Mapping[str, int] = attrs.field(factory=dict)
    inferred: bool = False
    """Whether the moves were counted on posterior samples, which pass for surer than they are."""

    def recombination(self, fitted: np.ndarray, error: np.ndarray | float = 0) -> np.ndarray:
        """The recombination rate behind a fitted one, with a standard normal `error` in the link.

        Real genealogies often return to an earlier one, which the SMC' does not allow, so its HMM
        finds too few changes. The shortfall was measured on the full coalescent, for constant,
        growing and bottlenecked populations at ρ/θ from 0.1 to 5. Counts of true moves have none.
        """
        if self.sequences is None:
            return fitted
        shortfall = 0.055 + 0.035 * np.minimum(fitted / self.sequences.mutation_rate, 10) ** 0.75
        return fitted * (1 + shortfall * (1 + np.divide(error, 4)))

    def drawn_recombination(self, fitted: np.ndarray) -> np.ndarray:
        """For an estimate and then its draws, each of which gets an error in the link."""
        error = np.r_[0, np.random.default_rng(2).standard_normal(len(fitted) - 1)]
        return self.recombination(fitted, error)

    @property
    def fixed_recombination(self) -> float | None:
        """The value at which the fit holds it, if nothing is estimated."""
        if self.known.life.estimate != "none":
            return None
        fitted = wanted = np.array(self.known.life.expected)
        for _ in range(10):
            fitted = fitted * wanted / self.recombination(fitted)
        return float(fitted)


@attrs.frozen(eq=False)
class Sequenced:
    """A genome, cut into steps of one length."""

    paired: PairedGenome
    layout: Layout
    edges: np.ndarray
    mutation_rate: float
    by_scaffold: bool
    in_order: bool

    @property
    def remark(self) -> str:
        return f"The HMM has {len(self.edges)} states and steps of {self.layout.step:,} bases."

    @functools.cached_property
    def groups(self) -> list[Scaffolds]:
        genome, everything = self.paired.genome, np.arange(len(self.layout.start))
        contig = genome.contig_at(self.layout.start)
        lengths = np.bincount(contig)
        longest = np.argsort(-lengths, kind="stable")[: MOST_SCAFFOLD_GROUPS * self.by_scaffold]
        own = np.sort(longest[lengths[longest] >= _LEAST_SCAFFOLD_SEGMENTS])
        groups = [Scaffolds(genome.contigs[index], everything[contig == index]) for index in own]
        rest = everything[~np.isin(contig, own)]
        return groups + [Scaffolds("all others", rest)] * (len(rest) > 0)

    @property
    def shares(self) -> Sequence[float]:
        """Of the genome, for each group that has rates of its own."""
        shares = [len(group.segments) / len(self.layout.start) for group in self.groups]
        return shares if len(shares) > 1 else []

    def evidence(self, run: Run) -> dict[str, Evidence]:
        hmm = Hmm(self.edges, self.layout.step, binary=bool(self.paired.genome.block))
        mapper = functools.partial(run.map, threads=True)
        evidence: dict[str, Evidence] = {}
        for comparison in self.paired.comparisons:
            tracks = self.paired.tracks(comparison, self.layout)
            groups = [tracks.take(group.segments) for group in self.groups]
            evidence[comparison.name] = SequenceEvidence(
                hmm, self.mutation_rate, groups, True, mapper
            )
        return evidence


def observe(
    options: Smc, data: Data, known: Known, for_models: bool, run: Run, in_order: bool = False
) -> Observation:
    states = sum(options.pattern or ()) or options.states
    if isinstance(data, Summary) and data.statistic == Transitions.name:
        return _counted(options, data, known, states, run)
    states = states or (MODEL_STATES if for_models else DEFAULT_STATES)
    if isinstance(data, Genealogies):
        return _counted(options, data, known, states, run)
    rate = required_rate(known.mutation_rate, "mutation_rate")
    paired = PairedGenome.of(data, options, known.life.selfs)
    ages = dict.fromkeys(paired.samplings, 0.0)
    if isinstance(data, Variants):
        ages = {s.population: s.age or 0.0 for s in data.samples([2] * len(ages))}
    if len(set(ages.values())) > 1:
        paired = attrs.evolve(paired, comparisons=paired.comparisons[: len(ages)])
    typical = [own.typical for own in paired.diversity.values()]
    mean = np.mean([own.mean for own in paired.diversity.values()])
    scale = (min(typical) if options.window in ("auto", "recent") else mean) / (2 * rate)
    pairs = max(len(comparison.pairs) for comparison in paired.comparisons)
    edges = time_grid(options.window, states, scale, pairs, max(typical) / min(typical))
    layout = paired.layout(options.bin_size or step_for(max(typical)), in_order)
    sequences = Sequenced(paired, layout, edges, rate, options.scaffold_rates, in_order)
    if options.scaffold_rates and not sequences.shares:
        raise CoalfitError("--scaffold-rates: too few scaffolds are long enough. Leave it out.")
    return Observation(
        evidence=sequences.evidence(run),
        ages=ages,
        starts={name: (2 * rate / own.typical, rate / 2) for name, own in paired.diversity.items()},
        known=known,
        sequences=sequences,
        tally=paired.genome.tally,
    )


def with_shorter_steps(observation: Observation, ratio: float, run: Run) -> Observation | None:
    """The same data in steps that suit a ρ/θ this high, unless they already do."""
    sequences = observation.sequences
    if sequences is None or sequences.paired.genome.block or ratio < 1.5:
        return None
    layout = sequences.paired.layout(
        max(round(sequences.layout.step / min(ratio, 8)), 1), sequences.in_order
    )
    if layout.step == sequences.layout.step:
        return None
    finer = attrs.evolve(sequences, layout=layout)
    return attrs.evolve(observation, evidence=finer.evidence(run), sequences=finer)


def _counted(
    options: Smc, data: Genealogies | Summary, known: Known, states: int | None, run: Run
) -> Observation:
    from coalfit_transitions.statistic import is_exact

    for name in ("decode", "scaffold_rates", "bin_size"):
        if getattr(options, name):
            raise CoalfitError(
                f"{flag_name(name)} needs sequences, and these data are genealogies."
            )
    summary = take(Transitions, settings_of(options) | {"states": states}).bind(data).compute(data)
    if not is_exact(summary):
        raise CoalfitError(
            "This matrix was expected under a constant size, so a fit to it would stay near one. "
            "Give the sequences themselves, or a matrix counted on genealogies."
        )
    if inferred := bool(summary.settings.get("inferred")):
        run.warn(
            "These genealogies are inferred, so the history leans to the prior under which they "
            "were sampled. Its bands are only roughly widened for that, and its informed range is "
            "too long. Report those of a fit to the sequences."
        )
    edges, units = np.array(summary.axes["from"], dtype=float), summary.settings["time_units"]
    if units == CLOCKS["mutation_rate"]:
        edges /= required_rate(known.mutation_rate, "mutation_rate")
    else:
        if units == CLOCKS["recombination_rate"]:
            edges /= required_rate(known.life.recombination_rate, "recombination_rate")
        known = known._replace(life=attrs.evolve(known.life, seed_bank_mutation=1.0))
    blocks = summary.values[None] if summary.blocks is None else summary.blocks.toarray()
    blocks = blocks.reshape(-1, *summary.values.shape)
    evidence, starts = {}, {}
    for index, name in enumerate(summary.axes["lineages"]):
        counts, sets = blocks[:, index], summary.settings["sets"][index]
        occupancy = counts.sum(axis=(0, 2))
        moves = occupancy.sum() - np.trace(counts.sum(axis=0))
        if moves < LEAST_MOVES * sets:
            raise CoalfitError(
                f'The coalescence time of "{name}" changes bins only {moves / sets:,.0f} times. '
                f"A fit needs {LEAST_MOVES} or more. Give longer genealogies, with recombination."
            )
        lineages = summary.settings["lineages"][index]
        evidence[name] = CountEvidence(edges, counts[counts.any(axis=(1, 2))], lineages, sets)
        time = max(occupancy @ edges / occupancy.sum(), edges[1] / 2)
        starts[name] = 2 / (lineages * (lineages - 1) * time), moves / occupancy.sum() / time
    ages = {s.population: s.age or 0.0 for s in summary.design.samples if s.population in evidence}
    return Observation(
        evidence=evidence,
        ages=ages,
        starts=starts,
        known=known,
        tally=summary.tally,
        inferred=inferred,
    )
