"""Whether `infer arg` gives the posterior, and what its prior, grid and data change.

calibration  ranks of the truth among the samples, on data from the prior
variations   error and coverage with another prior, a finer grid, no phase or missing calls
"""

import tempfile
from pathlib import Path

import common

common.use_one_thread()

import demes  # noqa: E402
import msprime  # noqa: E402
import numpy as np  # noqa: E402
import tskit  # noqa: E402
from scipy import stats  # noqa: E402

import arg_cases  # noqa: E402
import coalfit  # noqa: E402
from coalfit.run import Run  # noqa: E402
from coalfit_arg import ArgThreading, analysis, preparation, sampling  # noqa: E402

RATES = {
    "mutation_rate": arg_cases.MUTATION_RATE,
    "recombination_rate": arg_cases.RECOMBINATION_RATE,
}
RANKED = (
    "pair's time",
    "TMRCA",
    "first coalescence",
    "mean branch length",
    "mean pairwise time",
    "trees",
)


def ranked_figures(ts: tskit.TreeSequence) -> list[float]:
    """A fraction breaks ties in the number of trees."""
    tree = ts.at(ts.sequence_length / 2)
    times = [tree.time(node) for node in tree.nodes() if not tree.is_leaf(node)]
    means = ts.segregating_sites(mode="branch"), ts.diversity(mode="branch")
    return [
        tree.tmrca(0, 1),
        max(times),
        min(times),
        *means,
        ts.num_trees + ts.first().total_branch_length % 1,
    ]


def calibration(replicates: int) -> None:
    """8 haplotypes on 50 kb, from msprime's SMC' in continuous time; 19 samples of one chain."""
    history, plan, ranks = arg_cases.history("constant"), sampling.Plan(1, 200, 10, 19), []
    model, demography = coalfit.load_model(history, **RATES), msprime.Demography.from_demes(history)
    for seed in range(1, replicates + 1):
        ts = msprime.sim_ancestry(
            4,
            demography=demography,
            sequence_length=50_000,
            recombination_rate=arg_cases.RECOMBINATION_RATE,
            model="smc_prime",
            random_seed=seed,
        )
        ts = msprime.sim_mutations(ts, arg_cases.MUTATION_RATE, model="binary", random_seed=seed)
        run = Run.from_options({"seed": seed, "quiet": True, "jobs": 1})
        problem = preparation.prepare(ArgThreading(), coalfit.load_data(ts), [model], run)
        with tempfile.TemporaryDirectory() as folder:
            run.directory = Path(folder)
            (region,) = analysis.posterior_regions(
                problem, sampling.sample_args(problem, plan, run), run
            )
        ranks.append(
            (np.array(list(map(ranked_figures, region.samples))) < ranked_figures(ts)).sum(axis=0)
        )
    rows = []
    for name, own in zip(RANKED, np.transpose(ranks), strict=True):
        counts = np.bincount(own // 2, minlength=10)
        rows.append([name, " ".join(map(str, counts)), f"{stats.chisquare(counts).pvalue:.2f}"])
    common.print_table(["Quantity", "Ranks, in tenths", "p"], rows)


def altered(vcf: Path, unphased: bool, missing: float, seed: int) -> Path:
    """Without phase, or with that share of the calls gone and the sites that then vary no more."""
    rng, lines = np.random.default_rng(seed), []
    for line in vcf.read_text().splitlines():
        fields = line.split("\t")
        if not line.startswith("#"):
            calls = ["/".join(sorted(call.split("|"))) if unphased else call for call in fields[9:]]
            fields[9:] = ["./." if rng.random() < missing else call for call in calls]
        if line.startswith("#") or {"0", "1"} <= set("".join(fields[9:])):
            lines.append("\t".join(fields))
    path = vcf.with_name("altered.vcf")
    path.write_text("\n".join(lines) + "\n")
    return path


def variations(seeds: int) -> None:
    """8 haplotypes on 1 Mb, with chains a quarter of the default length."""
    settings = {
        "bottleneck, constant prior": ("bottleneck", {}),
        "bottleneck, matching prior": ("bottleneck", {"model": True}),
        "32 time points": ("constant", {}),
        "64 time points": ("constant", {"time_points": 64}),
        "20% of calls missing": ("constant", {"missing": 0.2}),
        "unphased, within individuals": ("constant", {"unphased": True, "sweeps": 200}),
        "phased, within individuals": ("constant", {"unphased": False}),
    }
    print("| Setting | Error | Bias | Coverage | Errors by seed |\n|---|---|---|---|---|")
    for name, (history, given) in settings.items():
        scores = []
        for case in (arg_cases.Case(8, seed, history) for seed in range(1, seeds + 1)):
            options = {
                "sweeps": 100,
                "assume_callable": True,
                "seed": 1,
                "jobs": 1,
                "quiet": True,
                **RATES,
                **given,
            }
            with tempfile.TemporaryDirectory() as folder:
                files = arg_cases.write_files(case, Path(folder))
                vcf = altered(
                    files.vcf, options.pop("unphased", False), options.pop("missing", 0), case.seed
                )
                options |= {"model": demes.load(files.model)} if "model" in given else {}
                samples = coalfit.infer("arg", vcf, **options).genealogies.regions[0].samples
            first, second = np.triu_indices(8, 1)
            pairs = first // 2 == second // 2 if "unphased" in given else slice(None)
            scores.append(arg_cases.score(case, samples, pairs))
        means = " | ".join(f"{mean:.3f}" for mean in np.mean(scores, axis=0))
        print(
            f"| {name} | {means} | {' '.join(f'{own.error:.3f}' for own in scores)} |", flush=True
        )


if __name__ == "__main__":
    parser = common.part_parser(__doc__, ["calibration", "variations"])
    parser.add_argument("--count", type=int, help="Replicates or seeds (default: 1000 or 5).")
    arguments = parser.parse_args()
    if arguments.part == "calibration":
        calibration(arguments.count or 1000)
    else:
        variations(arguments.count or 5)
