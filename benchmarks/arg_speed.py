"""`infer arg` against ARGweaver and SINGER.

threading  one sequence, on ARGweaver's time grid
race       error and coverage by CPU time, through the command line
large      100 haplotypes
real       20 British haplotypes on 3 Mb, and a slice of them beside ARGweaver

The peers run first, unless --work already holds their runs.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import common

common.use_one_thread()

import numpy as np  # noqa: E402
import tskit  # noqa: E402

import arg_cases  # noqa: E402
import arg_peers  # noqa: E402

RATES = ["--mutation-rate", arg_cases.MUTATION_RATE]
RUNS = {"default": [], "short": ["--sweeps", 6, "--burn-in", 3]}


class Finished(NamedTuple):
    seconds: float
    megabytes: float
    folder: Path

    @property
    def samples(self) -> list[tskit.TreeSequence]:
        return [tskit.load(path) for path in sorted(self.folder.glob("samples/*.trees"))]

    @property
    def result(self) -> dict:
        return json.loads((self.folder / "result.json").read_text())


def run_coalfit(folder: Path, *arguments: object) -> Finished:
    """The whole command on one core, unless the folder holds it."""
    record = folder.with_name(f"{folder.name}.json")
    if not record.exists():
        flags = [*RATES, "--seed", 1, "--jobs", 1, "--quiet", "--force", "-o", folder]
        command = [sys.executable, "-m", "coalfit", "infer", "arg", *arguments, *flags]
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        assert not process.returncode
        record.write_text(json.dumps([usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024]))
    return Finished(*json.loads(record.read_text()), folder)


def run_case(case: arg_cases.Case, name: str, work: Path, *flags: object) -> Finished:
    vcf = arg_cases.write_files(case, work / "data").vcf
    data = [vcf, "--assume-callable", "--recombination-rate", arg_cases.RECOMBINATION_RATE]
    return run_coalfit(work / f"coalfit-{case.name}-{name}", *data, *flags)


def threading(work: Path) -> None:
    import coalfit
    from coalfit.run import Run
    from coalfit_arg import ArgThreading
    from coalfit_arg.chain import Chain
    from coalfit_arg.preparation import prepare
    from coalfit_arg.time_grid import TimeGrid

    points = np.expm1(np.arange(20) / 19 * np.log1p(0.01 * 200_000)) / 0.01
    times = TimeGrid.at(np.r_[points[1] / 4, points[1:]])  # Our nodes cannot lie at 0 itself.
    rates = {
        name: getattr(arg_cases, name.upper()) for name in ("mutation_rate", "recombination_rate")
    }
    rows = []
    for haplotypes in (8, 20):
        seconds = []
        for case in (case for case in arg_cases.CASES if case.haplotypes == haplotypes):
            files = arg_cases.write_files(case, work / "data")
            data, run = (
                coalfit.load_data(files.vcf, assume_callable=True),
                Run.from_options({"quiet": True}),
            )
            problem = prepare(ArgThreading(), data, [coalfit.load_model(files.model, **rates)], run)
            evidence = problem.chunks[0].evidence(problem.observation.leaf_individuals)
            for _ in range(2):  # The first loads the kernels.
                chain = Chain(
                    evidence, problem.ancestry, times, problem.moves, np.random.default_rng(1)
                )
                stamps = [time.process_time()]
                for leaf in range(1, haplotypes):
                    chain.add_leaf(leaf)
                    stamps.append(time.process_time())
            peer = arg_peers.simulated("ARGweaver", case, work)
            theirs = (
                [peer.threading_seconds[-1], sum(peer.threading_seconds)] if peer else [np.nan] * 2
            )
            seconds.append([stamps[-1] - stamps[-2], stamps[-1] - stamps[0], *theirs])
        last, whole, their_last, their_whole = 1000 * np.mean(seconds, axis=0)
        rows.append(
            [
                haplotypes,
                *(f"{x:,.1f}" for x in (last, their_last, their_last / last, whole, their_whole)),
            ]
        )
    common.print_table(
        ["Haplotypes", "Last sequence, ms", "ARGweaver", "Ratio", "First ARG, ms", "ARGweaver"],
        rows,
    )


def race(work: Path) -> None:
    """The peers also get the CPU time that our default run took."""
    for haplotypes in (8, 20):
        table: dict[str, list[list[float]]] = {}
        for case in (case for case in arg_cases.CASES if case.haplotypes == haplotypes):
            runs = {name: run_case(case, name, work, *flags) for name, flags in RUNS.items()}
            runs["50 sweeps"] = run_case(case, "50", work, "--sweeps", 50)
            for name, own in runs.items():
                table.setdefault(f"coalfit, {name}", []).append(
                    [own.seconds, *arg_cases.score(case, own.samples)]
                )
            default = runs["default"]
            few = arg_cases.score(case, default.samples[3::4])
            table.setdefault("coalfit, default, 25 samples", []).append([default.seconds, *few])
            for peer in arg_peers.PROGRAMS:
                if chain := arg_peers.simulated(peer, case, work):
                    for label, budget in (
                        ("25 s", 25),
                        ("our default's CPU", default.seconds),
                        ("whole", np.inf),
                    ):
                        row = [min(budget, chain.seconds[-1]), *chain.score(case, seconds=budget)]
                        table.setdefault(f"{peer}, {label}", []).append(row)
        rows = [
            [
                haplotypes,
                name,
                *(f"{x:.3f}" for x in np.mean(own, axis=0)),
                f"{min(row[3] for row in own):.3f}",
            ]
            for name, own in table.items()
        ]
        common.print_table(
            ["Haplotypes", "Run", "CPU s", "Error", "Bias", "Coverage", "Least"], rows
        )


def large(work: Path) -> None:
    case = arg_cases.Case(100, 1)
    run = run_case(case, "20", work, "--sweeps", 20)
    score = arg_cases.score(case, run.samples)
    print(f"20 sweeps: {run.seconds:.0f} s, {run.megabytes:.0f} MB, {score}")


def real(work: Path) -> None:
    data = arg_peers.REAL_DATA
    run = run_coalfit(
        work / "coalfit-gbr", data / "chr20.sites", "--recombination-map", data / "chr20.gmap"
    )
    print(f"Whole: {run.seconds:.0f} s, {run.megabytes:.0f} MB")
    print(
        {key: run.result[key] for key in ("chains", "misfit_share", "warnings")},
        run.result["prior"]["size"],
    )
    if peer := arg_peers.real(work):
        grid = np.arange(*arg_peers.REAL_REGION, 1000) + 500
        names = (data / "chr20.sites").read_text().partition("\n")[0].split()[1:]
        theirs = np.log([peer.pair_times(k, names, grid).max(axis=0) for k in peer.chosen()])
        ours = np.log([arg_cases.pair_times(ts, grid).max(axis=0) for ts in run.samples])
        low, high = np.quantile(ours, [0.025, 0.975], axis=0)
        chains = ours[: len(ours) // 2].mean(axis=0), ours[len(ours) // 2 :].mean(axis=0)
        ours, theirs = ours.mean(axis=0), theirs.mean(axis=0)
        within = ((low <= theirs) & (theirs <= high)).mean()
        print(
            f"Slice: ARGweaver took {peer.seconds[-1]:.0f} s and {peer.peak_megabytes:.0f} MB.\n"
            f"Correlation of ln TMRCA: {np.corrcoef(ours, theirs)[0, 1]:.2f}; between our chains, "
            f"{np.corrcoef(*chains)[0, 1]:.2f}.\n"
            f"Geometric means: {np.exp(ours.mean()):,.0f} and {np.exp(theirs.mean()):,.0f}.\n"
            f"Theirs is within our interval at {within:.0%} of positions."
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (threading, race, large, real)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--work", type=Path, required=True, help="Where all runs are kept.")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.work)
