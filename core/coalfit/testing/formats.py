"""A format must claim only its own files, read them soundly, and refuse damaged ones in words."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from coalfit.data import LEVELS, Genealogies, Summary, Variants
from coalfit.data.variants import MISSING
from coalfit.errors import CoalfitError
from coalfit.flags import Selection
from coalfit.model import Model
from coalfit.options import option_fields, take
from coalfit.protocols import Writer
from coalfit.testing.subject import Subject, require, shipped
from coalfit.workflows.inputs import format_of

_NOT_ITS_OWN = ("model.yaml", "summary.json", "table.h5", "mask.bed", "unheard.of", "folder")


def _source(subject: Subject) -> str:
    require(subject.example, "Give checks an example of its files.")
    return os.fspath(subject.example)


def _read(subject: Subject, source: str) -> Any:
    return subject.cls().read([source], take(Selection, subject.options))


def _content(opened: Any) -> Any:
    """All of it, read through, in a form that can be compared."""
    if isinstance(opened, Variants):
        blocks = list(opened.source.blocks(opened.individuals, Counter()))
        return [
            (block.contig, position, calls)
            for block in blocks
            for position, calls in zip(
                block.positions.tolist(), block.genotypes.tolist(), strict=True
            )
        ]
    if isinstance(opened, Genealogies):
        return [sorted(ts.nodes_time.tolist()) for own in opened.regions for ts in own.samples]
    if isinstance(opened, Summary):
        return opened.values.tolist()
    return opened.fingerprint if isinstance(opened, Model) else opened.counts.tolist()


@contextlib.contextmanager
def _copy_named_as(source: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, Path(source).name)


def has_no_options(subject: Subject) -> None:
    require(not option_fields(subject.cls), "A format is found by its files, so it has no options.")


def claims_only_its_own(subject: Subject) -> None:
    plugin = subject.cls()
    with tempfile.TemporaryDirectory() as folder:
        for name in _NOT_ITS_OWN:
            path = Path(folder, name)
            require(not plugin.claims(str(path)), f"It claims {name}, which does not exist.")
            path.mkdir() if name == "folder" else path.write_bytes(b"\xff\x00 some bytes\n")
            require(not plugin.claims(str(path)), f"It claims {name}, which is not its own.")
    claimant = format_of(_source(subject))
    require(plugin.claims(_source(subject)), "It does not claim its example.")
    require(
        claimant == plugin, f"The format {claimant and claimant.name} claims its example first."
    )


def reads_a_handle_for_workers(subject: Subject) -> None:
    opened = _read(subject, _source(subject))
    require(isinstance(opened, (*LEVELS, Model)), "read must return a level of data, or a Model.")
    content = _content(opened)
    require(content, "It read nothing from its example.")
    require(_content(shipped(opened)) == content, "A copy of what it read must read the same.")


def gives_ordered_blocks(subject: Subject) -> None:
    opened = _read(subject, _source(subject))
    if not isinstance(opened, Variants):
        return
    # In another order than the file's, as a population map may ask for.
    source, people = opened.source, opened.individuals
    width, last = sum(source.ploidies[name] for name in people), None
    reached: dict[str, int] = {}
    forward, backward = (list(source.blocks(own, Counter())) for own in (people, people[::-1]))
    for block, other in zip(forward, backward, strict=True):
        require(block.contig == last or block.contig not in reached, "A contig's blocks are apart.")
        require(block.start >= reached.get(block.contig, 0), "Its blocks overlap, or are unsorted.")
        reached[block.contig], last = block.stop, block.contig
        bounded = np.r_[block.start - 1, block.positions, block.stop]
        require((np.diff(bounded) > 0).all(), "Positions are 0-based, and rise within their block.")
        sites = len(block.positions)
        require(block.genotypes.shape == (sites, width), "genotypes must be [site, haplotype].")
        require(block.genotypes.dtype == np.int8, "genotypes must be int8.")
        require(np.isin(block.genotypes, (0, 1, MISSING)).all(), "Alleles are 0, 1 or MISSING.")
        require(block.phased.shape == (sites, len(people)), "phased must be [site, individual].")
        first = source.ploidies[people[0]]
        require(
            np.array_equal(block.genotypes[:, :first], other.genotypes[:, width - first :]),
            "Columns must follow the order in which the individuals are asked for.",
        )


def refuses_damaged_files(subject: Subject) -> None:
    """A file cut short may still be whole, so it need only be read without a traceback."""
    source = _source(subject)
    if not Path(source).is_file():
        return
    whole = Path(source).read_bytes()
    damaged = {"absent": None, "empty": b"", "random": np.random.default_rng(1).bytes(3000)}
    for fault, content in (damaged | {"cut short": whole[: len(whole) * 3 // 5]}).items():
        with _copy_named_as(source) as path:
            if content is not None:
                path.write_bytes(content)
            try:
                _content(_read(subject, str(path)))
            except CoalfitError as error:
                require(path.stem in str(error), f'"{error}" does not name the {fault} file.')
            except Exception as error:
                raise AssertionError(f"A file that is {fault} gave {error!r}.") from error
            else:
                require(fault == "cut short", f"It read a file that is {fault}.")


def reads_what_it_writes(subject: Subject) -> None:
    if not isinstance(subject.cls(), Writer):
        return
    opened = _read(subject, _source(subject))
    with _copy_named_as(_source(subject)) as path:
        subject.cls().write(opened, path)
        require(
            _content(_read(subject, str(path))) == _content(opened), "Writing changed the data."
        )


CHECKS = (
    has_no_options,
    claims_only_its_own,
    reads_a_handle_for_workers,
    gives_ordered_blocks,
    refuses_damaged_files,
    reads_what_it_writes,
)
