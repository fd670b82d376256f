"""The MS-SMC' against simulations.

distances  Expected against simulated distances, under the SMC' and the full coalescent.
recovery   Bias and coverage on the paper's example: 50 loci of 0.1 Mb, four samples a species.
"""

import contextlib
import io
import sys

from common import part_parser, print_table, use_one_thread
from waiting_cases import (
    MODEL,
    RATE,
    RATE_PRIOR,
    TRUTH,
    ancestries,
    as_genealogies,
    ladder,
    paper_graph,
)

use_one_thread()

import numpy as np  # noqa: E402

import coalfit  # noqa: E402
from coalfit_waiting import SpeciesTree, read_genealogies  # noqa: E402
from coalfit_waiting.expectations import event_lengths  # noqa: E402
from coalfit_waiting.sequence import EVENTS  # noqa: E402


def distance_errors(species: int, size: float, model: str, loci: int) -> list[str]:
    """Expected over observed mean distance, less 1, with its standard error over loci.

    A mean distance is bases over events, so censored stretches count and nothing is left out.
    """
    tree = SpeciesTree.from_newick(ladder(species), size)
    options = {"model": model, "discrete_genome": False, "record_full_arg": True}
    length = 60 / (RATE * (20 * size + species * 5e5))  # Some 50 recombinations.
    seed = int(size) + species
    sequence = read_genealogies(
        as_genealogies(ancestries(tree.graph, 8, length, loci, seed, **options))
    )
    cases = [(event, sequence.stretches) for event in EVENTS]
    errors = []
    for event, own in [*cases, ("topology", sequence.distances("topology"))]:
        expected = RATE * own.length * event_lengths(tree, sequence, own.tree, event)
        observed = own.ending >= EVENTS[event]
        ratio = observed.sum() / expected.sum()
        residuals = np.bincount(own.track, observed - ratio * expected)
        errors.append(f"{ratio - 1:+.1%} ± {np.linalg.norm(residuals) / expected.sum():.1%}")
    return errors


def distances(arguments) -> None:
    header = ["Simulation", "Populations", "Size", "Recombination", "Tree", "Topology"]
    rows = (
        [model, species, f"{size:,.0f}", *distance_errors(species, size, model, arguments.loci)]
        for model in ("smc_prime", "hudson")
        for species in (1, 2, 8)
        for size in (5e4, 1.5e5, 5e5)
    )
    print_table([*header, "Topology, by its first tree"], rows)


def recovery(arguments) -> None:
    """The paper's likelihoods run as in the paper, with no allowance for dependence."""
    truth = {**TRUTH, "recombination_rate": RATE}
    found = {name: [] for name in arguments.likelihood or ["full", "tree", "topology"]}
    for seed in range(1, arguments.replicates + 1):
        data = as_genealogies(ancestries(paper_graph(), 8, 1e5, 50, seed))
        for name, rows in found.items():
            with contextlib.redirect_stderr(io.StringIO()):
                result = coalfit.infer(
                    "mssmc",
                    data,
                    model=MODEL,
                    recombination_rate=RATE_PRIOR,
                    likelihood=name,
                    calibrate=name in ("full", "topology-path"),
                    chains=2,
                    effective_samples=arguments.effective_samples,
                    max_steps=arguments.max_steps,
                    starts=2,
                    grid=0,
                    seed=seed,
                    jobs=1,
                )
            own = [(result.parameters[key], value) for key, value in truth.items()]
            rows.append([np.array([e.estimate, e.low, e.high]) / value for e, value in own])
            chains = result.details["chains"]
            figures = result.details["variance_factor"], chains["steps"], chains["converged"]
            print(seed, name, *figures, *np.ravel(rows[-1]).round(6), file=sys.stderr, flush=True)
    table = []
    for name, rows in found.items():
        for key, (estimate, low, high) in zip(truth, np.transpose(rows, (1, 2, 0)), strict=True):
            bias = f"{estimate.mean() - 1:+.2%} ± {estimate.std() / len(rows) ** 0.5:.2%}"
            covered = ((low <= 1) & (high >= 1)).mean()
            table.append([name, key, bias, f"{covered:.0%}", f"{(high - low).mean():.2%}"])
    print_table(["Likelihood", "Parameter", "Bias", "Coverage", "Width"], table)


if __name__ == "__main__":
    parts = {"distances": distances, "recovery": recovery}
    parser = part_parser(__doc__, parts)
    parser.add_argument("--loci", type=int, default=400)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--likelihood", action="append")
    parser.add_argument("--effective-samples", type=int, default=100)
    parser.add_argument("--max-steps", type=int, default=300)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
