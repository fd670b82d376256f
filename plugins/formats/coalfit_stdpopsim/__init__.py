"""Models from the stdpopsim catalog (Adrion et al. 2020), as `stdpopsim:SPECIES/MODEL`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import attrs

from coalfit.hookspecs import hookimpl

if TYPE_CHECKING:
    from coalfit.flags import Selection
    from coalfit.model import Model

PREFIX = "stdpopsim:"


@attrs.frozen(kw_only=True)
class Stdpopsim:
    """Catalog models, with their rates, generation time and sampling times."""

    name: ClassVar[str] = "stdpopsim"

    def claims(self, source: str) -> bool:
        return source.lower().startswith(PREFIX)

    def read(self, sources: Sequence[str], selection: Selection) -> Model:
        from coalfit_stdpopsim.catalog import catalog_model

        species, _, model = sources[0][len(PREFIX) :].partition("/")
        return catalog_model(species, model, sources[0])


@hookimpl
def coalfit_formats() -> list[type]:
    return [Stdpopsim]
