"""Every built-in plugin conforms, and the suite catches the mistakes that it is there for."""

import functools
import tempfile
from pathlib import Path

import attrs
import numpy as np
import pytest

import coalfit
from coalfit import testing
from coalfit.data import Loci, Summary
from coalfit.registry import MEMBERS, installed
from coalfit.report import Estimate, Result
from coalfit_coalescent import Coalescent
from helpers import CONSTANT, EXAMPLES, write

RATES = {"mutation_rate": 1e-8, "recombination_rate": 1e-8}


@functools.cache
def scratch():
    return tempfile.TemporaryDirectory()


def text_file(name, text):
    return lambda: write(Path(scratch().name, name), text)


def simulated(name):
    def make():
        path = Path(scratch().name, name)
        design = {"haplotypes": 4, "loci": 1, "locus_length": 50_000, "set": {"N": 10_000}}
        coalfit.simulate(CONSTANT, **design, **RATES, seed=1, output=path)
        return path

    return make


def counted(statistic, name):
    def make():
        path = Path(scratch().name, name)
        coalfit.stat(statistic, testing.example_genealogies(), output=path)
        return path

    return make


def genomes():
    return testing.example_genealogies(length=1_500_000)


EXAMPLE = {
    ("format", "abc-ses"): (counted("fdss", "x.tab"), {"haplotypes": 4, "locus_length": 1000}),
    ("format", "alignments"): (
        text_file("x.loci", "a ACRT\nb ACGT\n//      |0|\na TTAC\nb TYAC\n//      |1|\n"),
        {},
    ),
    ("format", "argweaver-smc"): (simulated("x.smc"), {}),
    ("format", "fastsimcoal"): (counted("sfs", "x_DAFpop0.obs"), {}),
    ("format", "fastsimcoal-model"): (
        text_file(
            "x.par",
            "//\n1\n//\n1000\n//\n4\n//\n0\n//\n0\n//\n0\n//\n1 0\n//\n1\n//\nFREQ 1 0 1e-8\n",
        ),
        {},
    ),
    ("format", "multihetsep"): (text_file("x.mhs", "1\t10\t8\tAC\n1\t50\t30\tGT\n"), {}),
    ("format", "newick"): (text_file("x.ms", "[10](1:2,2:2);\n[5](1:3,2:3);\n"), {}),
    ("format", "psmcfa"): (text_file("x.psmcfa", ">one\nTTKTN\nTKTTT\n"), {}),
    ("format", "sites"): (simulated("x.sites"), {}),
    ("format", "species-tree"): (EXAMPLES / "species-tree" / "three-species.nwk", {}),
    ("format", "spectrum"): (counted("sfs", "x.fs"), {}),
    ("format", "stdpopsim"): ("stdpopsim:HomSap/Africa_1T12", {}),
    ("format", "trees"): (simulated("x.trees"), {}),
    ("format", "vcf"): (simulated("x.vcf.gz"), {}),
    ("statistic", "transitions"): (genomes, {"locus_length": 20_000, "locus_gap": 0}),
    ("method", "abc"): (
        None,
        {"model": CONSTANT, "simulations": 60, "learner": "forest", "trees": 10, **RATES},
    ),
    ("method", "arg"): (
        lambda: testing.example_genealogies(length=20_000),
        {"sweeps": 8, "samples": 4, **RATES},
    ),
    ("method", "joint"): (genomes, {"states": 8, **RATES}),
    ("method", "mssmc"): (
        None,
        {"model": CONSTANT, "starts": 2, "chains": 2, "max_steps": 20, "grid": 3, **RATES},
    ),
    ("method", "sfs"): (None, {"model": CONSTANT, "starts": 2, "simulator": "coalescent", **RATES}),
    ("method", "smc"): (genomes, {"states": 8, **RATES}),
}
BUILT_IN = [
    check
    for kind in MEMBERS
    for name, cls in installed().plugins[kind].items()
    if installed().origins[kind, name].startswith("coalfit ")
    for example, options in [EXAMPLE.get((kind, name), (None, {}))]
    for check in testing.checks(cls, example, **options)
]


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Each method's own tests draw them."""
    monkeypatch.setattr("coalfit.report.writing.render", lambda draw: b"<svg></svg>")


@pytest.mark.parametrize("check", BUILT_IN, ids=str)
def test_a_built_in_conforms(check):
    check()


