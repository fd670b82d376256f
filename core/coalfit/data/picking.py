"""From variants to loci: the windows, the individuals at each, and their allele counts."""

from __future__ import annotations

import contextlib
import tempfile
from collections import Counter
from collections.abc import Iterator

import attrs
import numpy as np

from coalfit.data import Design, Loci, Variants, intervals
from coalfit.data.doubts import SHORT_LOCI
from coalfit.data.lengths import stated_loci
from coalfit.data.masking import callable_blocks, require_stated_bases, without_incomplete_sites
from coalfit.data.missing_calls import LEAST_COMPLETE_SHARE, Choice, Columns, GapEstimate, Survey
from coalfit.data.sequences import pair_count
from coalfit.data.spacing import LOCUS_BREAK
from coalfit.data.stand_ins import StandIns
from coalfit.data.stated_loci import Groups, with_invariant_loci
from coalfit.data.subsets import take_loci
from coalfit.data.variants import MISSING, HoldsLoci
from coalfit.data.windows import Windows, cut_windows
from coalfit.errors import CoalfitError
from coalfit.flags import DEFAULT_LOCUS_LENGTH, MAX_HAPLOTYPES, Selection

LEAST_VISIBLE_SHARE = 0.05


class TooFewCalls(CoalfitError):
    """Missing calls hide nearly all the sites."""


def pick_loci(variants: Variants, stand_ins: bool = True) -> Loci:
    """Count alleles at the selected loci, in memory that grows with the loci alone.

    Without `stand_ins` all the sites of a locus have the same individuals, who can be followed.
    """
    selection, all_sites = variants.selection, variants.source.states_callable
    wanted = [sample.haplotypes for sample in selection.haplotypes or ()] or None
    if not 2 <= sum(wanted or Columns.of(variants).available) <= MAX_HAPLOTYPES:
        raise CoalfitError(f"Choose 2 to {MAX_HAPLOTYPES:,} haplotypes with --haplotypes.")
    aligned = isinstance(variants.source, HoldsLoci)
    breaks = intervals.OPEN_END if aligned and _takes_loci_whole(selection) else None
    if all_sites and not aligned:
        # Where every base has a record, one with a missing call is simply not callable.
        with _read(variants, breaks, complete_only=True) as reading:
            lost, breaks = reading.tally["bases dropped for a missing call"], reading.breaks
            if lost <= (1 - LEAST_COMPLETE_SHARE) * reading.tally["callable bases"]:
                return _count(reading, reading.survey.choose(wanted))
    with _read(variants, breaks, complete_only=False) as reading:
        choice, breaks = reading.survey.choose(wanted, stand_ins), reading.breaks
        if choice.ranking is None or choice.stand_ins or not all_sites:
            return _count(reading, choice)
    with _read(_best_called(variants, choice), breaks, complete_only=True) as reading:
        return _count(reading, Choice(choice.haplotypes, None))


def _takes_loci_whole(selection: Selection) -> bool:
    """Whether data that come as short loci may be left as they are."""
    return selection.locus_length is None and not isinstance(selection.loci, str)


@attrs.frozen
class _Reading:
    """One pass over the data. Its loci wait in a temporary file until individuals are chosen."""

    variants: Variants
    breaks: int | None
    survey: Survey
    tally: Counter[str]
    windows: Iterator[Windows]


@contextlib.contextmanager
def _read(variants: Variants, breaks: int | None, complete_only: bool) -> Iterator[_Reading]:
    tally: Counter[str] = Counter()
    all_sites, stated = variants.source.states_callable, stated_loci(variants)
    survey = Survey(Columns.of(variants), all_sites)
    blocks = callable_blocks(variants, tally, located=not stated)
    if complete_only:
        blocks = (without_incomplete_sites(block, tally) for block in blocks)
    if stated:
        cut = Groups(variants).windows(blocks)
    else:
        cut = cut_windows(blocks, variants.selection, tally, breaks)
    with tempfile.SpooledTemporaryFile(max_size=8_000_000) as spool:
        batches = 0
        for windows in _pooled(cut):
            windows = windows.collapsed() if all_sites else windows
            survey.add(windows)
            for array in windows:
                np.save(spool, array)
            batches += 1
        if not stated:
            require_stated_bases(variants, tally)
        spool.seek(0)
        stored = (Windows(*(np.load(spool) for _ in Windows._fields)) for _ in range(batches))
        if tally[SHORT_LOCI] and breaks is None and _takes_loci_whole(variants.selection):
            with _read(variants, LOCUS_BREAK, complete_only) as reading:
                yield reading
        else:
            yield _Reading(variants, breaks, survey, tally, stored)


def _pooled(batches: Iterator[Windows]) -> Iterator[Windows]:
    """Join small batches, such as those of short contigs."""
    pool: list[Windows] = []
    loci = calls = 0
    for batch in batches:
        pool.append(batch.shifted(loci))
        loci, calls = loci + len(batch.lengths), calls + batch.genotypes.size
        if loci >= 1000 or calls >= 200_000:
            yield Windows(*map(np.concatenate, zip(*pool, strict=True)))
            pool, loci, calls = [], 0, 0
    if pool:
        yield Windows(*map(np.concatenate, zip(*pool, strict=True)))


def _best_called(variants: Variants, choice: Choice) -> Variants:
    """The variants of those individuals alone that a fixed choice uses."""
    names, used = variants.individuals, Columns.of(variants).best(choice)
    members = ([names[index] for index in own] for own in used)
    return attrs.evolve(variants, populations=dict(zip(variants.populations, members, strict=True)))


