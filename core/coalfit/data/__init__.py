"""The four levels of data, and the design that they share. Importing them loads nothing heavy."""

from coalfit.data.design import Design, Gaps
from coalfit.data.genealogies import Genealogies, Region
from coalfit.data.loci import Loci
from coalfit.data.summary import Summary
from coalfit.data.variants import Block, Variants, VariantSource

Data = Genealogies | Variants | Loci | Summary

LEVELS = (Genealogies, Variants, Loci, Summary)
"""From the richest to the poorest. Data convert only in that direction."""

__all__ = [
    "LEVELS",
    "Block",
    "Data",
    "Design",
    "Gaps",
    "Genealogies",
    "Loci",
    "Region",
    "Summary",
    "VariantSource",
    "Variants",
]
