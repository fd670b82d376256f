"""What a user waits for, through the command line.

start     coalfit --help
reading   a VCF to its FDSS, beside a bare cyvcf2 loop, and the memory that this takes
cores     a reference table on two workers and on one
analysis  a VCF to a report, beside ms piped to the authors' script
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import common
import simulation

BARE_LOOP = """
import cyvcf2, sys
for record in cyvcf2.VCF(sys.argv[1]):
    record.genotype.array()
"""
MODELS = common.models_of("two-populations")


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cost_of(*command: object) -> Cost:
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    wall = time.perf_counter() - began
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def coalfit(flags: str, *more: object) -> Cost:
    return cost_of("-m", "coalfit", *flags.split(), *more, "--quiet", "--force", "--seed", 1)


def start(folder: Path) -> None:
    times = sorted(cost_of("-m", "coalfit", "--help").wall for _ in range(11))
    print(f"coalfit --help: {times[5]:.2f} s, the median of 11")


def write_vcf(path: Path, samples: int, records: int) -> None:
    """Random genotypes, with a site every 300 bases."""
    import gzip
    import random

    rng = random.Random(1)
    calls = [
        "\t".join(rng.choices(["0|0", "0|1", "1|1"], [6, 3, 1], k=samples)) for _ in range(1000)
    ]
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write(
            '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        )
        file.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t")
        file.write("\t".join(f"s{number}" for number in range(samples)) + "\n")
        for number in range(records):
            file.write(f"1\t{300 * number + 1}\t.\tA\tG\t.\t.\t.\tGT\t{rng.choice(calls)}\n")


def reading(folder: Path) -> None:
    rows, path = [], folder / "random.vcf.gz"
    for samples, records in [(4, 1_000_000), (4, 5_000_000), (200, 200_000), (200, 1_000_000)]:
        write_vcf(path, samples, records)
        bare = cost_of("-c", BARE_LOOP, path)
        ours = coalfit("stat fdss --assume-callable --loci 5000", path)
        figures = bare.cpu, ours.cpu, bare.cpu / ours.cpu
        rows.append(
            [samples, f"{records:,}", *(f"{x:.2f}" for x in figures), round(ours.megabytes)]
        )
    common.print_table(["Samples", "Records", "Bare loop, s", "coalfit, s", "Speed", "MB"], rows)


def cores(folder: Path) -> None:
    rows = []
    for haplotypes, simulations in [("A=2,B=2", 20_000), ("A=10,B=10", 5000)]:
        flags = f"table --loci 5000 --mutation-rate 1e-8 --haplotypes {haplotypes}"
        flags += f" --simulations {simulations}"
        one, two = (
            coalfit(flags, MODELS[1], "--jobs", jobs, "-o", folder / f"{haplotypes}-{jobs}.h5").wall
            for jobs in (1, 2)
        )
        rows.append(
            [haplotypes, f"{simulations:,}", f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"]
        )
    common.print_table(["Haplotypes", "Rows", "One worker, s", "Two, s", "Ratio"], rows)


def analysis(folder: Path) -> None:
    """coalfit keeps its defaults, so it also varies the rates, refines, and tests the fit."""
    from coalfit import load_model

    rates, vcf = "--mutation-rate 1e-8 --recombination-rate 0", folder / "x.vcf.gz"
    coalfit(f"simulate {rates} --haplotypes A=4,B=4 --loci 5000", MODELS[0], "-o", vcf)
    ours = coalfit(
        f"infer abc {rates} --assume-callable --simulations 50000 --jobs 1",
        *(vcf, "--popmap", folder / "x.popmap.tsv", "-o", folder / "result"),
        *(word for model in MODELS for word in ("--model", model)),
    )
    print(f"coalfit: {ours.cpu:,.0f} CPU s, {ours.megabytes:,.0f} MB")
    if (ms := common.find_peer("ms")) and (script := common.find_peer("compute_ss.py")):
        models = [load_model(m, mutation_rate=1e-8, recombination_rate=0) for m in MODELS]
        theirs = 50_000 * sum(simulation.pipeline_seconds(m, 4, ms, script, 64) for m in models)
        print(f"ms and the script: {theirs:,.0f} CPU s, {theirs / ours.cpu:.1f} times as much")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, reading, cores, analysis)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts, nargs="+")
    common.use_one_thread()
    for name in parser.parse_args().part:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](Path(temporary))
