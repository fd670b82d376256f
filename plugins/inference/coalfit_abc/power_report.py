"""The tables and plots of a power study."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from coalfit.data import Design
from coalfit.model import Model
from coalfit.report import Grid, Plot, Result, Section
from coalfit.report.figures import COLOURS, panels, plain_log_ticks
from coalfit.report.sections import models_section
from coalfit_abc.options import PowerOptions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BINS = 6
DESIGN_COLUMNS = ["haplotypes", "loci", "locus_length", "stat"]
_MARKERS = "os^Dv<>p"

Binned = Mapping[tuple[str, str], np.ndarray]
"""For each expression and model, its value in each held-out data set."""


@attrs.frozen
class Trial:
    """How one design did on the held-out data sets."""

    design: Design
    stat: str
    chosen: np.ndarray
    """[true model, data set]"""
    probabilities: np.ndarray
    """[true model, data set, model]"""
    prior_error_rate: float

    @property
    def cells(self) -> list[Any]:
        """Its `DESIGN_COLUMNS`. Loci of unequal length give their mean."""
        length = round(float(self.design.length_array.mean()))
        return [str(self.design.samples), self.design.loci, length, self.stat]

    def shares(self, model: int, data_sets: Any = slice(None)) -> list[float]:
        """How often a model's data sets were assigned to each model."""
        chosen = self.chosen[model, data_sets]
        return (np.bincount(chosen, minlength=len(self.chosen)) / len(chosen)).tolist()


def present_power(
    models: Sequence[Model], trials: Sequence[Trial], binned: Binned, settings: PowerOptions
) -> Result:
    names = [model.name for model in models]
    chosen_columns = [f"chosen_{name}" for name in names]
    header = [*DESIGN_COLUMNS, "model", "true_positive_rate", "standard_error"]
    header += ["mean_posterior_probability", "mean_probability_when_chosen", "prior_error_rate"]
    rows = [_power_row(trial, index, name) for trial in trials for index, name in enumerate(names)]
    files = {"power.tsv": Grid(header + chosen_columns, rows)}
    rates = [[*t.cells, *(t.shares(m)[m] for m in range(len(names)))] for t in trials]

    confusions = [[*row[:5], *row[-len(names) :]] for row in rows]
    sections = [
        Section(
            "Power",
            [
                Plot(
                    f"power-{number + 1}",
                    f"True-positive rates with {stat}. The dotted line is a blind guess.",
                    functools.partial(_draw_power, names, [t for t in trials if t.stat == stat]),
                )
                for number, stat in enumerate(dict.fromkeys(trial.stat for trial in trials))
            ],
        ),
        models_section(models),
        Section(
            "Confusion matrices",
            [
                "Each row shows how the data sets of one true model were assigned.",
                Grid([*DESIGN_COLUMNS, "true model", *names], confusions),
            ],
        ),
    ]
    if binned:
        header = [
            *DESIGN_COLUMNS,
            "model",
            "parameter",
            "low",
            "high",
            "data_sets",
            "true_positive_rate",
        ]
        files["binned.tsv"] = Grid(
            header + chosen_columns, list(_binned_rows(names, trials, binned))
        )
        caption = (
            "True-positive rates in bins that hold equally many data sets. Marks are as above."
        )
        plot = Plot("binned", caption, functools.partial(_draw_binned, names, trials, binned))
        sections.insert(1, Section("Power by parameter", [plot]))
    return Result(
        method="power",
        headline=f"True-positive rates on {settings.held_out:,} held-out data sets of each model",
        details={"power": [dict(zip(files["power.tsv"].header, row, strict=True)) for row in rows]},
        overview=[Grid([*DESIGN_COLUMNS, *names], rates)],
        sections=sections,
        files=files,
    )


def _power_row(trial: Trial, model: int, name: str) -> list[Any]:
    shares, right = trial.shares(model), trial.chosen[model] == model
    probabilities = trial.probabilities[model, :, model]
    return [
        *trial.cells,
        name,
        shares[model],
        float(np.sqrt(shares[model] * (1 - shares[model]) / len(right))),
        float(probabilities.mean()),
        float(probabilities[right].mean()) if right.any() else None,
        trial.prior_error_rate,
        *shares,
    ]


def _bins(values: np.ndarray) -> list[np.ndarray]:
    """The data sets in each bin. A parameter with few values gets a bin for each."""
    edges = np.unique(values)
    if len(edges) > 2 * BINS:
        edges = np.unique(np.quantile(values, np.arange(BINS) / BINS, method="inverted_cdf"))
    return [np.flatnonzero(np.digitize(values, edges) == i + 1) for i in range(len(edges))]


def _binned_rows(names: list[str], trials: Sequence[Trial], binned: Binned) -> Iterator[list[Any]]:
    for trial, ((text, name), values) in itertools.product(trials, binned.items()):
        for members in _bins(values):
            shares = trial.shares(names.index(name), members)
            extent = [float(values[members].min()), float(values[members].max()), len(members)]
            yield [*trial.cells, name, text, *extent, shares[names.index(name)], *shares]


def _style(trial: Trial, trials: Sequence[Trial]) -> dict[str, Any]:
    """As in the paper, colour shows the number of loci and the mark shows the sample."""
    samples, loci = (list(dict.fromkeys(t.cells[column] for t in trials)) for column in (0, 1))
    return {
        "color": COLOURS[loci.index(trial.cells[1]) % len(COLOURS)],
        "marker": _MARKERS[samples.index(trial.cells[0]) % len(_MARKERS)],
        "markersize": 5,
        "linewidth": 1,
    }


def _finish(axes: Axes, title: str, label: str, models: int) -> None:
    axes.axhline(1 / models, color="grey", linestyle=":", linewidth=1)
    axes.set(title=title, xlabel=label, ylabel="true-positive rate", ylim=(0, 1.03))


def _draw_power(names: list[str], trials: Sequence[Trial], figure: Figure) -> None:
    lines: dict[str, list[Trial]] = {}
    for trial in sorted(trials, key=lambda trial: trial.cells[2]):
        lines.setdefault(f"{trial.cells[1]:,} loci, {trial.cells[0]}", []).append(trial)
    for model, axes in enumerate(panels(figure, len(names), height=3.2)):
        for label, line in lines.items():
            points = [(trial.cells[2], trial.shares(model)[model]) for trial in line]
            axes.plot(*zip(*points, strict=True), label=label, **_style(line[0], trials))
        axes.set_xscale("log")
        axes.set_xticks(sorted({trial.cells[2] for trial in trials}))
        plain_log_ticks(axes.xaxis)
        _finish(axes, names[model], "locus length", len(names))
    columns = 4 if max(map(len, lines)) < 30 else 1
    figure.set_figheight(figure.get_figheight() + 0.2 * len(lines) / columns)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def _draw_binned(names: list[str], trials: Sequence[Trial], binned: Binned, figure: Figure) -> None:
    grid = panels(figure, len(binned), height=3.0)
    for axes, ((text, name), values) in zip(grid, binned.items(), strict=True):
        model, bins = names.index(name), _bins(values)
        for trial in trials:
            rates = [trial.shares(model, members)[model] for members in bins]
            axes.plot(
                [np.median(values[members]) for members in bins], rates, **_style(trial, trials)
            )
        _finish(axes, name, text, len(names))
