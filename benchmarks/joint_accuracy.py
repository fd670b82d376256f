"""How well `coalfit infer joint` recovers a history from 20 unphased diploids of 100 Mb.

gain    its error and its band beside those of infer smc, on the zigzag and on recent expansions
model   the coverage of a growth model's intervals and of the band, on 40 data sets of 10 Mb
"""

import json
import time
from pathlib import Path
from typing import Any

import common

common.use_one_thread()

import numpy as np  # noqa: E402

import coalfit  # noqa: E402
import joint_cases  # noqa: E402
import smc_cases  # noqa: E402

SPANS = np.geomspace(100, 2000, 200), np.geomspace(2000, 100_000, 200)
SEEDS = range(1, 9)
"""The method was designed on seeds from 101."""
HEADER = ["Error, 100 to 2,000", "Coverage", "Band", "Error, to 100,000", "Coverage", "Band"]


def fitted(method: str, vcf: Path, **options: Any) -> dict[str, Any]:
    """With default settings. The fit is kept beside the data."""
    path = vcf.with_suffix(f".{method}{'-model' * bool(options)}.json")
    if not path.exists():
        options |= {"assume_callable": True, "mutation_rate": smc_cases.MUTATION_RATE}
        began = time.process_time()
        result = coalfit.infer(method, vcf, quiet=True, jobs=1, seed=1, **options)
        fit = {
            "seconds": time.process_time() - began,
            "curve": result.details["curves"]["all"],
            "parameters": {k: [v.low, v.estimate, v.high] for k, v in result.parameters.items()},
            "warnings": result.warnings,
        }
        path.write_text(json.dumps(fit))
    return json.loads(path.read_text())


def fits_of(scenario: str, method: str, seeds: range, work: Path) -> list[dict[str, Any]]:
    return [fitted(method, joint_cases.genomes(scenario, seed, work)) for seed in seeds]


def scores(scenario: str, fits: list[dict[str, Any]]) -> np.ndarray:
    """[seed, figure]: over each span the RMSE of log10 size, the coverage and the band's width in
    log10; then the seconds and the warnings."""
    rows, graph = [], joint_cases.history(scenario)
    for fit in fits:
        row = []
        for times in SPANS:
            step = np.searchsorted(fit["curve"]["time"], times, side="right") - 1
            size, low, high = (
                np.log10(np.array(fit["curve"][key])[step] / smc_cases.true_sizes(graph, times))
                for key in ("size", "low", "high")
            )
            row += [
                np.sqrt(np.mean(size**2)),
                np.mean((low <= 0) & (high >= 0)),
                np.mean(high - low),
            ]
        rows.append([*row, fit["seconds"], len(fit["warnings"])])
    return np.array(rows)


def cells(own: np.ndarray) -> list[str]:
    means, styles = own.mean(axis=0), [".3f", ".1%", ".2f"] * 2 + [".0f"]
    return [*map(format, means[:-1], styles), f"{own[:, -1].sum():.0f}"]


def gain(work: Path) -> None:
    rows, ratios = [], []
    for scenario, seeds in zip(joint_cases.SCENARIOS, (SEEDS, SEEDS, SEEDS[:4]), strict=True):
        alone, joint = (
            scores(scenario, fits_of(scenario, method, seeds, work)) for method in ("smc", "joint")
        )
        rows += [[scenario, "smc", *cells(alone)], [scenario, "joint", *cells(joint)]]
        for column, span in ((0, "100 to 2,000"), (3, "to 100,000")):
            a, b = joint[:, column], alone[:, column]
            ratio = a.mean() / b.mean()
            error = (a - ratio * b).std(ddof=1) / np.sqrt(len(a)) / b.mean()
            each = " ".join(f"{one:.2f}" for one in a / b)
            ratios.append([scenario, span, f"{ratio:.2f} ± {error:.2f}", each])
    common.print_table(["Scenario", "Method", *HEADER, "CPU s", "Warnings"], rows)
    common.print_table(["Scenario", "Generations", "Ratio of mean errors", "By seed"], ratios)


def model(work: Path) -> None:
    truth = {"N": 10_000, "N_now": 100_000, "T": 1000, "recombination_rate": 1e-8}
    growth = common.EXAMPLES / "size-change" / "free-growth.yaml"
    paths = (joint_cases.genomes("recent-expansion", seed, work, 10) for seed in range(11, 51))
    fits = [fitted("joint", path, model=growth) for path in paths]
    rows = []
    for name, value in truth.items():
        low, estimate, high = np.transpose([fit["parameters"][name] for fit in fits]) / value
        covered = ((low <= 1) & (high >= 1)).sum()
        rows.append([name, f"{np.median(estimate):.3f}", f"{covered} of {len(fits)}"])
    common.print_table(
        ["Parameter", "Median estimate over the truth", "Intervals that cover"], rows
    )
    common.print_table([*HEADER, "CPU s", "Warnings"], [cells(scores("recent-expansion", fits))])


if __name__ == "__main__":
    smc_cases.run_part(__doc__, gain, model)
