"""Does `infer sfs` recover the truth, cover it, and resist a false richer model?

recovery     the paper's four models, from 400,000 unlinked loci of 50 bases each
ascertained  a split, from SNPs that are heterozygous in one individual
linked       isolation against secondary contact, on 20 recombining contigs of 250 kb
"""

import argparse
import sys
import time
from collections.abc import Iterable

import attrs
import numpy as np

import coalfit
import common
import spectrum_cases as cases
from coalfit.data import Design, Loci
from coalfit.data.subsets import take_sites
from coalfit.flags import Sample, parse_samples
from coalfit.registry import installed

QUIET = {"quiet": True, "jobs": 1}


def fit(data, seed: int, **options):
    began = time.process_time()
    result = coalfit.infer("sfs", data, seed=seed, **QUIET, **options)
    seconds = time.process_time() - began
    shown = {name: f"{own.estimate:.3g}" for name, own in result.parameters.items()}
    print(
        seed,
        f"{seconds:.0f} s",
        result.best_model,
        shown,
        result.details["simulator"],
        result.warnings,
        file=sys.stderr,
    )
    return result, seconds


def print_estimates(title: str, truth: dict[str, float], fits: Iterable) -> None:
    results, seconds = zip(*fits, strict=True)
    rows, covered = [], []
    for name, value in truth.items():
        own = [result.parameters[name] for result in results]
        ratios = np.array([estimate.estimate for estimate in own]) / value
        covered.append(sum(estimate.low <= value <= estimate.high for estimate in own))
        spread = (f"{ratio:.2f}" for ratio in np.quantile(ratios, [0.5, 0, 1]))
        rows.append([name, f"{value:g}", *spread, covered[-1]])
    misfits = sum(result.models[result.best_model]["fit_p_value"] < 0.05 for result in results)
    print(
        f"\n{title}: {len(results)} data sets, {np.median(seconds):.0f} CPU s for the median one, "
        f"{np.mean(covered) / len(results):.0%} of intervals cover, and "
        f"{misfits} fail the test of fit at 0.05\n"
    )
    common.print_table(["Parameter", "Truth", "Median ratio", "Least", "Most", "Covered"], rows)


def unlinked(case: cases.Case, seed: int):
    layout = {"haplotypes": case.haplotypes, "loci": 400_000, "locus_length": 50}
    return coalfit.simulate(case.true_model, seed=seed, **layout, **QUIET).data


def recovery(seeds: range, options: argparse.Namespace) -> None:
    for case in (case for case in cases.PAPER if not options.model or case.name in options.model):
        fits = (fit(unlinked(case, seed), seed, model=case.model) for seed in seeds)
        print_estimates(case.name, case.truth, fits)


def ascertained(seeds: range, options: argparse.Namespace) -> None:
    """The first individual of A is simulated as a population of its own, and then put back."""
    case = cases.ISOLATION._replace(haplotypes="A=20,B=20")
    design = Design([Sample("A", 2), Sample("A", 18), Sample("B", 20)], [50] * 2_000_000)
    merged, simulator = (
        attrs.evolve(design, samples=parse_samples(case.haplotypes)),
        installed().create("simulator", "coalescent"),
    )

    def panel(seed: int) -> Loci:
        loci = next(
            simulator.simulate(
                [case.true_model.typical], design, Loci, np.random.SeedSequence(seed)
            )
        )
        loci = take_sites(loci, loci.counts[0] == 1)
        return attrs.evolve(loci, design=merged, counts=np.add.reduceat(loci.counts, [0, 2]))

    truth = dict(case.truth)
    known = {"set": {"T_split": truth.pop("T_split")}, "model": case.model}
    print_estimates(
        "ascertained", truth, (fit(panel(s), s, ascertained="A", **known) for s in seeds)
    )


def linked(seeds: range, options: argparse.Namespace) -> None:
    models = [cases.ISOLATION.model, cases.CONTACT.model]
    layout = {
        "loci": 20,
        "locus_length": 250_000,
        "recombination_rate": 1e-8,
        "simulator": "msprime",
    }
    for rate in options.migration:
        case = cases.contact_at(rate)
        fits, wins = [], 0
        for seed in seeds:
            data = coalfit.simulate(
                case.true_model, haplotypes=case.haplotypes, seed=seed, **layout, **QUIET
            )
            result, seconds = fit(data, seed, model=models)
            wins += result.best_model == cases.CONTACT.name
            fits.append(
                (result, seconds)
                if result.best_model == case.name
                else fit(data, seed, model=case.model)
            )
        print(f"\nAt a migration rate of {rate:g}, secondary contact wins {wins} of {len(seeds)}.")
        print_estimates(case.name, case.truth, fits)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recovery, ascertained, linked)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--data-sets", type=int, default=10)
    parser.add_argument("--model", nargs="+", default=[], help="Only these, by name.")
    parser.add_argument("--migration", nargs="+", type=float, default=[0, 1e-5, 5e-5])
    arguments = parser.parse_args()
    parts[arguments.part](range(1, arguments.data_sets + 1), arguments)
