"""The models on which `infer sfs` is measured, with their samples and true values."""

from typing import NamedTuple

import coalfit
import common

MUTATION_RATE = 2.5e-8
ISLANDS = range(10)


class Case(NamedTuple):
    name: str
    haplotypes: str
    truth: dict[str, float]
    folder: str = "spectra"

    @property
    def model(self):
        path = common.EXAMPLES / self.folder / f"{self.name}.yaml"
        return coalfit.load_model(path, mutation_rate=MUTATION_RATE)

    @property
    def true_model(self):
        return self.model.fix(self.truth)


def _sizes(*sizes: float) -> dict[str, float]:
    return dict(zip(("N_anc", "N_A", "N_B"), sizes, strict=True))


BOTTLENECK = Case(
    "bottleneck", "A=20", {"N_now": 1e4, "N_anc": 1e4, "N_bottleneck": 100, "T_recovery": 1000}
)
MIGRATION = Case(
    "migration",
    "A=20,B=30",
    {**_sizes(1e4, 1e4, 1000), "T_split": 1000, "copies_from_A": 2, "copies_from_B": 2},
)
THREE = Case(
    "three-populations",
    "A=20,B=20,C=20",
    {"N_anc": 1e4, "N_bottleneck": 250, "N_A": 1e4, "N_founders": 500}
    | {"T_split": 2000, "T_before_split": 4000, "m": 1e-4},
)
TEN = Case(
    "ten-islands",
    ",".join(f"I{i}=20" for i in ISLANDS),
    {"N_anc": 5000, "T_second": 1000, "T_between": 1000, "M_founder": 1}
    | {f"M{i}": (0.5, 1, 5, 10, 50)[i % 5] for i in ISLANDS},
)
PAPER = BOTTLENECK, MIGRATION, THREE, TEN

CONTACT = Case(
    "secondary-contact",
    "A=20,B=20",
    {**_sizes(1e4, 15_000, 5000), "T_split": 1e4, "T_contact": 1000}
    | {"m_into_A": 1e-4, "m_into_B": 3e-4},
)
PULSE = Case(
    "growth-and-pulse",
    "A=10,B=10,C=10",
    {"N_A": 1e4, "N_B": 5000, "N_C_start": 1000, "N_C_now": 5e4}
    | {"T_first": 5000, "T_second": 2000, "T_pulse": 500, "p": 0.15},
)
ISOLATION = Case(
    "isolation", "A=8,B=8", {**_sizes(1e4, 15_000, 5000), "T_split": 1e4}, "two-populations"
)
REAL = Case("out-of-africa", "YRI=20,CEU=20", {})


def contact_at(rate: float) -> Case:
    """`ISOLATION`, but for that rate of migration each way in the last 1,000 generations."""
    truth = {**CONTACT.truth, "m_into_A": rate, "m_into_B": rate}
    return CONTACT._replace(haplotypes=ISOLATION.haplotypes, truth=truth) if rate else ISOLATION
