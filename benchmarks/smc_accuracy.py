"""How well `coalfit infer smc` recovers the truth.

peers      five scenarios × five seeds of 100 Mb, beside psmc and MSMC2
mild       the same at a twofold change, where smoothing could hide it
selfing    selfing of 0.9, with 30% of the genome masked
shortfall  the recombination rate, at ρ/θ from 0.1 to 5
model      a bottleneck's parameters, with --model
split      the split time of two populations
"""

from pathlib import Path

import msprime
import numpy as np

import coalfit
import common
import smc_cases as cases
from coalfit.data import Variants
from coalfit.data.convert import convert
from coalfit_smc.curve_files import read_overlays

SEEDS = range(1, 6)


def peer_fit(peer: str, folder: Path) -> tuple[np.ndarray, np.ndarray, float]:
    """Times, sizes and r. MSMC2's come from its log of rounds, as it may give up before the end."""
    cases.run_peer(peer, folder)
    if peer == "psmc":
        (curve,) = read_overlays([str(folder / "psmc.psmc")], cases.MUTATION_RATE)
        lines = (folder / "psmc.psmc").read_text().splitlines()
        theta, rho = map(float, [line for line in lines if line[:2] == "TR"][-1].split()[1:])
        return curve.times, curve.values, rho / theta * cases.MUTATION_RATE
    rho, _, times, rates = (folder / "msmc2.loop.txt").read_text().splitlines()[-1].split("\t")
    times, rates = (np.array(text.split(","), dtype=float) for text in (times, rates))
    scale = float((folder / "msmc2.log").read_text().split("mutationRate:")[1].split()[0])
    sizes = 1 / (2 * cases.MUTATION_RATE * rates)
    return times / cases.MUTATION_RATE, sizes, float(rho) / scale * cases.MUTATION_RATE


def peers(work: Path) -> None:
    present, rows = [peer for peer in ("psmc", "msmc2") if common.find_peer(peer)], []
    for scenario in cases.SCENARIOS:
        graph, figures = cases.history(scenario), []
        for seed in SEEDS:
            folder = cases.prepared(scenario, seed, work)
            result = cases.fit(folder / "genome.vcf", assume_callable=True)
            rate = result.parameters["recombination_rate"]
            others = [peer_fit(peer, folder) for peer in present]
            figures.append(
                [
                    *cases.score(result, graph),
                    *(cases.size_error(*fit[:2], graph) for fit in others),
                    rate.estimate / cases.RECOMBINATION_RATE,
                    rate.low <= cases.RECOMBINATION_RATE <= rate.high,
                    *(fit[2] / cases.RECOMBINATION_RATE for fit in others),
                ]
            )
        rates = np.array(figures)[:, 2 + len(present)]
        rows.append([scenario, *np.mean(figures, axis=0), rates.min(), rates.max()])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["Scenario", "Error", "Coverage", *present, "r", "Covered"]
    _print([*header, *(f"r, {peer}" for peer in present), "Least r", "Most r"], rows)


def mild(_: Path) -> None:
    rows = []
    for index, scenario in enumerate(cases.SCENARIOS[1:]):
        graph, seeds = cases.history(scenario, 2), [100 + 10 * seed + index for seed in SEEDS[:3]]
        genomes = (
            cases.genome(cases.genealogies(graph, seed, *cases.SHORT), seed) for seed in seeds
        )
        rows.append(
            [scenario, *np.mean([cases.score(cases.fit(g), graph) for g in genomes], axis=0)]
        )
    _print(["Scenario", "Error", "Coverage"], rows)


def selfing(_: Path) -> None:
    """One haplotype from each of two plants, by the usual rescaling of the coalescent."""
    rows, inbreeding = [], 0.9 / (2 - 0.9)
    graph = coalfit.load_model(common.EXAMPLES / "size-change" / "constant.yaml")
    graph, rate = graph.fix({"N": 50_000 / (1 + inbreeding)}).typical.graph, 4e-8
    for seed in SEEDS:
        trees = cases.genealogies(graph, 200 + seed, [rate * (1 - inbreeding)] * 20, 2e6)
        rng = np.random.default_rng(seed)
        contigs = [cases.masked(contig, 0.3, 1000, rng) for contig in cases.genome(trees, seed)]
        result = cases.fit(contigs, estimate="selfing", recombination_rate=rate)
        own, curve = result.parameters["selfing_rate"], result.details["curves"]["all"]
        rows.append([seed, own.estimate, own.low, own.high, np.median(curve["size"]) / 50_000])
    _print(["Seed", "Selfing", "Low", "High", "Size over truth"], rows)


def shortfall(_: Path) -> None:
    ratios, rows = (0.1, 0.3, 0.8, 2, 5), []
    for index, scenario in enumerate(("constant", "decline", "sawtooth")):
        trees, row = cases.genealogies(cases.history(scenario), 300 + index, *cases.SHORT), []
        for rate in (cases.RECOMBINATION_RATE / ratio for ratio in ratios):
            contigs = [cases.sequenced(ts, seed + 1, rate) for seed, ts in enumerate(trees)]
            own = cases.fit(contigs, mutation_rate=rate).parameters["recombination_rate"]
            row.append(own.estimate / cases.RECOMBINATION_RATE)
        rows.append([scenario, *row])
    _print(["Scenario", *(f"ρ/θ = {ratio}" for ratio in ratios)], rows)


def model(work: Path) -> None:
    truth = {
        "N": 20_000,
        "N_low": 2000,
        "T_end": 2000,
        "duration": 2000,
        "recombination_rate": 1e-8,
    }
    path, found = common.EXAMPLES / "size-change" / "free-bottleneck.yaml", []
    for seed in SEEDS:
        data = cases.prepared("bottleneck", seed, work) / "genome.vcf"
        found.append(cases.fit(data, assume_callable=True, model=path).parameters)
    rows = [
        [
            name,
            np.median([own[name].estimate / value for own in found]),
            np.mean([own[name].low <= value <= own[name].high for own in found]),
        ]
        for name, value in truth.items()
    ]
    _print(["Parameter", "Median over truth", "Coverage"], rows)


def split(work: Path) -> None:
    rows = []
    for time in (2000, 10_000):
        demography = msprime.Demography()
        for name, size in (("A", 15_000), ("B", 5000), ("ancestor", 10_000)):
            demography.add_population(name=name, initial_size=size)
        demography.add_population_split(time, derived=["A", "B"], ancestral="ancestor")
        paths = [work / f"{index}.trees" for index in range(40)]
        for index, path in enumerate(paths):
            options = {
                "recombination_rate": 1e-8,
                "sequence_length": 1.5e6,
                "random_seed": time + index,
            }
            ts = msprime.sim_ancestry({"A": 1, "B": 1}, demography=demography, **options)
            msprime.sim_mutations(ts, cases.MUTATION_RATE, random_seed=index + 1).dump(path)

        own = cases.fit(convert(coalfit.load_data(paths), (Variants,))).parameters["split_time"]
        rows.append([time, own.estimate, own.low, own.high])
    _print(["Split", "Estimate", "Low", "High"], rows)


def _print(header: list[str], rows: list[list]) -> None:
    common.print_table(header, ([row[0], *(f"{cell:.3f}" for cell in row[1:])] for row in rows))


if __name__ == "__main__":
    cases.run_part(__doc__, peers, mild, selfing, shortfall, model, split)
