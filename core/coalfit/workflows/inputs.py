"""Turns what the user names into data and models, through the registry."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from coalfit.data import LEVELS, Data, Design, Genealogies, Region, Summary, Variants
from coalfit.errors import CoalfitError, listing, suggestion
from coalfit.flags import Assignments, DesignOptions, Models, Rates, Selection
from coalfit.options import refuse_unknown, settings_of, take
from coalfit.protocols import Format, Selects, Writer
from coalfit.registry import installed

if TYPE_CHECKING:
    from coalfit.model import Model

Source = str | os.PathLike[str]


def format_of(source: str) -> Format | None:
    """The format that claims a source."""
    registry = installed()
    for name, cls in list(registry.plugins["format"].items()):
        try:
            if cls().claims(source):
                return cls()
        except CoalfitError:
            raise
        except Exception as error:  # One broken format must not stop others' files being read.
            registry.reject("format", name, f"asked about {source}, it raised {error!r}.")
            print(registry.problems[-1], file=sys.stderr)
    return None


def writer_of(path: Path, levels: tuple[type, ...], choices: str) -> Writer:
    """The format that writes one of these levels to this path."""
    writer = format_of(str(path))
    if not isinstance(writer, Writer) or writer.writes not in levels:
        raise CoalfitError(f"Cannot write {path} here. End its name with {choices}.")
    return writer


def sources_of(data: Source | Sequence[Source] | Data) -> list[str]:
    """The files that `data` names, if any."""
    if isinstance(data := _unwrapped(data), LEVELS):
        return []
    rule = "Data are paths, a tree sequence, or what load_data, simulate or stat returns"
    return [_path_of(source, rule) for source in (data if type(data) in (list, tuple) else [data])]


def _unwrapped(data: Any) -> Any:
    """The data that a simulation holds, or that a bare tree sequence makes."""
    if hasattr(data, "dump_tables"):
        return Genealogies((Region("1", (data,)),))
    return data.data if isinstance(getattr(data, "data", None), LEVELS) else data


def _path_of(source: Any, rule: str) -> str:
    if not isinstance(source, str | os.PathLike):
        raise CoalfitError(f"{rule}, not a {type(source).__name__}.")
    return os.fspath(source)


def load_data(data: Source | Sequence[Source], **options: Any) -> Data:
    """Open one or more files as a data set, with the flags that select from it."""
    refuse_unknown(options, "load_data", Selection)
    return open_data(data, take(Selection, options))


def open_data(data: Source | Sequence[Source] | Data, selection: Selection) -> Data:
    """Open files, or apply a selection to data that are already open."""
    opened = _open_data(data, selection)
    if isinstance(opened, Variants):
        applied = getattr(opened.source, "ts_tv_ratio", None) == opened.selection.transversions_only
    else:
        applied = not (selection.transversions_only or selection.exclude_cpg)
    if not applied:
        raise CoalfitError(
            "--transversions-only and --exclude-cpg act while genotypes are read, the first on a "
            "VCF only. Give the VCF itself, with all the flags that select from it."
        )
    return opened


def _open_data(data: Source | Sequence[Source] | Data, selection: Selection) -> Data:
    if isinstance(data := _unwrapped(data), LEVELS):
        if isinstance(data, Summary):
            return _select_summaries([data], selection, "this summary")
        return data if selection == Selection() else _reselect(data, selection)
    sources = sources_of(data)
    if not sources:
        raise CoalfitError("Name the data, such as a VCF.")
    if len({Path(source).resolve() for source in sources}) < len(sources):
        raise CoalfitError(f"A file is named twice among {listing(sources, 4)}. Give each once.")
    if all(source.lower().endswith(".json") for source in sources):
        for source in sources:
            _require_file(source)
        return _select_summaries(list(map(Summary.load, sources)), selection, listing(sources, 2))
    formats = [format_of(source) for source in sources]
    for source, own in zip(sources, formats, strict=True):
        if own is None:
            _require_file(source)
            raise CoalfitError(
                f"No format reads {source}. Formats go by a file's ending, such as .vcf.gz or "
                ".sfs; coalfit plugins lists them. If it is a model, put --model before each one."
            )
        if own != formats[0]:
            raise CoalfitError(f"{source} and {sources[0]} differ in format. Give one kind.")
    assert formats[0] is not None
    opened = formats[0].read(sources, selection)
    if not isinstance(opened, LEVELS):
        raise CoalfitError(f"{sources[0]} is a model, where data are expected. Use --model.")
    return opened


def _select_summaries(parts: Sequence[Summary], selection: Selection, source: str) -> Data:
    if len(parts) == 1 and selection == Selection():
        return parts[0]
    statistic = installed().create("statistic", parts[0].statistic)
    if isinstance(statistic, Selects) and not parts[0].design.loci:
        return statistic.select(parts, selection, source)
    if len(parts) > 1:
        raise CoalfitError(f"{source}: summaries of loci cannot be added up. Give all their VCFs.")
    return _reselect(parts[0], selection)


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
    import demes

    from coalfit.model import Model

    refuse_unknown(rates, "load_model", Rates)
    if isinstance(model, demes.Graph):
        graph = model
        model = Model(
            name="model", source="the graph", definition=str(graph), build=lambda _: graph
        )
    if not isinstance(model, Model):
        source = _path_of(model, "A model is a path, a demes.Graph or what load_model returns")
        named = None if Path(source).exists() else re.fullmatch(r"([^=]+)=(.+)", source)
        model = attrs.evolve(_read_model(named[2]), name=named[1]) if named else _read_model(source)
    return model.with_rates(Rates(**rates))


def open_model(model: Source | Model, options: Mapping[str, Any]) -> Model:
    """A model with the rates and the `--set` values among a command's options."""
    return load_model(model).with_rates(take(Rates, options)).fix(_assigned(options))


