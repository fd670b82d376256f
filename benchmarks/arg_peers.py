"""Runs ARGweaver and SINGER once on each ARG case, and scores their chains up to any budget.

    python benchmarks/arg_peers.py simulated --work DIR
    python benchmarks/arg_peers.py real --work DIR

Both peers get the true size and rates. ARGweaver runs with `-c 10` on its default grid. Its
coalescences at time 0, which have no logarithm, count as half its first grid step (24.6
generations). SINGER runs unpolarised, with its default of a sample every 20 iterations.

Times are the peer's own CPU seconds, read from /proc as it logs each step: the times that
ARGweaver prints follow the wall clock. Finished runs in DIR are reused.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tskit

import arg_cases
import common
from arg_cases import Case, Score

PROGRAMS = {"ARGweaver": "arg-sample", "SINGER": "singer"}
ITERATIONS = {"ARGweaver": 100, "SINGER": 1000}
SCORED_SAMPLES = 25
ARGWEAVER_TIME_ZERO = 49.193481 / 2
SINGER_THINNING, SINGER_RESTARTS = 20, 100
REAL_DATA = common.PUBLIC_DATA / "gbr-chr20"
REAL_REGION = 1_000_000, 1_500_000
"""0-based and half-open."""


class Chain(NamedTuple):
    """A finished run. The last three fields have an entry for each sample."""

    peer: str
    folder: Path
    peak_megabytes: float
    restarts: int
    """How often SINGER crashed and was resumed, as its own driver does."""
    first_arg_seconds: float
    threading_seconds: list[float]
    """ARGweaver's time to add the 2nd, 3rd, ... sequence to the first ARG."""
    iterations: list[int]
    seconds: list[float]
    files: list[str]

    def chosen(self, seconds: float = np.inf, iteration: float = np.inf) -> list[int]:
        """Up to 25 samples, evenly spread over the second half of the chain within these limits."""
        steps = np.array(self.iterations)
        reached = steps[(np.array(self.seconds) <= seconds) & (steps <= iteration)]
        if not len(reached):
            return []
        late = np.flatnonzero((reached > reached[-1] / 2) | (reached == reached[-1]))
        places = np.linspace(len(late) - 1, 0, min(len(late), SCORED_SAMPLES))[::-1]
        return late[places.round().astype(int)].tolist()

    def pair_times(
        self, sample: int, names: Sequence[str], grid: np.ndarray = arg_cases.GRID
    ) -> np.ndarray:
        """As `arg_cases.pair_times`, for haplotypes in the order of the input's `names`."""
        kept = self.folder / f"times.{sample}.{grid[0]}-{grid[-1]}-{len(grid)}.npy"
        if not kept.exists():
            path = self.folder / self.files[sample]
            if self.peer == "SINGER":
                times = arg_cases.pair_times(_singer_trees(path), grid)
            else:
                times = _smc_pair_times(path, names, grid)
            np.save(kept, times.astype(np.float32))
        return np.load(kept)

    def score(self, case: Case, seconds: float = np.inf, iteration: float = np.inf) -> Score | None:
        """The score had the run stopped at these limits; None if it had no sample by then."""
        times = [self.pair_times(k, case.haplotype_names) for k in self.chosen(seconds, iteration)]
        return arg_cases.score(case, times) if times else None


def simulated(peer: str, case: Case, work: Path, iterations: int | None = None) -> Chain | None:
    """The peer's chain on a case, run now unless it is in `work`. None if the peer is absent."""
    iterations = iterations or ITERATIONS[peer]
    folder = work.resolve() / f"{peer}-{case.name}-{iterations}"
    if not (folder / "chain.json").exists():
        if not (program := common.find_peer(PROGRAMS[peer])):
            return None
        files = arg_cases.write_files(case, _emptied(folder))
        if peer == "SINGER":
            _run_singer(program, folder, files.vcf, iterations, case.seed)
        else:
            data = ["-s", files.sites, "-r", arg_cases.RECOMBINATION_RATE]
            _run_argweaver(program, folder, data, iterations, case.seed)
    return _load(folder)


