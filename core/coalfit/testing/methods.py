"""A method must give one answer on any workers, and all that it promises to later steps."""

from __future__ import annotations

import functools
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from coalfit.data import LEVELS, Design, Summary
from coalfit.errors import CoalfitError
from coalfit.flags import Sample, Selection
from coalfit.options import take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.testing.examples import example_genealogies
from coalfit.testing.subject import Subject, require, shipped
from coalfit.workflows.individuals import independent_haplotypes
from coalfit.workflows.infer import infer
from coalfit.workflows.inputs import load_data, open_data, open_models
from coalfit.workflows.pipeline.arguments import output_path


class _AsOnACluster(Run):
    """Tasks that a cluster would get are copied as it would copy them, and run last to first."""

    def map(
        self,
        function: Callable,
        tasks: Sequence,
        label: str | None = None,
        threads: bool = False,
        ship: bool = False,
    ) -> Iterator:
        if threads and not (label or ship):
            return map(function, tasks)
        copy = shipped(function)
        return reversed([shipped(copy(shipped(task))) for task in reversed(tasks)])


def _flags(subject: Subject) -> dict[str, Any]:
    return {"seed": 1, "jobs": 1, "quiet": True, **subject.options}


def _data(subject: Subject) -> Any:
    return subject.example or example_genealogies()


@functools.cache
def _written(subject: Subject) -> tuple[Result, tempfile.TemporaryDirectory]:
    folder = tempfile.TemporaryDirectory()
    return infer(subject.name, _data(subject), **_flags(subject), output=folder.name), folder


def _answer(result: Result, keys: Iterable[str]) -> str:
    """With these of its details, since the framework adds others."""
    history = result.history and result.history.graph.asdict()
    details = [result.details.get(key) for key in keys]
    parts = result.best_model, result.models, result.parameters, details, history
    return json.dumps(parts, default=repr)


def writes_a_whole_result(subject: Subject) -> None:
    result, _ = _written(subject)
    require(result.method == subject.name, "A result must bear its method's name.")
    require(result.headline, "A result needs a headline.")
    for name, own in result.parameters.items():
        require(own.low <= own.estimate <= own.high, f"{name} lies outside its own interval.")
    names = [model.name for model in open_models(subject.options)]
    require(result.best_model in (None, *names), "best_model must name one of its models.")
    for name in result.files:
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        require(inside, f"The file {name} lies outside the result's folder.")


def gives_its_outputs(subject: Subject) -> None:
    result, temporary = _written(subject)
    folder = Path(temporary.name)
    for name, kind in subject.cls.outputs.items():
        if name == "best_model":
            require(result.best_model or not subject.options.get("model"), "It chose no model.")
        elif name in ("history", "parameters"):
            require(getattr(result, name), f"It declares {name}, but its result has none.")
        elif kind in LEVELS:
            data = load_data(output_path(folder, name))
            require(isinstance(data, kind), f"Its {name} do not open as {kind.__name__}.")
        elif kind is Path:
            require(output_path(folder, name) != folder, f"None of its files is named {name}.")
        else:
            require(name in result.details, f"It declares {name}, which its details lack.")


def gives_one_answer_on_any_workers(subject: Subject) -> None:
    flags = _flags(subject)
    data, models = open_data(_data(subject), take(Selection, flags)), open_models(flags)
    with tempfile.TemporaryDirectory() as folder:
        run = _AsOnACluster.from_options(flags)
        run.directory = Path(folder)
        data = independent_haplotypes(data, subject.plugin, models, run)
        again = subject.plugin.infer(data, models, run)
    require(
        _answer(again, again.details) == _answer(_written(subject)[0], again.details),
        "One seed gave two results. Take seeds from run.seed_for, put one in each task, and let "
        "tasks return their results and change nothing else.",
    )
    for lost in set(_written(subject)[0].warnings) - {*again.warnings, *run.warnings}:
        raise AssertionError(f"Let the task return this warning, or a worker will lose it: {lost}")


def refuses_unsuitable_data(subject: Subject) -> None:
    design = Design([Sample("A", 4)], ())
    strange = Summary("unheard-of", np.ones(3), {"cell": range(3)}, {}, design)
    try:
        infer(subject.name, strange, **_flags(subject))
    except CoalfitError:
        return
    except Exception as error:
        raise AssertionError(f"Unsuitable data need a CoalfitError, not {error!r}.") from error
    raise AssertionError("It gave an answer from a summary that it cannot know.")


CHECKS = (
    writes_a_whole_result,
    gives_its_outputs,
    gives_one_answer_on_any_workers,
    refuses_unsuitable_data,
)
