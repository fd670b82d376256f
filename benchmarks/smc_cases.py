"""Simulated genomes for the SMC benchmarks, their files, and the peers' fits of them."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import demes
import msprime
import numpy as np
import tskit

import coalfit
import common
from coalfit.data import intervals
from coalfit.report import Result

SCENARIOS = ("constant", "bottleneck", "expansion", "decline", "sawtooth")
MUTATION_RATE, RECOMBINATION_RATE = 1.25e-8, 1e-8
TIMES = np.geomspace(1000, 100_000, 200)
SHORT = (RECOMBINATION_RATE,) * 50, 2e6
"""100 Mb in short contigs, which simulate several times faster."""


class Contig(NamedTuple):
    """One pair's differences, and the half-open intervals that were called."""

    positions: np.ndarray
    called: np.ndarray


def history(scenario: str, fold: float = 10) -> demes.Graph:
    model = coalfit.load_model(common.EXAMPLES / "size-change" / f"{scenario}.yaml")
    return model.fix({"fold": fold} if scenario != "constant" else {}).typical.graph


def genealogies(
    graph: demes.Graph,
    seed: int,
    rates: Sequence[float | msprime.RateMap] = (RECOMBINATION_RATE,) * 4,
    length: float = 25e6,
    diploids: int = 1,
) -> list[tskit.TreeSequence]:
    """A contig for each recombination rate."""
    return [
        msprime.sim_ancestry(
            diploids,
            demography=msprime.Demography.from_demes(graph),
            sequence_length=length,
            recombination_rate=rate,
            random_seed=seed * 10_000 + index + 1,
        )
        for index, rate in enumerate(rates)
    ]


def sequenced(ts: tskit.TreeSequence, seed: int, rate: float = MUTATION_RATE) -> Contig:
    """The first individual's heterozygous sites, with every base called."""
    ts = msprime.sim_mutations(ts, rate, random_seed=seed)
    first, second = ts.genotype_matrix()[:, :2].T
    whole = np.array([[0, int(ts.sequence_length)]])
    return Contig(ts.sites_position[first != second].astype(np.int64), whole)


def genome(trees: Sequence[tskit.TreeSequence], seed: int) -> list[Contig]:
    return [sequenced(ts, seed * 10_000 + index + 1) for index, ts in enumerate(trees)]


def write_multihetsep(contigs: Sequence[Contig], folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{index}.multihetsep.txt" for index in range(len(contigs))]
    for index, (positions, called) in enumerate(contigs):
        kept = positions[intervals.contains(called, positions)] + 1
        counts = np.diff(intervals.length_before(called, kept), prepend=0)
        rows = (f"{index}\t{p}\t{c}\tAC\n" for p, c in zip(kept, counts, strict=True))
        paths[index].write_text("".join(rows))
    return list(map(str, paths))


def write_psmcfa(contigs: Sequence[Contig], path: Path) -> None:
    with path.open("w") as file:
        for index, (positions, called) in enumerate(contigs):
            letters = np.full(called[-1, 1] // 100, "T")
            letters[positions // 100] = "K"
            file.write(f">{index}\n{''.join(letters)}\n")


def write_vcf(contigs: Sequence[Contig], path: Path) -> None:
    with path.open("w") as file:
        file.write('##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n')
        for index, contig in enumerate(contigs):
            file.write(f"##contig=<ID={index},length={contig.called[-1, 1]}>\n")
        file.write("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tone\n")
        for index, contig in enumerate(contigs):
            rows = (f"{index}\t{p + 1}\t.\tA\tC\t.\t.\t.\tGT\t0/1\n" for p in contig.positions)
            file.writelines(rows)


def prepared(scenario: str, seed: int, work: Path) -> Path:
    """A folder with one diploid's 4 × 25 Mb in each program's format."""
    folder = work / f"{scenario}-{seed}"
    if not (folder / "genome.vcf").exists():
        own_seed = seed * 10 + SCENARIOS.index(scenario)
        contigs = genome(genealogies(history(scenario), own_seed), own_seed)
        write_multihetsep(contigs, folder)
        write_psmcfa(contigs, folder / "genome.psmcfa")
        write_vcf(contigs, folder / "genome.vcf")
    return folder


def run_peer(peer: str, folder: Path, again: bool = False) -> float:
    """Its CPU seconds. Its fit is left in the folder. MSMC2 may give up before its last round."""
    commands = {
        "psmc": ["-N25", "-t15", "-r5", "-p", "4+25*2+4+6", "-o", "psmc.psmc", "genome.psmcfa"],
        "msmc2": ["-t", "1", "-o", "msmc2", *sorted(p.name for p in folder.glob("*hetsep.txt"))],
    }
    record = folder / f"{peer}.seconds"
    if again or not record.exists():
        command = [peer, *commands[peer]]
        seconds = common.cpu_seconds(
            lambda: subprocess.run(command, cwd=folder, check=peer == "psmc", capture_output=True)
        )
        record.write_text(json.dumps(seconds))
    return json.loads(record.read_text())


def size_error(starts: Sequence[float], sizes: Sequence[float], graph: demes.Graph) -> float:
    """The RMSE of log10 size between 1,000 and 100,000 generations ago."""
    fitted = np.asarray(sizes)[np.searchsorted(starts, TIMES, side="right") - 1]
    return float(np.sqrt(np.mean(np.log10(fitted / true_sizes(graph, TIMES)) ** 2)))


def true_sizes(graph: demes.Graph, times: Sequence[float]) -> np.ndarray:
    return np.array([graph.demes[0].size_at(time) for time in times])


def masked(contig: Contig, share: float, length: int, rng: np.random.Generator) -> Contig:
    """The contig with that share of it uncalled, in pieces of that length."""
    starts = np.arange(0, contig.called[-1, 1], length)
    starts = starts[rng.random(len(starts)) >= share]
    return contig._replace(called=intervals.union(np.column_stack([starts, starts + length])))


def fit(data: Any, **options: Any) -> Result:
    """With default settings. Contigs go through a VCF and its mask."""
    options = {"mutation_rate": MUTATION_RATE, "quiet": True, "jobs": 1, "seed": 1} | options
    if not (isinstance(data, list) and isinstance(data[0], Contig)):
        return coalfit.infer("smc", data, **options)
    with tempfile.TemporaryDirectory() as folder:
        vcf, bed = Path(folder, "genome.vcf"), Path(folder, "called.bed")
        write_vcf(data, vcf)
        rows = ((name, *row) for name, contig in enumerate(data) for row in contig.called.tolist())
        bed.write_text("".join("{}\t{}\t{}\n".format(*row) for row in rows))
        return coalfit.infer("smc", vcf, callable=bed, **options)


def score(result: Result, graph: demes.Graph) -> tuple[float, float]:
    """The error in size, and the share of the informed range in which the band holds the truth."""
    (curve,) = result.details["curves"].values()
    times = np.geomspace(*curve["informed"], 200, endpoint=False)
    state, truth = np.searchsorted(curve["time"], times, side="right") - 1, true_sizes(graph, times)
    covered = (np.array(curve["low"])[state] <= truth) & (truth <= np.array(curve["high"])[state])
    return size_error(curve["time"], curve["size"], graph), float(covered.mean())


def run_part(description: str, *parts: Callable[[Path], None]) -> None:
    """The command line of a script whose parts work in a folder."""
    parser = common.part_parser(description, (part.__name__ for part in parts))
    parser.add_argument("--work", type=Path, help="Keep genomes and the peers' fits here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        next(p for p in parts if p.__name__ == arguments.part)(arguments.work or Path(folder))
