"""The one error that users see, and help in wording it."""

from collections.abc import Iterable


class CoalfitError(Exception):
    """Bad input. The message names the place and the remedy, and needs no traceback."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to `name`, or else lists the first few."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if close:
        return f'Did you mean "{by_lower_case[close[0]]}"?'
    return f"Choose from: {listing(by_lower_case.values())}." if by_lower_case else "There is none."


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names separated by commas, cut short if there are many."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
