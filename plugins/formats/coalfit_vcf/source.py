"""Streams VCF files as blocks."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import attrs
import cyvcf2
import numpy as np

from coalfit.data import Block, intervals
from coalfit.data.chromosomes import LeftOut
from coalfit.data.doubts import ASSEMBLER_FILES, FAILED_FILTER, UNFINISHED_FILES
from coalfit.data.transversions import TRANSVERSIONS_PER_MILLION, per_million
from coalfit.errors import CoalfitError, listing
from coalfit.flags import Selection
from coalfit_vcf.alleles import BASES, PLACEHOLDERS, TRANSITIONS, single_base_sites, stated_ancestor
from coalfit_vcf.batches import PADDING, Batch, Layout, Stretch, make_block, unpacked
from coalfit_vcf.files import ends_abruptly, open_vcf, place_of, records_of, unreadable

_RECORDS_TO_SNIFF = 2000
_RAD_ASSEMBLER = re.compile(r"^##source=\W?(i?pyrad|stacks)", re.M | re.I)
_CALLS_PER_BLOCK = 400_000
_MOST_ROWS_PER_BLOCK = 20_000


@attrs.frozen
class VcfSource:
    """A `VariantSource` over files that hold the same samples and different contigs."""

    paths: Sequence[str]
    ploidies: Mapping[str, int]
    contig_lengths: Mapping[str, int]
    states_callable: bool
    populations: Mapping[str, str] = attrs.field(factory=dict)
    ages: Mapping[str, float] = attrs.field(factory=dict)
    phased_in_sets: frozenset[str] = frozenset()
    """Those whose phase holds only within short sets (PS), and so counts as unknown."""
    ts_tv_ratio: float | None = None
    """If it is set, transitions are left out."""

    @property
    def name(self) -> str:
        return listing(self.paths, 2)

    @classmethod
    def open(cls, paths: Sequence[str], selection: Selection) -> VcfSource:
        """Check each file's header and end, and learn the ploidies from the first records."""
        lengths: dict[str, int] = {}
        names: list[str] = []
        for path in paths:
            with open_vcf(path) as reader:
                own = [name.strip() for name in reader.samples]
                names = names or own
                if len(set(own)) < len(own) or "" in own:
                    raise CoalfitError(f"{path}: a sample name is empty or repeated. Rename it.")
                if odd := sorted(set(names) ^ set(own)):
                    raise CoalfitError(
                        f"{path} and {paths[0]} differ in the samples {listing(odd, 5)}. Several "
                        "files must hold the same samples; merge others with bcftools merge."
                    )
                pattern = r"^##contig=<(?=.*?\bID=([^,>]+))(?=.*?\blength=(\d+))"
                lengths |= {c: int(n) for c, n in re.findall(pattern, reader.raw_header, re.M)}
        ploidies, all_sites = _sniff(paths, names, LeftOut(selection, lengths))
        in_sets = _phased_in_sets(paths[0])
        return cls(
            tuple(paths),
            ploidies,
            lengths,
            all_sites,
            phased_in_sets=in_sets,
            ts_tv_ratio=selection.transversions_only,
        )

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        seen: dict[str, str] = {}
        wanted = set(individuals)
        if self.ts_tv_ratio:
            tally[TRANSVERSIONS_PER_MILLION] = per_million(self.ts_tv_ratio)
        for path in self.paths:
            tally[UNFINISHED_FILES] += ends_abruptly(path)
            with open_vcf(path) as reader:
                subset = [name for name in reader.samples if name.strip() in wanted]
                tally[ASSEMBLER_FILES] += bool(_RAD_ASSEMBLER.search(reader.raw_header))
            with open_vcf(path, subset if len(wanted) < len(self.ploidies) else None) as reader:
                column = {name.strip(): index for index, name in enumerate(reader.samples)}
                layout = Layout(
                    len(column),
                    np.array([column[name] for name in individuals]),
                    np.array([self.ploidies[name] for name in individuals]),
                )
                scanner = _Scanner(reader, path, seen, tally, ancestral, bool(self.ts_tv_ratio))
                whole = np.array([name not in self.phased_in_sets for name in individuals])
                for block in self._blocks_of_file(scanner, layout):
                    yield block if whole.all() else block._replace(phased=block.phased & whole)

    def _blocks_of_file(self, scanner: _Scanner, layout: Layout) -> Iterator[Block]:
        rows = min(_CALLS_PER_BLOCK // layout.samples + 1, _MOST_ROWS_PER_BLOCK)
        all_sites, start = self.states_callable, 0
        stretches = unpacked(scanner.batches(rows, all_sites), rows, layout, scanner.tally)
        for (batch, stop, ends_contig), calls in stretches:
            known = batch.contig in self.contig_lengths
            if ends_contig and known:
                stop = max(stop, self.contig_lengths[batch.contig])
            block = make_block(batch, (start, stop), calls, all_sites, scanner.tally)
            if block.genotypes.max(initial=0) > 1:
                position = block.positions[block.genotypes.max(axis=1).argmax()] + 1
                raise CoalfitError(
                    f"{scanner.path}: a call at {batch.contig}:{position} names an allele that the "
                    "record lacks. Correct the record."
                )
            yield block._replace(stop=intervals.OPEN_END) if ends_contig and not known else block
            start = 0 if ends_contig else stop


@attrs.frozen
class _Scanner:
    """The loop over one file's records. It does as little as it can for a plain SNP."""

    reader: cyvcf2.VCF
    path: str
    seen: dict[str, str]
    """The file in which each contig began."""
    tally: Counter[str]
    ancestral: str | None
    transversions_only: bool

    def batches(self, rows: int, all_sites: bool) -> Iterator[Stretch]:
        contig, positions, calls, runs, ancestors = batch = Batch("", [], [], {}, [])
        number = previous = reach = invariant = 0
        polarise, transversions_only = self.ancestral is not None, self.transversions_only
        try:
            for record in records_of(self.reader, self.path):
                position = record.start
                if record.CHROM != contig or (
                    len(calls) >= rows and position > max(previous, reach)
                ):
                    if not record.CHROM.strip():
                        continue
                    same = record.CHROM == contig
                    if number:
                        self._require_invariant(all_sites, invariant, len(calls), number)
                        yield batch, position if same else max(previous, reach) + 1, not same
                    if not same:
                        self._begin(record.CHROM, number + 1)
                        previous = reach = 0
                    batch = Batch(record.CHROM, [], [], {}, [])
                    contig, positions, calls, runs, ancestors = batch
                    invariant = 0
                if position < previous:
                    raise self._unsorted(number + 1)
                previous, alternates = position, record.ALT
                if record.FILTER is not None and record.FILTER.upper() != "PASS":
                    self.tally[FAILED_FILTER] += 1
                elif len(alternates) == 1 and alternates[0] in BASES and record.REF in BASES:
                    array = record.genotype.array()
                    if (
                        transversions_only
                        and (record.REF + alternates[0]).upper() in TRANSITIONS
                        and not self._keeps_transition(array, all_sites)
                    ):
                        number += 1
                        continue
                    calls.append(array.tobytes())
                    positions.append(position)
                    if polarise:
                        bases = (record.REF + alternates[0]).upper()
                        ancestors.append(bases.find(self._ancestor(record)))
                elif not PLACEHOLDERS.issuperset(alternates):
                    alleles, array = [record.REF, *alternates], record.genotype.array()
                    sites = single_base_sites(alleles, array, all_sites, self.tally)
                    for offset, recoded, bases in sites:
                        if (
                            transversions_only
                            and bases in TRANSITIONS
                            and not self._keeps_transition(recoded, all_sites)
                        ):
                            continue
                        calls.append(recoded.tobytes())
                        positions.append(position + offset)
                        reach = max(reach, position + offset)
                        if polarise:
                            ancestors.append(bases.find(self._ancestor(record)[offset]))
                elif all_sites:
                    array = record.genotype.array()
                    if alternates:
                        array[:, :-1][array[:, :-1] > 0] = -1
                    if record.end > position + len(record.REF):
                        runs[len(calls)], reach = record.end, max(reach, record.end - 1)
                    calls.append(array.tobytes())
                    positions.append(position)
                    invariant += 1
                    if polarise:
                        ancestors.append(0)
                number += 1
        except CoalfitError:
            raise
        except Exception:  # cyvcf2 raises a bare Exception for a record that it cannot parse.
            raise unreadable(self.path, number + 1) from None
        self.tally["records read"] += number
        if number:
            self._require_invariant(all_sites, invariant, len(calls), number)
            yield batch, max(previous, reach) + 1, True

    def _keeps_transition(self, calls: np.ndarray, all_sites: bool) -> bool:
        """Among all sites it stays, made invariant: the base was read, and has no transversion."""
        self.tally["transitions left out"] += 1
        if all_sites:
            calls[:, :-1][calls[:, :-1] > 0] = 0
        return all_sites

    def _ancestor(self, record: cyvcf2.Variant) -> str:
        """The ancestral bases. Where one is neither allele, str.find gives MISSING."""
        reference = record.REF
        tag = reference if self.ancestral == "ref" else record.INFO.get("AA")
        return stated_ancestor(tag, reference)

    def _begin(self, contig: str, number: int) -> None:
        if contig in self.seen:
            raise CoalfitError(
                f'{place_of(self.path, number)}: the contig "{contig}" came earlier, in '
                f"{self.seen[contig]}. Give each file once, with each contig's records together; "
                "bcftools sort and bcftools concat do that."
            )
        self.seen[contig] = self.path

    def _unsorted(self, number: int) -> CoalfitError:
        return CoalfitError(
            f"{place_of(self.path, number)}: this position is out of order. Sort the file with "
            "bcftools sort."
        )

    def _require_invariant(self, all_sites: bool, invariant: int, rows: int, number: int) -> None:
        if all_sites and rows >= 200 and invariant < 0.05 * rows:
            raise CoalfitError(
                f"{place_of(self.path, number)}: the data start with a record for every site, but "
                "here hold variable sites only. Use files of one kind."
            )


def _first_records(
    reader: cyvcf2.VCF, path: str, count: int, left_out: Callable[[str], bool] = lambda _: False
) -> Iterator[cyvcf2.Variant]:
    skips = functools.cache(lambda contig: not contig.strip() or left_out(contig))
    return itertools.islice((r for r in records_of(reader, path) if not skips(r.CHROM)), count)


def _phased_in_sets(path: str) -> frozenset[str]:
    """The samples that have several phase sets on one contig, within the first records."""
    with open_vcf(path) as reader:
        if "##FORMAT=<ID=PS," not in reader.raw_header:
            return frozenset()
        seen = set()
        for record in _first_records(reader, path, _RECORDS_TO_SNIFF):
            # Read as text, since cyvcf2's own accessor can crash on a tag of an unexpected type.
            keys, *calls = (field.split(":") for field in str(record).rstrip().split("\t")[8:])
            for name, call in zip(reader.samples, calls, strict=True):
                tag = dict(zip(keys, call, strict=False)).get("PS", ".")
                seen.add((name.strip(), record.CHROM, tag))
    counts = Counter((name, contig) for name, contig, tag in seen if tag != ".")
    return frozenset(name for (name, _), count in counts.items() if count > 1)


def _sniff(
    paths: Sequence[str], names: Sequence[str], left_out: LeftOut
) -> tuple[dict[str, int], bool]:
    """Each sample's commonest ploidy on autosomes, and whether invariant sites have records too."""
    votes = np.zeros((len(names), 256))
    records = invariant = adjacent = 0
    for path in paths:
        with open_vcf(path) as reader:
            row = {name: index for index, name in enumerate(names)}
            rows = [row[name.strip()] for name in reader.samples]
            earlier, end = records, -1
            try:
                wanted = _RECORDS_TO_SNIFF - records
                for record in _first_records(reader, path, wanted, left_out.drops):
                    alleles = record.genotype.array()[:, :-1]
                    # A missing call says little, since many callers write a lone dot.
                    weight = np.where((alleles >= 0).any(axis=1), 1, 1e-6)
                    votes[rows, (alleles != PADDING).sum(axis=1)] += weight
                    invariant += PLACEHOLDERS.issuperset(record.ALT)
                    adjacent += record.start <= end and record.start > 0
                    records, end = records + 1, record.end
            except Exception:
                raise unreadable(path, records - earlier + 1) from None
    if left_out.names and not records:
        raise left_out.nothing_else(listing(paths, 2))
    if not records:
        raise CoalfitError(f"{listing(paths, 2)} has no records. Use a VCF with genotypes.")
    ploidy = votes.argmax(axis=1)
    never_called = votes.max(axis=1) < 1
    ploidy[never_called & (ploidy <= 1)] = max(votes.sum(axis=0).argmax(), 1)
    all_sites = invariant >= 0.25 * records and adjacent >= 0.5 * records
    return dict(zip(names, ploidy.tolist(), strict=True)), all_sites
