"""What missing calls and restriction-site dropout do to estimates.

sizes    the spectrum's estimates from data with missing loci or calls, over the complete data's
abc      the same for ABC, with one table and network for each kind of loss
choice   how often isolation and secondary contact are told apart
dropout  estimates with mutations in the enzymes' sites, over those without
turtles  isolation against secondary contact in two kinds of box turtle
speed    CPU seconds to read each kind of file
"""

import re
import tempfile
from pathlib import Path

from common import EXAMPLES, PUBLIC_DATA, cpu_seconds, part_parser, print_table, use_one_thread

use_one_thread()

import attrs  # noqa: E402
import numpy as np  # noqa: E402

import coalfit  # noqa: E402
import rad_cases as cases  # noqa: E402
from coalfit.run import Run  # noqa: E402
from coalfit.tables.building import build_table  # noqa: E402
from coalfit.tables.recipe import Recipe, flatten, summarise  # noqa: E402
from coalfit_abc import Abc, references  # noqa: E402
from coalfit_abc.features import Inputs  # noqa: E402
from coalfit_abc.individuals import pick  # noqa: E402
from coalfit_abc.learning import Training  # noqa: E402

ISOLATION, CONTACT = (EXAMPLES / "rad" / f"{name}.yaml" for name in ("isolation", "contact"))
TRUTH = {"N_anc": 50_000, "N_A": 100_000, "N_B": 30_000, "T_split": 40_000}
DIPLOIDS, LOCI, LENGTH, RATE = {"A": 10, "B": 10}, 5000, 200, 1e-8
LOSSES = {
    "30% of loci": lambda data, seed: cases.lose_loci(data, 0.3, seed),
    "60% of loci": lambda data, seed: cases.lose_loci(data, 0.6, seed),
    "30% of calls": lambda data, seed: cases.lose_calls(data, 0.3, seed),
}


def simulate(seed, model=ISOLATION, loci=LOCI, length=LENGTH, rate=RATE, **more):
    graph = coalfit.load_model(model).fix(TRUTH | more).typical.graph
    return cases.simulate(graph, DIPLOIDS, loci, length, rate, seed)


def fit(data, folder, models=(ISOLATION,), rate=RATE, **options):
    """As a user would: a VCF of variable sites, and the number and length of all the loci."""
    return coalfit.infer(
        "sfs",
        cases.write_vcf(data, folder / "data.vcf", spacing=20_000),
        popmap=cases.write_popmap(data, folder / "popmap"),
        loci=cases.assembled(data),
        locus_length=data.length,
        model=list(models),
        mutation_rate=rate,
        **{"seed": 1, "jobs": 1, "quiet": True, **options},
    )


def estimates(result):
    return np.array([result.parameters[name].estimate for name in TRUTH])


def errors(ratios):
    """The mean, and the furthest from 0 of any seed."""
    percent = 100 * (np.array(ratios) - 1)
    worst = percent[np.abs(percent).argmax(axis=0), np.arange(len(TRUTH))]
    return [f"{a:+.1f}% ({b:+.1f}%)" for a, b in zip(percent.mean(axis=0), worst, strict=True)]


def sizes(folder):
    ratios = {name: [] for name in ("none, against the truth", *LOSSES)}
    for seed in range(1, ARGUMENTS.seeds + 1):
        data = simulate(seed, loci=ARGUMENTS.loci)
        complete = estimates(fit(data, folder))
        ratios["none, against the truth"].append(complete / list(TRUTH.values()))
        for name, lose in LOSSES.items():
            own = estimates(fit(lose(data, seed), folder))
            ratios[name].append(own / complete)
    print_table(["Missing", *TRUTH], ([name, *errors(own)] for name, own in ratios.items()))


def abc(folder):
    """One data set's posterior is wider than any bias, so the mean of many is what counts.

    They share a pattern of losses, and so a table. Its gaps are the mean of their estimates.
    """
    run = Run.from_options({"seed": 1, "jobs": 1, "quiet": True})
    path = folder / "narrow.yaml"  # As a second round would have it, and off centre.
    priors = "".join(f"  {k}: loguniform({0.6 * v}, {2 * v})\n" for k, v in TRUTH.items())
    text = ISOLATION.read_text()
    path.write_text(text[: text.index("  N_anc")] + priors + text[text.index("demes:") :])
    model = coalfit.load_model(path, mutation_rate=RATE, recombination_rate=0)
    model = references.complete_rates(model, None, run)
    data_sets = [simulate(seed) for seed in range(1, ARGUMENTS.seeds + 1)]

    def medians(name, lose):
        picked, wanted = [], {}
        for data in (lose(own, 1) for own in data_sets):
            variants = coalfit.load_data(
                cases.write_vcf(data, folder / "data.vcf", spacing=20_000),
                popmap=cases.write_popmap(data, folder / "popmap"),
                **{"loci": cases.assembled(data), "locus_length": LENGTH, **wanted},
            )
            picked.append(pick(variants, stand_ins=True))
            wanted = {"haplotypes": str(picked[0].design.samples)}
        visible = float(np.mean([loci.design.gaps.visible for loci in picked]))
        gaps = attrs.evolve(picked[0].design.gaps, visible=visible)
        statistics = [run.statistics("fdss")[0].bind(picked[0])]
        recipe = Recipe.prepare(model, attrs.evolve(picked[0].design, gaps=gaps), statistics, run)
        table = build_table(recipe, ARGUMENTS.simulations, folder / f"{name}.h5", run)
        summaries = [summarise(loci, statistics) for loci in picked]
        inputs = Inputs(statistics, [summaries[0][0].values.shape])
        training = Training(inputs.of_table(table, True), references.quantiles_of(table, model))
        observed = inputs.features(np.array(list(map(flatten, summaries))))
        posteriors = Abc().make_learner().estimate(model, training, observed, run)
        columns = [model.prior.names.index(parameter) for parameter in TRUTH]
        found = np.array([np.median(own.values[:, columns], axis=0) for own in posteriors])
        return found, f"{recipe.design.samples}, {visible:.0%}"

    def rows():
        complete, used = medians("none", lambda data, _: data)
        yield "none, against the truth", used, *errors(complete / list(TRUTH.values()))
        for name, lose in LOSSES.items():
            found, used = medians(name, lose)
            yield name, used, *errors(found / complete)

    print_table(["Missing", "Haplotypes and bases used", *TRUTH], rows())


