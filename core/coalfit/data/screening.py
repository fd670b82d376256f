"""Finds data that would give a plausible wrong answer if they were taken as complete."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from coalfit.data import Block, Variants
from coalfit.data.deserts import Deserts
from coalfit.data.doubts import (
    ASSEMBLER_FILES,
    DESERT_BASES,
    EMPTY_FRAGMENT_BASES,
    RAREST_COPIES,
    SHORT_LOCI,
    UNCALLED_RECORDS,
)
from coalfit.data.invariant_loci import expected_if_lacking, sites_by_interval, variable_sites
from coalfit.data.one_haplotype import OneHaplotype
from coalfit.data.rare_alleles import RareAlleles
from coalfit.data.spacing import CLOSE, MANY_LOCI, Spacing
from coalfit.data.variants import HoldsLoci
from coalfit.data.visibility import watterson

LEAST_DIVERSITY = 5e-6
"""A third of the lowest that is known in a wild population."""
_SITES_TO_PLACE_AN_END = 20

RAD_REMEDY = (
    "Give the loci themselves (ipyrad's .loci, or Stacks' populations.samples.fa), or the number "
    "and mean length of all of them, invariant ones too, as --loci N --locus-length BASES. For a "
    "spectrum, their total as --sequence-length will do."
)
_OVERRIDE = "If nothing was removed, give --assume-complete."


class Screen:
    """Watches the selected blocks go by. `located` says that their callable bases are real."""

    def __init__(self, variants: Variants, located: bool, stated: int | None) -> None:
        self.variants, self.located, self.stated = variants, located, stated
        source, selection = variants.source, variants.selection
        self.variable_only = not source.states_callable
        listed = selection.callable or isinstance(selection.loci, str)
        self.assumed = located and self.variable_only and selection.assume_callable and not listed
        self.masked, self.aligned = listed and self.variable_only, isinstance(source, HoldsLoci)
        self.loci = Counter[int]()  # By their numbers of sites.
        self.spacing, self.deserts, self.uncalled = Spacing(), Deserts(), 0
        self.everyone = len(variants.individuals) == len(source.ploidies)
        self.rare = RareAlleles([source.ploidies[name] for name in variants.individuals])

    def add(self, block: Block) -> None:
        self.spacing.add(block, self.variable_only)
        if self.assumed:
            self.deserts.add(block)
        if self.masked or self.aligned:
            self.loci.update(sites_by_interval(block) if self.masked else [variable_sites(block)])
        if self.everyone:
            self.rare.add(block.genotypes)
        elif self.variable_only:
            self.uncalled += int((block.genotypes.max(axis=1) < 0).sum())

    def record(self, tally: Counter[str]) -> None:
        """After the last block, enter what later steps and the user need to know."""
        tally[DESERT_BASES] = self.deserts.suspect_bases()
        tally[UNCALLED_RECORDS] = self.uncalled
        tally[SHORT_LOCI] = self.spacing.stretches * (self.located and self.spacing.short_loci)
        if not self.variants.selection.assume_complete:
            whole = self.everyone and not isinstance(self.variants.source, OneHaplotype)
            rare = self.rare if whole else RareAlleles.of_everyone(self.variants)
            tally[RAREST_COPIES] = rare.least_copies()

    def looks_reduced(self, tally: Counter[str]) -> str:
        """Why a file of variable sites seems to hold short loci alone, if it does."""
        spacing, lengths = self.spacing, self.variants.source.contig_lengths
        if tally[ASSEMBLER_FILES]:
            return "its header names a RAD assembler"
        few = spacing.sites < _SITES_TO_PLACE_AN_END * spacing.contigs
        if spacing.clustered:
            return "its sites come in tight groups, far apart"
        if spacing.contigs >= MANY_LOCI and few and not lengths:
            return "its many contigs have few sites each, and end at the last for want of a length"
        return ""

    def faults(self, tally: Counter[str]) -> Iterator[str]:
        """What rules out every method."""
        name, spacing = self.variants.source.name, self.spacing
        complete = self.variants.selection.assume_complete
        if not complete and (least := expected_if_lacking(self.loci)):
            yield (
                f"Only {self.loci[0]:,} loci of {name} are invariant, where the others' numbers of "
                f"sites imply {least:,} or more. Without them every size comes out too large. Give "
                f"all the loci that were sequenced, in any BED too. {_OVERRIDE}"
            )
        if not self.variable_only:
            return
        reason = self.looks_reduced(tally)
        if self.assumed and reason:
            yield (
                f"--assume-callable would take {spacing.bases:,} bases as sequenced, but {name} "
                f"holds reduced-representation data: {reason}. {RAD_REMEDY}"
            )
        elif self.assumed and (lost := tally[EMPTY_FRAGMENT_BASES]):
            yield (
                f"{name} has short contigs with no record, of {lost:,} bases in all. If they were "
                "sequenced, --assume-callable would leave out the invariant loci and overstate "
                "every size. Give --callable, with a BED that lists all that was sequenced."
            )
        elif complete:
            return
        elif spacing.clustered and (self.located or (self.stated or 0) > spacing.bases / 2):
            yield (
                f"The sites of {name} come in tight groups, as in reduced-representation data, and "
                f"the callable length counts the bases between them too. {RAD_REMEDY} {_OVERRIDE}"
            )
        elif self.assumed and self._too_sparse():
            yield (
                f"{name} has only {spacing.sites:,} sites in {spacing.bases:,} bases, too few for "
                "--assume-callable: they look like a panel, or like one SNP from each short locus. "
                f"Give all the SNPs, with --callable. {_OVERRIDE}"
            )
        elif evidence := self._thinning(tally):
            yield (
                f"{name} looks thinned to one SNP a locus or a distance: {evidence}. That lowers "
                "every size and distorts the spectrum. Export all the SNPs, as without Stacks' "
                "--write-single-snp or vcftools' --thin: every method allows for their linkage. "
                + _OVERRIDE
            )

    def _too_sparse(self) -> bool:
        factor = watterson(self.rare.ploidy.sum(keepdims=True))[0]
        return 500 <= self.spacing.sites < LEAST_DIVERSITY * factor * self.spacing.bases

    def _thinning(self, tally: Counter[str]) -> str:
        spacing = self.spacing
        pairs = f"{spacing.close_pairs:,} of its {spacing.sites:,} sites lie within {CLOSE} bases"
        if self.located or self.stated:
            length = None if self.located else self.stated
            if spacing.sites > (length or spacing.bases) or not spacing.thinned(length):
                return ""
            expected = spacing.expected_close_pairs(length)
            return f"{pairs} of the next, where the callable length implies {expected:,.0f} or more"
        if spacing.one_to_a_contig:
            return f"each of {spacing.sites:,} contigs has one site"
        scarce = spacing.sites >= max(MANY_LOCI, 200 * spacing.close_pairs)
        return f"{pairs} of the next" if tally[ASSEMBLER_FILES] and scarce else ""


def frequency_fault(name: str, copies: int) -> str:
    """For every method but one that can leave the rarest alleles out of its fit."""
    spectrum = " coalfit infer sfs --ignore-singletons can fit these." * (copies == 2)
    return (
        f"{name} looks filtered by allele frequency: it lacks alleles seen fewer than {copies} "
        "times, which would pass for a decline in size. Start from calls with no --maf or --mac "
        f"filter.{spectrum} {_OVERRIDE}"
    )
