"""What a survey can be asked for."""

from __future__ import annotations

import re
from typing import Any

import attrs

from coalfit.options import choice, integer, number, option

DEFAULT_QUANTITIES = ("tmrca", "pairwise-times", "branch-length", "recombination-rate")
QUANTITIES = (*DEFAULT_QUANTITIES, "coalescence-rate", "allele-ages", "ibd")


def _pair(value: Any) -> tuple[str, ...]:
    names = tuple(map(str.strip, value.split(",") if isinstance(value, str) else value))
    if len(set(names)) != 2 or len(names) != 2:
        raise ValueError("name two haplotypes, as in NA12878_1,NA12878_2.")
    return names


def _position(value: Any) -> str:
    if not re.fullmatch(r"(.+:)?[1-9][\d,]{0,17}", str(value)):
        raise ValueError("write it as CHR:POSITION, counting from 1.")
    return str(value)


@attrs.frozen(kw_only=True)
class WindowOptions:
    """Those that the statistic and the command share."""

    window: int | None = option(
        None,
        "The width of the windows (default: a round number, for up to 1,000 on a contig).",
        integer(1, 10**12),
        metavar="BASES",
    )
    level: float = option(
        0.95, "The share of the posterior within each interval.", number(0.01, 1), metavar="SHARE"
    )
    pair: tuple[tuple[str, ...], ...] = option(
        (),
        "Two haplotypes whose pairwise time is followed, besides the populations' means.",
        _pair,
        metavar="X_1,Y_2",
        repeat=True,
    )


@attrs.frozen(kw_only=True)
class SurveyOptions(WindowOptions):
    """Those of `coalfit landscape`."""

    quantity: tuple[str, ...] = option(
        (),
        f"One of {', '.join(QUANTITIES)} or all (default: the first {len(DEFAULT_QUANTITIES)}).",
        choice(*QUANTITIES, "all"),
        metavar="NAME",
        repeat=True,
    )
    position: tuple[str, ...] = option(
        (), "Give the local tree here (1-based).", _position, metavar="CHR:POSITION", repeat=True
    )
    min_ibd_length: int = option(
        100_000, "The shortest segment identical by descent.", integer(1), metavar="BASES"
    )
    mutation_rate: float | None = option(
        None,
        "Mutations per base per generation, for trees whose times count mutations.",
        number(1e-30, 1),
        metavar="RATE",
    )

    @property
    def quantities(self) -> tuple[str, ...]:
        return QUANTITIES if "all" in self.quantity else self.quantity or DEFAULT_QUANTITIES
