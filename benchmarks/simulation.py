"""CPU time from prior draw to stored FDSS row, beside ms, scrm, ms with ABC-SeS, and msprime.

coalfit builds a real table. The peers run on draws that cover the same prior evenly (a Sobol
sequence), with fewer loci where they are slow; their time is scaled to 5,000 loci. The start of
their process is subtracted, except in the pipeline, which needs one for each row and runs whole.
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import common
from ms_commands import ms_arguments

LOCI, LENGTH = 5000, 1000


def table_seconds(model: object, haplotypes: str, budget: float, **options: object) -> float:
    """CPU seconds a row, in a table sized to take about `budget` seconds."""
    import coalfit

    def build(rows: int) -> float:
        with tempfile.TemporaryDirectory() as folder:
            settings = {"loci": LOCI, "jobs": 1, "quiet": True, "seed": 1, **options}
            path = Path(folder, "table.h5")
            return (
                common.cpu_seconds(
                    lambda: coalfit.table(
                        model, haplotypes=haplotypes, simulations=rows, output=path, **settings
                    )
                )
                / rows
            )

    build(1)
    return build(max(int(budget / build(32)), 64) if budget else 64)


def even_draws(model: object, count: int) -> list[dict[str, float]]:
    from scipy.stats import qmc

    values, valid = model.prior.transform(qmc.Sobol(len(model.prior.free), seed=1).random(1024))
    return [
        dict(zip(model.prior.names, row, strict=True)) for row in values[valid][:count].tolist()
    ]


def command_for(program: str, model: object, haplotypes: int) -> Callable[[dict, int], str]:
    """The shell command with which ms or scrm simulates some loci from a draw."""

    def command(draw: dict, loci: int) -> str:
        size, arguments = ms_arguments(model.name, draw, haplotypes, LENGTH)
        seed = "-seed" if program.endswith("scrm") else "-seeds"
        return f"{program} {size} {loci} {' '.join(arguments)} {seed} 1 2 3"

    return command


def script_seconds(lines: list[str]) -> float:
    """CPU seconds a line. ms leaves a file of seeds where it runs."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"input": "\n".join(lines), "text": True, "check": True, "cwd": folder}
        return common.cpu_seconds(
            lambda: subprocess.run(
                ["bash", "-eo", "pipefail"], stdout=subprocess.DEVNULL, **settings
            )
        ) / len(lines)


def peer_seconds(command: Callable[[dict, int], str], draws: list[dict]) -> float:
    """CPU seconds for a row's loci, without the start. Each draw gets about 12 ms."""

    def run(loci: int, some: list[dict]) -> float:
        return script_seconds([command(draw, loci) for draw in some])

    start, loci = run(1, draws), 8
    while (cost := run(loci, draws[:8]) - start) < 0.003 and loci < 100_000:
        loci *= 4
    loci = max(int(loci * 0.012 / cost), 8)
    return (run(loci, draws) - start) / (loci - 1) * LOCI


def pipeline_seconds(model: object, haplotypes: int, ms: str, script: str, draws: int) -> float:
    """CPU seconds for a whole row, from ms piped to the authors' script."""
    populations = 2 if "N_B" in model.prior.names else 1
    flags = f"-np {populations} -nc {','.join([str(haplotypes)] * populations)}"
    flags += " -w 100" if populations == 1 else " -b 50 -s"
    simulate = command_for(ms, model, haplotypes)
    return script_seconds(
        [f"{simulate(d, LOCI)} | {script} {flags}" for d in even_draws(model, draws)]
    )


def compare(study: str, source: str, haplotypes: int, rate: float, peers: dict) -> dict[str, float]:
    """Seconds a row for coalfit and each peer."""
    import coalfit

    model = coalfit.load_model(
        source, mutation_rate=common.MUTATION_RATES[study], recombination_rate=rate
    )
    samples = common.haplotypes_of(study, haplotypes)
    draws = even_draws(model, 256 if study == "orangutans" else 64)
    seconds = {"coalfit": table_seconds(model, samples, 5 if study == "orangutans" else 1.5)}
    for name in ("ms", "scrm"):
        if peers.get(name):
            seconds[name] = peer_seconds(command_for(peers[name], model, haplotypes), draws)
    if (ms := peers.get("ms")) and (script := peers.get("compute_ss.py")):
        seconds["ms + script"] = pipeline_seconds(model, haplotypes, ms, script, 16)
    if peers.get("msprime"):
        few = 50
        row = table_seconds(model, samples, 0, simulator="msprime", loci=few)
        seconds["msprime plugin"] = row * LOCI / few
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", nargs="+", default=["one-population", "two-populations"])
    parser.add_argument("--haplotypes", nargs="+", type=int, default=[2, 4, 10, 20])
    parser.add_argument("--recombination", nargs="+", type=float, default=[0, 1e-8])
    parser.add_argument("--peers", nargs="+", default=["ms", "scrm", "compute_ss.py", "msprime"])
    arguments = parser.parse_args()
    common.use_one_thread()
    peers = {name: name == "msprime" or common.find_peer(name) for name in arguments.peers}
    sources = [(study, source) for study in arguments.study for source in common.models_of(study)]
    for rate in arguments.recombination:
        cases = list(itertools.product(sources, arguments.haplotypes))
        results = [compare(study, source, count, rate, peers) for (study, source), count in cases]
        names = list(results[0])[1:]
        ratios = [[result[name] / result["coalfit"] for name in names] for result in results]
        rows = [
            [
                source.replace(":", "/").split("/")[-1].removesuffix(".yaml"),
                count,
                f"{result['coalfit'] / LOCI * 1e6:.3g}",
                *(f"{r:,.1f}" for r in ratio),
            ]
            for ((_, source), count), result, ratio in zip(cases, results, ratios, strict=True)
        ]
        for label, summary in (("least", min), ("geometric mean", statistics.geometric_mean)):
            rows.append([label, "", "", *(f"{summary(c):,.1f}" for c in zip(*ratios, strict=True))])
        print(f"\nRecombination rate {rate:g}\n")
        common.print_table(
            ["Model", "Haplotypes", "coalfit, µs a locus", *(f"× {n}" for n in names)], rows
        )


if __name__ == "__main__":
    main()
