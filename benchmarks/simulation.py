"""CPU time from prior draw to stored FDSS row, beside ms, scrm, ms with ABC-SeS, and msprime.

coalfit builds a real table. The peers run on draws that cover the same prior evenly (a Sobol
sequence), with fewer loci where they are slow; their time is scaled to 5,000 loci. The start of
their process is subtracted, except in the pipeline that needs one for each row.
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


def peer_seconds(
    command: Callable[[dict, int], str], draws: list[dict], each: float
) -> tuple[float, float]:
    """CPU seconds for a row's loci, and for starting. Each draw gets about `each` seconds."""

    def run(loci: int, some: list[dict]) -> float:
        script = "\n".join(command(draw, loci) for draw in some)
        return common.cpu_seconds(
            lambda: subprocess.run(
                ["bash", "-eo", "pipefail"],
                input=script,
                text=True,
                check=True,
                stdout=subprocess.DEVNULL,
            )
        ) / len(some)

    start = run(1, draws)
    loci = 8
    while (cost := run(loci, draws[:8]) - start) < each / 4 and loci < 100_000:
        loci *= 4
    loci = max(int(loci * each / cost), 8)
    return (run(loci, draws) - start) / (loci - 1) * LOCI, start


def compare(study: str, source: str, haplotypes: int, rate: float, peers: dict) -> dict[str, float]:
    """Seconds a row for coalfit and each peer."""
    import coalfit

    model = coalfit.load_model(
        source, mutation_rate=common.MUTATION_RATES[study], recombination_rate=rate
    )
    samples, populations = common.haplotypes_of(study, haplotypes), len(common.POPULATIONS[study])
    draws = even_draws(model, 256 if study == "orangutans" else 64)

    def simulate_with(program: str) -> Callable[[dict, int], str]:
        def command(draw: dict, loci: int) -> str:
            size, arguments = ms_arguments(model.name, draw, haplotypes, LENGTH)
            return " ".join(
                [
                    program,
                    str(size),
                    str(loci),
                    *arguments,
                    "-seeds" if program == peers["ms"] else "-seed",
                    "1 2 3",
                ]
            )

        return command

    seconds = {"coalfit": table_seconds(model, samples, 5 if study == "orangutans" else 1.5)}
    for name in ("ms", "scrm"):
        if peers.get(name):
            seconds[name] = peer_seconds(simulate_with(peers[name]), draws, 0.012)[0]
    if peers.get("ms") and peers.get("compute_ss.py"):
        flags = "-w 100" if populations == 1 else "-b 50 -s"
        sizes = ",".join([str(haplotypes)] * populations)
        script = f"{peers['compute_ss.py']} -np {populations} -nc {sizes} {flags}"
        piped = lambda draw, loci: f"{simulate_with(peers['ms'])(draw, loci)} | {script}"  # noqa: E731
        seconds["ms + script"] = sum(peer_seconds(piped, draws[:16], 0.05))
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