def _count(reading: _Reading, choice: Choice) -> Loci:
    variants, tally = reading.variants, reading.tally
    columns, gaps = reading.survey.columns, GapEstimate(variants, choice)
    stand_ins = StandIns(columns, choice) if choice.stand_ins else None
    parts, before = [], 0
    for windows in reading.windows:
        if stand_ins:
            counts, complete = stand_ins.count(windows)
        else:
            counts, complete = _count_alleles(windows, columns, choice)
        gaps.add(windows, complete)
        totals = counts.sum(axis=1)
        kept = complete & (totals > 0) & (totals < sum(choice.haplotypes))
        tally["sites in loci lost to a missing call"] += int(windows.repeats[~complete].sum())
        alike = int(windows.repeats[complete & ~kept].sum())
        tally["sites in loci that do not vary in the sample"] += alike
        sites = np.bincount(windows.locus[kept], minlength=len(windows.lengths))
        by_locus = windows.lengths, windows.spans, sites, windows.shifted(before).holes
        differs = _pairs_differ(windows, columns, choice)
        parts.append((*by_locus, windows.positions[kept], counts[kept], differs[kept]))
        before += len(windows.lengths)
    if not parts:
        raise _no_loci(variants, tally)
    joined = map(np.concatenate, zip(*parts, strict=True))
    lengths, spans, sites, holes, positions, counts, differs = joined

    samples = variants.samples(choice.haplotypes)
    spread = round(float(np.mean(spans / lengths)), 1)
    hidden = attrs.evolve(gaps.result(tally), pool=stand_ins.pool if stand_ins else ())
    design = Design(samples, lengths.tolist(), spread, hidden)
    if design.gaps.visible < LEAST_VISIBLE_SHARE:
        raise TooFewCalls(
            f"Only {design.gaps.visible:.1%} of the sites of {variants.source.name} are called in "
            f"all of {design.samples}. Ask for fewer haplotypes or populations with --haplotypes."
        )
    tally["samples not in a selected population"] = len(variants.source.ploidies) - len(
        variants.individuals
    )
    tally["haplotypes not used"] = sum(columns.available) - sum(choice.haplotypes)
    loci = Loci(
        design,
        offsets=np.r_[0, np.cumsum(sites)],
        positions=positions.astype(np.uint32),
        counts=np.ascontiguousarray(counts.T, dtype=np.uint16),
        polarised=False,
        tally={"loci kept": len(lengths), "sites kept": len(positions), **+tally},
        differs=differs.T if differs.size else None,
        holes=holes,
    )
    if stated := stated_loci(variants):
        loci = with_invariant_loci(loci, round(tally["callable bases"] / stated[1]))
        return take_loci(loci, loci.design.loci)
    wanted = variants.selection.loci
    if isinstance(wanted, int) and wanted > design.loci:
        raise CoalfitError(
            f"--loci {wanted}: {variants.source.name} holds only {design.loci:,} such loci. Ask "
            "for fewer, or lower --locus-length or --locus-gap."
        )
    return take_loci(loci, wanted if isinstance(wanted, int) else design.loci)


def _count_alleles(
    windows: Windows, columns: Columns, choice: Choice
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen haplotypes' counts [site, population], and whether all were called there."""
    genotypes = windows.genotypes
    if choice.haplotypes != columns.available:
        quota = np.repeat(choice.haplotypes, [m.stop - m.start for m in columns.members])
        taken = np.clip(quota - columns.places(windows, choice.ranking), 0, columns.ploidy)
        alternates = np.add.reduceat(genotypes == 1, columns.first, axis=1)
        heterozygous = (alternates > 0) & (alternates < columns.ploidy)
        heterozygous &= ~columns.uncalled(genotypes)
        if (heterozygous & ~windows.phased & (taken > 0) & (taken < columns.ploidy)).any():
            raise CoalfitError(
                f"Taking {choice.haplotypes} haplotypes would split an unphased individual. Give "
                "--haplotypes multiples of the ploidy, and keep each ploidy in its own population."
            )
        copy = np.arange(genotypes.shape[1]) - np.repeat(columns.first, columns.ploidy)
        genotypes = np.where(copy < np.repeat(taken, columns.ploidy, axis=1), genotypes, 0)
    return columns.by_population(genotypes == 1), (genotypes != MISSING).all(axis=1)


def _pairs_differ(windows: Windows, columns: Columns, choice: Choice) -> np.ndarray:
    """[site, pair], for the most preferred haplotypes. Polyploids and mixed ploidies have none."""
    ploidies = [set(columns.ploidy[members].tolist()) for members in columns.members]
    if choice.stand_ins or not all(own in ({1}, {2}) for own in ploidies):
        return np.zeros((len(windows.locus), 0), dtype=bool)
    places, pairs = columns.places(windows, choice.ranking), []
    odd = np.logical_xor.reduceat(windows.genotypes == 1, columns.first, axis=1)
    for members, count in zip(columns.members, choice.haplotypes, strict=True):
        pair_of = np.where(odd[:, members], places[:, members] // 2, -1)
        pairs += [(pair_of == pair).sum(axis=1) == 1 for pair in range(pair_count(count))]
    return np.array(pairs, dtype=bool).reshape(len(pairs), len(windows.locus)).T


def _no_loci(variants: Variants, tally: Counter[str]) -> CoalfitError:
    selection, name = variants.selection, variants.source.name
    if isinstance(selection.loci, str):
        return CoalfitError(f"No locus of {selection.loci} has a callable base in {name}.")
    length = selection.locus_length or DEFAULT_LOCUS_LENGTH
    usable = tally["callable bases"] - tally["bases dropped for a missing call"]
    return CoalfitError(
        f"{name} has {usable:,} usable bases, but no {length:,} of them within a span of "
        f"{selection.max_locus_span or 2 * length:,}. Lower --locus-length, raise "
        "--max-locus-span, or list the loci with --loci FILE.bed."
    )
