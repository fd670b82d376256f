"""`coalfit infer smc` on public data, beside published results and psmc."""

import gzip
from pathlib import Path

import numpy as np

import common
import smc_cases as cases
from coalfit_smc.curve_files import read_overlays

DATA = common.PUBLIC_DATA
TIMES = (1000, 2000, 5000, 10_000, 30_000, 100_000)


def _at(times, values) -> np.ndarray:
    return np.asarray(values)[np.searchsorted(times, TIMES, side="right") - 1]


def _rows(name: str, curve: dict, key: str, other, style: str = ",.0f") -> list[list[str]]:
    own = np.transpose([_at(curve["time"], curve[column]) for column in (key, "low", "high")])
    cells = [f"{a:{style}} ({b:{style}} to {c:{style}})" for a, b, c in own]
    theirs = [f"{value:{style}}" for value in _at(other.times, other.values)]
    return [[name, *cells], [other.label, *theirs]]


def humans(_: Path) -> None:
    folder = DATA / "yoruba-french"
    result = cases.fit(sorted(folder.glob("*hetsep*")), haplotypes="Yoruba=4,French=4")
    published = read_overlays(
        list(map(str, folder.glob("published/*combined*"))), cases.MUTATION_RATE
    )
    curves, split = result.details["curves"], result.parameters["split_time"]
    rows = _rows("Yoruba", curves["Yoruba"], "size", published[0])
    rows += _rows("French", curves["French"], "size", published[1])
    rows += _rows("Across", curves["cross-coalescence"], "relative_rate", published[2], ".2f")
    common.print_table(["Generations ago", *(f"{time:,}" for time in TIMES)], rows)
    years = (29 * time for time in (split.estimate, split.low, split.high))
    print("Split, in years: {:,.0f} ({:,.0f} to {:,.0f})".format(*years))


def papuan(work: Path) -> None:
    path = DATA / "psmc" / "Papuan_highlands_diploid.psmcfa.gz"
    (work / "genome.psmcfa").write_bytes(gzip.decompress(path.read_bytes()))
    if common.find_peer("psmc"):
        cases.run_peer("psmc", work)
        (theirs,) = read_overlays([str(work / "psmc.psmc")], cases.MUTATION_RATE)
        rows = _rows("coalfit", cases.fit(path).details["curves"]["all"], "size", theirs)
        common.print_table(["Generations ago", *(f"{time:,}" for time in TIMES)], rows)


def life_history(_: Path) -> None:
    daphnia = sorted((DATA / "daphnia").glob("*.gz"))
    rates = {"mutation_rate": 4.33e-9, "recombination_rate": 8e-8}
    for dormant in (1, 0.5, 0.2):
        result = cases.fit(daphnia, estimate="germination", seed_bank_mutation=dormant, **rates)
        own = result.parameters["germination_rate"]
        print(
            f"Daphnia, dormant eggs mutating at {dormant}: an egg bank of {1 / own.estimate:.1f} "
            f"generations ({1 / own.high:.1f} to {1 / own.low:.1f})"
        )
    rates = {"mutation_rate": 6.95e-9, "recombination_rate": 3.6e-8}
    result = cases.fit(DATA / "arabidopsis" / "CEU_regions.mhs.gz", estimate="selfing", **rates)
    print("Arabidopsis:", result.parameters["selfing_rate"])


if __name__ == "__main__":
    cases.run_part(__doc__, humans, papuan, life_history)