def real(work: Path) -> Chain | None:
    """ARGweaver on `REAL_REGION` of 20 British haplotypes, with the recombination map."""
    folder = work.resolve() / "ARGweaver-gbr-chr20"
    if not (folder / "chain.json").exists():
        if not (program := common.find_peer(PROGRAMS["ARGweaver"])):
            return None
        data = ["-s", REAL_DATA / "chr20.sites", "-R", REAL_DATA / "chr20.recomb.bedgraph"]
        data += ["--region", f"{REAL_REGION[0] + 1}-{REAL_REGION[1]}"]
        _run_argweaver(program, _emptied(folder), data, ITERATIONS["ARGweaver"], seed=1)
    return _load(folder)


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def _save(chain: Chain) -> None:
    (chain.folder / "chain.json").write_text(json.dumps(chain._replace(folder=None)._asdict()))


def _load(folder: Path) -> Chain:
    return Chain(**json.loads((folder / "chain.json").read_text()))._replace(folder=folder)


class _Log(NamedTuple):
    lines: list[tuple[float, str]]
    """Each with the CPU seconds used when it appeared."""
    seconds: float
    peak_megabytes: float
    succeeded: bool


def _watch(command: Sequence[object], folder: Path) -> _Log:
    lines, peak = [], 0.0
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    state = Path("/proc") / str(process.pid)
    for line in process.stdout:
        lines.append((int((state / "schedstat").read_text().split()[0]) / 1e9, line.rstrip()))
        for kilobytes in re.findall(r"VmHWM:\s*(\d+)", (state / "status").read_text()):
            peak = max(peak, int(kilobytes) / 1024)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    with (folder / "timed.log").open("a") as log:
        log.writelines(f"{seconds:.3f}\t{line}\n" for seconds, line in lines)
    return _Log(lines, usage.ru_utime + usage.ru_stime, peak, status == 0)


def _run_argweaver(
    program: str, folder: Path, data: Sequence[object], iterations: int, seed: int
) -> None:
    model = ["-N", arg_cases.SIZE, "-m", arg_cases.MUTATION_RATE, "-c", 10]
    chain = ["-n", iterations, "--sample-step", 1, "-x", seed, "-o", "out"]
    log = _watch([program, *data, *model, *chain], folder)
    assert log.succeeded, log.lines[-5:]

    def times_of(prefix: str) -> list[float]:
        return [seconds for seconds, line in log.lines if line.startswith(prefix)]

    added = times_of("add thread")[: len(times_of("add sequence"))]
    steps = list(range(iterations + 1))
    _save(
        Chain(
            "ARGweaver",
            folder,
            log.peak_megabytes,
            restarts=0,
            first_arg_seconds=added[-1],
            threading_seconds=np.subtract(added, times_of("add sequence")).tolist(),
            iterations=steps,
            seconds=[added[-1], *times_of("sample time")],
            files=[f"out.{step}.smc.gz" for step in steps],
        )
    )


