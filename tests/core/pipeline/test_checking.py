"""A fault anywhere in a pipeline is refused, with its line, before any step runs."""

import pytest

from coalfit import CoalfitError
from helpers import write

START = """\
steps:
  genomes: {run: read, data: x.vcf, popmap: pops.tsv, callable: mask.bed}
  arg: {run: infer sampler, data: $genomes}
  fit: {run: infer halfway, data: $arg, model: constant.yaml}
"""
MODEL = "model: constant.yaml"
RATED = f"{MODEL}, mutation_rate: 1e-8"
DESIGN = "haplotypes: 4, loci: 5"


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("{data: $arg}", "say what"),
        ("{run: infer}", "cannot run"),
        ("{run: infer smc x.vcf}", "keys of their own"),
        ("{run: infer smk, data: $genomes}", 'Did you mean "smc"'),
        ("{run: infer smc}", "name its data"),
        ("{run: infer smc, data: $genomes, bootstrp: 50}", 'Did you mean "bootstrap"'),
        ("{run: infer smc, data: $genomes, bootstrap: many}", "one whole number"),
        ("{run: infer smc, data: $genomes, bootstrap: [40, 50]}", "not a list"),
        ("{run: infer smc, data: $genomes}", "Give --mutation-rate"),
        ("{run: infer smc, data: $genomes, output: elsewhere}", 'no option "output"'),
        ("{run: infer smc, data: $genomes, force: true}", "Give --force to coalfit run"),
        ("{run: infer smc, data: $genomes, states: 8, states: 9}", "given twice"),
        ("{run: infer smc, data: $genomes, haplotypes: A=2,B=2}", "put quotes"),
        ("{run: infer smc, data: $genome}", 'Did you mean "genomes"'),
        ("{run: infer smc, data: genomes}", r"written \$step"),
        ("{run: infer smc, data: 'chr*.vcf'}", "no file matches"),
        ("{run: infer smc, data: $last}", "does not exist yet"),
        ("{run: infer smc, data: $fit}", r"It gives \$fit.history"),
        ("{run: infer smc, data: $fit.history}", "is not data"),
        ("{run: infer smc, data: [$genomes, x.vcf]}", "cannot be joined"),
        ("{run: infer smc, data: $arg/../../x.vcf}", "within the step's folder"),
        ("{run: infer smc, data: $arg, model: $arg}", "belongs under data"),
        ("{run: infer smc, data: $arg, model: $fit.parameters}", "is not a model"),
        ("{run: infer smc, data: $arg, mutation_rate: $fit.parameters.n}", 'Did you mean "N"'),
        ("{run: infer smc, data: $arg, exclude: absent.bed}", "no file absent.bed"),
        ("{run: infer smc, data: $arg, first_round: {states: 8}}", "within a loop"),
        ("{run: infer abc, data: $genomes}", "needs a model"),
        ("{run: infer abc, data: $genomes, model: $fit.best_model}", "no mutation rate"),
        ("{run: infer abc, data: $genomes, model: absent.yaml}", "no such file"),
        (f"{{run: infer abc, data: $genomes, {RATED}, stat: fds}}", 'Did you mean "fdss"'),
        (f"{{run: infer abc, data: $genomes, {RATED}, set: {{M: 5}}}}", "no model has a parameter"),
        (f"{{run: infer sfs, data: $genomes, {RATED}, popmap: b.tsv}}", '"B" has no deme'),
        (f"{{run: infer mssmc, data: $genomes, {MODEL}}}", "fits genealogies"),
        ("{run: stat waiting-distances, data: $genomes}", "cannot be made from variants"),
        ("{run: stat sfs, data: $genomes, output: ../x.json}", "plain name"),
        ("{run: stat sfs, data: $genomes, output: x.pdf}", "End its name"),
        (f"{{run: simulate, {DESIGN}}}", "name its model"),
        (f"{{run: simulate, {RATED}, haplotypes: 4}}", "how many loci"),
        (f"{{run: simulate, {RATED}, {DESIGN}, simulator: coalescent}}", "--simulator msprime"),
        (f"{{run: table, {MODEL}, {DESIGN}}}", "no mutation rate"),
        ("{steps: {a: {run: infer sampler, data: $genomes}}}", "rounds: 4"),
        ("{rounds: 9999, steps: {a: {run: read}}}", "1 to 100"),
        ("{rounds: 2, steps: {a: {run: infer sampler, data: $a}}}", "first_round"),
        ("{rounds: 2, steps: {FIT: {run: read}}}", "another step is named"),
        (f"{{run: simulate, {RATED}, set: N=$fit.parameters.N}}", "must stand alone"),
        ("[a, b]", "lines of name: value"),
    ],
)
def test_a_faulty_last_step_stops_the_first(project, step, message):
    write(project.folder / "b.tsv", "s1 B\ns2 B\n")
    with pytest.raises(CoalfitError, match=rf"analysis\.yaml line 5\b.*{message}"):
        project.run(f"{START}  last: {step}\n")
    assert not (project.folder / "analysis-results").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a pipeline"),
        ("steps:\n", "line 1: there are no steps"),
        ("steps:\n\tx: 1", "line 2: not valid YAML"),
        ("steps:\n  x:\t1", "line 2: .* Replace the tab"),
        (START + "---\n", "line 5: .* Remove the ---"),
        ("steps:\n  x:\n    run: read\n\xa0\xa0\xa0\xa0data: a\n    region: b", "no-break spaces"),
        ('output: "results\\01"\n' + START, "line 1: an escape .* single quotes"),
        ("sede: 1\n" + START, 'line 1: unknown section "sede". Did you mean "seed"'),
        ("seed: [1]\n" + START, "line 1: seed"),
        ("defaults: {mutation_rat: 1}\n" + START, 'line 1: no step has .* "mutation_rate"'),
        ("defaults: {popmap: pops.tsv}\n" + START, "line 1: .* run: read"),
        ("defaults:\n  aim: high\n" + START, 'line 2, step "fit": --aim high'),
        (START + "  ../up: {run: read}", "line 5: .* cannot name"),
        (START.replace("mask.bed", "no.bed"), 'line 2, step "genomes": there is no file no.bed'),
        ("steps: &a {b: *a}", "expands to more"),
        ("steps: !!python/object/apply:os.getcwd []", "lines of name: value"),
    ],
)
def test_a_faulty_file_is_refused(project, text, message):
    with pytest.raises(CoalfitError, match=message):
        project.run(text)


@pytest.mark.usefixtures("no_figures")
def test_a_file_as_users_write_it_means_the_same(project):
    assert project.fresh(START) == ["arg", "fit"]
    spelt = START.replace("run: infer", "Run: coalfit  infer").replace("popmap", "--popmap")
    spelt = spelt.replace("data: x.vcf", "data: ['*.vcf']").replace("{Run", "{locus-gap: 1e4, Run")
    assert project.fresh("\ufeff# A comment\r\n" + spelt.replace("\n", "\r\n\r\n")) == []


def test_a_joint_fit_offers_its_best_model(project):
    steps = f"  j: {{run: infer joint, data: $genomes, {RATED}}}\n"
    steps += "  then: {run: infer sfs, data: $genomes, model: $j.best_model}\n"
    assert project.run(START + steps, check=True).details["would_run"]["then"] == "yes"
