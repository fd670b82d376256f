"""`coalfit infer`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import Data
from coalfit.data.transversions import mutation_share
from coalfit.errors import CoalfitError
from coalfit.flags import SHARED, Output, Selection
from coalfit.options import option_fields, refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run import Run
from coalfit.run.checksums import checksums, source_checksums
from coalfit.run.jobs import claimed_folder, describe, own_files
from coalfit.run.versions import versions
from coalfit.workflows.inputs import Source, open_data, open_models, sources_of

if TYPE_CHECKING:
    from coalfit.model import Model
    from coalfit.protocols import InferenceMethod

OPTIONS = SHARED


def infer(method: str, data: Source | Sequence[Source] | Data, **options: Any) -> Result:
    """Run an inference method, whose own options are keywords too. `model` takes a list."""
    run = Run.from_options(options)
    cls = run.registry.find("method", method.partition(":")[0])
    refuse_unknown(options, f"infer {cls.name}", cls, *OPTIONS)
    own = {key: options[key] for key in option_fields(cls) if key in options}
    plugin = run.registry.create("method", method, own)
    models = open_models(options)
    selection = take(Selection, options)
    opened = open_data(data, selection)
    settings = {"method": plugin.name, "data": sources_of(data)}
    settings |= settings_of(plugin) | settings_of(selection)
    settings |= {} if models else settings_of(run.rates)
    return run_analysis(lambda: _fit(plugin, opened, models, run), settings, models, run, options)


def _fit(method: InferenceMethod, data: Data, models: Sequence[Model], run: Run) -> Result:
    """Run a method on haplotypes that are separate draws, and say which size it reports."""
    from coalfit.model.selfing import selfing_rates
    from coalfit.workflows.individuals import independent_haplotypes
    from coalfit.workflows.transversions import at_share_of_rate

    if (share := mutation_share(data)) < 1:
        models, run = at_share_of_rate(models, run, share)
    result = method.infer(independent_haplotypes(data, method, models, run), models, run)
    if share < 1:
        result.details = {**result.details, "transversion_share": share}
    if result.history is not None:
        whole_rate = result.history.mutation_rate / share
        result.history = attrs.evolve(result.history, mutation_rate=whole_rate)
        selfs = any(selfing_rates(result.history.graph))
        result.details = {**result.details, "sizes": "before selfing" if selfs else "effective"}
        if selfs:
            said = "Sizes are N, before selfing lowers them to N/(1+F)."
            result.headline = f"{result.headline.rstrip('.')}. {said}"
    return result


def run_analysis(
    analyse: Callable[[], Result],
    settings: Mapping[str, Any],
    models: Sequence[Model],
    run: Run,
    options: Mapping[str, Any],
) -> Result:
    """Claim the output folder, analyse, and write the result with its provenance.

    `settings` holds all that decides the result besides the models and the run. Any that name
    files are checksummed, and so are folders under `data`.
    """
    from coalfit.report.writing import STANDARD_FILES, result_files

    output = take(Output, options).output
    sources = list(settings.get("data", ()))
    if output is not None:
        _refuse_replacing([*sources, *(model.source for model in models)], Path(output))
    values = (
        v
        for value in settings.values()
        for v in (value if type(value) in (list, tuple) else [value])
    )
    job = describe(
        options={**settings, "stat": run.statistic_specs, "simulator": run.simulator_spec},
        models={m.name: {"fingerprint": m.fingerprint, "rates": m.rates} for m in models},
        inputs=checksums(v for v in values if isinstance(v, str) and v not in sources)
        | source_checksums(sources),
    )
    with claimed_folder(output, job, run, STANDARD_FILES) as save:
        result = analyse()
        result.warnings = [*result.warnings, *run.warnings]
        result.provenance = {
            "versions": {**versions(), "python": sys.version.split()[0]},
            "seed": run.seed,
            "options": job["options"],
            "models": {m.name: {"source": m.source, **job["models"][m.name]} for m in models},
            "input_checksums": job["inputs"],
        }
        if output is not None:
            save(result_files(result))
            run.note(f"The report is {Path(output, 'report.html')}")
    return result


def _refuse_replacing(inputs: Sequence[str], folder: Path) -> None:
    """Not even --force lets a result take the place of what it was made from."""
    folder = folder.resolve()
    earlier = [path.resolve() for path in own_files(folder).values()]
    taken = {folder, *earlier, *(p for own in earlier for p in own.parents if folder in p.parents)}
    for source in inputs:
        if Path(source).resolve() in taken:
            raise CoalfitError(f"The result would replace {source}. Choose another -o.")
