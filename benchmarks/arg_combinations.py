"""The two pipelines that pass through `infer arg`, on the full coalescent.

species-tree  Bias and coverage of `infer mssmc`, alternated with threading from a wrong tree.
history       Error and coverage of `infer smc` on sequences, and on the ARGs sampled under its fit.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterator

from common import EXAMPLES, part_parser, print_table, use_one_thread

use_one_thread()

import demes  # noqa: E402
import msprime  # noqa: E402
import numpy as np  # noqa: E402
import tskit  # noqa: E402

import coalfit  # noqa: E402
from coalfit.data import Variants  # noqa: E402
from coalfit.data.convert import convert  # noqa: E402
from coalfit.report import Result  # noqa: E402

RATES = {"mutation_rate": 1.25e-8, "recombination_rate": 1e-8}
TREE = str(EXAMPLES / "species-tree" / "recent-split.yaml")
TRUTH = {"N_A": 10_000, "N_B": 5000, "N_anc": 15_000, "T_split": 10_000}
BOTTLENECK = str(EXAMPLES / "size-change" / "bottleneck.yaml")
TIMES = np.geomspace(1000, 100_000, 41)


def genomes(graph: demes.Graph, haplotypes: int, length: float, seed: int) -> tskit.TreeSequence:
    """That many haplotypes from each living deme."""
    ancestry = msprime.sim_ancestry(
        {deme.name: haplotypes // 2 for deme in graph.demes if deme.end_time == 0},
        demography=msprime.Demography.from_demes(graph),
        sequence_length=length,
        recombination_rate=RATES["recombination_rate"],
        random_seed=seed,
    )
    return msprime.sim_mutations(ancestry, RATES["mutation_rate"], model="binary", random_seed=seed)


def graph_of(model: str, values: dict[str, float]) -> demes.Graph:
    return coalfit.load_model(model).fix(values).typical.graph


def thread(data: tskit.TreeSequence, graph: demes.Graph, seed: int, args: argparse.Namespace):
    chains = {"sweeps": args.sweeps, "samples": args.samples, "time_points": args.time_points}
    options = {"seed": seed, "jobs": 1, "quiet": True, **RATES, **chains}
    return coalfit.infer("arg", data, model=graph, **options).genealogies


def alternate(seed: int, args: argparse.Namespace) -> Iterator[Result]:
    """Each value starts at half or twice the truth: the split in turn, and the sizes at random."""
    data = genomes(graph_of(TREE, TRUTH), args.haplotypes or 2, args.length or 2e6, seed)
    factors = [*np.random.default_rng(seed).choice([0.5, 2], 3), 2 if seed % 2 else 0.5]
    graph = graph_of(TREE, {n: TRUTH[n] * own for n, own in zip(TRUTH, factors, strict=True)})
    for number in range(args.rounds):
        samples = thread(data, graph, 100 * seed + number, args)
        fit = coalfit.infer("mssmc", samples, model=TREE, jobs=1, quiet=True)
        yield fit
        graph = fit.history.graph


def species_tree(args: argparse.Namespace) -> None:
    """A replicate stops at the first round that says it has converged."""
    errors, rounds, began = [], [], time.process_time()
    for seed in range(args.first, args.first + args.replicates):
        for number, fit in enumerate(alternate(seed, args), start=1):
            found = [fit.parameters[name] for name in TRUTH]
            own = np.log([(e.estimate, e.low, e.high) for e in found] / np.c_[[*TRUTH.values()]])
            record = {"seed": seed, "round": number, "errors": own.round(4).tolist()}
            print(json.dumps(record | fit.details["round"]), file=sys.stderr, flush=True)
            if fit.details["round"]["converged"]:
                errors.append(own)
                rounds.append(number)
                break
    error, low, high = np.transpose(errors)
    spread = error.std(axis=1, ddof=1)
    means = zip(error.mean(axis=1), spread / np.sqrt(len(errors)), strict=True)
    rows = [
        ["Bias of the log", *(f"{mean:+.3f} ± {doubt:.3f}" for mean, doubt in means)],
        ["Its standard deviation", *spread.round(3)],
        ["The same, as the intervals state it", *((high - low).mean(axis=1) / 3.92).round(3)],
        ["Intervals that hold the truth", *((low < 0) & (high > 0)).sum(axis=1)],
    ]
    print_table([f"{len(errors)} of {args.replicates} converged", *TRUTH], rows)
    seconds = (time.process_time() - began) / args.replicates
    print(
        f"Rounds: {min(rounds)} to {max(rounds)}, mean {np.mean(rounds):.1f}. {seconds:.0f} s each."
    )


def informed_times(fit: Result) -> np.ndarray:
    (curve,) = fit.details["curves"].values()
    youngest, oldest = curve["informed"] or (0, 0)
    return (youngest < TIMES) & (oldest > TIMES)


def history(args: argparse.Namespace) -> None:
    """Over log-spaced times from 1,000 to 100,000 generations, that both fits call informed."""
    graph = graph_of(BOTTLENECK, {})
    true, scores = np.array([graph["A"].size_at(own) for own in TIMES]), {}
    for seed in range(args.first, args.first + args.replicates):
        data = genomes(graph, args.haplotypes or 4, args.length or 5e6, seed)
        sites = convert(coalfit.load_data(data), (Variants,))
        options = {"seed": seed, "jobs": 1, "quiet": True}
        first = coalfit.infer("smc", sites, mutation_rate=RATES["mutation_rate"], **options)
        samples = thread(data, first.history.graph, seed, args)
        fits = {"Sequences": first}
        shared = informed_times(first)
        for label, trees in (("Sampled ARGs", samples), ("True ARG", data)):
            for kind, switch in (("pairs", False), ("first coalescence", True)):
                fit = coalfit.infer("smc", trees, first_coalescence=switch, **options)
                fits[f"{label}, {kind}"] = fit
        for label, fit in fits.items():
            (curve,) = fit.details["curves"].values()
            step = np.searchsorted(curve["time"], TIMES, side="right") - 1
            size, low, high = (
                np.log(np.array(curve[k])[step] / true) for k in ("size", "low", "high")
            )
            own = np.c_[size**2, (low < 0) & (high > 0), (high - low) / 2][
                shared & informed_times(fit)
            ]
            scores.setdefault(label, []).append(own)
    rows = []
    for label, own in scores.items():
        square, covered, width = np.concatenate(own).mean(axis=0)
        rows.append([label, f"{square**0.5:.2f}", f"{width:.2f}", f"{covered:.0%}"])
    print_table(["Fit to", "RMS error of ln N", "Half-width", "Coverage"], rows)


if __name__ == "__main__":
    parts = {"species-tree": species_tree, "history": history}
    parser = part_parser(__doc__, parts)
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first", type=int, default=1, help="the first seed")
    parser.add_argument("--length", type=float, help="default: 2e6, or 5e6 for history")
    parser.add_argument("--haplotypes", type=int, help="of each deme; default: 2, or 4 for history")
    parser.add_argument("--rounds", type=int, default=8, help="the most")
    parser.add_argument("--sweeps", type=int, default=60)
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("--time-points", type=int)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
