"""Runs one step's command, so that its folder ends with a `result.json` whatever the command."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from coalfit.data.versions import format_tag
from coalfit.errors import CoalfitError
from coalfit.registry import installed
from coalfit.run import Run, checkpoints
from coalfit.run.jobs import claimed_folder, describe, own_files
from coalfit.run.outputs import Content
from coalfit.workflows import simulate, stat, table
from coalfit.workflows.infer import infer
from coalfit.workflows.pipeline.arguments import Call
from coalfit.workflows.pipeline.commands import COMMANDS, file_of, kind_of


def execute(call: Call, key: str, flags: Mapping[str, Any]) -> None:
    """`flags` say how to run. The folder is known to hold nothing that the step may not replace."""
    step, options = call.step, {**call.options, **flags, "force": True}
    if step.command == "infer":
        infer(str(step.plugin), call.data, **options, output=call.folder.resolve())
        return
    if step.command not in COMMANDS:
        _run_added_command(call, options)
        return
    run, name = Run.from_options(options), file_of(step)
    job = describe(command=step.title, key=key)
    with claimed_folder(str(call.folder), job, run, [name, "result.json"]) as save:
        # The command writes among the checkpoints, where a stopped table can resume.
        work = call.folder / checkpoints.FOLDER / key[:16]
        findings, files = _run(call, {**options, "output": work / name}, run)
        files |= {path.name: path.replace for path in sorted(work.iterdir()) if path.is_file()}
        document = {"format": format_tag("result"), "method": step.title, **findings}
        document |= {"warnings": run.warnings, "provenance": {"seed": run.seed}}
        save({**files, "result.json": json.dumps(document, indent=1) + "\n"})


def _run_added_command(call: Call, options: dict[str, Any]) -> None:
    kind = kind_of(call.step)
    argument = (
        [call.data] if kind.takes_data else options.pop("model") if kind.takes_one_model else []
    )
    function = installed().plugins["command"][call.step.command].function
    function(*argument, **options, output=call.folder.resolve())
    if "result.json" not in own_files(call.folder):
        raise CoalfitError(
            f"{call.step.command} writes no result's folder, so it cannot be a step."
        )


def _run(call: Call, options: dict[str, Any], run: Run) -> tuple[dict, dict[str, Content]]:
    """Keys for `result.json`, and files besides those that the command writes."""
    if call.step.command == "stat":
        summary = stat.measure(str(call.step.plugin), call.data, options, run)
        return {"headline": str(summary).partition("\n")[0]}, {}
    (model,) = call.models
    if call.step.command == "table":
        from coalfit.tables.building import build_table

        built = build_table(*table.prepare(model, options, run), run)
        return {"headline": f"{len(built):,} simulations of {model.name}; {built.design}"}, {}
    from coalfit.report.writing import plain_demes

    made = simulate.carry_out(simulate.prepare(model, options, run), run)
    truth = {
        name: dict.fromkeys(("estimate", "low", "high"), value)
        for name, value in made.parameters.items()
    }
    findings = {"headline": f"Simulated {made.design}.", "best_model": model.name}
    return findings | {"parameters": truth}, {"model.yaml": plain_demes(made.history)}
