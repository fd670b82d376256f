"""What a plugin must provide. Each is a frozen attrs class whose fields are its options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, runtime_checkable

import attrs

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np

    from coalfit.data import Data, Design, Summary, Variants
    from coalfit.flags import Sample, Selection
    from coalfit.model import Draw, Model
    from coalfit.report import Result, Section
    from coalfit.run import Run


class Format(Protocol):
    """Turns users' files into data or a model."""

    name: ClassVar[str]

    def claims(self, source: str) -> bool:
        """Whether `source` names something of this format. It may not exist yet."""

    def read(self, sources: Sequence[str], selection: Selection) -> Data | Model:
        """Open the sources as one data set or model. Large files are not read yet."""


@runtime_checkable
class Writer(Protocol):
    """A format that can also write one level of data."""

    writes: ClassVar[type]

    def write(self, data: Any, path: Path) -> None:
        """Write `data` to `path`. Other files written to the same folder are kept with it."""


class Simulator(Protocol):
    """Turns draws from a model into data."""

    name: ClassVar[str]
    produces: ClassVar[tuple[type, ...]]

    def check(self, model: Model, design: Design) -> None:
        """Refuse, by name, any feature that this simulator cannot do."""

    def simulate(
        self, draws: Sequence[Draw], design: Design, level: type, seed: np.random.SeedSequence
    ) -> Iterator[Data]:
        """One data set for each draw, at a level among `produces`."""


@attrs.frozen(eq=False)
class Expectation:
    """The mean of a statistic, or one unbiased estimate of it."""

    values: np.ndarray
    changes: np.ndarray
    """[value, nudge]: how far each nudge moves them, to first order."""
    seconds: float
    """Roughly what it cost, worked out from the job and never timed, so that choices repeat."""
    genealogies: int = 0
    """How many it rests on. They may be fewer than were asked for, if they are slow."""


Estimator = Callable[[int, "np.random.SeedSequence"], Expectation]
"""Takes the number of genealogies to simulate, and a seed. Threads may call it at once."""


@runtime_checkable
class Expecting(Protocol):
    """A simulator that gives the means of some statistics directly. It need produce no data."""

    expects: ClassVar[tuple[str, ...]]
    """The statistics' names."""
    exact: ClassVar[bool]
    """Whether its answers are free of Monte Carlo error."""
    step: ClassVar[float]
    """The relative size of the nudges from which it best gives changes."""

    def expect(self, draw: Draw, nudged: Sequence[Draw], cells: Any) -> Estimator:
        """Prepare for the values that `cells` describes, in the statistic's own terms.

        The `nudged` draws have the same events in the same order, and slightly different numbers.
        """


@runtime_checkable
class Priced(Protocol):
    """An exact simulator that may be chosen by default, where it is the fastest."""

    def seconds(self, draw: Draw, design: Design) -> float:
        """Roughly what one answer costs; infinite where it is unavailable or unreliable."""


class SummaryStatistic(Protocol):
    """Measures observed and simulated data in the same way."""

    name: ClassVar[str]
    accepts: ClassVar[tuple[type, ...]]

    def bind(self, source: Any) -> Self:
        """A copy with each open setting chosen, from data at an accepted level or a `Design`."""

    def compute(self, data: Any) -> Summary:
        """The statistic of data at an accepted level."""


@runtime_checkable
class HasFeatures(Protocol):
    """A statistic that knows a smooth form of itself, from which methods learn faster."""

    def features(self, values: np.ndarray) -> np.ndarray:
        """A row of features for each summary. `values` stacks the summaries along axis 0."""


@runtime_checkable
class ReadsSequences(Protocol):
    """A statistic that follows pairs of haplotypes along loci.

    Simulated loci then have `differs` too, and the holes in the design of its observed summary.
    """

    reads_sequences: ClassVar[bool]


@runtime_checkable
class Selects(Protocol):
    """A statistic whose summaries can be added up, and cut down to fewer samples."""

    def select(self, parts: Sequence[Summary], selection: Selection, source: str) -> Summary:
        """The selection from the sum of these parts of a genome, which `source` names."""


