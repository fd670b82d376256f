"""`--scheduler` on a real Dask scheduler with two worker processes, all on loopback.

overhead  CPU time for each task, in the client, the scheduler and the workers
killed    each kind of work with a worker killed midway, against the same work done locally
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

from common import EXAMPLES, part_parser, print_table, use_one_thread

use_one_thread()
sys.path.insert(0, str(EXAMPLES.parent / "tests"))

import numpy as np  # noqa: E402
import psutil  # noqa: E402
import tskit  # noqa: E402

import coalfit  # noqa: E402
from coalfit.run import Run, cluster, context  # noqa: E402
from loopback_cluster import Cluster  # noqa: E402

RATES = {"mutation_rate": 1e-8, "recombination_rate": 1e-8}
ISOLATION = str(EXAMPLES / "two-populations" / "isolation.yaml")
MIGRATION = str(EXAMPLES / "two-populations" / "migration.yaml")
CONSTANT = str(EXAMPLES / "one-population" / "constant.yaml")
TRUTH = {"N_anc": 12000, "N_A": 20000, "N_B": 5000, "T_split": 15000}


def cpu_used(servers: Cluster, work) -> np.ndarray:
    """By this process, the scheduler and all workers, and then the time that passed."""

    def now() -> np.ndarray:
        own = [
            sum(psutil.Process(p.pid).cpu_times()[:2])
            for p in (servers.scheduler, *servers.workers)
        ]
        return np.array([time.process_time(), own[0], sum(own[1:]), time.perf_counter()])

    began = now()
    work()
    return now() - began


def overhead(servers: Cluster) -> None:
    run = Run.from_options({"scheduler": servers.file, "quiet": True})
    held = os.urandom(10_000)

    def table(rows: int) -> None:
        design = {"haplotypes": "A=4,B=4", "loci": 5000, **RATES}
        path = servers.folder / f"{rows}.h5"
        coalfit.table(
            ISOLATION, **design, simulations=rows, output=path, scheduler=servers.file, quiet=True
        )

    cases = {
        "An empty task": (2000, lambda: list(run.map(abs, range(2000)))),
        "With a function of 10 kB": (1000, lambda: list(run.map(held.__getitem__, range(1000)))),
        "With a result of 1 MB": (300, lambda: sum(map(len, run.map(bytes, [10**6] * 300)))),
        "A chunk of a table: 100 rows of 5,000 loci": (40, lambda: table(4000)),
        "A whole map of one empty task": (50, lambda: [list(run.map(abs, [1])) for _ in range(50)]),
    }
    table(400)  # Each worker loads its kernels.
    rows = (
        [name, *(f"{1000 * own / count:,.2f}" for own in cpu_used(servers, work))]
        for name, (count, work) in cases.items()
    )
    print_table(["ms for each", "Client", "Scheduler", "Workers", "Elapsed"], rows)


def killed(servers: Cluster, names: list[str]) -> None:
    def made(model: str, values: dict, file: str, **design: object) -> Path:
        path = servers.folder / file
        coalfit.simulate(model, set=values, seed=1, output=path, **design, **RATES)
        return path

    loci = made(ISOLATION, TRUTH, "loci.trees", haplotypes="A=4,B=4", loci=500)
    contig = made(
        ISOLATION, TRUTH, "contig.trees", haplotypes="A=4,B=4", loci=1, locus_length=300_000
    )
    genome = made(
        CONSTANT, {"N": 10_000}, "genome.trees", haplotypes=2, loci=3, locus_length=2_000_000
    )
    # The method, its data and options, and the label of the map in which a worker is killed.
    cases = {
        "abc": (loci, {"model": [ISOLATION, MIGRATION], "simulations": 2000, "rounds": 0}, "Simul"),
        "sfs": (loci, {"model": ISOLATION, "simulator": "coalescent", "bootstrap": 40}, "Boot"),
        "smc": (genome, {"bootstrap": 40, "states": 16}, "Boot"),
        "mssmc": (contig, {"model": ISOLATION, "effective_samples": 100}, "Sampling"),
        "arg": (contig, {"sweeps": 40, "samples": 12, "chains": 6}, "Threading"),
    }
    track, cluster_map = Run.track, context.cluster_map

    def compare(method: str) -> list[object]:
        data, options, target = cases[method]
        state = {"tasks": 0, "killed": ""}

        def counting(function, tasks, *more):
            state["tasks"] += len(tasks)
            return cluster_map(function, tasks, *more)

        def killing(run, items, total, label):
            for done, item in enumerate(items, start=1):
                if label.startswith(target) and total > done >= total // 3 and not state["killed"]:
                    (victim := servers.workers.pop(0)).kill()
                    victim.wait()
                    state["killed"] = f"{label}, after {done} of {total}"
                yield item

        def files(where: str, **flags: object) -> dict[str, object]:
            folder = servers.folder / f"{method}-{where}"
            coalfit.infer(
                method, data, **options, **RATES, **flags, seed=1, quiet=True, output=folder
            )
            checksums = json.loads((folder / "job.json").read_text())["checksums"]
            # tskit gives each file that it writes a random identifier.
            trees = [name for name in checksums if name.endswith(".trees")]
            return checksums | {name: tskit.load(folder / name).dump_tables() for name in trees}

        local = files("local", jobs=1)
        Run.track, context.cluster_map = killing, counting
        remote = files("cluster", scheduler=servers.file)
        Run.track, context.cluster_map = track, cluster_map
        servers.add_workers(2 - len(servers.workers))
        cluster.connect(servers.file).wait_for_workers(2)
        unequal = [name for name in local | remote if local.get(name) != remote.get(name)]
        return [method, state["tasks"], state["killed"], len(local), ", ".join(unequal) or "none"]

    header = ["Method", "Tasks shipped", "Worker killed in", "Files", "Files that differ"]
    print_table(header, map(compare, names or cases))


if __name__ == "__main__":
    parser = part_parser(__doc__, ["overhead", "killed"])
    parser.add_argument("methods", nargs="*")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as started:
        started.add_workers(2)
        client = cluster.connect(started.file)
        client.wait_for_workers(2)
        if arguments.part == "overhead":
            overhead(started)
        else:
            killed(started, arguments.methods)
        client.close()
