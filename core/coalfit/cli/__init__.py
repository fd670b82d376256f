"""The command line. It holds no logic: each command calls its Python twin."""

import sys

from coalfit.errors import CoalfitError


def main() -> None:
    """Run `coalfit`."""
    from coalfit.cli.app import build_app, with_implied_true

    try:
        build_app(sys.argv[1:])(with_implied_true(sys.argv[1:]), prog_name="coalfit")
    except CoalfitError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer simulations, loci or statistics.")
