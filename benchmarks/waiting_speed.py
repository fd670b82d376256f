"""The speed and the memory of the MS-SMC'.

peer      Against ipcoal at 8 and 32 tips. It needs, on PATH, ipcoal-python (a Python with ipcoal)
          and mcmc2.py (the sampler of the paper's repository).
memory    A million trees, through the command line.
commands  The paper's example and a small one, through the command line and in Python.
tips      One likelihood, up to hundreds of tips.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import cpu_seconds, find_peer, part_parser, print_table, use_one_thread
from waiting_cases import MODEL, RATE, RATE_PRIOR, TRUTH, ancestries, as_genealogies, paper_graph

use_one_thread()

import numpy as np  # noqa: E402

import coalfit  # noqa: E402
from coalfit.toolkit.chains import effective_sample_size  # noqa: E402
from coalfit_mssmc.likelihood import Likelihood  # noqa: E402
from coalfit_waiting import SpeciesTree, read_genealogies  # noqa: E402


def least_seconds(work) -> float:
    return min(cpu_seconds(work) for _ in range(7))


def peer_job(ts, draws: int, folder: str) -> dict:
    """ipcoal cannot censor, so it gets the distances that end in a change."""
    sequence = read_genealogies(ts)
    trees, topologies = sequence.distances("tree"), sequence.distances("topology")
    ended = ~topologies.censored
    names = {node: f"n{node}" for node in ts.samples()}
    return {
        "sizes": [TRUTH[name] for name in ("N_A", "N_B", "N_anc")],
        "split": TRUTH["T_split"],
        "rate": RATE,
        "populations": {
            own.metadata["name"]: [names[node] for node in ts.samples(own.id)]
            for own in ts.populations()
            if len(ts.samples(own.id))
        },
        "trees": [tree.as_newick(node_labels=names) for tree in ts.trees()][:-1],
        "spans": trees.length[:-1].tolist(),
        "long_spans": topologies.length[ended].tolist(),
        "firsts": topologies.tree[ended].tolist(),
        "sampler": find_peer("mcmc2.py"),
        "draws": draws,
        "folder": folder,
    }


def sampling_rate(ts, likelihood: str) -> float:
    """The least effective size, over the time of the whole analysis."""
    options = {"model": MODEL, "set": {"T_split": TRUTH["T_split"]}, "likelihood": likelihood}
    options |= {"recombination_rate": RATE_PRIOR, "calibrate": likelihood == "full", "grid": 0}
    results = []
    seconds = cpu_seconds(
        lambda: results.append(coalfit.infer("mssmc", ts, seed=1, jobs=1, quiet=True, **options))
    )
    mixing = results[0].details["chains"]["parameters"].values()
    return min(own["effective_samples"] for own in mixing) / seconds


def against_peer(python: str, tips: int, length: float, draws: int):
    ts = next(ancestries(paper_graph(), tips, length, 1, seed=1, discrete_genome=False))
    tree, count = SpeciesTree.from_demes(paper_graph()), ts.num_trees
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [python, Path(__file__).with_name("waiting_peer.py")],
            input=json.dumps(peer_job(ts, draws, folder)),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            env={**os.environ, "NUMBA_NUM_THREADS": "1"},
        )
    theirs, sequence = json.loads(done.stdout), read_genealogies(ts)

    def row(what: str, peer_seconds: float, work):
        figures = peer_seconds / count * 1e6, least_seconds(work) / count * 1e6
        return [tips, count, what, *(f"{x:.3g}" for x in figures), f"{np.divide(*figures):.0f}"]

    # ipcoal embeds once. coalfit reads the trees once and embeds them in every evaluation.
    yield row(
        "embedding, µs",
        theirs["embedding"],
        lambda: Likelihood.of(read_genealogies(ts))(tree, RATE),
    )
    for name in ("tree", "topology", "full"):
        own = Likelihood.of(sequence, name)
        if name != "full":
            value = own.terms(tree.arrays(sequence.samples), RATE)[:-1].sum()
            assert abs(value / theirs[f"{name} value"] - 1) < 1e-9, "the likelihoods differ"
        peer_seconds = theirs.get(name, theirs["tree"])
        yield row(f"{name} likelihood, µs", peer_seconds, lambda own=own: own(tree, RATE))
    if "draws" in theirs:
        least = min(effective_sample_size(own[None]) for own in np.transpose(theirs["draws"]))
        print(
            f"ipcoal: {least:.0f} effective samples in {theirs['sampling']:.0f} s", file=sys.stderr
        )
        for name in ("combined", "full"):
            rates = least / theirs["sampling"], sampling_rate(ts, name)
            what = f"effective samples a second, {name}"
            yield [tips, count, what, *(f"{x:.3g}" for x in rates), f"{rates[1] / rates[0]:.0f}"]


def peer() -> None:
    if python := find_peer("ipcoal-python"):
        cases = (8, 1.5e5, 2000), (32, 5e4, 1500)
        rows = (row for case in cases for row in against_peer(python, *case))
        print_table(["Tips", "Trees", "Measure", "ipcoal", "coalfit", "Ratio"], rows)


def command(*arguments) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    line = [sys.executable, "-m", "coalfit", *map(str, arguments), "--quiet"]
    _, status, usage = os.wait4(subprocess.Popen(line, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def memory() -> None:
    """Copies of one simulated megabase take as much room as new ones would."""
    rows = []
    for tips in (8, 32):
        ts = next(ancestries(paper_graph(), tips, 1e6, 1, seed=1))
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"c{i}.trees") for i in range(10**6 // ts.num_trees + 1)]
            ts.dump(files[0])
            for file in files[1:]:
                shutil.copy(files[0], file)
            flags = ["--model", MODEL, "--chains", 0, "--grid", 0, "--seed", 1]
            seconds, peak = command("infer", "mssmc", *files, *flags, "-o", Path(folder, "fit"))
        rows.append([tips, f"{len(files) * ts.num_trees:,}", f"{seconds:.0f}", f"{peak:,.0f}"])
    print_table(["Tips", "Trees", "Seconds to the maximum", "Peak MB"], rows)


def commands() -> None:
    rows = []
    for loci in (2, 50):
        data = as_genealogies(ancestries(paper_graph(), 8, 1e5, loci, seed=1))
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{region.name}.trees") for region in data.regions]
            for file, region in zip(files, data.regions, strict=True):
                region.samples[0].dump(file)
            flags = ["--model", MODEL, "--recombination-rate", RATE_PRIOR, "--seed", 1]
            seconds = [
                command("stat", "waiting-distances", *files)[0],
                command("infer", "mssmc", *files, *flags, "-o", Path(folder, "fit"))[0],
            ]
        options = {"model": MODEL, "recombination_rate": RATE_PRIOR, "seed": 1, "quiet": True}

        def maximise(data=data, options=options):
            coalfit.infer("mssmc", data, chains=0, grid=0, **options)

        seconds.append(min(cpu_seconds(maximise) for _ in range(2)))
        trees = sum(region.samples[0].num_trees for region in data.regions)
        rows.append([f"{trees:,}", *(f"{own:.1f}" for own in seconds)])
    print_table(["Trees", "stat", "infer, with its report", "The maximum, in Python"], rows)


def tips() -> None:
    rows, tree = [], SpeciesTree.from_demes(paper_graph())
    for count in (8, 32, 128, 512):
        ts = next(ancestries(paper_graph(), count, 1e5, 1, seed=1))
        likelihood = Likelihood.of(read_genealogies(ts))
        seconds = least_seconds(lambda own=likelihood: own(tree, RATE))
        rows.append([count, f"{seconds / ts.num_trees * 1e6:.3g}"])
    print_table(["Tips", "µs a tree"], rows)


if __name__ == "__main__":
    parts = {"peer": peer, "memory": memory, "commands": commands, "tips": tips}
    parts[part_parser(__doc__, parts).parse_args().part]()
