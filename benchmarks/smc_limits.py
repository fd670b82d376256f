"""Writes docs/smc-limits.md: the experiments of Sellinger et al. 2021, run on coalfit."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterable, Sequence

import msprime
import numpy as np

import common
import smc_cases as cases
from coalfit.data import Genealogies, Region, intervals
from smc_cases import Contig

PAGE = common.EXAMPLES.parent / "docs" / "smc-limits.md"
SEEDS = (1, 2)
SAWTOOTH = cases.history("sawtooth", 5)
RECENT = np.geomspace(300, 2000, 30)

TEXT = """\
# How far an SMC history can be trusted

These are the experiments of Sellinger et al. (2021), run on [`infer smc`](smc.md) with its
defaults. `python benchmarks/smc_limits.py` writes this page. Unless a table says otherwise, the
data are one diploid of 100 Mb from msprime's full coalescent, with μ = 1.25e-8 and r = 1e-8, and
each figure is the mean of two data sets. The error is the RMSE of log10 size between 1,000 and
100,000 generations ago, so 0.1 is a factor of 1.26. The scenarios are in
[`examples/size-change`](../examples/size-change).

## The history itself

Each cell is the error from the true genealogies, and then from the sequences. Strong changes are
harder than mild ones, a bottleneck is the hardest, and sequences do worse than genealogies.

{amplitudes}
True genealogies give the best case. It improves with their length, until the grid of time limits
it. The first coalescence of four haplotypes reaches more recent times than a pair does, and fewer
old ones. This is a tenfold sawtooth, with one data set for each row.

{lengths}
## Settings

The tables from here on are for a fivefold sawtooth. "Recent size" is the fitted size over the true
one between 300 and 2,000 generations ago, and "r" is the estimated rate over the true mean.

A window shifted to recent times loses the old history. Complete and incomplete Baum-Welch agree,
and heavy smoothing flattens real changes.

{settings}
## Recombination and mutation

Above ρ/θ = 1, mutations no longer mark each genealogy, and the error grows. These genomes are of 40
Mb.

{ratios}
Recombination that varies lowers the estimate of r, and changes the sizes little. Mutation rates
that differ between scaffolds distort the history, which `--scaffold-rates` undoes. Rates are
log-uniform over a 25-fold range, on 20 scaffolds of 2 Mb; within a scaffold, they change every 100
kb.

{rates}
## Faults in the data

Spurious SNPs inflate recent sizes, far more than missed ones lower them, so filter calls strictly.
A frequency filter, here within a panel of 100 haplotypes and 40 Mb, removes young mutations and so
shrinks recent sizes. None of these can be seen in the genome that is fitted.

{errors}
Repeats that are masked do no harm. Those cut out of the sequence raise r. Those left in as called
but with no SNPs lower the sizes, and long ones pass for a recent crash. Each row is for 25% of the
genome.