def changed_history(change):
    """A simulator that misreads the history."""

    @attrs.frozen(kw_only=True)
    class Mistaken(Coalescent):
        def check(self, model, design):
            if not model.typical.graph.demes[0].epochs[0].selfing_rate:
                super().check(model, design)

        def simulate(self, draws, design, level, seed):
            documents = [draw.graph.asdict() for draw in draws]
            for document in documents:
                change(document)
            graphs = map(type(draws[0].graph).fromdict, documents)
            draws = [
                attrs.evolve(draw, graph=graph) for draw, graph in zip(draws, graphs, strict=True)
            ]
            return super().simulate(draws, design, level, seed)

    return Mistaken


def set_in_epochs(**changes):
    def change(document):
        for epoch in (epoch for deme in document["demes"] for epoch in deme["epochs"]):
            epoch.update({key: new(epoch) for key, new in changes.items()})

    return change


def reverse_migration(document):
    for flow in document["migrations"]:
        flow["source"], flow["dest"] = flow["dest"], flow["source"]


@attrs.frozen(kw_only=True)
class Unseeded(Coalescent):
    def simulate(self, draws, design, level, seed):
        return super().simulate(draws, design, level, np.random.SeedSequence())


@attrs.frozen(kw_only=True)
class Ageless(Coalescent):
    def simulate(self, draws, design, level, seed):
        samples = [attrs.evolve(sample, age=None) for sample in design.samples]
        return super().simulate(draws, attrs.evolve(design, samples=samples), level, seed)


@attrs.frozen(kw_only=True)
class Unbound:
    name, accepts = "unbound", (Loci,)

    def bind(self, source):
        return self

    def compute(self, data):
        values = np.bincount(np.diff(data.offsets))
        return Summary(self.name, values, {"sites": range(len(values))}, {}, data.design)


@attrs.frozen(kw_only=True)
class SharedGenerator:
    name, outputs = "shared", {"parameters": dict, "history": object}

    def infer(self, data, models, run):
        rng = np.random.default_rng(run.seed)
        first, _ = run.map(lambda _: rng.random(), range(2), "Drawing")
        return Result(method=self.name, headline="N.", parameters={"N": Estimate(first, 0, 1)})


@attrs.frozen(kw_only=True)
class Unheard:
    name, outputs = "unheard", {}

    def infer(self, data, models, run):
        list(run.map(lambda _: run.warn("Too few sites."), range(2)))
        return Result(method=self.name, headline="Done.")


@attrs.frozen(kw_only=True)
class Careless:
    name = "careless"

    def claims(self, source):
        return not source.endswith(".vcf")

    def read(self, sources, selection):
        return coalfit.load_model(CONSTANT).fix({"N": int(Path(sources[0]).read_text())})


THEORY = "agrees_with_theory_or_refuses"
HALVED = set_in_epochs(
    start_size=lambda e: e["start_size"] / 2, end_size=lambda e: e["end_size"] / 2
)


@pytest.mark.parametrize(
    ("cls", "rule", "reason"),
    [
        (changed_history(HALVED), THEORY, "in diploids"),
        (changed_history(reverse_migration), THEORY, "forward in time"),
        (changed_history(lambda document: document.update(pulses=[])), THEORY, "a pulse"),
        (changed_history(set_in_epochs(end_size=lambda e: e["start_size"])), THEORY, "growth"),
        (changed_history(set_in_epochs(selfing_rate=lambda e: 0)), THEORY, "selfing"),
        (Ageless, THEORY, "ancient"),
        (Unseeded, "follows_its_seed", "One seed"),
        (Unbound, "measures_simulations_alike", "shape depends on the data"),
        (Unbound, "is_described", "docstring"),
        (Unbound, "is_registered", "not installed"),
        (SharedGenerator, "gives_one_answer_on_any_workers", "two results"),
        (SharedGenerator, "gives_its_outputs", "declares history"),
        (SharedGenerator, "refuses_unsuitable_data", "gave an answer"),
        (Unheard, "gives_one_answer_on_any_workers", "worker will lose it: Too few sites"),
        (Careless, "claims_only_its_own", "claims model.yaml"),
        (Careless, "refuses_damaged_files", "FileNotFoundError"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_caught(cls, rule, reason, monkeypatch):
    monkeypatch.setitem(installed().plugins["method"], "shared", SharedGenerator)
    monkeypatch.setitem(installed().plugins["method"], "unheard", Unheard)
    example = text_file("x.size", "5000") if cls is Careless else None
    (check,) = (own for own in testing.checks(cls, example) if str(own).endswith(rule))
    with pytest.raises(AssertionError, match=reason):
        check()
