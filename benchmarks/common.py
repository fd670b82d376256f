"""What the benchmarks share: the published models, CPU timing and Markdown output."""

import argparse
import os
import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
PUBLIC_DATA = EXAMPLES.parent.parent / "shared" / "data"

STUDIES = {
    "one-population": [
        "constant.yaml",
        "bottleneck.yaml",
        "expansion.yaml",
        "models.py:structured",
    ],
    "two-populations": ["isolation.yaml", "migration.yaml", "pulse.yaml"],
    "humans": ["single-dispersal.yaml", "multiple-dispersal.yaml"],
    "orangutans": ["1a.yaml", "1b.yaml", "2a.yaml", "2b.yaml"],
}
POPULATIONS = {
    "one-population": ["A"],
    "two-populations": ["A", "B"],
    "humans": ["Africa", "Europe", "Asia", "Papua", "Denisova", "Neanderthal"],
    "orangutans": ["BO1", "BO2", "BO3", "BO4", "ST", "NT1", "NT2"],
}
MUTATION_RATES = {
    "one-population": 1e-8,
    "two-populations": 1e-8,
    "humans": 1.25e-8,
    "orangutans": 1.5e-8,
}


def models_of(study: str) -> list[str]:
    return [str(EXAMPLES / study / name) for name in STUDIES[study]]


def haplotypes_of(study: str, count: int) -> str:
    return ",".join(f"{population}={count}" for population in POPULATIONS[study])


def cpu_seconds(work: Callable[[], object]) -> float:
    """User and system time of this process and of the children that `work` waits for."""

    def now() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = now()
    work()
    return now() - began


def find_peer(name: str) -> str | None:
    path = shutil.which(name)
    if path is None:
        print(f"{name} is not on PATH, so it is left out.", file=sys.stderr)
    return path


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def use_one_thread() -> None:
    """Keep idle BLAS threads out of CPU times. Call it before numpy is imported."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def part_parser(description: str, parts: Iterable[str]) -> argparse.ArgumentParser:
    """The command line of a script that runs one of several parts."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=list(parts))
    return parser
