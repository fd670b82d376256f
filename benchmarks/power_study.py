"""The power study of Ghirotto et al. 2018.

Each block of designs is one `coalfit power` run. Its rows join results/power.tsv as it ends, and a
block that is already there is skipped, so the study can be done in parts. Together the blocks cover
the corners of the paper's grid, at its 50,000 simulations a model unless a block says otherwise.
"""

import argparse
import csv
import shutil
import zlib
from pathlib import Path
from typing import NamedTuple

import common

RESULTS = Path(__file__).parent / "results" / "power.tsv"
KEY = [
    "study",
    "learner",
    "recombination_rate",
    "haplotypes",
    "loci",
    "locus_length",
    "simulations",
    "stat",
]
FIGURES = ["model", "true_positive_rate", "mean_probability_when_chosen"]
ONE, TWO, HUMANS, ORANGUTANS = common.STUDIES
ENDS = (200, 5000)


class Block(NamedTuple):
    study: str
    recombination_rate: float
    haplotypes: tuple[int, ...]
    loci: tuple[int, ...]
    lengths: tuple[int, ...]
    simulations: int = 50_000
    learner: str = "network"

    def key(self) -> tuple[str, ...]:
        """That of its largest design."""
        design = max(self.haplotypes), max(self.loci), max(self.lengths)
        cells = self.study, self.learner, f"{self.recombination_rate:g}", *design, self.simulations
        return (*map(str, cells), "fdss")


BLOCKS = [
    Block(TWO, 0, (2, 20), (1000,), ENDS),
    Block(ONE, 0, (2, 20), (1000,), ENDS),
    Block(HUMANS, 0, (2,), (1000,), ENDS),
    Block(ORANGUTANS, 0, (2,), (9000,), (1000,), 5000),
    Block(TWO, 1e-8, (2, 20), (1000,), ENDS),
    Block(ONE, 1e-8, (2, 20), (1000,), (200,)),
    Block(TWO, 0, (2,), (10_000,), ENDS),
    Block(ONE, 0, (2,), (10_000,), ENDS),
    Block(HUMANS, 1.12e-8, (2,), (1000,), (500, 2000)),
    Block(ONE, 1e-8, (2,), (1000,), (5000,)),
    Block(HUMANS, 0, (20,), (1000,), ENDS),
    Block(TWO, 1e-8, (2,), (10_000,), ENDS),
    Block(TWO, 0, (20,), (10_000,), ENDS),
    Block(ONE, 0, (20,), (10_000,), ENDS),
    Block(HUMANS, 0, (2,), (10_000,), (200, 500, 5000)),
    Block(ONE, 1e-8, (2, 20), (10_000,), (200,)),
    Block(ONE, 1e-8, (20,), (1000,), (5000,)),
    Block(HUMANS, 1.12e-8, (2,), (10_000,), (500, 2000)),
    Block(ORANGUTANS, 0, (2,), (9000,), (1000,)),
    Block(TWO, 1e-8, (20,), (10_000,), ENDS),
    Block(HUMANS, 0, (20,), (10_000,), ENDS),
    Block(ONE, 1e-8, (2, 20), (10_000,), (5000,)),
]


def stored_rows() -> list[dict[str, str]]:
    if not RESULTS.exists():
        return []
    with RESULTS.open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def run_block(block: Block, folder: Path, jobs: int | None) -> list[dict[str, object]]:
    import coalfit_abc

    result = coalfit_abc.power(
        model=common.models_of(block.study),
        haplotypes=[common.haplotypes_of(block.study, count) for count in block.haplotypes],
        loci=block.loci,
        locus_length=block.lengths,
        mutation_rate=common.MUTATION_RATES[block.study],
        recombination_rate=block.recombination_rate,
        stat=[
            "fdss:cap=100" if block.study in (ONE, ORANGUTANS) else "fdss:cap=50",
            "fdss-moments",
        ],
        each_stat=True,
        learner=block.learner,
        simulations=block.simulations,
        seed=zlib.crc32(repr(block.key()).encode()),
        jobs=jobs,
        output=folder,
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
    """A table for each study: the FDSS's rate for each model, and the mean rate of its moments."""
    rates: dict[tuple[str, ...], dict[str, float]] = {}
    for row in stored_rows():
        rates.setdefault(tuple(row[k] for k in KEY), {})[row["model"]] = float(row[FIGURES[1]])
    for study in common.STUDIES:
        keys = [key for key in rates if key[0] == study and key[-1] == "fdss"]
        rows = []
        for key in sorted(keys, key=lambda key: (key[1] == "forest", *map(float, key[2:-1]))):
            own, moments = rates[key].values(), rates[(*key[:-1], "fdss-moments")].values()
            means = [sum(values) / len(values) for values in (own, moments)]
            sizes = (f"{int(size):,}" for size in key[3:-1])
            rows.append([*key[1:3], *sizes, *(f"{rate:.2f}" for rate in (*own, *means))])
        if rows:
            print(f"\n{study}\n")
            design = ["Learner", "r", "Haplotypes", "Loci", "Length", "Simulations"]
            common.print_table([*design, *rates[keys[0]], "Mean", "Mean, moments"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, help="Run what is missing, with checkpoints here.")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    for block in BLOCKS if arguments.work else []:
        if block.key() not in {tuple(row[name] for name in KEY) for row in stored_rows()}:
            folder = arguments.work / "-".join(block.key())
            rows = stored_rows() + run_block(block, folder, arguments.jobs)
            RESULTS.parent.mkdir(exist_ok=True)
            with RESULTS.open("w", newline="") as file:
                writer = csv.DictWriter(file, KEY + FIGURES, delimiter="\t", lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)
            shutil.rmtree(folder / "tables")
    print_results()


if __name__ == "__main__":
    main()
