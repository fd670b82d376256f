"""Assigns individuals to populations, from a population map and `--haplotypes`."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from coalfit.data.text import read_rows
from coalfit.data.variants import VariantSource
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import UNNAMED, Selection

_SAMPLE_HEADING = re.compile(r"(sample|ind(iv(idual)?)?|specimen)s?[ _.-]?(id|name)?|i?id|name|v1")
_POPULATION_HEADING = re.compile(r"(pop(ulation)?|deme|group)s?[ _.-]?(id|name|code)?")
_AGE_HEADING = re.compile(r"(sample[ _.-]?)?age([ _.(-]*(in[ _.-])?gen(eration)?s?\)?)?")
_DATE_HEADING = re.compile(r"(.*[ _.(-])?(age|date)([ _.(-].*)?|(.*[ _.(-])?(y?bp|k?ya)\)?")
_YEARS = re.compile(r"(^|[ _.(-])(years?|yrs?|y?bp|k?ya?|ka)($|[ _.)-])|^age")
_NO_AGE = ("", ".", "-", "na", "n/a", "nan")


def assign_populations(source: VariantSource, selection: Selection) -> dict[str, list[str]]:
    """The members of each selected population, ordered as in `--haplotypes`, else as in the map.

    Members keep the order of the source, so the order of the map's rows never changes a choice.
    """
    wanted = selection.haplotypes or ()
    origin = selection.popmap or source.name
    if selection.popmap:
        population_of = read_popmap(selection.popmap, source, selection.skip_absent_samples)
    elif source.populations:
        population_of = dict(source.populations)
    elif len(wanted) > 1:
        raise CoalfitError(f"--haplotypes {wanted} names several populations, so give --popmap.")
    else:
        population_of = dict.fromkeys(source.ploidies, wanted[0].population if wanted else UNNAMED)
    members: dict[str, list[str]] = {population: [] for population in population_of.values()}
    for name in source.ploidies:
        if name in population_of:
            members[population_of[name]].append(name)
    if not wanted:
        return members

    chosen = {}
    for sample in wanted:
        only = sample.population == UNNAMED and len(members) == 1
        name = next(iter(members)) if only else _match(sample.population, _spellings(members))
        if not name:
            raise CoalfitError(
                f'--haplotypes {wanted}: {origin} has no population "{sample.population}". '
                + suggestion(sample.population, members)
            )
        available = sum(source.ploidies[individual] for individual in members[name])
        if sample.haplotypes > available:
            raise CoalfitError(
                f'--haplotypes {wanted}: the population "{name}" has only {available} haplotypes '
                f"in {source.name}. Ask for that many or fewer."
            )
        chosen[name] = members[name]
    return chosen


def read_popmap(path: str, source: VariantSource, skip_absent: bool) -> dict[str, str]:
    """Each listed sample's population, under the source's spelling of the sample."""
    samples = _spellings(source.ploidies)
    rows = list(read_rows(path))
    first, sample_column, population_column = _find_header(rows, samples)
    population_of: dict[str, str] = {}
    spelling_of: dict[str, str] = {}
    for number, fields in rows[first:]:
        place = f"{path} line {number}"
        if fields[0].startswith("#") and fields[0] not in samples:
            continue
        padded = fields + [""] * max(sample_column, population_column)
        name, population = (
            padded[sample_column],
            re.sub(r"(^|\s+)#.*", "", padded[population_column]),
        )
        if not name or not population:
            raise CoalfitError(
                f'{place}: "{" ".join(fields)}" lacks a sample or a population. Give both, '
                "separated by a tab, or start the line with # to skip it."
            )
        sample = _match(name, samples)
        if not sample and skip_absent:
            continue
        if not sample and _match(population, samples):
            raise CoalfitError(f"{place}: the sample comes second. Put it first, or add a header.")
        if not sample:
            raise CoalfitError(
                f'{place}: sample "{name}" is not in {source.name}. '
                f"{suggestion(name, source.ploidies)} Start a title or a header with #, and "
                "pass --skip-absent-samples if the map is meant to list others."
            )
        if spelling_of.setdefault(population.casefold(), population) != population:
            raise CoalfitError(
                f'{place}: the populations "{population}" and '
                f'"{spelling_of[population.casefold()]}" differ only in case. Use one spelling.'
            )
        if population_of.setdefault(sample, population) != population:
            raise CoalfitError(
                f'{place}: sample "{name}" is already in "{population_of[sample]}". List it once.'
            )
    if not population_of:
        raise CoalfitError(
            f"{path} lists no sample of {source.name}. Give a line of sample and population "
            "for each."
        )
    return population_of


def read_ages(path: str, source: VariantSource) -> dict[str, float]:
    """The generations since each sample lived, from a column of the map that is headed `age`."""
    samples, rows = _spellings(source.ploidies), list(read_rows(path))
    first, sample_column, _ = _find_header(rows, samples)
    number, fields = rows[first - 1] if first else (0, [])
    headings = [field.casefold() for field in (fields[1:] if fields[:1] == ["#"] else fields)]
    columns = [column for column, text in enumerate(headings) if _AGE_HEADING.fullmatch(text)]
    if not columns:
        for text in (t for t in headings if _DATE_HEADING.fullmatch(t) and _YEARS.search(t)):
            raise CoalfitError(
                f'{path} line {number}: the column "{text}" seems to date the samples. Give their '
                'ages in generations, in a column headed "age", or else remove it.'
            )
        return {}
    ages: dict[str, float] = {}
    for number, fields in rows[first:]:
        padded = fields + [""] * len(headings)
        sample, text = _match(padded[sample_column], samples), padded[columns[0]].partition("#")[0]
        if not sample or text.strip().casefold() in _NO_AGE:
            continue
        age = float(text) if re.fullmatch(r"(\d+\.?\d*|\.\d+)([eE]\+?\d+)?\s*", text) else math.inf
        # A comma between thousands may have split the number.
        if age == math.inf or any(re.fullmatch(r"\d{3}", more) for more in fields[len(headings) :]):
            raise CoalfitError(
                f'{path} line {number}: the age of "{sample}" is not a plain number. Give the '
                "generations since it lived, as in 1500, or rename a column that means another age."
            )
        if ages.setdefault(sample, age) != age:
            raise CoalfitError(f'{path} line {number}: "{sample}" has two ages. List it once.')
    return ages


def _find_header(
    rows: list[tuple[int, list[str]]], samples: Mapping[str, str]
) -> tuple[int, int, int]:
    """The first row of data, and the columns of the sample and the population."""
    for index, (_, fields) in enumerate(rows):
        if _match(fields[0], samples):
            break
        headings = [field.casefold().lstrip("# ") for field in fields]
        sample, population = (
            [column for column, heading in enumerate(headings) if pattern.fullmatch(heading)]
            for pattern in (_SAMPLE_HEADING, _POPULATION_HEADING)
        )
        if sample and population:
            return index + 1, sample[0], population[0]
        if sample == [0] and len(fields) > 1:
            return index + 1, 0, 1
    return 0, 0, 1


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Each name under itself and, where that is unambiguous, under its lower case."""
    names = list(names)
    alike = Counter(name.casefold() for name in names)
    folded = {name.casefold(): name for name in names if alike[name.casefold()] == 1}
    return folded | {name: name for name in names}


def _match(name: str, spellings: Mapping[str, str]) -> str:
    """The known spelling, or nothing."""
    return spellings.get(name) or spellings.get(name.casefold(), "")
