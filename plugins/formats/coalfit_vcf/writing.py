"""Writes variants as a VCF, with their population map beside it."""

import contextlib
from collections import Counter
from pathlib import Path

import cyvcf2
import numpy as np

from coalfit.data import Block, Variants

_MODES = {".gz": "wz", ".bgz": "wz", ".bcf": "wb"}


def write_vcf(variants: Variants, path: Path) -> None:
    """Write allele 0 as A, which is ancestral, and allele 1 as G.

    A contig with no variable site gets one invariant record, which shows that it was sequenced.
    """
    source, names = variants.source, variants.individuals
    ploidy = np.array([source.ploidies[name] for name in names])
    header = [
        "##fileformat=VCFv4.2",
        "##source=coalfit",
        *(f"##contig=<ID={name},length={size}>" for name, size in source.contig_lengths.items()),
        '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *names]),
    ]
    mode = _MODES.get(path.suffix.lower(), "w")
    writer = cyvcf2.Writer.from_string(str(path), "\n".join(header) + "\n", mode=mode)
    with contextlib.closing(writer):
        writer.write_header()
        for block in source.blocks(names, Counter()):
            alternate = "G"
            if not len(block.positions) and block.start == 0:
                block, alternate = _invariant_site(block), "."
            for position, calls in zip(block.positions + 1, _calls(block, ploidy), strict=True):
                line = f"{block.contig}\t{position}\t.\tA\t{alternate}\t.\tPASS\tAA=A\tGT\t{calls}"
                if writer.write_record(writer.variant_from_string(line)) < 0:
                    raise OSError("the write failed")

    stem = path.name.removesuffix(".gz").removesuffix(".bgz").rpartition(".")[0]
    rows = (f"{name}\t{pop}\n" for pop, members in variants.populations.items() for name in members)
    path.with_name(f"{stem}.popmap.tsv").write_text("".join(rows), encoding="utf-8")


def _invariant_site(block: Block) -> Block:
    return block._replace(
        positions=np.zeros(1, dtype=np.int64),
        genotypes=np.zeros((1, block.genotypes.shape[1]), dtype=np.int8),
        phased=np.ones((1, block.phased.shape[1]), dtype=bool),
    )


def _calls(block: Block, ploidy: np.ndarray) -> list[str]:
    """The sample columns of each site."""
    text = np.empty((*block.genotypes.shape, 2), dtype="S1")
    text[:, :, 0] = np.array([b"0", b"1", b"."])[block.genotypes]
    text[:, :, 1] = np.where(np.repeat(block.phased, ploidy, axis=1), b"|", b"/")
    text[:, np.cumsum(ploidy) - 1, 1] = b"\t"
    return [row.tobytes()[:-1].decode() for row in text]
