"""The `.tpl` and `.par` files. Their sections are known by position, so comments are ignored."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import attrs

from coalfit.errors import CoalfitError
from coalfit.model.expressions import Expression
from coalfit_fastsimcoal.formulas import NUMBER, WORD, Line, lines_of, parse_formula

MAX_DEMES = 500
DATA_TYPES = ("FREQ", "DNA", "SNP")
ZERO = Expression(0.0)
EVENT_KEYWORDS = {"absoluteresize": "absoluteResize", "instbot": "instbot", "nomig": "nomig"}


class Deme(NamedTuple):
    """Sizes and samples count gene copies."""

    size: Expression
    pool: int | None
    haplotypes: int
    age: Expression
    inbreeding: Expression
    growth: Expression


class Event(NamedTuple):
    """Lineages move from the source to the sink, which then changes. None stands for `keep`."""

    place: str
    time: Expression
    source: Expression
    sink: Expression
    proportion: Expression
    resize: Expression
    growth: Expression | None
    matrix: Expression | None
    keywords: frozenset[str] = frozenset()


@attrs.frozen(kw_only=True)
class Template:
    path: str
    demes: Sequence[Deme]
    matrices: Sequence[Mapping[tuple[int, int], Expression]]
    """For each, the rates that are not 0 at which a lineage moves from one deme to another."""
    events: Sequence[Event]
    loci: int
    data_type: str
    length: int
    recombination_rate: Expression
    mutation_rate: Expression
    data_place: str
    aliases: Mapping[str, str]
    """Undefined names that were read as the defined ones that they start with."""
    notes: Sequence[str]


def read_template(path: str, known: Collection[str], used: Collection[str]) -> Template:
    """`used` holds the parameters that the formulas of others use."""
    lines = list(lines_of(path))
    mentioned = {word for line in lines for word in WORD.findall(line.text)}
    return _Reader(path, lines[::-1], known, set(known) - mentioned - set(used)).read()


@attrs.define
class _Reader:
    path: str
    lines: list[Line]
    """Those still to be read, the next one last."""
    known: Collection[str]
    unused: set[str]
    aliases: dict[str, str] = attrs.field(factory=dict)
    notes: list[str] = attrs.field(factory=list)

    def read(self) -> Template:
        count = self.count("the number of demes", 1, MAX_DEMES)
        sizes = [self.size(self.next("a deme's size")) for _ in range(count)]
        samples = [self.sample(self.next("a deme's sample")) for _ in range(count)]
        growth = [
            self.row(self.next("a deme's growth rate"), 1, "one growth rate")[0] for _ in sizes
        ]
        if len({pool is None for _, pool in sizes}) > 1:
            raise CoalfitError(f"{self.path}: give sfspool for every deme, or for none.")
        demes = [
            Deme._make((*size, *sample, own))
            for size, sample, own in zip(sizes, samples, growth, strict=True)
        ]
        matrices = [
            self.matrix(count) for _ in range(self.count("the number of migration matrices"))
        ]
        events = self.events()
        loci = self.loci()
        line = self.next("the data type, as in FREQ 1 0 2.5e-8")
        data_type, length, *rates = [*line.words, "", "", ""][:4]
        if data_type.upper() not in DATA_TYPES:
            raise CoalfitError(
                f'{line.place}: the data type "{data_type}" is not supported. Use FREQ or DNA.'
            )
        if not re.fullmatch(NUMBER, length) or not all(rates):
            raise CoalfitError(
                f"{line.place}: give the type, a length, and the two rates, as in FREQ 1 0 2.5e-8."
            )
        for extra in (own for own in self.lines[-1:] if own.words[0].upper() in DATA_TYPES):
            raise CoalfitError(f"{extra.place}: a second block is not supported. Remove it.")
        return Template(
            path=self.path,
            demes=demes,
            matrices=matrices,
            events=events,
            loci=loci,
            data_type=data_type.upper(),
            length=int(float(length)),
            recombination_rate=self.value(rates[0], line),
            # A SNP's last number is its least frequency.
            mutation_rate=ZERO if data_type.upper() == "SNP" else self.value(rates[1], line),
            data_place=line.place,
            aliases=self.aliases,
            notes=self.notes,
        )

    def next(self, wanted: str) -> Line:
        if not self.lines:
            raise CoalfitError(f"{self.path} ends before {wanted}. Check that it is whole.")
        return self.lines.pop()

    def count(self, wanted: str, least: int = 0, most: int = 10_000) -> int:
        line = self.next(wanted)
        first, *rest = line.words
        if (
            not first.isdecimal()
            or not least <= int(first) <= most
            or any(map(self.is_value, rest[:1]))
        ):
            raise CoalfitError(
                f"{line.place}: expected {wanted}, from {least} to {most:,}, but found "
                f'"{line.text[:40]}". Check the counts above it, and that each section has a line '
                "for every deme."
            )
        return int(first)

    def is_value(self, word: str) -> bool:
        return word in self.known or bool(re.fullmatch(f"-?{NUMBER}", word))

    def value(self, word: str, line: Line) -> Expression:
        """fastsimcoal2 swaps names for numbers as text, and reads a number up to any junk."""
        if doubled := re.fullmatch(r"([\d.]+(e-\d+))\2", word):
            self.notes.append(
                f'{line.place}: "{word}" is read as {doubled[1]}, as fastsimcoal2 does.'
            )
            word = doubled[1]
        stems = [name for name in self.unused if re.fullmatch(f"{re.escape(name)}[a-z]+", word)]
        if len(stems) == 1 and word not in self.known:
            self.notes.append(
                f'{line.place}: "{word}" is read as {stems[0]}, as fastsimcoal2 does.'
            )
            self.aliases[word] = word = stems[0]
        return parse_formula(word, self.known, line.place)

    def row(self, line: Line, count: int, wanted: str) -> list[Expression]:
        if len(line.words) < count or any(map(self.is_value, line.words[count:])):
            raise CoalfitError(
                f'{line.place}: expected {wanted}, but found "{line.text[:40]}". Check the counts '
                "above it, and start a comment with //."
            )
        return [self.value(word, line) for word in line.words[:count]]

    def size(self, line: Line) -> tuple[Expression, int | None]:
        if pooled := re.fullmatch(r"(\S+)\s+sfspool\s+(-?\d+)", line.text, re.IGNORECASE):
            return self.value(pooled[1], line), int(pooled[2])
        return self.row(line, 1, "one size")[0], None

    def sample(self, line: Line) -> tuple[int, Expression, Expression]:
        size, *rest = line.words
        if not size.isdecimal() or len(rest) > 2:
            raise CoalfitError(
                f"{line.place}: expected a whole number of gene copies, and perhaps their age and "
                "inbreeding. Check that each section has a line for every deme."
            )
        age, inbreeding = [*(self.value(word, line) for word in rest), ZERO, ZERO][:2]
        return int(size), age, inbreeding

    def matrix(self, count: int) -> dict[tuple[int, int], Expression]:
        wanted = f"a row of {count} migration rates"
        rows = [self.row(self.next(wanted), count, wanted) for _ in range(count)]
        return {
            (i, j): m
            for i, row in enumerate(rows)
            for j, m in enumerate(row)
            if i != j and m != ZERO
        }

    def events(self) -> list[Event]:
        place = self.lines[-1].place if self.lines else self.path
        stated, events = self.count("the number of historical events"), []
        while self.lines and sum(map(self.is_value, self.lines[-1].words[:7])) > 2:
            events.append(self.event(self.lines.pop()))
        if len(events) != stated:
            raise CoalfitError(
                f"{place}: this says {stated} historical events, but {len(events)} follow. Correct "
                "the count."
            )
        return events

    def event(self, line: Line) -> Event:
        fields, extra = line.words[:7], [word.lower() for word in line.words[7:]]
        if len(fields) < 7:
            raise CoalfitError(
                f"{line.place}: an event has a time, source, sink, proportion, resize, growth rate "
                "and matrix. Give all seven."
            )
        for word in (word for word in line.words[7:] if word.lower() not in EVENT_KEYWORDS):
            raise CoalfitError(
                f'{line.place}: "{word}" is not supported. An event may end with absoluteResize, '
                "instbot or nomig, and a comment starts with //."
            )
        time, source, sink, proportion, resize = (self.value(word, line) for word in fields[:5])
        growth, matrix = (None if w.lower() == "keep" else self.value(w, line) for w in fields[5:])
        keywords = frozenset(map(EVENT_KEYWORDS.__getitem__, extra))
        return Event(line.place, time, source, sink, proportion, resize, growth, matrix, keywords)

    def loci(self) -> int:
        line = self.next("the number of independent loci")
        count, *structure = line.words
        if not re.fullmatch(NUMBER, count) or float(count) < 1:
            raise CoalfitError(f"{line.place}: expected the number of independent loci, as in 1 0.")
        if structure[:1] == ["1"] and float(count) > 1:
            raise CoalfitError(
                f"{line.place}: chromosomes that differ in structure are not supported."
            )
        place = self.lines[-1].place if self.lines else self.path
        if self.count("the number of linkage blocks", 1) > 1:
            raise CoalfitError(f"{place}: several linkage blocks are not supported. Use one.")
        return int(float(count))
