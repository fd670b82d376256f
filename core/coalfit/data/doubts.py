"""Entries of a tally that cast doubt on the data, and what the user is told of them."""

from collections.abc import Iterator, Mapping

DESERT_BASES = "bases assumed callable in very long stretches with no record"
EMPTY_FRAGMENT_BASES = "bases left out in short contigs with no record"
FAILED_FILTER = "records that failed a filter"
UNFINISHED_FILES = "files whose last line has no line end"
RAREST_COPIES = "copies of the rarest allele at any site"
ASSEMBLER_FILES = "files written by a RAD assembler"
SHORT_LOCI = "short separate loci"
UNCALLED_RECORDS = "records with no call in the sample"


def doubts(tally: Mapping[str, int]) -> Iterator[str]:
    if bases := tally.get(DESERT_BASES):
        yield (
            f"--assume-callable looks wrong: {bases:,} bases lie in very long stretches with no "
            "record. If those are gaps in the assembly or the calls, they pass for a bottleneck. "
            "Give --callable, or leave them out with --exclude or --region."
        )
    if tally.get(UNFINISHED_FILES):
        yield (
            "A VCF's last line has no line end. If the file was cut short, the positions after "
            "that line pass for invariant ones. Check that it is whole."
        )
    if copies := tally.get(RAREST_COPIES):
        yield (
            f"No allele is seen fewer than {copies} times. Either rare alleles were filtered out, "
            "or the calls are all homozygous, as in inbred lines. Both pass for a decline in size."
        )
    failed, records = tally.get(FAILED_FILTER, 0), tally.get("records read", 0)
    if failed > records / 2:
        yield (
            f"{failed:,} of {records:,} records were dropped because their FILTER is not PASS. Any "
            "that are true variants lower the estimates. Make their regions uncallable, or reset "
            "the column with bcftools annotate -x FILTER."
        )