{repeats}"""


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text:
        common.print_table(header, rows)
    return text.getvalue()


def as_data(trees: Sequence) -> Genealogies:
    return Genealogies(tuple(Region(str(index), (ts,)) for index, ts in enumerate(trees)))


@functools.cache
def sawtooth(seed: int) -> list[Contig]:
    return cases.genome(cases.genealogies(SAWTOOTH, 500 + seed, *cases.SHORT), seed)


def amplitudes() -> str:
    def cell(scenario: str, fold: float) -> str:
        graph, errors = cases.history(scenario, fold), []
        for seed in SEEDS:
            trees = cases.genealogies(graph, 400 + seed, *cases.SHORT)
            both = as_data(trees), cases.genome(trees, seed)
            errors.append([cases.score(cases.fit(data), graph)[0] for data in both])
        return "{:.2f}, {:.2f}".format(*np.mean(errors, axis=0))

    folds = (2, 5, 10, 50)
    rows = [["constant", cell("constant", 1), "the same", "the same", "the same"]]
    rows += [[name, *(cell(name, fold) for fold in folds)] for name in cases.SCENARIOS[1:]]
    return table(["Scenario", *(f"{fold}-fold" for fold in folds)], rows)


def lengths() -> str:
    graph, rows = cases.history("sawtooth"), []
    pairs = cases.genealogies(graph, 450, [cases.RECOMBINATION_RATE] * 1000, 1e6)
    fours = cases.genealogies(graph, 451, [cases.RECOMBINATION_RATE] * 100, 1e6, diploids=2)
    for trees, first in ((pairs[:10], False), (pairs[:100], False), (pairs, False), (fours, True)):
        result = cases.fit(as_data(trees), first_coalescence=first)
        (curve,) = result.details["curves"].values()
        informed = "{:,.0f} to {:,.0f}".format(*(float(f"{t:.2g}") for t in curve["informed"]))
        error = f"{cases.score(result, graph)[0]:.3f}"
        rows.append(["first of four" if first else "pair", f"{len(trees):,}", error, informed])
    return table(["Coalescence", "Mb", "Error", "Informed range"], rows)


def row(
    name: str, genome: Callable[[int], list[Contig]], rate: float = 1e-8, **options
) -> list[str]:
    figures = []
    for seed in SEEDS:
        result = cases.fit(genome(seed), **options)
        (curve,) = result.details["curves"].values()
        sizes = np.array(curve["size"])[np.searchsorted(curve["time"], RECENT, side="right") - 1]
        recent = np.exp(np.log(sizes / cases.true_sizes(SAWTOOTH, RECENT)).mean())
        error = cases.size_error(curve["time"], curve["size"], SAWTOOTH)
        figures.append([error, recent, result.parameters["recombination_rate"].estimate / rate])
    return [name, *(f"{figure:.2f}" for figure in np.mean(figures, axis=0))]


def effects(title: str, rows: Iterable[Sequence[str]]) -> str:
    return table([title, "Error", "Recent size", "r"], rows)


def settings() -> str:
    choices = [("window", name) for name in ("psmc-prime", "msmc2", "older", "younger")]
    choices += [("algorithm", "incomplete"), ("smoothing", 0), ("smoothing", 1000)]
    rows = [row(f"`--{key} {value}`", sawtooth, **{key: value}) for key, value in choices]
    return effects("Setting", [row("The defaults", sawtooth), *rows])


def ratios() -> str:
    def genome(rate: float, seed: int) -> list[Contig]:
        pieces = round(20 * max(rate / 1e-8, 1))
        return cases.genome(
            cases.genealogies(SAWTOOTH, 600 + seed, [rate] * pieces, 4e7 // pieces), seed
        )

    rates = {ratio: ratio * cases.MUTATION_RATE for ratio in (0.1, 1, 10)}
    return effects("ρ/θ", (row(str(k), functools.partial(genome, v), v) for k, v in rates.items()))


def rates() -> str:
    def factors(count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = 25 ** rng.random(count)
        return drawn / drawn.mean()

    @functools.cache
    def genome(varying: str, seed: int) -> list[Contig]:
        rng, r = np.random.default_rng(seed), [cases.RECOMBINATION_RATE] * 20
        if varying == "within":
            r = [
                msprime.RateMap(position=np.arange(21) * 1e5, rate=own * factors(20, rng))
                for own in r
            ]
        r = r * factors(20, rng) if varying == "r" else r
        mu = cases.MUTATION_RATE * (factors(20, rng) if varying == "μ" else np.ones(20))
        trees = cases.genealogies(SAWTOOTH, 700 + seed, r, 2e6)
        return [cases.sequenced(ts, 100 * seed + i, mu[i]) for i, ts in enumerate(trees)]

    rows = [row("Nothing", functools.partial(genome, ""))]
    rows.append(row("r, within scaffolds", functools.partial(genome, "within")))
    for varying in ("r", "μ"):
        own = functools.partial(genome, varying)
        rows.append(row(f"{varying}, between scaffolds", own))
        rows.append(row("The same, with `--scaffold-rates`", own, scaffold_rates=True))
    return effects("What varies", rows)


def errors() -> str:
    def miscalled(added: float, missed: float, seed: int) -> list[Contig]:
        rng, contigs = np.random.default_rng(seed), sawtooth(seed)
        spurious = round(added * np.mean([len(contig.positions) for contig in contigs]))
        kept = (own[rng.random(len(own)) >= missed] for own, _ in contigs)
        positions = (np.union1d(own, rng.integers(2e6, size=spurious)) for own in kept)
        return [Contig(own, contigs[0].called) for own in positions]

    @functools.cache
    def panel(seed: int) -> list:
        trees = cases.genealogies(SAWTOOTH, 800 + seed, [1e-8] * 80, 5e5, diploids=50)
        return [
            msprime.sim_mutations(ts, cases.MUTATION_RATE, random_seed=i + 1)
            for i, ts in enumerate(trees)
        ]

    def filtered(least: float, seed: int) -> list[Contig]:
        contigs = []
        for ts in panel(seed):
            derived = ts.genotype_matrix() > 0
            kept = (derived[:, 0] != derived[:, 1]) & (
                abs(derived.mean(axis=1) - 0.5) < 0.5 - least
            )
            contigs.append(Contig(ts.sites_position[kept].astype(int), np.array([[0, 500_000]])))
        return contigs

    rows = [
        row(
            f"{share:.0%} of SNPs {word}",
            functools.partial(miscalled, share * added, share * (not added)),
        )
        for word, added in (("added", True), ("missed", False))
        for share in (0.05, 0.1, 0.25)
    ]
    rows += [
        row(f"Minor alleles above {f:.0%}", functools.partial(filtered, f)) for f in (0, 0.05, 0.1)
    ]
    return effects("Fault", rows)


def repeats() -> str:
    def genome(fate: str, length: int, seed: int) -> list[Contig]:
        rng, contigs = np.random.default_rng(seed), []
        for whole in sawtooth(seed):
            called = cases.masked(whole, 0.25, length, rng).called
            positions = whole.positions[intervals.contains(called, whole.positions)]
            if fate == "cut out":
                positions = intervals.length_before(called, positions)
                called = intervals.interval(0, intervals.total_length(called))
            contigs.append(Contig(positions, whole.called if fate == "unmasked" else called))
        return contigs

    rows = (
        row(f"{length // 1000} kb, {fate}", functools.partial(genome, fate, length))
        for fate in ("masked", "cut out", "unmasked")
        for length in (1000, 100_000)
    )
    return effects("Repeats", rows)


if __name__ == "__main__":
    parts = settings, repeats, rates, errors, ratios, lengths, amplitudes
    PAGE.write_text(TEXT.format(**{part.__name__: part() for part in parts}), encoding="utf-8")