class InferenceMethod(Protocol):
    """Fits or compares models."""

    name: ClassVar[str]
    outputs: ClassVar[Mapping[str, type]]
    """What later steps of a pipeline may use: `history`, `best_model` and `parameters` by those
    names, a level of data or a `Path` for a file, and any other type for a key of `details`."""

    def infer(self, data: Data, models: Sequence[Model], run: Run) -> Result:
        """The answer, with the sections of its report."""


class Prospect(NamedTuple):
    """What a method will be given, as far as that is known before a pipeline runs."""

    level: type | None
    populations: Sequence[str] | None
    models: Sequence[Model] | None


@runtime_checkable
class Checks(Protocol):
    """A method that can refuse a pipeline's step before any step has run."""

    def check(self, prospect: Prospect, run: Run) -> None:
        """Raise what `infer` surely would."""


class Point(NamedTuple):
    """A log-likelihood and its derivatives."""

    log_likelihood: float
    scores: np.ndarray
    """[block, parameter]: the gradient, by stretches of genome."""
    information: np.ndarray
    """A cheap stand-in for minus the Hessian."""

    @property
    def gradient(self) -> np.ndarray:
        return self.scores.sum(axis=0)

    def times(self, weight: float) -> Point:
        return Point(weight * self.log_likelihood, weight * self.scores, weight * self.information)

    def pooled(self) -> Point:
        """With all blocks as one, which shows no scatter."""
        return self._replace(scores=self.gradient[None])


class Nuisance(NamedTuple):
    """A positive parameter that one likelihood has for itself."""

    name: str
    start: float
    highest: float


class Review(NamedTuple):
    """What a likelihood has to say of a fitted history."""

    nuisances: Mapping[str, np.ndarray] = {}
    """The values to report, for each row of the draws."""
    figures: Mapping[str, Any] = {}
    """For `result.json`."""
    sections: Sequence[Section] = ()
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()


class SizeLikelihood(Protocol):
    """The likelihood of one population's size history, block by block along the genome.

    A history is steps that start at `edges`, in generations before the sample. The `parameters` are
    the logs of each step's coalescence rate, 1/2N, and then of the nuisances. It may be composite,
    and its scale need not be right, as its weight is measured from how its blocks scatter.
    """

    @property
    def sample(self) -> Sample: ...

    @property
    def tally(self) -> Mapping[str, int]:
        """What was kept of the data, and why the rest was not."""

    @property
    def times(self) -> np.ndarray:
        """Where it wants edges, from 0 up. Long steps between them will be divided."""

    @property
    def start(self) -> float:
        """A rough coalescence rate."""

    @property
    def nuisances(self) -> Sequence[Nuisance]: ...

    @property
    def places(self) -> np.ndarray:
        """For each block, the share of the callable bases that come before its middle."""

    @property
    def regions(self) -> int:
        """Into how many nearly independent stretches the blocks may be gathered."""

    @property
    def weight(self) -> float:
        """A first guess at what a unit of it is worth."""

    @property
    def costly(self) -> bool:
        """Whether `at` reads the genome anew, so that a quadratic should stand in where it can."""

    def at(self, edges: np.ndarray, parameters: np.ndarray) -> Point: ...

    def review(self, edges: np.ndarray, parameters: np.ndarray, nuisances: np.ndarray) -> Review:
        """`nuisances` is [draw, nuisance]: their estimates, and then draws about those."""


@runtime_checkable
class ExposesLikelihood(Protocol):
    """A method whose likelihood can be added to those of others."""

    likelihood_options: ClassVar[tuple[str, ...]]
    """Those of its options that bear on the likelihood. Any others are refused."""

    def size_likelihood(
        self, data: Variants, mutation_rate: float, for_models: bool, run: Run
    ) -> SizeLikelihood:
        """Of one population. `for_models` asks for steps fine enough to place sudden events."""


@attrs.frozen
class Command:
    """A subcommand: its Python twin, and the classes that declare the twin's keyword options.

    The command line passes positional arguments as one string, or as a list if `argument` ends
    in `...`, and prints what the function returns.
    """

    name: str
    help: str
    function: Callable[..., object]
    options: tuple[type, ...] = ()
    argument: str | None = None
