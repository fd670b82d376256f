"""The `.est` file: search ranges, rules and complex parameters."""

from __future__ import annotations

import re

import attrs

from coalfit.errors import CoalfitError
from coalfit.model.prior import MAX_PARAMETERS, Constraint, Parameter, Prior
from coalfit_fastsimcoal.formulas import NUMBER, Line, lines_of, parse_formula

LEAST_ROUNDED = 50
"""A smaller integer keeps its fraction, since rounding it would change the history by over 1%."""
FAMILIES = {"unif": "uniform", "logunif": "loguniform"}
KEYWORDS = ("output", "hide", "bounded", "reference", "paraminrange")


@attrs.define
class Ranges:
    """What the file says, in its order."""

    parameters: dict[str, Parameter] = attrs.field(factory=dict)
    rules: list[Line] = attrs.field(factory=list)
    simple: list[str] = attrs.field(factory=list)
    whole: set[str] = attrs.field(factory=set)
    """Those marked as integers. They are searched as real numbers, and rounded in output files."""
    hidden: set[str] = attrs.field(factory=set)
    reference: str | None = None

    @property
    def prior(self) -> Prior:
        rules = (
            Constraint(text, place, parse_formula(text, self.parameters, place))
            for place, text in self.rules
        )
        return Prior(tuple(self.parameters.values()), tuple(rules))

    def add_rule(self, line: Line) -> None:
        if not re.search("[<>]", line.text):
            raise CoalfitError(f"{line.place}: a rule is an inequality, such as T1 < T2.")
        self.rules.append(line)

    def add_simple(self, line: Line) -> None:
        words, keywords = _split_keywords(line)
        if len(words) == 4 and words[2].lower() not in FAMILIES:
            words.insert(2, "unif")  # As in the manual's own examples.
        if len(words) != 5 or words[2].lower() not in FAMILIES:
            raise CoalfitError(
                f"{line.place}: write 0 or 1, a name, unif or logunif, a minimum and a maximum, "
                "and then any of output, hide, bounded, reference and paramInRange."
            )
        _, name, family, *ends = words
        low, high = (parse_formula(end, self.parameters, line.place) for end in ends)
        if not low.names | high.names and low.evaluate({}) > high.evaluate({}):
            low, high, ends = high, low, ends[::-1]  # As in the manual's own examples.
        family = FAMILIES[family.lower()]
        is_open = not keywords & {"bounded", "paraminrange"} and not low.names | high.names
        parameter = Parameter(
            name, f"{family}({', '.join(ends)})", line.place, family, (low, high), is_open
        )
        if low == high:
            parameter = Parameter(name, ends[0], line.place, None, (low,))
        self._add(parameter, words[0], keywords)
        self.simple.append(name)
        if "reference" in keywords:
            self.reference = name

    def add_complex(self, line: Line) -> None:
        words, keywords = _split_keywords(line)
        if not (match := re.fullmatch(r"(\S+)\s+([^\s=]+)\s*=(.+)", " ".join(words))):
            raise CoalfitError(f"{line.place}: write 0 or 1, and then NAME = a formula.")
        formula = parse_formula(match[3], self.parameters, line.place)
        self._add(
            Parameter(match[2], match[3].strip(), line.place, None, (formula,)), match[1], keywords
        )

    def _add(self, parameter: Parameter, is_integer: str, keywords: set[str]) -> None:
        name, place = parameter.name, parameter.place
        if is_integer not in ("0", "1"):
            raise CoalfitError(f"{place}: start the line with 1 for an integer, or else 0.")
        if not re.fullmatch(r"[\w$@.]+", name) or re.fullmatch(NUMBER, name):
            raise CoalfitError(
                f'{place}: "{name}" cannot be a name. Use letters, digits, _, $ and @.'
            )
        if name in self.parameters:
            raise CoalfitError(f"{place}: {name} is already defined. Keep one definition.")
        if len(self.parameters) == MAX_PARAMETERS:
            raise CoalfitError(f"{place}: a model may have {MAX_PARAMETERS:,} parameters at most.")
        self.parameters[name] = parameter
        self.whole |= {name} if is_integer == "1" else set()
        self.hidden |= {name} if "hide" in keywords else set()


def _split_keywords(line: Line) -> tuple[list[str], set[str]]:
    words, keywords = line.words, set()
    while words and words[-1].lower() in KEYWORDS:
        keywords.add(words.pop().lower())
    return words, keywords


def read_ranges(path: str) -> Ranges:
    ranges, add = Ranges(), None
    sections = {
        "[PARAMETERS]": ranges.add_simple,
        "[RULES]": ranges.add_rule,
        "[COMPLEX PARAMETERS]": ranges.add_complex,
    }
    for line in lines_of(path):
        if (title := " ".join(line.words).upper()) in sections:
            add = sections[title]
        elif add is None or title.startswith("["):
            raise CoalfitError(f"{line.place}: expected one of the sections {', '.join(sections)}.")
        else:
            add(line)
    return ranges
