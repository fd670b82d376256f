"""Installs coalfit and a scaffolded plugin of each kind with pip, in a new environment.

It then uses them from the command line, in a pipeline, in worker processes and on a cluster.
"""

import filecmp
import json
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from common import EXAMPLES, use_one_thread

sys.path.insert(0, str(EXAMPLES.parent / "tests"))

from loopback_cluster import Cluster

NAMES = {"simulator": "markov", "statistic": "rare", "method": "theta", "format": "hap"}
MODEL = str(EXAMPLES / "one-population" / "constant.yaml")
RATES = "--mutation-rate 1e-8 --recombination-rate 1e-8"
PIPELINE = f"""
seed: 1
defaults: {{mutation_rate: 1e-8, recombination_rate: 1e-8}}
steps:
  genomes: {{run: simulate, simulator: markov, model: {json.dumps(MODEL)}, set: N=8000,
             haplotypes: A=10, loci: 50}}
  size: {{run: infer theta, data: $genomes}}
  rows: {{run: table, model: {json.dumps(MODEL)}, simulator: markov, stat: rare, haplotypes: A=10,
          loci: 2, simulations: 600}}
  counted: {{run: stat rare, data: format/tests/example.hap, locus_gap: 0}}
"""
IN_WORKERS = """
import os, sys, time
import coalfit
from coalfit.run import Run

data = coalfit.load_data("format/tests/example.hap", locus_gap=0)

def use_all(seed):
    flags = {"mutation_rate": 1e-8, "seed": seed, "jobs": 1, "quiet": True}
    design = {"haplotypes": 4, "loci": 30, "simulator": "markov"}
    made = coalfit.simulate(sys.argv[1], **design, **flags)
    size = coalfit.infer("theta", made, replicates=100, **flags).parameters["N_all"]
    time.sleep(1)
    return os.getpid(), (size, coalfit.stat("rare", data, quiet=True).values.tolist())

places, results = zip(*Run.from_options({"jobs": 2}).map(use_all, range(10)))
abroad = [seed for seed, place in enumerate(places) if place != os.getpid()]
assert abroad and results[abroad[0]] == use_all(abroad[0])[1]
print(f"{len(abroad)} of 10 tasks used all four in a worker process, with the same result.")
"""


def main(folder: Path) -> None:
    venv.create(folder / "env", with_pip=True)
    python = str(folder / "env" / "bin" / "python")

    def run(line: str, *more: str) -> str:
        """Python with these arguments, which must succeed."""
        done = subprocess.run(
            [python, *line.split(), *more], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{line}\n{done.stdout}\n{done.stderr}")
        print(f"ok  {line}: {done.stdout.strip().rpartition(chr(10))[2][:90]}", flush=True)
        return done.stdout

    run("-m pip install -q --no-compile pytest", f"{EXAMPLES.parent}[dask]")
    for kind, name in NAMES.items():
        run(f"-m coalfit plugins new {name} --kind {kind} -o {kind}")
    run("-m pip install -q " + " ".join(f"./{kind}" for kind in NAMES))
    run("-m pytest -q --import-mode=importlib " + " ".join(f"{kind}/tests" for kind in NAMES))
    run(
        f"-m coalfit simulate --simulator markov --haplotypes 6 --loci 50 {RATES} -o x.trees", MODEL
    )
    run("-m coalfit stat rare x.trees --max-count 2")
    run("-m coalfit infer theta x.trees --mutation-rate 1e-8 -o theta")
    run("-m coalfit stat sfs format/tests/example.hap")
    run("-c", IN_WORKERS, MODEL)

    (folder / "all.yaml").write_text(PIPELINE)
    run("-m coalfit run all.yaml --jobs 1 -o local")
    (folder / "cluster").mkdir()
    with Cluster(folder / "cluster", python) as servers:
        servers.add_workers(2)
        run("-m coalfit run all.yaml -o remote --scheduler", servers.file)
    for file in ("estimates.tsv", "rows/table.h5", "counted/summary.json"):
        assert filecmp.cmp(folder / "local" / file, folder / "remote" / file, shallow=False), file
    print("The pipeline gives the same estimates, table and summary on a cluster.")


if __name__ == "__main__":
    use_one_thread()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
