"""Fits two epochs to a constant population with 90% selfing, which must not be given a crash.

Usage: python benchmarks/selfers.py FOLDER [METHOD...]
"""

import sys
from pathlib import Path

import msprime
import numpy as np

import coalfit

SIZE, SELFING, RATE, CROSSING = 20_000, 0.9, 2e-8, 4e-8
INDIVIDUALS, CONTIGS, LENGTH = 10, 40, 250_000
MODEL = """time_units: generations
parameters: {N_old: "loguniform(3000, 60000)", N_now: "loguniform(300, 60000)"}
demes: [{name: A, epochs: [{start_size: N_old, end_time: 2000}, {start_size: N_now}]}]
"""
OPTIONS = {
    "sfs": {},
    "abc": {"loci": 800, "simulations": 1500, "rounds": 0, "rate_variation": 0},
    "joint": {"states": 24, "max_pairs": 5},
}


def write_selfers(path: Path) -> None:
    """After k generations of selfing, a contig is still heterozygous with chance 2^-k."""
    rng, inbreeding = np.random.default_rng(1), SELFING / (2 - SELFING)
    generations = rng.geometric(1 - SELFING, INDIVIDUALS) - 1
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID=c{contig},length={LENGTH}>" for contig in range(CONTIGS)]
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"]
    lines[-1] += "\t".join(f"s{number}" for number in range(INDIVIDUALS))
    for contig in range(CONTIGS):
        ts = msprime.sim_ancestry(
            INDIVIDUALS,
            population_size=SIZE / (1 + inbreeding),
            sequence_length=LENGTH,
            recombination_rate=CROSSING * (1 - inbreeding),
            random_seed=contig + 1001,
        )
        ts = msprime.sim_mutations(ts, RATE, model="binary", random_seed=contig + 1)
        calls = ts.genotype_matrix().reshape(ts.num_sites, -1, 2)
        alike = rng.random(INDIVIDUALS) > 0.5**generations
        calls[:, alike, 1] = calls[:, alike, 0]
        for position, own in zip(ts.sites_position, np.sort(calls), strict=True):
            if 0 < own.sum() < own.size:
                text = "\t".join(f"{a}/{b}" for a, b in own.tolist())
                lines.append(f"c{contig}\t{int(position) + 1}\t.\tA\tG\t.\t.\t.\tGT\t{text}")
    path.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    write_selfers(folder / "selfers.vcf")
    (folder / "two.yaml").write_text(MODEL)
    for method in sys.argv[2:] or OPTIONS:
        for flags in ({}, {"selfing_rate": SELFING}, {"copies": "all"})[: 2 + (method == "sfs")]:
            result = coalfit.infer(
                method,
                folder / "selfers.vcf",
                model=folder / "two.yaml",
                assume_callable=True,
                mutation_rate=RATE,
                recombination_rate=CROSSING,
                seed=1,
                jobs=1,
                quiet=True,
                **OPTIONS[method],
                **flags,
            )
            print(method, flags, dict(result.parameters), flush=True)
