"""Writes variants as `.sites`, with N wherever nothing was called."""

import itertools
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from coalfit.data import Block, Variants, intervals
from coalfit.data.masking import callable_blocks, require_located_bases
from coalfit.errors import CoalfitError
from coalfit.run.outputs import file_stem
from coalfit_argweaver.headers import beside, created, header_text

MOST_MASKED_CALLS = 5_000_000_000
_ROWS_AT_ONCE = 100_000


def write_sites(variants: Variants, path: Path) -> None:
    """Allele 0 is A and allele 1 is G. Several contigs go beside `path`, as NAME.CONTIG.sites."""
    ploidies = {name: variants.source.ploidies[name] for name in variants.individuals}
    names = [
        f"{name}_{copy + 1}" if ploidy > 1 else name
        for name, ploidy in ploidies.items()
        for copy in range(ploidy)
    ]
    tally: Counter[str] = Counter()
    blocks = (
        _phased(own, variants) for own in callable_blocks(variants, tally) if len(own.callable)
    )
    written = []
    for contig, own in itertools.groupby(blocks, lambda block: block.contig):
        written.append(beside(path, file_stem(contig)))
        _write_contig(written[-1], contig, names, own)
    require_located_bases(variants, tally)
    if len(written) == 1:
        written[0].rename(path)


def _write_contig(path: Path, contig: str, names: Sequence[str], blocks: Iterable[Block]) -> None:
    """The header needs the last callable position, so the rows wait in a temporary file."""
    start = end = None
    with tempfile.TemporaryFile(dir=path.parent) as body:
        for block in blocks:
            if start is None or end is None:
                start = end = int(block.callable[0, 0])
            span = intervals.interval(end, end := int(block.callable[-1, 1]))
            masked = intervals.intersect(span, intervals.complement(block.callable))
            if body.tell() + intervals.total_length(masked) * len(names) > MOST_MASKED_CALLS:
                raise CoalfitError(
                    f'The rows of N for the uncalled parts of "{contig}" would fill over 5 GB. '
                    "Convert one --region at a time."
                )
            body.writelines(_rows(block, masked))
        assert start is not None
        assert end is not None
        body.seek(0)
        with created(path) as file:
            file.write(header_text(names, contig, start, end).encode())
            shutil.copyfileobj(body, file)


def _rows(block: Block, masked: np.ndarray) -> Iterator[bytes]:
    width = block.genotypes.shape[1]
    letters = np.frombuffer(b"AGN", np.uint8)[block.genotypes]
    sites = zip(block.positions.tolist(), letters, strict=True)
    before = np.diff(np.searchsorted(block.positions, masked[:, 0]), prepend=0).tolist()
    for count, (start, end) in zip([*before, None], [*masked.tolist(), (0, 0)], strict=True):
        for position, row in itertools.islice(sites, count):
            yield b"%d\t%s\n" % (position + 1, row.tobytes())
        for first in range(start, end, _ROWS_AT_ONCE):
            positions = range(first + 1, min(first + _ROWS_AT_ONCE, end) + 1)
            yield b"".join(b"%d\t%s\n" % (position, b"N" * width) for position in positions)


def _phased(block: Block, variants: Variants) -> Block:
    """The block, unless the order of some individual's different alleles is unknown."""
    ploidy = np.array([variants.source.ploidies[name] for name in variants.individuals])
    starts = np.cumsum(ploidy) - ploidy
    low, high = (f.reduceat(block.genotypes, starts, axis=1) for f in (np.minimum, np.maximum))
    if len(doubtful := np.argwhere((low == 0) & (high == 1) & ~block.phased)):
        site, individual = doubtful[0]
        raise CoalfitError(
            f'"{variants.individuals[individual]}" is unphased at {block.contig}:'
            f"{block.positions[site] + 1} of {variants.source.name}, and a .sites file would pass "
            "it off as phased. Phase the genotypes, or use the VCF itself."
        )
    return block