def design_for(model: Model, options: Mapping[str, Any]) -> Design:
    """The design that flags give, completed by any that the model's file states."""
    given = take(DesignOptions, options)
    if isinstance(given.loci, str):
        return Design.from_options(
            attrs.evolve(given, haplotypes=given.haplotypes or model.design.haplotypes)
        )
    stated = {key: value for key, value in settings_of(given).items() if value is not None}
    return Design.from_options(attrs.evolve(model.design, **stated))


def open_models(options: Mapping[str, Any]) -> list[Model]:
    """Those of `--model`, which must differ in name. `--set` fixes those with the parameter."""
    given, assigned = take(Models, options).model, _assigned(options)
    models = [load_model(source) for source in given if not isinstance(source, Mapping)]
    for named in (source for source in given if isinstance(source, Mapping)):
        models += [attrs.evolve(load_model(source), name=name) for name, source in named.items()]
    opened: dict[str, Model] = {}
    for model in (model.with_rates(take(Rates, options)) for model in models):
        if model.name in opened:
            raise CoalfitError(
                f'{opened[model.name].source} and {model.source} are both named "{model.name}". '
                "Rename one with --model NAME=PATH."
            )
        opened[model.name] = model.fix(
            {k: v for k, v in assigned.items() if k in model.prior.names}
        )
    known = [name for model in opened.values() for name in model.prior.names]
    for name in assigned.keys() - set(known):
        raise CoalfitError(f'--set: no model has a parameter "{name}". {suggestion(name, known)}')
    return list(opened.values())


def _assigned(options: Mapping[str, Any]) -> dict[str, Any]:
    assigned: dict[str, Any] = {}
    for values in take(Assignments, options).set:
        for name, value in values.items():
            if assigned.setdefault(name, value) != value:
                raise CoalfitError(f"--set gives {name} two values. Keep one.")
    return assigned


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
        reason = "it is a folder" if Path(path).is_dir() else "there is no such file"
        raise CoalfitError(f"Cannot read {path}: {reason}. Check the path.")
