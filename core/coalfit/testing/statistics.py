"""A bound statistic must measure every data set in one way, anywhere."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from coalfit.data import Genealogies, Loci, Summary, Variants
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit.options import option_fields, settings_of, take
from coalfit.protocols import HasFeatures
from coalfit.testing.examples import example_genealogies
from coalfit.testing.subject import Subject, require, shipped
from coalfit.workflows.inputs import open_data


def _at_each_level(subject: Subject, data: Any) -> list[Any]:
    opened = open_data(data, take(Selection, subject.options))
    if isinstance(opened, Summary):
        return [opened]
    levels = [own for own in (Genealogies, Variants, Loci) if own in subject.cls.accepts]
    return [
        convert(opened, (own,))
        for own in levels
        if own is not Genealogies or isinstance(opened, own)
    ]


def _measured(subject: Subject) -> list[tuple[Any, Any, Summary]]:
    """The example at each level that it accepts, with the bound statistic and its summary."""
    examples = _at_each_level(subject, subject.example or example_genealogies())
    require(examples, "It accepts no level that the example has. Give checks an example.")
    bound = [subject.plugin.bind(data) for data in examples]
    return [(data, own, own.compute(data)) for data, own in zip(examples, bound, strict=True)]


def binds_once(subject: Subject) -> None:
    for data, bound, _ in _measured(subject):
        require(type(bound) is subject.cls, "bind must return a statistic of the same class.")
        require(bound.bind(data) == bound, "Binding it again must change nothing.")
        stored = subject.cls(**settings_of(bound))
        require(stored == bound, "What bind chooses must be in its options, which tables store.")


def gives_a_whole_summary(subject: Subject) -> None:
    for _, bound, summary in _measured(subject):
        require(isinstance(summary, Summary), "compute must return a Summary.")
        require(summary.statistic == subject.name, "A summary must bear its statistic's name.")
        shape = tuple(map(len, summary.axes.values()))
        require(
            summary.cells is not None or summary.values.shape == shape,
            f"Its values have the shape {summary.values.shape}, but its axes {shape}.",
        )
        require(np.isfinite(summary.values).all(), "Its values must be finite.")
        require(
            summary.settings.keys() >= option_fields(subject.cls).keys(),
            "A summary's settings must hold each option, as settings_of gives them.",
        )
        with tempfile.TemporaryDirectory() as folder:
            summary.save(Path(folder, "summary.json"))
            stored = Summary.load(Path(folder, "summary.json"))
        require(np.array_equal(stored.values, summary.values), "Its values must survive JSON.")
        if isinstance(bound, HasFeatures) and summary.design.loci:
            features = bound.features(np.array([summary.values] * 2))
            require(features.ndim == 2 and len(features) == 2, "features must give a row each.")
            require(np.isfinite(features).all(), "Its features must be finite.")


def gives_one_answer_anywhere(subject: Subject) -> None:
    for data, bound, summary in _measured(subject):
        again = shipped(bound).compute(data)
        require(
            np.array_equal(again.values, summary.values),
            "A copy of it must give the same values. It may not change the data, or keep state.",
        )


def measures_simulations_alike(subject: Subject) -> None:
    """A table needs one shape from all data sets, however much or little they vary."""
    if Loci not in subject.cls.accepts:
        return
    observed, diverse = (
        convert(open_data(example_genealogies(seed, size, 150_000), Selection()), (Loci,))
        for seed, size in ((1, 10_000), (2, 40_000))
    )
    try:
        bound = subject.plugin.bind(observed)
    except CoalfitError:
        return
    nothing = {name: getattr(observed, name) for name in ("positions", "counts", "differs")}
    nothing = {name: own[..., :0] for name, own in nothing.items() if own is not None}
    invariant = attrs.evolve(observed, offsets=observed.offsets * 0, **nothing)
    first, *others = (bound.compute(own).values for own in (observed, diverse, invariant))
    for values in others:
        require(values.shape == first.shape, "Its shape depends on the data. Fix it in bind.")
        require(np.isfinite(values).all(), "Its values must be finite, even if no site varies.")
    require(any((values != first).any() for values in others), "Its values ignore the data.")


CHECKS = (binds_once, gives_a_whole_summary, gives_one_answer_anywhere, measures_simulations_alike)
