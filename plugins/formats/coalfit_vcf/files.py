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
            f"{path} does not start like a VCF. It needs a ##fileformat line, and then a #CHROM "
            "line with tabs between its columns and a different name for each sample."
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


def place_of(path: str, record: int) -> str:
    """Where the record with this number, counted from 1, stands."""
    if not path.lower().endswith(".bcf"):
        with (
            contextlib.suppress(OSError, EOFError, zlib.error),
            fileinput.hook_compressed(path, "rb") as lines,
        ):
            header = sum(1 for _ in itertools.takewhile(lambda line: line[:1] == b"#", lines))
            if header:
                return f"{path} line {header + record}"
    return f"{path} record {record}"


def unreadable(path: str, record: int) -> CoalfitError:
    return CoalfitError(
        f"{place_of(path, record)}: cannot read this record, so the file is truncated or damaged. "
        "Each record needs GT and a tab-separated column for every sample, with no blank lines. "
        "Copy or make the file again."
    )
