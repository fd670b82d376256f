"""Sequences as alleles. Each base is a bit, so a column's alleles are the union of its rows."""

import numpy as np

from coalfit.errors import CoalfitError
from coalfit_alignments.layouts import Alignment

A, C, G, T = 1, 2, 4, 8
_CALLS = {"A": A, "C": C, "G": G, "T": T, "U": T}
_CALLS |= {"R": A | G, "Y": C | T, "S": C | G, "W": A | T, "K": G | T, "M": A | C}
_CALLS |= dict.fromkeys("NXBDHV?-", 0)
_ILLEGAL = 255
_BITS = bytes(_CALLS.get(chr(code).upper(), _ILLEGAL) for code in range(256))

BASE_COUNT = np.array([bits.bit_count() for bits in range(16)], dtype=np.uint8)
FIRST_BASE = np.array([bits & -bits for bits in range(16)], dtype=np.uint8)
SECOND_BASE = np.array([bits & (bits - 1) or bits for bits in range(16)], dtype=np.uint8)
ONLY_BASE = np.where(BASE_COUNT == 1, FIRST_BASE, 0).astype(np.uint8)


def require_aligned(locus: Alignment, path: str) -> int:
    """The length of its sequences."""
    length = len(locus.sequences[0])
    if not length or len(set(map(len, locus.sequences))) > 1:
        odd = next(i for i, own in enumerate(locus.sequences) if not 0 < len(own) == length)
        raise CoalfitError(
            f"{path} line {locus.lines[odd]}: this sequence has {len(locus.sequences[odd]):,} "
            f"bases, and the first of its locus has {length:,}. Give aligned sequences, with one "
            "locus in each FASTA file."
        )
    return length


def bases_of(locus: Alignment, path: str) -> np.ndarray:
    """[sequence, column]: the bases that each letter stands for, or 0 for no call."""
    length, text = require_aligned(locus, path), "".join(locus.sequences)
    bits = text.encode("ascii", "backslashreplace").translate(_BITS)
    if (place := bits.find(_ILLEGAL)) >= 0:
        raise CoalfitError(
            f'{path} line {locus.lines[place // length]}: "{text[place]}" is not a base. Give DNA '
            "in IUPAC codes, with N, ? or - where there is no call."
        )
    return np.frombuffer(bits, np.uint8).reshape(-1, length)