def choice(folder):
    """The yardstick is complete data with the haplotypes and the length that the losses leave."""

    def chosen(data, **options):
        return fit(data, folder, (ISOLATION, CONTACT), **options).best_model

    def rows():
        for truth, more in ((ISOLATION, {}), (CONTACT, {"m": ARGUMENTS.migration})):
            right = np.zeros(3, dtype=int)
            for seed in range(1, ARGUMENTS.seeds + 1):
                data = simulate(seed, truth, **more)
                lossy = cases.lose_loci(data, 0.6, seed)
                left = coalfit.stat(
                    "sfs",
                    cases.write_vcf(lossy, folder / "data.vcf", spacing=20_000),
                    popmap=cases.write_popmap(data, folder / "popmap"),
                    sequence_length=cases.assembled(lossy) * LENGTH,
                    quiet=True,
                )
                loci = round(left.values.sum() / LENGTH)
                fewer = data.sites(data.locus < loci)._replace(
                    loci=loci, present=data.present[:loci]
                )
                names = chosen(cases.lose_loci(data, 0.3, seed)), chosen(lossy)
                yardstick = chosen(fewer, haplotypes=str(left.design.samples))
                right += np.array([*names, yardstick]) == truth.stem
            yield truth.stem, *(f"{count} of {ARGUMENTS.seeds}" for count in right)

    print_table(["Truth", "30% missing", "60% missing", "Complete, cut to match 60%"], rows())


def dropout(folder):
    def rows():
        for rate, recognised in ((2.5e-9, 12), (1e-8, 8), (1e-8, 12), (4e-8, 12)):
            ratios, inbreeding = [], []
            for seed in range(1, ARGUMENTS.seeds + 1):
                data = simulate(seed, length=LENGTH + recognised, rate=rate)
                without, with_it = (
                    estimates(fit(cases.drop_out(data, recognised, acts), folder, rate=rate))
                    for acts in (False, True)
                )
                ratios.append(with_it / without)
                seen = coalfit.inspect(folder / "data.vcf", popmap=folder / "popmap", quiet=True)
                inbreeding.append(seen.details["populations"]["A"]["F"])
            theta = 4 * TRUTH["N_A"] * rate
            yield f"{theta:g}", recognised, *errors(ratios), f"{np.mean(inbreeding):.2f}"

    print_table(["θ of A", "Bases recognised", *TRUTH, "F in A"], rows())


def turtles(_):
    """The number of loci behind these SNPs is unknown, so the ancestor's size sets the scale."""
    folder = PUBLIC_DATA / "box-turtles"
    options = {"popmap": folder / "popmap.txt", "haplotypes": "EA=20,TT=16", "monomorphic": False}
    options |= {"copies": "all", "set": {"N_anc": 50_000}, "seed": 1, "jobs": 1, "quiet": True}
    with tempfile.TemporaryDirectory() as name:
        models = [Path(name, model.name) for model in (ISOLATION, CONTACT)]
        for own, model in zip(models, (ISOLATION, CONTACT), strict=True):
            text = re.sub("[23]00000", "3000000", model.read_text())
            for letter, population in (("A", "EA"), ("B", "TT")):
                text = re.sub(rf"(?<=[ _\[]){letter}(?=[,:}}\]])", population, text)
            own.write_text(text)
        print(coalfit.infer("sfs", folder / "data.vcf.gz", model=models, **options))


def speed(folder):
    def rows():
        graph = coalfit.load_model(ISOLATION).fix(TRUTH).typical.graph
        data = cases.simulate(graph, {"A": 25, "B": 25}, ARGUMENTS.loci, 100, RATE, 1)
        data = cases.lose_loci(data, 0.4, 1)
        stated = {"loci": cases.assembled(data), "locus_length": 100}
        common = {"popmap": cases.write_popmap(data, folder / "popmap"), "quiet": True}
        for name, path, flags in (
            ("VCF, on a reference", cases.write_vcf(data, folder / "a.vcf", 20_000), stated),
            ("VCF, a contig a locus", cases.write_vcf(data, folder / "b.vcf"), stated),
            (".loci", cases.write_loci(data, folder / "a.loci"), {}),
        ):
            yield name, *(f"{seconds:.1f}" for seconds in timings(path, flags | common))

    def timings(path, flags):
        yield cpu_seconds(lambda: coalfit.inspect(path, **flags))
        yield cpu_seconds(lambda: coalfit.stat("sfs", path, **flags))
        yield cpu_seconds(lambda: coalfit.stat("fdss", path, **flags))

    print_table(["File", "`inspect`", "`stat sfs`", "`stat fdss`"], rows())


if __name__ == "__main__":
    PARTS = {
        "sizes": sizes,
        "abc": abc,
        "choice": choice,
        "dropout": dropout,
        "turtles": turtles,
        "speed": speed,
    }
    parser = part_parser(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--loci", type=int, default=LOCI)
    parser.add_argument("--simulations", type=int, default=4000)
    parser.add_argument("--migration", type=float, default=5e-6)
    ARGUMENTS = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        PARTS[ARGUMENTS.part](Path(name))
