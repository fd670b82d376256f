"""`coalfit convert`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from coalfit.data import Data, Genealogies, Variants
from coalfit.data import convert as levels
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Execution, Output, Selection
from coalfit.options import refuse_unknown, take
from coalfit.run import Run
from coalfit.run.outputs import require_output, staged
from coalfit.workflows.inputs import Source, open_data, sources_of, writer_of

OPTIONS = (Selection, Output, Execution)
_ENDINGS = ".trees, .smc, .smc.gz, .sites or .sites.gz"


@attrs.frozen
class Conversion:
    """The files that were written."""

    paths: Sequence[Path]

    def __str__(self) -> str:
        return f"Wrote {listing(map(str, self.paths), 3)}."


def convert(data: Source | Sequence[Source] | Data, **options: Any) -> Conversion:
    """Write what is selected of the data in the format that the ending of `output` names.

    Where the format needs several files, they go beside `output`, under names made from it.
    """
    refuse_unknown(options, "convert", *OPTIONS)
    run = Run.from_options(options)
    path = require_output(take(Output, options).output, "arg.smc.gz")
    writer = writer_of(path, (Genealogies, Variants), _ENDINGS)
    # A writer meant for simulations would lose the masks, and call every first allele ancestral.
    if not getattr(writer, "keeps_selection", False):
        raise CoalfitError(f"Cannot write {path} here. End its name with {_ENDINGS}.")
    opened = levels.convert(open_data(data, take(Selection, options)), (writer.writes,))
    # Only fits leave out sex chromosomes and organelles.
    opened = attrs.evolve(opened, selection=attrs.evolve(opened.selection, all_contigs=True))
    sources = {Path(source).resolve() for source in sources_of(data)}
    with staged(path, replace=run.execution.force) as temporary:
        writer.write(opened, temporary)
        written = sorted(path.with_name(file.name) for file in temporary.parent.iterdir())
        if clashes := [file for file in written if file.resolve() in sources]:
            raise CoalfitError(f"The result would replace {clashes[0]}. Choose another -o.")
    return Conversion(written)
