"""`coalfit stat`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from coalfit.data import Data, Summary, Variants
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import Execution, Output, Selection
from coalfit.options import option_fields, refuse_unknown, settings_of, take
from coalfit.protocols import SummaryStatistic
from coalfit.run import Run
from coalfit.run.outputs import staged
from coalfit.workflows.inputs import Source, open_data, writer_of

OPTIONS = (Selection, Output, Execution)


def stat(name: str, data: Source | Sequence[Source] | Data, **options: Any) -> Summary:
    """Compute a statistic, whose own options are keywords too. A stored summary is converted."""
    return measure(name, data, options, Run.from_options(options))


def measure(
    name: str, data: Source | Sequence[Source] | Data, options: Mapping[str, Any], run: Run
) -> Summary:
    output = take(Output, options).output
    cls = run.registry.find("statistic", name.partition(":")[0])
    refuse_unknown(options, f"stat {cls.name}", cls, *OPTIONS)
    own = {key: options[key] for key in option_fields(cls) if key in options}
    statistic = run.registry.create("statistic", name, own)
    write = writer_for(output)
    if take(Selection, options).transversions_only and write is not Summary.save:
        raise CoalfitError(
            f"{output} could not record that transitions were left out, so a fit to it would take "
            "the wrong mutation rate. End its name with .json."
        )

    opened = open_data(data, take(Selection, options))
    if isinstance(opened, Summary) and Summary not in statistic.accepts:
        require_made_by(opened, statistic)
        summary = opened
    else:
        if isinstance(opened, Variants):
            from coalfit.workflows.individuals import independent_haplotypes

            opened = independent_haplotypes(opened, statistic, (), run)
        opened = convert(opened, statistic.accepts)
        summary = statistic.bind(opened).compute(opened)
    run.note_tally(summary.tally)
    if summary.design.gaps.visible < 0.99:
        run.warn(
            f"Missing calls hide {1 - summary.design.gaps.visible:.0%} of the sites, so the counts "
            "are that much too low. The .json file records this and inference allows for it. "
            "Fewer --haplotypes may give complete counts."
        )
    if output is None:
        run.note("No output file was given (-o), so nothing is saved.")
    else:
        with staged(Path(output), replace=run.execution.force) as temporary:
            write(summary, temporary)
    return summary


def writer_for(output: str | None) -> Callable[[Summary, Path], None]:
    if output is None or output.lower().endswith(".json"):
        return Summary.save
    endings = ".json, .tab for an FDSS, or .fs or .obs for a spectrum"
    return writer_of(Path(output), (Summary,), endings).write


def require_made_by(summary: Summary, statistic: SummaryStatistic) -> None:
    """Refuse a stored summary of another statistic, or one with other settings."""
    chosen = {
        key: value
        for key, value in settings_of(statistic).items()
        if value != option_fields(type(statistic))[key].default
    }
    if summary.statistic != statistic.name or not chosen.items() <= summary.settings.items():
        raise CoalfitError(
            f"The data are already a summary ({summary}), so no other can be computed. Ask for "
            "that one, or start from the VCF."
        )