def _run_singer(program: str, folder: Path, vcf: Path, iterations: int, seed: int) -> None:
    samples = iterations // SINGER_THINNING
    command = [program, "-Ne", arg_cases.SIZE, "-m", arg_cases.MUTATION_RATE]
    command += ["-r", arg_cases.RECOMBINATION_RATE, "-input", vcf.stem, "-output", "out"]
    command += ["-start", 0, "-end", arg_cases.LENGTH, "-polar", 0.5]
    command += ["-n", samples, "-thin", SINGER_THINNING]
    reached, sample, first_arg, spent, peak = {}, 0, 0.0, 0.0, 0.0
    for restarts in range(SINGER_RESTARTS):
        resume = ["-debug"] if restarts else []
        log = _watch([*command, *resume, "-seed", seed + 1000 * restarts], folder)
        for seconds, line in log.lines:
            if line.startswith("rescaled ARG length"):
                first_arg = spent + seconds
            elif "Iteration: " in line:
                sample = int(line.split()[-1])
            elif line.startswith("Number of trees"):
                reached[sample] = spent + seconds
        spent, peak = spent + log.seconds, max(peak, log.peak_megabytes)
        if log.succeeded:
            break
    assert log.succeeded, log.lines[-5:]
    _save(
        Chain(
            "SINGER",
            folder,
            peak,
            restarts,
            first_arg,
            threading_seconds=[],
            iterations=[(k + 1) * SINGER_THINNING for k in range(samples)],
            seconds=[reached[k] for k in range(samples)],
            files=[f"out_branches_{k}.txt" for k in range(samples)],
        )
    )


def _singer_trees(branches: Path) -> tskit.TreeSequence:
    """Its nodes are in order of time, and may tie. Branches above a root have a negative parent."""
    times = np.loadtxt(branches.with_name(branches.name.replace("branches", "nodes")))
    rows = np.loadtxt(branches)
    left, right, parent, child = rows[rows[:, 2] >= 0].T
    tables = tskit.TableCollection(arg_cases.LENGTH)
    apart = np.where(times > 0, times + 1e-8 * np.arange(len(times)), 0)
    tables.nodes.set_columns((times == 0).astype(np.uint32), apart)
    tables.edges.set_columns(left, right, parent.astype(np.int32), child.astype(np.int32))
    tables.sort()
    return tables.tree_sequence()


_NODE = re.compile(r"(\)?)(\d+)(?::[^\[]*)?\[&&NHX:age=([\d.]+)")


def _smc_pair_times(path: Path, names: Sequence[str], grid: np.ndarray) -> np.ndarray:
    """Read without coalfit, so that a fault in its reader cannot count against the peer."""
    with gzip.open(path, "rt") as file:
        rows = [line.rstrip("\n").split("\t") for line in file]
    leaves = [names.index(name) for name in rows[0][1:]]
    trees = [row for row in rows if row[0] == "TREE"]
    edges = []
    for index in np.searchsorted([int(row[2]) for row in trees], grid, side="right"):
        stack = []
        for closes, node, age in _NODE.findall(trees[index][3]):
            if closes:
                edges += [(stack.pop(), int(node), float(age) or ARGWEAVER_TIME_ZERO) for _ in "ab"]
            stack.append(int(node) if closes else leaves[int(node)])
    child, parent, time = map(np.array, zip(*edges, strict=True))
    offsets = np.arange(len(grid) + 1) * (2 * len(leaves) - 2)
    times = arg_cases.meeting_times(len(leaves), offsets, child, parent, time)
    return times[np.triu_indices(len(leaves), 1)]


def _report_simulated(work: Path) -> None:
    def row(case: Case, chain: Chain) -> list[object]:
        figures = chain.seconds[-1], chain.first_arg_seconds, *chain.score(case)
        memory = round(chain.peak_megabytes)
        return [chain.peer, case.name, *(f"{figure:.2f}" for figure in figures), memory]

    chains = ((case, simulated(peer, case, work)) for case in arg_cases.CASES for peer in PROGRAMS)
    common.print_table(
        ["Peer", "Case", "CPU s", "First ARG, s", "Error", "Bias", "Coverage", "MB"],
        (row(case, chain) for case, chain in chains if chain),
    )


def _report_real(work: Path) -> None:
    if chain := real(work):
        figures = chain.seconds[-1], chain.first_arg_seconds, chain.peak_megabytes
        common.print_table(["CPU s", "First ARG, s", "MB"], [[f"{x:.1f}" for x in figures]])


if __name__ == "__main__":
    parts = {"simulated": _report_simulated, "real": _report_real}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--work", type=Path, required=True, help="keeps the peers' runs")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.work)
