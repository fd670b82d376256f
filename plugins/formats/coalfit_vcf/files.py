"""Opens a VCF, and turns its faults into messages."""

import contextlib
import fileinput
import itertools
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import cyvcf2

from coalfit.errors import CoalfitError

# The empty block that ends a BGZF file (SAM specification, section 4.1.2).
_LONGEST_TAIL = 4_000_000
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


@contextlib.contextmanager
def open_vcf(path: str, samples: Sequence[str] | None = None) -> Iterator[cyvcf2.VCF]:
    """A reader of a local file, which may skip all but these samples."""
    if not Path(path).is_file():
        raise CoalfitError(f"Cannot read {path}: there is no such file. Check the path.")
    _refuse_truncated(path)
    cyvcf2.cyvcf2.set_htslib_log_level(0)
    if samples and any("," in name or name.startswith("^") for name in samples):
        samples = None  # htslib takes the list as text, in which these marks have meanings.
    try:
        reader = cyvcf2.VCF(str(Path(path).resolve()), samples=samples, lazy=True)
    except Exception:
        raise CoalfitError(
            f"{path} does not start like a VCF. It needs a ##fileformat line with nothing before "
            "it, not even a byte-order mark, and then a #CHROM line with tabs between its columns "
            "and no sample's name twice."
        ) from None
    with contextlib.closing(reader):
        if not reader.samples:
            raise CoalfitError(f"{path} has no samples. Use a VCF with genotypes.")
        yield reader


def _refuse_truncated(path: str) -> None:
    with Path(path).open("rb") as file:
        start = file.read(len(_BGZF_END))
        file.seek(-len(start), 2)
        is_bgzf = start[:4] == _BGZF_END[:4] and start[12:14] == b"BC"
        if is_bgzf and file.read() != _BGZF_END:
            raise CoalfitError(
                f"{path} is truncated: it lacks the block that ends a bgzip file. Copy or make "
                "it again."
            )


def ends_abruptly(path: str) -> bool:
    """Whether a plain file's last line has no line end. One whose last call is cut is refused."""
    with Path(path).open("rb") as file:
        plain = file.read(2) == b"##"
        file.seek(-1, 2)
        if not plain or file.read() == b"\n":
            return False
        file.seek(-min(Path(path).stat().st_size, _LONGEST_TAIL), 2)
        *_, earlier, last = [b"", *file.read().split(b"\n")]
    if not last.strip():
        return False
    call, before = (line.rstrip().rpartition(b"\t")[2].partition(b":") for line in (last, earlier))
    if call[0] != b"." and len(call[0]) < min(len(before[0]), 3) and not earlier.startswith(b"#"):
        raise CoalfitError(
            f"{path} is truncated: its last line stops within a call. Copy it again."
        )
    return True


def records_of(reader: cyvcf2.VCF, path: str) -> Iterator[cyvcf2.Variant]:
    """The records, past blank lines. htslib raises for some, and gives others an empty contig."""
    read, blank = 0, None
    while True:
        try:
            for record in reader:
                read += 1
                yield record
            return
        except Exception:
            if blank is None:
                blank = {row for row, (_, filled) in enumerate(_body(path)) if not filled}
            if read not in blank:
                raise
            read += 1


def _body(path: str) -> Iterator[tuple[int, bool]]:
    """The number of each line after a text file's header, and whether it holds anything."""
    if not path.lower().endswith(".bcf"):
        with (
            contextlib.suppress(OSError, EOFError, zlib.error),
            fileinput.hook_compressed(path, "rb") as lines,
        ):
            numbered = enumerate(lines, start=1)
            if any(line.startswith(b"#CHROM") for _, line in numbered):
                yield from ((number, not line.isspace()) for number, line in numbered)


def place_of(path: str, record: int) -> str:
    """Where the record with this number, counted from 1, stands."""
    lines = (number for number, filled in _body(path) if filled)
    line = next(itertools.islice(lines, record - 1, None), None)
    return f"{path} line {line}" if line else f"{path} record {record}"


def unreadable(path: str, record: int) -> CoalfitError:
    return CoalfitError(
        f"{place_of(path, record)}: cannot read this record, so the file is truncated or damaged. "
        "Each record needs GT and a tab-separated column for every sample. "
        "Copy or make the file again."
    )
