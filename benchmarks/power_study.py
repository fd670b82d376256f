"""The power study of Ghirotto et al. 2018.

Each block of designs is one `coalfit power` run. Its rows join results/power.tsv as it ends, and a
block that is already there is skipped, so the study can be done in parts. Together the blocks cover
the corners of the paper's grid. The costly ones have fewer than its 50,000 simulations a model and
1,000 test data sets, unless --full is given.
"""

import argparse
import csv
import zlib
from pathlib import Path
from typing import NamedTuple

import common

RESULTS = Path(__file__).parent / "results" / "power.tsv"
KEY = [
    "study",
    "priors",
    "learner",
    "recombination_rate",
    "haplotypes",
    "loci",
    "locus_length",
    "simulations",
    "held_out",
    "stat",
]
FIGURES = ["model", "true_positive_rate", "mean_probability_when_chosen"]
ONE, TWO, HUMANS, ORANGUTANS = common.STUDIES
ENDS = (200, 5000)
EXAMPLES, SCRIPTS = "examples", "2018 scripts"


class Block(NamedTuple):
    study: str
    recombination_rate: float
    haplotypes: tuple[int, ...]
    loci: tuple[int, ...]
    lengths: tuple[int, ...]
    simulations: int = 50_000
    held_out: int = 1000
    priors: str = EXAMPLES
    learner: str = "network"

    def key(self) -> tuple[str, ...]:
        """That of its largest design."""
        setting = self.study, self.priors, self.learner, f"{self.recombination_rate:g}"
        design = max(self.haplotypes), max(self.loci), max(self.lengths)
        return (*setting, *map(str, (*design, self.simulations, self.held_out)), "fdss")


BLOCKS = [
    Block(TWO, 0, (2, 20), (1000,), ENDS),
    Block(ONE, 0, (2, 20), (1000,), ENDS),
    Block(ONE, 1e-8, (2, 20), (1000,), (200,), 5000),
    Block(HUMANS, 0, (2,), (1000,), ENDS, 20_000),
    Block(TWO, 0, (2,), (1000,), ENDS, 5000, priors=SCRIPTS),
    Block(TWO, 1e-8, (2,), (1000,), ENDS, 5000, priors=SCRIPTS),
    Block(ORANGUTANS, 0, (2,), (9000,), (1000,), 1500, 500),
    Block(TWO, 1e-8, (2, 20), (1000,), ENDS, 2000, 500),
    Block(ONE, 0, (2, 20), (10_000,), ENDS, 500, 250),
    Block(TWO, 0, (2, 20), (10_000,), ENDS, 500, 250),
    Block(ONE, 1e-8, (2,), (1000,), (5000,), 500, 250),
    Block(ONE, 1e-8, (2, 20), (1000,), (5000,), 200, 200),
    Block(ONE, 1e-8, (2, 20), (10_000,), (200,), 200, 200),
    Block(TWO, 1e-8, (2,), (10_000,), ENDS, 200, 200),
    Block(TWO, 1e-8, (20,), (10_000,), (200,), 200, 200),
    Block(HUMANS, 1.12e-8, (2,), (1000,), (500, 2000), 1000, 500),
    Block(HUMANS, 0, (20,), (1000,), ENDS, 500, 200),
    Block(HUMANS, 0, (2,), (10_000,), ENDS, 500, 200),
    # These repeat designs from above, to show what few simulations cost.
    Block(HUMANS, 0, (2,), (1000,), ENDS, 500),
    Block(ONE, 0, (2,), (1000,), ENDS, 200),
    # The costliest corners.
    Block(TWO, 1e-8, (20,), (10_000,), (5000,), 200, 200),
    Block(HUMANS, 1.12e-8, (2,), (10_000,), (500, 2000), 1000, 500),
    Block(HUMANS, 0, (20,), (10_000,), ENDS, 500, 200),
    Block(ONE, 1e-8, (2, 20), (10_000,), (5000,), 200, 200),
]


def stored_rows() -> list[dict[str, str]]:
    if not RESULTS.exists():
        return []
    with RESULTS.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def models_of(block: Block) -> list[object]:
    """The examples, or the two-population models as the authors' scripts had them in 2018."""
    from coalfit import load_model

    paths, mutation_rate = common.models_of(block.study), common.MUTATION_RATES[block.study]
    rates = [block.recombination_rate] * len(paths)
    if block.priors == SCRIPTS:
        mutation_rate = 1.25e-8
        paths[-1], rates[-1] = str(common.EXAMPLES / TWO / "2018" / "pulse.yaml"), 0
    return [
        load_model(path, mutation_rate=mutation_rate, recombination_rate=rate)
        for path, rate in zip(paths, rates, strict=True)
    ]


def run_block(block: Block, work: Path, jobs: int | None) -> list[dict[str, object]]:
    import coalfit_abc

    result = coalfit_abc.power(
        model=models_of(block),
        haplotypes=[common.haplotypes_of(block.study, count) for count in block.haplotypes],
        loci=block.loci,
        locus_length=block.lengths,
        stat=[
            "fdss:cap=100" if block.study in (ONE, ORANGUTANS) else "fdss:cap=50",
            "fdss-moments",
        ],
        each_stat=True,
        learner=block.learner,
        simulations=block.simulations,
        held_out=block.held_out,
        seed=zlib.crc32(repr(block.key()).encode()),
        jobs=jobs,
        output=work / "-".join(block.key()).replace(" ", "-"),
    )
    shared = dict(zip(KEY, block.key(), strict=True))
    return [
        shared
        | {name: row[name] for name in ["loci", "locus_length", "stat", "model"]}
        | {name: f"{row[name] or 0:.3f}" for name in FIGURES[1:]}
        | {"haplotypes": row["haplotypes"].rpartition("=")[2]}
        for row in result.details["power"]
    ]


def print_results() -> None:
    """A table for each setting: the FDSS's rate for each model, and its moments' mean rate."""
    tables: dict[tuple[str, ...], dict[tuple[float, ...], dict[str, dict[str, float]]]] = {}
    for row in stored_rows():
        table = tables.setdefault(tuple(row[name] for name in KEY[:3]), {})
        design = table.setdefault(tuple(float(row[name]) for name in KEY[3:-1]), {})
        design.setdefault(row["stat"], {})[row["model"]] = float(row[FIGURES[1]])
    for setting, table in sorted(tables.items()):
        rows = []
        for (rate, *sizes), design in sorted(table.items()):
            means = [sum(own.values()) / len(own) for own in design.values()]
            figures = (f"{figure:.2f}" for figure in (*design["fdss"].values(), *means))
            rows.append([f"{rate:g}", *(f"{size:,.0f}" for size in sizes), *figures])
        print(f"\n{', '.join(setting)}\n")
        header = ["r", "Haplotypes", "Loci", "Length", "Simulations", "Tests"]
        common.print_table([*header, *design["fdss"], "Mean", "Moments"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="Run what is missing, with its tables here.")
    parser.add_argument("--full", action="store_true", help="Use the paper's numbers throughout.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for block in BLOCKS if arguments.work else []:
        if arguments.full:
            block = block._replace(simulations=50_000, held_out=1000)
        if block.key() not in {tuple(row[name] for name in KEY) for row in stored_rows()}:
            fresh = run_block(block, arguments.work, arguments.jobs)
            rows = [*stored_rows(), *fresh]
            RESULTS.parent.mkdir(exist_ok=True)
            with RESULTS.open("w", newline="") as file:
                writer = csv.DictWriter(file, KEY + FIGURES, delimiter="\t", lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
    print_results()


if __name__ == "__main__":
    main()
