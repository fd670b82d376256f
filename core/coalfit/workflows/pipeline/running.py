"""Checks a pipeline, and runs those of its steps that are not up to date."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

import attrs

from coalfit.errors import CoalfitError, listing
from coalfit.flags import Execution
from coalfit.options import settings_of
from coalfit.report import Grid, Result
from coalfit.run import Run
from coalfit.run.jobs import claimed_folder, obstacle, read_job, refuse_edited
from coalfit.run.versions import versions
from coalfit.workflows.pipeline.arguments import Call, make_call, with_selection
from coalfit.workflows.pipeline.checking import Checker
from coalfit.workflows.pipeline.execution import execute
from coalfit.workflows.pipeline.ledger import Ledger, key_of
from coalfit.workflows.pipeline.sampled import Sampled
from coalfit.workflows.pipeline.steps import Pipeline, Step

_REPORT_FILES = ("result.json", "report.html", "estimates.tsv", "histories.tsv")


@attrs.frozen(eq=False)
class Runner:
    """It works in the folder of the pipeline's file."""

    pipeline: Pipeline
    steps: list[Step]
    """Those that make something, each with the files and selection of its `read` step."""
    ledger: Ledger
    context: Run
    sampled: dict[str, Sampled]

    @classmethod
    def prepare(cls, pipeline: Pipeline, execution: Execution) -> Runner:
        """Refuse all that can be known to fail, and change nothing."""
        written, steps = {step.name: step for step in pipeline.steps}, {}
        for step in pipeline.steps:
            with step.blamed("data"):
                steps[step.name] = with_selection(step, written)
        checker = Checker(steps)
        for step in steps.values():
            checker.check(step)

        folder = Path(pipeline.output)
        # Files of one name in two projects differ, and a project that is moved whole does not.
        owner = os.path.relpath(Path(pipeline.source).name, folder.resolve().parent)
        ledger = Ledger.open(folder, owner, execution.force)
        working = [step for step in steps.values() if step.command != "read"]
        _refuse_obstacles(ledger, working, execution.force)
        seeds = (execution.seed, pipeline.seed, ledger.seed)
        seed = next((own for own in seeds if own is not None), None)
        context = Run.from_options(settings_of(execution) | {"seed": seed, "force": True})
        ledger.seed = context.seed
        return cls(pipeline, working, ledger, context, checker.sampled)

    def preview(self) -> Result:
        """Say which steps would run."""
        current: dict[str, Call] = {}
        states = {}
        for step in self.steps:
            if stale := [name for name in step.needs if name not in current]:
                known = step.name in self.ledger.entries
                states[step.name] = f"if {listing(stale)} changes" if known else "yes"
                continue
            call, key = self._call(step, current)
            states[step.name] = "no" if self.ledger.holds(step.name, key) else "yes"
            if states[step.name] == "no":
                current[step.name] = call
        rows = [[step.name, step.title, states[step.name]] for step in self.steps]
        return Result(
            method="run",
            headline=f"{self.pipeline.source} passes its checks.",
            details={"would_run": states},
            overview=[Grid(["Step", "Command", "Would run"], rows)],
        )

    def run(self) -> Result:
        finished: dict[str, Call] = {}
        fresh = []
        for number, step in enumerate(self.steps, start=1):
            call, key = self._call(step, finished)
            heading = f"Step {number} of {len(self.steps)}, {step.name}: {step.title}"
            if self.ledger.holds(step.name, key):
                self.context.note(f"{heading} is up to date.")
            else:
                self.context.note(heading)
                self.ledger.start(step.name)
                began = time.monotonic()
                with step.blamed():
                    execute(call, key, self._flags(call))
                self.ledger.finish(step.name, key, time.monotonic() - began)
                fresh.append(step.name)
            finished[step.name] = call
        self.ledger.save()
        return self._report(list(finished.values()), fresh)

    def _call(self, step: Step, earlier: dict[str, Call]) -> tuple[Call, str]:
        call = make_call(step, self.ledger.folder / step.name, earlier)
        with step.blamed():
            return call, key_of(call, self._flags(call)["seed"])

    def _flags(self, call: Call) -> dict[str, Any]:
        """A step's seed depends on its name alone, so adding a step changes no other."""
        given, own = self.context.execution, Execution(seed=call.options.get("seed")).seed
        derived = int(self.context.seed_for("step", call.step.name).generate_state(1)[0])
        flags = {"jobs": given.jobs, "scheduler": given.scheduler, "quiet": given.quiet}
        flags = {name: value for name, value in flags.items() if value}
        return flags | {"seed": derived if own is None else own}

    def _report(self, calls: list[Call], fresh: list[str]) -> Result:
        from coalfit.report.writing import result_files
        from coalfit.workflows.pipeline.findings import gather
        from coalfit.workflows.pipeline.presentation import present

        seconds = {name: entry.seconds for name, entry in self.ledger.entries.items()}
        result = present(self.pipeline, gather(calls, self.sampled), seconds, fresh)
        result.provenance = {
            "versions": versions(),
            "seed": self.context.seed,
            "pipeline": self.pipeline.text,
        }
        folder = self.ledger.folder
        with claimed_folder(str(folder), {"pipeline": self.ledger.pipeline}, self.context) as save:
            save(result_files(result))
        shown = os.path.normpath(Path(self.pipeline.source).parent / folder / "report.html")
        self.context.note(f"The report is {shown}")
        return result


def _refuse_obstacles(ledger: Ledger, steps: list[Step], force: bool) -> None:
    folder = ledger.folder
    names = [*_REPORT_FILES, "figures/any", *(f"{step.name}/any" for step in steps)]
    for path in (obstacle(folder, names), *(_in_step(folder / step.name) for step in steps)):
        if path:
            raise CoalfitError(f"coalfit would replace {path}. Choose another folder with -o.")
    if force:
        return
    if "pipeline" not in (read_job(folder) or ["pipeline"]):
        raise CoalfitError(
            f"{folder} holds the output of a different command. Choose another folder with -o, or "
            "pass --force to replace it."
        )
    refuse_edited(folder)
    for step in steps:
        with step.blamed():
            ledger.refuse_others_work(step.name)


def _in_step(folder: Path) -> Path | None:
    return obstacle(folder, ["result.json", "report.html", "model.yaml"])
