"""A template and its ranges as a model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs
import demes
import numpy as np

from coalfit.errors import CoalfitError
from coalfit.flags import DesignOptions, Sample, Samples
from coalfit.model import Model
from coalfit.model.expressions import Expression
from coalfit.model.model import RATE_NAMES, InvalidHistory
from coalfit.model.placement import Part, place_samples
from coalfit.model.prior import Parameter
from coalfit.toolkit.epochs import epoch_table
from coalfit_fastsimcoal.est import Ranges, read_ranges
from coalfit_fastsimcoal.formulas import lines_of
from coalfit_fastsimcoal.template import ZERO, Event, Template, read_template
from coalfit_fastsimcoal.timeline import Matrix, Size, Step, Timeline

_SURE_INTENSITY = 40.0
_SMALL_INTEGER = 10


class Files(NamedTuple):
    """A model, with what its files say beyond that."""

    model: Model
    template: Template
    ranges: Ranges


def read_model(path: str, est: str | None = None) -> Files:
    """A `.par`, or a `.tpl` with the `.est` of its name unless another is given."""
    suffix = Path(path).suffix
    if suffix.lower() == ".est":
        raise CoalfitError(f"{path} holds only search ranges. Name the .tpl beside it.")
    if suffix.lower() == ".tpl" and est is None and Path(path).is_file():
        est = str(Path(path).with_suffix(".EST" if suffix.isupper() else ".est"))
    ranges = read_ranges(est) if est else Ranges()
    used = {name for p in ranges.parameters.values() for own in p.arguments for name in own.names}
    template = read_template(path, ranges.parameters, used)
    history, prior = History(template), ranges.prior
    rates = [
        Parameter(name, _text(rate), template.data_place, None, (rate,))
        for name, rate in zip(
            RATE_NAMES, (template.mutation_rate, template.recombination_rate), strict=False
        )
        if name not in prior.names
        and (rate != ZERO or (name, template.data_type) == ("recombination_rate", "DNA"))
    ]
    sequence = {"loci": template.loci, "locus_length": template.length}
    model = Model(
        name=Path(path).stem,
        source=path,
        definition=repr([line.words for line in lines_of(path)][:-3]),
        build=history.graph,
        sampling=history.sampling,
        prior=attrs.evolve(prior, parameters=(*prior.parameters, *rates)),
        design=DesignOptions(
            haplotypes=history.samples, **sequence if template.data_type == "DNA" else {}
        ),
        reference=ranges.reference,
        notes=[*template.notes, *_small_integers(ranges)],
    )
    return Files(model, template, ranges)


def _small_integers(ranges: Ranges) -> Iterator[str]:
    """A note on derived integers so small that cutting off their fractions would matter."""
    prior = ranges.prior
    middle = prior.transform(np.full((1, len(prior.free)), 0.5))[0][0]
    for parameter, value in zip(prior.parameters, middle, strict=True):
        derived = parameter.name in ranges.whole and parameter.name not in ranges.simple
        if derived and abs(value) < _SMALL_INTEGER and value % 1:
            yield (
                f"{parameter.place}: {parameter.name} keeps its fraction, which fastsimcoal2 cuts "
                f"off. At about {value:.3g}, that changes the history. floor() would cut it."
            )


def _text(expression: Expression) -> str:
    return str(expression.head) if not expression.arguments else " ".join(sorted(expression.names))


@attrs.frozen
class History:
    """Turns parameter values into a graph, and into the places of its samples.

    Each inbred individual gets a deme of its own, in which a bottleneck joins its two copies with
    the chance F before they enter their real deme.
    """

    template: Template

    @property
    def _pooled(self) -> bool:
        return self.template.demes[0].pool is not None

    def _name(self, deme: int) -> str:
        return f"{'deme' if self._pooled else 'pop'}{deme}"

    @property
    def _populations(self) -> dict[str, list[int]]:
        """The demes that each spectrum's population draws on."""
        members: dict[int, list[int]] = {}
        for number, deme in enumerate(self.template.demes):
            pool = number if deme.pool is None else deme.pool
            if deme.haplotypes and pool >= 0:
                members.setdefault(pool, []).append(number)
        return {f"pop{pool}": members[pool] for pool in sorted(members)}

    @property
    def samples(self) -> Samples:
        sizes = {
            n: sum(self.template.demes[d].haplotypes for d in own)
            for n, own in self._populations.items()
        }
        if sum(sizes.values()) < 2:
            raise CoalfitError(
                f"{self.template.path} samples fewer than two gene copies. Add some."
            )
        return Samples(Sample(name, size) for name, size in sizes.items())

    def _individuals(self, number: int) -> list[str]:
        deme = self.template.demes[number]
        count = deme.haplotypes // 2 * (deme.inbreeding != ZERO)
        return [f"{self._name(number)}_individual{index + 1}" for index in range(count)]

    def sampling(self, values: Mapping[str, float]) -> dict[str, list[Part]]:
        sampling: dict[str, list[Part]] = {}
        for population, members in self._populations.items():
            for number in members:
                deme = self.template.demes[number]
                age, inbred = float(deme.age.evaluate(values)), self._individuals(number)
                parts = [Part(name, age, 2) for name in inbred]
                if left := deme.haplotypes - 2 * len(inbred):
                    parts.append(Part(self._name(number), age, left))
                sampling.setdefault(population, []).extend(parts)
        return sampling

    def graph(self, values: Mapping[str, float]) -> demes.Graph:
        template, path = self.template, self.template.path
        with np.errstate(all="ignore"):
            matrices = [
                {k: float(m.evaluate(values)) for k, m in own.items()} for own in template.matrices
            ]
            steps = [self._step(event, values, matrices) for event in template.events]
            sizes = [
                [Size(0.0, float(d.size.evaluate(values)), float(d.growth.evaluate(values)))]
                for d in template.demes
            ]
        for number, matrix in enumerate(matrices):
            for i, j in (pair for pair, rate in matrix.items() if not 0 <= rate <= 1):
                raise InvalidHistory(
                    f"{path}: in migration matrix {number}, the rate from deme {i} to deme {j} "
                    "must lie from 0 to 1"
                )
        names, sampling, inbred = (
            list(map(self._name, range(len(sizes)))),
            self.sampling(values),
            [],
        )
        for number in range(len(template.demes)):
            for name in self._individuals(number):
                inbred += self._inbreeding(len(names), number, values)
                names.append(name)
                sizes.append([Size(0.0, max(sizes[number][0].copies, 1), 0.0)])
        arrivals = [(part.age, names.index(part.deme)) for own in sampling.values() for part in own]
        timeline = Timeline(
            names=names,
            sizes=sizes,
            arrivals=sorted(arrivals, reverse=True),
            matrix=matrices[0] if matrices else {},
            path=path,
        )
        try:
            graph = demes.Graph.fromdict(timeline.play(inbred + steps))
            if len(timeline.occupied) > 1:
                epoch_table(graph, place_samples(graph, self.samples, sampling))
        except InvalidHistory:
            raise
        except (ValueError, CoalfitError) as error:
            cause = f": {error.__cause__}" if error.__cause__ else ""
            raise InvalidHistory(f"{path}: {error}{cause}".rstrip(".")) from None
        return graph

    def _inbreeding(self, own: int, home: int, values: Mapping[str, float]) -> list[Step]:
        deme, path = self.template.demes[home], self.template.path
        age, chance = float(deme.age.evaluate(values)), float(deme.inbreeding.evaluate(values))
        if not 0 <= chance <= 1:
            raise InvalidHistory(f"{path}: the inbreeding of deme {home} must lie from 0 to 1")
        intensity = -math.log1p(-chance) if chance < 1 else _SURE_INTENSITY
        return [
            Step(path, age, own, own, 0, intensity, None, None, frozenset({"instbot"})),
            Step(path, age, own, home, 1, 1, None, None, frozenset()),
        ]

    def _step(self, event: Event, values: Mapping[str, float], matrices: list[Matrix]) -> Step:
        def number(expression: Expression, what: str, low: float, high: float) -> float:
            if not low <= (value := float(expression.evaluate(values))) <= high:
                limit = "be 0 or more" if high == math.inf else f"lie from {low:g} to {high:g}"
                raise InvalidHistory(f"{event.place}: the {what} must {limit}")
            return value

        last_deme, matrix = len(self.template.demes) - 1, None
        if event.matrix is not None and matrices:
            matrix = matrices[round(number(event.matrix, "matrix", 0, len(matrices) - 1))]
        return Step(
            event.place,
            number(event.time, "time", 0, math.inf),
            round(number(event.source, "source deme", 0, last_deme)),
            round(number(event.sink, "sink deme", 0, last_deme)),
            number(event.proportion, "proportion", 0, 1),
            number(event.resize, "new size", 0, math.inf),
            None if event.growth is None else float(event.growth.evaluate(values)),
            matrix,
            event.keywords,
        )
