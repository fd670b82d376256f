"""A survey of genealogies, as the tables and the sections of a report."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from coalfit.data import Genealogies
from coalfit.report import Grid, Plot, Section
from coalfit.run.outputs import file_stem
from coalfit_landscape import plots
from coalfit_landscape.layout import Layout
from coalfit_landscape.local_trees import draw_typical
from coalfit_landscape.measuring import Mapper, Measures, measure
from coalfit_landscape.options import DEFAULT_QUANTITIES, SurveyOptions

_BED, _FIGURES = ("#contig", "start", "end"), ("mean", "low", "high")
_TRACKS = {
    "tmrca": ("TMRCA", "The time of the most recent common ancestor of all the haplotypes."),
    "pairwise-times": ("Pairwise time", "The time at which two haplotypes meet, over all pairs."),
    "branch-length": ("Branch length", "The total length of the local tree's branches."),
    "recombination-rate": ("Recombination rate", "Crossovers per base, from the changes of tree."),
    "ibd": ("Share of pairs IBD", "The share of pairs in a segment identical by descent."),
}


@attrs.frozen
class Survey:
    """`files` and `sections` fit those of a `Result`."""

    files: Mapping[str, Grid | str]
    sections: Sequence[Section]
    overview: Grid
    """The mean of each quantity over all windows."""
    description: str
    warnings: Sequence[str]


def survey(
    genealogies: Genealogies,
    window: int | None = None,
    quantities: Sequence[str] = DEFAULT_QUANTITIES,
    mutation_rate: float | None = None,
    mapper: Mapper = map,
    **options: Any,
) -> Survey:
    """Summarise genealogies along the genome. Other keywords are those of `coalfit landscape`.

    `mutation_rate` serves only to date trees whose times count mutations. `mapper` may spread the
    posterior samples over threads.
    """
    chosen = SurveyOptions(
        window=window, quantity=tuple(quantities), mutation_rate=mutation_rate, **options
    )
    return present(measure(Layout.of(genealogies, chosen, mutation_rate), chosen, mapper))


def present(measures: Measures) -> Survey:
    files: dict[str, Grid | str] = {}
    parts: list[str | Grid | Plot] = [description := _description(measures)]
    means = []
    for quantity in (name for name in _TRACKS if name in measures.tracks):
        files[f"{quantity}.tsv"] = _window_table(measures, quantity)
        parts.append(_track_plot(measures, quantity))
        for name, values in _series(measures, quantity).items():
            mean = np.nansum(values[:, 0] * measures.bases) / sum(measures.bases)
            label = _label(measures, quantity)
            means.append([f"{label}: {name}" if name else label, float(mean)])
    if measures.coalescences:
        files["coalescence-rate.tsv"] = _window_table(measures, "coalescence-rate")
        files["coalescence-rate-overall.tsv"], plot = _overall_rates(measures)
        parts.append(plot)
    if measures.ages:
        files["allele-ages.tsv"], shown = _allele_ages(measures)
        parts.append(shown)
    if measures.segments:
        files["ibd-segments.tsv"] = _segment_table(measures)
    for label, trees in measures.trees.items():
        contig, _, position = label.rpartition(":")
        stem = f"tree-{file_stem(contig)}-{position}"
        files[f"{stem}.nwk"] = "".join(f"{tree.newick}\n" for tree in trees)
        parts.append(_tree_plot(measures, label, stem))
    sections = [Section("Along the genome", parts)]
    overview = Grid(["Quantity", "Mean"], means)
    return Survey(files, sections, overview, description, _warnings(measures))


def _description(measures: Measures) -> str:
    layout = measures.layout
    most = max(len(stretch.region.samples) for stretch in layout.stretches)
    spread = (
        f"Means and {measures.options.level:.0%} intervals are over {most:,} posterior samples."
        if most > 1
        else "There is one genealogy for each position, so its uncertainty is not shown."
    )
    return (
        f"{len(layout.names):,} haplotypes over {sum(measures.bases):,.0f} bases, in windows of "
        f"{layout.window:,}. {spread}"
    )


def _warnings(measures: Measures) -> list[str]:
    kept = sum(np.diff(stretch.kept).sum() for stretch in measures.layout.stretches)
    lost = 1 - sum(measures.bases) / kept
    text = (
        f"At {lost:.0%} of the positions the haplotypes have no common ancestor, as one is missing "
        "or they have not all met. These are left out, which may hide the deepest trees."
    )
    return [text] if lost > 0.01 else []


def _rows(places: Sequence[Sequence[Any]], figures: np.ndarray) -> Iterator[list[Any]]:
    """Six digits of each figure. A row with none is left out."""
    for place, row in zip(places, figures.reshape(len(places), -1).tolist(), strict=True):
        if row[0] == row[0]:
            yield [*place, *(float(f"{value:.6g}") for value in row)]


def _window_table(measures: Measures, quantity: str) -> Grid:
    header: list[str] = [*_BED]
    keys: list[Sequence[Sequence[Any]]] = [measures.windows]
    if quantity in ("pairwise-times", "coalescence-rate"):
        header.append("pair")
        keys.append([[comparison.name] for comparison in measures.layout.comparisons])
    if quantity == "coalescence-rate":
        header += ["from", "to"]
        keys.append(list(itertools.pairwise(measures.epochs.tolist())))
    places = [list(itertools.chain(*key)) for key in itertools.product(*keys)]
    figures = measures.track(quantity).reshape(len(places), -1)
    called = [stretch.called_shares() for stretch in measures.layout.stretches]
    if not (masks := [own for own in called if own is not None]) or len(masks) < len(called):
        return Grid([*header, *_FIGURES], list(_rows(places, figures)))
    shares = np.concatenate(masks).repeat(len(places) // len(measures.windows))
    return Grid([*header, *_FIGURES, "called"], list(_rows(places, np.c_[figures, shares])))


def _series(measures: Measures, quantity: str) -> dict[str, np.ndarray]:
    values = measures.track(quantity)
    if values.ndim == 2:
        return {"": values}
    return {own.name: values[:, k] for k, own in enumerate(measures.layout.comparisons)}


def _label(measures: Measures, quantity: str) -> str:
    units = measures.layout.units
    rate = "per generation" if units == "generations" else f"per unit of {units}"
    units = {"recombination-rate": rate, "ibd": ""}.get(quantity, units)
    return _TRACKS[quantity][0] + f" ({units})" * bool(units)


def _track_plot(measures: Measures, quantity: str) -> Plot:
    hidden = 1 - np.mean(measures.visible or [1])
    remarks = {
        "recombination-rate": f" It allows for the {hidden:.0%} that change nothing.",
        "ibd": f" A segment has one ancestor on {measures.options.min_ibd_length:,} bases or more.",
    }
    draw = functools.partial(
        plots.draw_tracks,
        windows=measures.windows,
        series=_series(measures, quantity),
        label=_label(measures, quantity),
    )
    return Plot(quantity, _TRACKS[quantity][1] + remarks.get(quantity, ""), draw)


def _overall_rates(measures: Measures) -> tuple[Grid, Plot]:
    rates, layout = measures.overall_coalescence_rate(), measures.layout
    names = [comparison.name for comparison in layout.comparisons]
    places = [(n, *epoch) for n in names for epoch in itertools.pairwise(measures.epochs.tolist())]
    series = dict(zip(names, rates, strict=True))
    plot = Plot(
        "coalescence-rate",
        "The rate at which pairs meet, over all positions. In one population it is 1 / 2N.",
        lambda figure: plots.draw_rates(figure, measures.epochs, series, layout.units),
    )
    return Grid(["pair", "from", "to", *_FIGURES], list(_rows(places, rates))), plot


def _allele_ages(measures: Measures) -> tuple[Grid, Plot | str]:
    header = [*_BED, "derived", "carriers", "support", *_FIGURES]
    rows: list[list[Any]] = []
    for stretch, ages in (own for own in measures.ages if len(own[1].position)):
        sites = stretch.on_contigs(np.floor(ages.position)[:, None] + [0, 1])
        facts = zip(sites, ages.allele.tolist(), ages.carriers.astype(int).tolist(), strict=True)
        places = [(*site, allele, carriers) for site, allele, carriers in facts]
        rows += _rows(places, np.column_stack([ages.support, ages.figures]))
    if not rows:
        return Grid(header, rows), "The genealogies carry no mutations, so no allele has an age."
    layout = measures.layout
    carriers, means = np.array([(row[4], row[6]) for row in rows]).T
    drawn = [(row[0], row[1], row[2]) for row in rows], means, carriers / len(layout.names)
    return Grid(header, rows), Plot(
        "allele-ages",
        "The mean age of derived alleles: all of them, or 2,000 at most, evenly chosen.",
        lambda figure: plots.draw_ages(figure, measures.windows, *drawn, layout.units),
    )


def _segment_table(measures: Measures) -> Grid:
    names, rows = measures.layout.names, []
    for spans in (own for own in measures.segments if own.places):
        pairs = (divmod(pair, len(names)) for pair in spans.pair.tolist())
        places = [(*at, names[i], names[j]) for at, (i, j) in zip(spans.places, pairs, strict=True)]
        rows += list(_rows(places, np.column_stack([spans.support, spans.time])))
    return Grid([*_BED, "haplotype_1", "haplotype_2", "support", "time"], rows)


def _tree_plot(measures: Measures, label: str, stem: str) -> Plot:
    trees, layout, level = measures.trees[label], measures.layout, measures.options.level
    caption = f"The tree at {label}." + (len(trees) > 1) * (
        " It is the sample with the best supported clades. Each shows the share of samples that "
        "have it, and the interval of its time among them."
    )
    return Plot(
        stem, caption, lambda figure: draw_typical(figure, trees, layout.names, level, layout.units)
    )
