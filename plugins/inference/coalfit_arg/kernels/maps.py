"""Between positions and Morgans. Each takes a knot at or before the place, and gives its own."""

from coalfit.toolkit.jit import Int, Records, inline


@inline
def distances_to(knots: Records, knot: Int, position: Int) -> tuple[int, float, float]:
    """The Morgans and the exposure before a position. The knot is that of the base before it."""
    while knots[knot + 1].position < position:
        knot += 1
    own, bases = knots[knot], position - knots[knot].position
    return (
        knot,
        own.morgans + bases * own.recombination_rate,
        own.exposure + bases * own.mutation_rate,
    )


@inline
def position_after(knots: Records, knot: Int, morgans: float) -> tuple[int, int]:
    """The first boundary between bases at or past these Morgans, which are short of the end."""
    while knots[knot + 1].morgans <= morgans:
        knot += 1
    own = knots[knot]
    base = own.position + int((morgans - own.morgans) / own.recombination_rate)
    return knot, min(base + 1, knots[knot + 1].position)
