"""A bound statistic must measure every data set in one way, anywhere."""

from __future__ import annotations

import functools
import tempfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from coalfit.data import Loci, Summary
from coalfit.data.convert import convert, reachable
from coalfit.flags import Selection
from coalfit.options import option_fields, settings_of, take
from coalfit.protocols import HasFeatures
from coalfit.testing.examples import example_genealogies
from coalfit.testing.subject import Subject, require, shipped
from coalfit.workflows.inputs import open_data


def _at_each_level(subject: Subject) -> list[Any]:
    data, selection = subject.example or example_genealogies(), take(Selection, subject.options)
    whole = open_data(data, attrs.evolve(selection, loci=None, locus_length=None))
    if isinstance(whole, Summary):
        return [whole]
    levels = reachable(type(whole), subject.cls.accepts)
    return [
        convert(open_data(data, selection) if level is Loci else whole, (level,))
        for level in levels
    ]


@functools.cache
def _measured(subject: Subject) -> list[tuple[Any, Any, Summary]]:
    """The example at each level that it accepts, with the bound statistic and its summary."""
    examples = _at_each_level(subject)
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
    for data, bound, summary in _measured(subject):
        if not isinstance(data, Loci):
            continue
        others = [bound.compute(_with_sites_repeated(data, times)).values for times in (0, 3)]
        for values in others:
            require(
                values.shape == summary.values.shape,
                "Its shape depends on the data. Choose its settings in bind.",
            )
            require(np.isfinite(values).all(), "Its values must be finite, even if no site varies.")
        require(any((own != summary.values).any() for own in others), "It ignores the data.")


def _with_sites_repeated(loci: Loci, times: int) -> Loci:
    return attrs.evolve(
        loci,
        offsets=loci.offsets * times,
        positions=np.repeat(loci.positions, times),
        counts=np.repeat(loci.counts, times, axis=1),
        differs=None if loci.differs is None else np.repeat(loci.differs, times, axis=1),
    )


CHECKS = (binds_once, gives_a_whole_summary, gives_one_answer_anywhere, measures_simulations_alike)
