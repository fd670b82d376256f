"""The survey as tables, for the terminal, the report and `result.json`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from coalfit.data.missing_calls import Columns
from coalfit.data.sample_sizes import best_sizes, preview, sites_kept
from coalfit.report import Grid, Result, Section
from coalfit.workflows.inspection.survey import Survey
from coalfit.workflows.inspection.suspicions import suspicions, verdict

_MOST_SAMPLES_SHOWN, _MOST_POPULATIONS_PAIRED = 40, 50


def present(found: Survey, methods: Mapping[str, type]) -> Result:
    variants, unit = found.variants, "per base" if found.length else "per variable site"
    samples, populations = _samples(found), _populations(found)
    pairs = _pairs(found, [row["diversity"] for row in populations])
    verdicts = {name: verdict(found, getattr(cls, "reads", None)) for name, cls in methods.items()}
    by_sample = _grid(samples, "Sample", "Population", "Ploidy", "Missing", "F", "Error of F")
    headers = "Population", "Individuals", "Haplotypes", "Missing", f"Diversity {unit}", "F"
    overview = [_grid(populations, *headers, "Error of F")]
    if pairs:
        overview.append(_grid(pairs, "First", "Second", f"Divergence {unit}", "FST"))
    projection = _projection(found)
    if projection and found.missing.any():
        rows = [[name, own.pop("preview")] for name, own in projection.items()]
        overview.append(Grid(["Projection", "Sites with enough calls, by haplotypes"], rows))
    shown = by_sample
    if len(samples) > _MOST_SAMPLES_SHOWN:
        shown = _extremes(by_sample)
    overview += [shown, _tally(found)]
    overview.append(Grid(["Method", "Usable", ""], [[name, *v] for name, v in verdicts.items()]))
    bases = f"{found.length:,} callable bases" if found.length else "an unknown callable length"
    details: dict[str, Any] = {
        "callable_length": found.length,
        "variable_sites": int(found.variable.sum()),
        "unphased_share": found.unphased,
        "populations": {row["population"]: row for row in populations},
        "pairs": pairs,
        "samples": {row["sample"]: row for row in samples},
        "projection": projection,
        "methods": {name: {"usable": v[0], "reason": v[1]} for name, v in verdicts.items()},
        "tally": dict(found.tally),
    }
    return Result(
        method="inspect",
        headline=(
            f"{variants.source.name}: {len(samples):,} samples, {details['variable_sites']:,} "
            f"variable sites, {bases}, {found.missing.mean():.0%} of calls missing, "
            f"{found.unphased:.0%} of heterozygotes unphased."
        ),
        details=details,
        overview=overview,
        sections=[Section("All the samples", [by_sample])] * (shown is not by_sample),
        files={"samples.tsv": Grid(list(samples[0]), by_sample.rows)},
        warnings=list(suspicions(found)),
    )


def _grid(rows: list[dict[str, Any]], *header: str) -> Grid:
    return Grid(header, [list(row.values()) for row in rows])


def _tally(found: Survey) -> Grid:
    return Grid(["Count", "Of"], [[count, what] for what, count in found.tally.items()])


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _samples(found: Survey) -> list[dict[str, Any]]:
    variants, missing = found.variants, iter(found.missing.tolist())
    return [
        {
            "sample": name,
            "population": population,
            "ploidy": variants.source.ploidies[name],
            "missing": next(missing),
            "F": _known(found.inbreeding.individuals[name].estimate),
            "F_error": _known(found.inbreeding.individuals[name].error),
        }
        for population, members in variants.populations.items()
        for name in members
    ]


def _extremes(samples: Grid) -> Grid:
    """The five that lack most calls, and the five at each end of F. -o saves them all."""
    by_missing = sorted(samples.rows, key=lambda row: -row[3])[:5]
    by_f = sorted((row for row in samples.rows if row[4] is not None), key=lambda row: row[4])
    rows = {row[0]: row for row in (*by_missing, *by_f[:5], *by_f[-5:])}
    return Grid(["Extreme samples (-o saves all)", *samples.header[1:]], list(rows.values()))


def _populations(found: Survey) -> list[dict[str, Any]]:
    columns = Columns.of(found.variants)
    return [
        {
            "population": name,
            "individuals": len(members),
            "haplotypes": columns.available[index],
            "missing": float(found.missing[columns.members[index]].mean()),
            "diversity": _known(found.differences(index, index)),
            "F": _known(found.inbreeding.populations[name].estimate),
            "F_error": _known(found.inbreeding.populations[name].error),
        }
        for index, (name, members) in enumerate(found.variants.populations.items())
    ]


def _pairs(found: Survey, diversities: list[float | None]) -> list[dict[str, Any]]:
    """FST is Hudson's: one less the mean diversity within, over the divergence."""
    names, rows = list(found.variants.populations)[:_MOST_POPULATIONS_PAIRED], []
    within = np.array(diversities, dtype=float)
    for first, second in itertools.combinations(range(len(names)), 2):
        divergence = found.differences(first, second)
        fst = 1 - within[[first, second]].mean() / divergence if divergence else np.nan
        pair = {"first": names[first], "second": names[second]}
        rows.append({**pair, "divergence": _known(divergence), "fst": _known(fst)})
    return rows


def _projection(found: Survey) -> dict[str, dict[str, Any]]:
    """The sizes that a joint spectrum would take, and what each population alone would keep."""
    called, columns = found.called[:, found.variable], Columns.of(found.variants)
    if not called.size:
        return {}
    sizes = best_sizes(called, [int(columns.ploidy[own].min()) for own in columns.members], False)
    if wanted := found.variants.selection.haplotypes:
        sizes = [sample.haplotypes for sample in wanted]
    return {
        name: {"haplotypes": size, "sites_by_haplotypes": sites_kept(own).tolist()}
        | ({"preview": preview(own, size)} if found.missing.any() else {})
        for name, own, size in zip(found.variants.populations, called, sizes, strict=True)
    }
