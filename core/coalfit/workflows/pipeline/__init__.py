"""`coalfit run`: the steps of a pipeline file, and one report that compares them."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

import attrs

from coalfit.flags import Execution, Output
from coalfit.options import boolean, option, refuse_unknown, take
from coalfit.report import Result


@attrs.frozen(kw_only=True)
class PipelineOptions:
    """What `coalfit run` adds."""

    check: bool = option(False, "Check the file and say which steps would run; run none.", boolean)


OPTIONS = (PipelineOptions, Output, Execution)


def run_pipeline(file: str | os.PathLike[str], **options: Any) -> Result:
    """Check a pipeline, run the steps that are not up to date, and compare their results.

    The file's folder is the working directory meanwhile, as paths in it start from there.
    """
    from coalfit.workflows.pipeline.reading import read_pipeline
    from coalfit.workflows.pipeline.running import Runner

    refuse_unknown(options, "run_pipeline", *OPTIONS)
    execution, output = take(Execution, options), take(Output, options).output
    pipeline, home = read_pipeline(os.fspath(file)), Path(file).parent.resolve()
    if output is not None:
        pipeline = attrs.evolve(pipeline, output=os.path.relpath(Path(output).resolve(), home))
    if execution.scheduler and execution.scheduler.endswith(".json"):
        execution = attrs.evolve(execution, scheduler=str(Path(execution.scheduler).resolve()))
    with contextlib.chdir(home):
        runner = Runner.prepare(pipeline, execution)
        return runner.preview() if take(PipelineOptions, options).check else runner.run()
