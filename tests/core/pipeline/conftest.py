"""Two instant methods that stand in for threading and a fit, and a folder to run them in."""

import textwrap
from pathlib import Path
from typing import ClassVar

import attrs
import pytest

import coalfit
from coalfit.data import Genealogies
from coalfit.options import number, option
from coalfit.registry import installed
from coalfit.report import Estimate, Result
from coalfit.testing import example_genealogies
from helpers import CONSTANT, vcf_text, write


@attrs.frozen(kw_only=True)
class Sampler:
    """Writes genealogies whose times are in proportion to its model's size."""

    name = "sampler"
    outputs: ClassVar = {"genealogies": Genealogies, "notes": Path, "selection": dict}

    idle: float = option(0, "Changes no sample.", number(0))

    def infer(self, data, models, run):
        tables = example_genealogies(length=5000).regions[0].samples[0].dump_tables()
        tables.mutations.clear()
        size = models[0].typical.graph.demes[0].epochs[0].start_size if models else 1000
        tables.nodes.time = tables.nodes.time / tables.nodes.time.max() * size
        files = {"samples/chr1.1.trees": tables.tree_sequence().dump, "notes.txt": "text"}
        selection = {"populations": list(getattr(data, "populations", ()))}
        selection["exclude"] = list(data.selection.exclude)
        return Result(
            method=self.name, headline="Sampled.", files=files, details={"selection": selection}
        )


@attrs.frozen(kw_only=True)
class Halfway:
    """Estimates N halfway between the oldest time in its genealogies and its `aim`."""

    name = "halfway"
    outputs: ClassVar = {"history": object, "best_model": str, "parameters": dict}

    aim: float = option(9000, "Where repeated fits lead.", number(0))
    width: float = option(0.1, "Of the interval, as a share.", number(0))
    notes: str | None = option(None, "A file.", metavar="FILE")
    earlier: str | None = option(None, "A folder.", metavar="DIR")

    def infer(self, data, models, run):
        size = (data.regions[0].samples[0].max_time + self.aim) / 2
        return Result(
            method=self.name,
            headline=f"Seed {run.seed}.",
            best_model=models[-1].name,
            models={model.name: {} for model in models},
            parameters={"N": Estimate(size, size * (1 - self.width), size * (1 + self.width))},
            history=models[-1].fix({"N": size}).typical,
        )


@attrs.frozen
class Project:
    folder: Path

    def run(self, text, **flags):
        path = write(self.folder / "analysis.yaml", textwrap.dedent(text).lstrip("\n"))
        return coalfit.run_pipeline(path, quiet=True, **flags)

    def fresh(self, text, **flags):
        """The steps that ran."""
        steps = self.run(text, **flags).details["steps"]
        return [name for name, own in steps.items() if not own["reused"]]


@pytest.fixture
def project(tmp_path, monkeypatch):
    for cls in (Sampler, Halfway):
        monkeypatch.setitem(installed().plugins["method"], cls.name, cls)
        monkeypatch.setitem(installed().origins, ("method", cls.name), "toys 1")
    records = [("1", 100, "0|1 0|0"), ("1", 900, "1|1 0|1")]
    write(tmp_path / "x.vcf", vcf_text(["s1", "s2"], records, {"1": 5000}))
    write(tmp_path / "pops.tsv", "s1\tA\ns2\tA\n")
    write(tmp_path / "mask.bed", "1\t0\t4000\n")
    write(tmp_path / "constant.yaml", Path(CONSTANT).read_text())
    return Project(tmp_path)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing would take most of the time."""
    monkeypatch.setattr("coalfit.report.writing.render", lambda draw: b"<svg></svg>")
