"""The cost of `coalfit infer smc`, with default settings, from the command to its report.

peers   one diploid of 100 Mb, beside psmc and MSMC2
genome  one diploid of 3 Gb, with the diversity of an African human
shapes  inputs unlike those: few bases, many scaffolds, many pairs, high diversity
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msprime
import numpy as np

import coalfit
import common
import smc_cases as cases


def command(*arguments: object) -> tuple[float, float]:
    """CPU seconds, and peak megabytes. Linux counts this process's peak too, if it is higher."""
    with tempfile.TemporaryDirectory() as output:
        words = [sys.executable, "-m", "coalfit", "infer", "smc", *map(str, arguments)]
        words += ["--mutation-rate", str(cases.MUTATION_RATE), "--quiet", "-o", output]
        _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def peers(work: Path) -> None:
    folder = cases.prepared("sawtooth", 6, work)
    inputs = {"msmc2": sorted(folder.glob("*hetsep.txt")), "psmc": [folder / "genome.psmcfa"]}
    command(*inputs["psmc"])  # The first run compiles.
    rows = [["VCF", f"{command(folder / 'genome.vcf', '--assume-callable')[0]:.2f}", "", "", ""]]
    for peer in filter(common.find_peer, inputs):
        own, theirs = command(*inputs[peer])[0], cases.run_peer(peer, folder, again=True)
        rows.append(
            [inputs[peer][0].name, f"{own:.2f}", peer, f"{theirs:.0f}", f"{theirs / own:.0f}"]
        )
    common.print_table(["Input", "coalfit, s", "Peer", "Its seconds", "Times faster"], rows)


def _joined(pieces: Sequence[cases.Contig]) -> cases.Contig:
    starts = np.cumsum([0, *(piece.called[-1, 1] for piece in pieces)])
    positions = [piece.positions + start for piece, start in zip(pieces, starts, strict=False)]
    return cases.Contig(np.concatenate(positions), np.array([[0, starts[-1]]]))


def _constant(size: int) -> object:
    model = coalfit.load_model(common.EXAMPLES / "size-change" / "constant.yaml")
    return model.fix({"N": size}).typical.graph


def genome(work: Path) -> None:
    """Thirty chromosomes, each joined from pieces of 500 kb, which simulate fastest."""
    path = work / "3Gb.vcf"
    if not path.exists():
        graph, rates = _constant(20_000), [cases.RECOMBINATION_RATE] * 200
        trees = (cases.genealogies(graph, seed, rates, 5e5) for seed in range(30))
        cases.write_vcf([_joined(cases.genome(own, n)) for n, own in enumerate(trees)], path)
    seconds, megabytes = command(path, "--assume-callable")
    print(f"{seconds:.0f} s, {megabytes:.0f} MB")


def shapes(work: Path) -> None:
    def one_diploid(name: str, size: int, contigs: int, length: float, rate: float = 1e-8) -> Path:
        trees = cases.genealogies(_constant(size), 1, [rate] * contigs, length)
        cases.write_vcf(cases.genome(trees, 1), path := work / f"{name}.vcf")
        return path

    ts = msprime.sim_ancestry(
        10, population_size=1e4, sequence_length=5e6, recombination_rate=1e-8, random_seed=1
    )
    with (phased := work / "phased.vcf").open("w") as file:
        ts = msprime.sim_mutations(ts, cases.MUTATION_RATE, random_seed=1)
        ts.write_vcf(file, position_transform=lambda x: np.add(x, 1))
    inputs = {
        "2 Mb": one_diploid("small", 10_000, 1, 2e6),
        "5,000 scaffolds of 20 kb": one_diploid("scaffolds", 10_000, 5000, 2e4),
        "1 Mb, 100 times as diverse": one_diploid("diverse", 2_000_000, 50, 2e4, 2e-9),
        "5 Mb, 20 phased haplotypes": phased,
    }
    rows = []
    for name, path in inputs.items():
        contigs, mask = re.findall(r"ID=(\w+),length=(\d+)", path.read_text()), work / "mask.bed"
        mask.write_text("".join(f"{contig}\t0\t{length}\n" for contig, length in contigs))
        seconds, _ = command(path, "--callable", mask)
        cases.fit(path, callable=mask)
        in_python = common.cpu_seconds(functools.partial(cases.fit, path, callable=mask))
        rows.append([name, f"{seconds:.1f}", f"{in_python:.1f}"])
    common.print_table(["Input", "Command, s", "Python, warm and with no report, s"], rows)


if __name__ == "__main__":
    cases.run_part(__doc__, peers, genome, shapes)
