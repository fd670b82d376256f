"""All that can be known to fail before any step has run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import LEVELS, Summary, Variants
from coalfit.data.convert import level_name, reachable
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import Rates, Selection
from coalfit.options import Flag, option_fields, settings_of, take
from coalfit.protocols import Checks, Prospect
from coalfit.registry import installed
from coalfit.run import Run
from coalfit.workflows import simulate, stat, table
from coalfit.workflows.inputs import format_of, open_data
from coalfit.workflows.pipeline.arguments import (
    MODEL_OUTPUTS,
    Call,
    make_call,
    names_files,
    output_name,
)
from coalfit.workflows.pipeline.commands import (
    file_of,
    kind_of,
    known_options,
    option_classes,
    outputs_of,
    plugin_class,
)
from coalfit.workflows.pipeline.sampled import Sampled
from coalfit.workflows.pipeline.steps import Reference, Step, as_list, references_in

if TYPE_CHECKING:
    from coalfit.model import Model

_SHAPES = ("haplotypes", "loci", "locus_length", "simulator", "stat")


class _Silent(Run):
    """The step itself will say all this when it runs."""

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        pass


@attrs.define
class Checker:
    """Takes the steps in order, each with its `read` step's selection."""

    steps: Mapping[str, Step]
    sampled: dict[str, Sampled] = attrs.field(factory=dict)
    """For each step that opens the user's own files."""
    _models: dict[str, Sequence[Model] | None] = attrs.field(factory=dict)
    """Those that each step may be given, or None if an earlier step has yet to make some."""
    _opened: dict[str, tuple[type, Sequence[str] | None, Sampled]] = attrs.field(factory=dict)

    def check(self, step: Step) -> None:
        for key, value in step.options.items():
            with step.blamed(key):
                self._check_form(step, key, value)
                for reference in references_in(value):
                    self._check_reference(key, reference)
        with step.blamed():
            self._require_inputs(step)
        calls, complete = self._calls(step)
        for call in calls:
            with step.blamed():
                self._check_call(call, complete)
        self._models[step.name] = [m for call in calls for m in call.models] if complete else None

    def _check_form(self, step: Step, key: str, value: Any) -> None:
        repeats = key == "data" or known_options(step)[key].metadata[Flag].repeat
        if isinstance(value, list) and not repeats:
            raise CoalfitError(f"{key} takes one value, not a list.")
        for own in as_list(value):
            if own is None or isinstance(own, list) or (key == "data" and isinstance(own, Mapping)):
                raise CoalfitError(f"{key} takes a value, or a plain list of them.")

    def _check_reference(self, key: str, reference: Reference) -> None:
        source = self.steps[reference.step]
        if (name := output_name(reference, source)) is None:
            return
        is_data = name == "data" or outputs_of(source)[name] in LEVELS
        if is_data != (key == "data"):
            wrong = f"is data, and belongs under data, not {key}" if is_data else "is not data"
            raise CoalfitError(f"{reference} {wrong}.")
        if (name in MODEL_OUTPUTS) != (key == "model"):
            raise CoalfitError(
                f"{reference} is a model, and belongs under model, not {key}."
                if name in MODEL_OUTPUTS
                else f"{reference} is not a model. Use a step's .history or .best_model."
            )
        models = self._models[source.name]
        if name == "best_model" and models == []:
            raise CoalfitError(f'{reference}: "{source.name}" has no models to choose from.')
        if reference.parameter and models:
            known = [name for model in models for name in model.prior.names]
            if reference.parameter not in (*known, *known_options(source), *option_fields(Rates)):
                advice = suggestion(reference.parameter, known)
                raise CoalfitError(f"{reference}: its models have no such parameter. {advice}")

    def _require_inputs(self, step: Step) -> None:
        if kind_of(step).takes_data:
            if not step.options.get("data"):
                raise CoalfitError("name its data, as in data: genomes.vcf.gz or data: $step.")
        elif "data" in step.options:
            raise CoalfitError(f"{step.title} takes no data.")
        elif kind_of(step).takes_one_model and not step.options.get("model"):
            raise CoalfitError("name its model, as in model: split.yaml.")
        if kind_of(step).file:
            file_of(step)

    def _calls(self, step: Step) -> tuple[list[Call], bool]:
        """What is known of its arguments, and whether that includes all its models and rates.

        A model that another step will choose gives a call for each candidate.
        """
        known = {key: own for key, own in step.options.items() if not references_in(own)}
        models = as_list(step.options.get("model"))
        given = [own for own in models if not references_in(own)]
        complete = not any(key not in known for key in step.options if key in option_fields(Rates))
        candidates: list[Model] = []
        for reference in references_in(models):
            offered = self._models[reference.step] if reference.output == "best_model" else None
            candidates += offered or []
            complete &= offered is not None
        if len(given) < len(models) and known.pop("set", None):
            complete = False  # It may name the parameters of a model that is yet to come.
        if models:
            known["model"] = given
        own = make_call(attrs.evolve(step, options=known), Path(), {})
        rates = take(Rates, own.options)
        each = [[*own.models, model.with_rates(rates)] for model in candidates] or [[*own.models]]
        return [attrs.evolve(own, models=offered) for offered in each], complete

    def _check_call(self, call: Call, complete: bool) -> None:
        step, options = call.step, call.options
        whole = self.steps[step.name].options
        for cls in option_classes(step):
            for key, value in settings_of(take(cls, options)).items():
                if names_files(option_fields(cls)[key]) or key == "loci":
                    _require_files(step, key, value)
        run = _Silent.from_options({k: v for k, v in options.items() if k != "scheduler"})
        for kind, key in (("statistic", "stat"), ("simulator", "simulator")):
            with step.blamed(key):
                for spec in as_list(options.get(key)):
                    installed().create(kind, spec)
        with step.blamed("model"):
            for model in call.models:
                _ = model.trial
        one_model = kind_of(step).takes_one_model
        if one_model and max(len(call.models), len(as_list(whole["model"]))) > 1:
            raise CoalfitError(f"{step.title} takes one model. Give each a step of its own.")
        if not kind_of(step).takes_data:
            if (
                kind_of(step).file
                and complete
                and not any(references_in(whole.get(key)) for key in _SHAPES)
            ):
                module = simulate if step.command == "simulate" else table
                module.prepare(call.models[0], {**options, "output": file_of(step)}, run)
            return
        level, populations = self._data(call)
        if not step.plugin:
            return
        own = {key: options[key] for key in option_fields(plugin_class(step)) if key in options}
        plugin = installed().create(str(kind_of(step).plugin_kind), step.plugin, own)
        if step.command == "stat":
            stat.writer_for(file_of(step))
            _require_level(level, plugin)
        elif isinstance(plugin, Checks):
            # An option that is still unknown, such as a table, may bring what the models lack.
            pending = any(
                references_in(whole[key]) for key in whole if key not in ("data", "model")
            )
            models = call.models if complete and not pending else None
            plugin.check(Prospect(level, populations, models), run)

    def _data(self, call: Call) -> tuple[type | None, Sequence[str] | None]:
        """The level of its data and their populations, as far as they are known."""
        step, whole = call.step, self.steps[call.step.name].options
        if references := references_in(whole["data"]):
            source = self.steps[references[0].step]
            name = output_name(references[0], source)
            return outputs_of(source)[name] if name else None, None
        with step.blamed("data"):
            for source_name in call.data:
                if not Path(source_name).exists() and not (
                    ":" in source_name and format_of(source_name)
                ):
                    raise _absent(source_name)
        if any(references_in(whole.get(key)) for key in option_fields(Selection)):
            return None, None
        selection = take(Selection, call.options)
        key = repr((call.data, selection))
        if key not in self._opened:
            data = open_data(call.data, selection)
            populations = list(data.populations) if isinstance(data, Variants) else None
            self._opened[key] = type(data), populations, Sampled.of(data, call.data)
        self.sampled[step.name] = self._opened[key][2]
        return self._opened[key][:2]


def _require_level(level: type | None, statistic: Any) -> None:
    if level and level is not Summary and not reachable(level, statistic.accepts):
        raise CoalfitError(
            f"{statistic.name} needs {' or '.join(map(level_name, statistic.accepts))}, which "
            f"cannot be made from {level_name(level)}. Give it another step's data."
        )


def _require_files(step: Step, key: str, value: Any) -> None:
    for path in value if isinstance(value, tuple) else [value]:
        if isinstance(path, str) and not Path(path).exists():
            with step.blamed(key):
                raise _absent(path)


def _absent(path: str) -> CoalfitError:
    return CoalfitError(
        f"there is no file {path}. Paths start from the pipeline's file, and another step's output "
        "is written $step."
    )
