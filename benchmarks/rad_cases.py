"""Simulated RAD data, the ways in which they lose calls, and the files that assemblers write."""

from pathlib import Path
from typing import NamedTuple

import demes
import numpy as np

from coalfit.data import Design
from coalfit.flags import Sample
from coalfit.model import Draw
from coalfit.registry import installed

MISSING = -1


class Genotypes(NamedTuple):
    """Diploids at unlinked loci of one length."""

    populations: list[str]
    """Of each individual."""
    loci: int
    length: int
    locus: np.ndarray
    position: np.ndarray
    alleles: np.ndarray
    """[site, individual, copy]"""
    present: np.ndarray
    """[locus, individual]"""

    @property
    def names(self) -> list[str]:
        return [f"{population}{number}" for number, population in enumerate(self.populations)]

    @property
    def dosages(self) -> np.ndarray:
        called = self.present[self.locus] & (self.alleles >= 0).all(axis=2)
        return np.where(called, self.alleles.sum(axis=2), MISSING)

    def sites(self, kept: np.ndarray) -> "Genotypes":
        own = {name: getattr(self, name)[kept] for name in ("locus", "position", "alleles")}
        return self._replace(**own)


def simulate(
    graph: demes.Graph, diploids: dict[str, int], loci: int, length: int, rate: float, seed: int
) -> Genotypes:
    """Loci do not recombine, so their sites are put at distinct bases at random."""
    populations = [name for name, count in diploids.items() for _ in range(count)]
    design = Design([Sample(name, 1) for name in populations for _ in range(2)], [length] * loci)
    simulator = installed().create("simulator", "coalescent")
    level, sequence = simulator.produces[0], np.random.SeedSequence(seed)
    made = next(simulator.simulate([Draw(graph, rate)], design, level, sequence))
    sizes = np.diff(made.offsets)
    ranks = np.random.default_rng(seed).random((loci, length)).argsort(axis=1)
    locus, position = np.nonzero(ranks < sizes[:, None])
    alleles = made.counts.T.astype(np.int8).reshape(len(locus), -1, 2)
    present = np.ones((loci, len(populations)), dtype=bool)
    return Genotypes(populations, loci, length, locus, position, alleles, present)


def lose_loci(data: Genotypes, share: float, seed: int) -> Genotypes:
    """Samples and loci each have their own depth, and the first population is sequenced worse.

    Their effects on the log odds of a call have standard deviations of 1.2 and 1.5.
    """
    rng = np.random.default_rng([seed, 1])
    odds = rng.normal(0, 1.2, len(data.populations)) + rng.normal(0, 1.5, (data.loci, 1))
    odds -= 0.7 * (np.array(data.populations) == data.populations[0])
    odds += rng.logistic(size=odds.shape)
    return data._replace(present=data.present & (odds > np.quantile(odds, share)))


def lose_calls(data: Genotypes, share: float, seed: int) -> Genotypes:
    lost = np.random.default_rng([seed, 2]).random(data.alleles.shape[:2]) < share
    return data._replace(alleles=np.where(lost[:, :, None], MISSING, data.alleles))


def drop_out(data: Genotypes, recognised: int, acts: bool = True) -> Genotypes:
    """Take each locus's first bases as the enzymes' sites, in which a mutation hides a haplotype.

    An individual with one such haplotype is called homozygous for the other.
    """
    # The simulator lists a locus's sites branch by branch, so the first are no random ones.
    order = np.lexsort((np.random.default_rng(0).random(len(data.locus)), data.locus))
    data, inside = data._replace(alleles=data.alleles[order]), data.position < recognised
    hidden = np.zeros((data.loci, *data.alleles.shape[1:]), dtype=bool)
    if acts:
        np.logical_or.at(hidden, data.locus[inside], data.alleles[inside] > 0)
    data = data.sites(~inside)
    return data._replace(
        length=data.length - recognised,
        position=data.position - recognised,
        alleles=np.where(hidden[data.locus], data.alleles[:, :, ::-1], data.alleles),
        present=data.present & ~hidden.all(axis=2),
    )


def listed(data: Genotypes) -> Genotypes:
    """The sites that vary among the calls."""
    dosages = data.dosages
    return data.sites((dosages > 0).any(axis=1) & ((dosages == 0) | (dosages == 1)).any(axis=1))


def assembled(data: Genotypes) -> int:
    """The loci that an assembler would report: those that anyone has."""
    return int(data.present.any(axis=1).sum())


def write_popmap(data: Genotypes, path: Path) -> str:
    path.write_text("".join(map("{}\t{}\n".format, data.names, data.populations)))
    return str(path)


def write_vcf(data: Genotypes, path: Path, spacing: int | None = None) -> str:
    """Variable sites, with a contig for each locus or else with loci this far apart on one."""
    data = listed(data)
    calls = np.array(["0/0", "0/1", "1/1", "./."])[data.dosages].tolist()
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID=1,length={spacing * data.loci}>"] if spacing else []
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *data.names]))
    for locus, position, row in zip(data.locus, data.position + 1, calls, strict=True):
        place = f"1\t{locus * spacing + position}" if spacing else f"RAD_{locus}\t{position}"
        lines.append("\t".join([place, ".\tA\tG\t.\tPASS\t.\tGT", *row]))
    path.write_text("\n".join(lines) + "\n")
    return str(path)


def write_loci(data: Genotypes, path: Path) -> str:
    """In the layout of ipyrad's .loci."""
    names, dosages = data.names, data.dosages
    letters = np.full((data.loci, len(names), data.length), b"A")
    letters[data.locus, :, data.position] = np.array([b"A", b"R", b"G", b"N"])[dosages]
    with path.open("w") as file:
        for locus in np.flatnonzero(data.present.any(axis=1)):
            for index in np.flatnonzero(data.present[locus]):
                file.write(f"{names[index]:10}{letters[locus, index].tobytes().decode()}\n")
            file.write(f"//{' ' * (8 + data.length)}|{locus}|\n")
    return str(path)
