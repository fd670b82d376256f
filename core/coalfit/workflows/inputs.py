"""Turns what the user names into data and models, through the registry."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import LEVELS, Data, Genealogies, Summary, Variants
from coalfit.errors import CoalfitError
from coalfit.flags import Rates, Selection
from coalfit.options import refuse_unknown, take
from coalfit.protocols import Format, Writer
from coalfit.registry import installed

if TYPE_CHECKING:
    from coalfit.model import Model

Source = str | os.PathLike[str]


def format_of(source: str) -> Format | None:
    """The format that claims a source."""
    formats = (cls() for cls in installed().plugins["format"].values())
    return next((candidate for candidate in formats if candidate.claims(source)), None)


def writer_of(path: Path, levels: tuple[type, ...], choices: str) -> Writer:
    """The format that writes one of these levels to this path."""
    writer = format_of(str(path))
    if not isinstance(writer, Writer) or writer.writes not in levels:
        raise CoalfitError(f"Cannot write {path} here. End its name with {choices}.")
    return writer


def sources_of(data: Source | Sequence[Source] | Data) -> list[str]:
    """The files that `data` names, if any."""
    if isinstance(data, LEVELS):
        return []
    return [os.fspath(s) for s in ([data] if isinstance(data, str | os.PathLike) else data)]


def load_data(data: Source | Sequence[Source], **options: Any) -> Data:
    """Open one or more files as a data set, with the flags that select from it."""
    refuse_unknown(options, "load_data", Selection)
    return open_data(data, take(Selection, options))


def open_data(data: Source | Sequence[Source] | Data, selection: Selection) -> Data:
    """Open files, or apply a selection to data that are already open."""
    if isinstance(data, LEVELS):
        return data if selection == Selection() else _reselect(data, selection)
    sources = sources_of(data)
    if not sources:
        raise CoalfitError("Name the data, such as a VCF.")
    if len(sources) == 1 and sources[0].lower().endswith(".json"):
        _require_file(sources[0])
        return _reselect(Summary.load(sources[0]), selection)
    formats = [format_of(source) for source in sources]
    for source, own in zip(sources, formats, strict=True):
        if own is None:
            _require_file(source)
            raise CoalfitError(
                f"No format reads {source}. Formats go by a file's ending, such as .vcf.gz; "
                "coalfit plugins lists them."
            )
        if own != formats[0]:
            raise CoalfitError(f"{source} and {sources[0]} differ in format. Give one kind.")
    assert formats[0] is not None
    opened = formats[0].read(sources, selection)
    if not isinstance(opened, LEVELS):
        raise CoalfitError(f"{sources[0]} is a model, where data are expected. Use --model.")
    return opened


def _reselect(data: Data, selection: Selection) -> Data:
    if isinstance(data, Variants):
        return Variants.select(data.source, selection)
    if isinstance(data, Genealogies):
        return attrs.evolve(data, design=None, selection=selection)
    design = data.design
    agreed: dict[str, Any] = {
        "haplotypes": design.samples,
        "loci": design.loci,
        "locus_length": design.lengths[0] if design.lengths else None,
    }
    agreed = {key: value for key, value in agreed.items() if getattr(selection, key) == value}
    if selection != Selection(**agreed):
        raise CoalfitError(
            f"These data are already reduced to {design}. Leave out the flags that select "
            "samples and positions, or start from the VCF."
        )
    return data


def load_model(model: Source | Model, **rates: Any) -> Model:
    """Open a model file, `stdpopsim:SPECIES/ID` or `FILE.py:NAME`. `NAME=` before it renames it."""
    from coalfit.model import Model

    refuse_unknown(rates, "load_model", Rates)
    if not isinstance(model, Model):
        source = os.fspath(model)
        named = None if Path(source).exists() else re.fullmatch(r"([^=]+)=(.+)", source)
        model = attrs.evolve(_read_model(named[2]), name=named[1]) if named else _read_model(source)
    return model.with_rates(Rates(**rates))


def open_model(model: Source | Model, options: Mapping[str, Any]) -> Model:
    """A model with the rates among a command's options."""
    return load_model(model).with_rates(take(Rates, options))


def open_models(models: Sequence[Source | Model], options: Mapping[str, Any]) -> list[Model]:
    """Several such models, with different names."""
    opened: dict[str, Model] = {}
    for model in (open_model(source, options) for source in models):
        if model.name in opened:
            raise CoalfitError(
                f'{opened[model.name].source} and {model.source} are both named "{model.name}". '
                "Rename one with --model NAME=PATH."
            )
        opened[model.name] = model
    return list(opened.values())


def _read_model(source: str) -> Model:
    from coalfit.model import Model
    from coalfit.model.python_file import read_python_model
    from coalfit.model.yaml_file import read_model_file

    if in_python := re.fullmatch(r"(.+\.py)(?::(.*))?", source):
        _require_file(in_python[1])
        return read_python_model(in_python[1], in_python[2] or "")
    if own := format_of(source):
        model = None if isinstance(own, Writer) else own.read([source], Selection())
        if not isinstance(model, Model):
            raise CoalfitError(f"{source} holds data, where a model is expected.")
        return model
    _require_file(source)
    return read_model_file(source)


def _require_file(path: str) -> None:
    if not Path(path).is_file():
        raise CoalfitError(f"Cannot read {path}: there is no such file. Check the path.")
