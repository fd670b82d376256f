"""Simulated unphased genomes for the benchmarks of the joint fit."""

from pathlib import Path

import demes
import msprime
import numpy as np

import coalfit
import smc_cases

SCENARIOS = ("zigzag", "recent-expansion", "hundredfold-expansion")
CONTIG = 5_000_000


def history(scenario: str) -> demes.Graph:
    if scenario == "zigzag":
        return coalfit.load_model("stdpopsim:HomSap/Zigzag_1S14").typical.graph
    return smc_cases.history("recent-expansion", 10 if scenario == "recent-expansion" else 100)


def genomes(scenario: str, seed: int, work: Path, megabases: int = 100, diploids: int = 20) -> Path:
    """A VCF with no phase and no ancestral alleles, from the full coalescent."""
    path = work / f"{scenario}-{diploids}-{megabases}-{seed}.vcf"
    if path.exists():
        return path
    seed, contigs = seed * 10 + SCENARIOS.index(scenario), megabases * 10**6 // CONTIG
    rates = (smc_cases.RECOMBINATION_RATE,) * contigs
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID={index},length={CONTIG}>" for index in range(contigs)]
    names = "\t".join(f"s{number}" for number in range(diploids))
    lines.append(f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}")
    calls = np.array([b"\t0/0", b"\t0/1", b"\t1/1"])
    trees = smc_cases.genealogies(history(scenario), seed, rates, CONTIG, diploids)
    for index, ts in enumerate(trees):
        ts = msprime.sim_mutations(
            ts, smc_cases.MUTATION_RATE, random_seed=seed * 10_000 + index + 1
        )
        alleles = ts.genotype_matrix()
        simple = alleles.max(axis=1) == 1
        rows = calls[alleles[simple, ::2] + alleles[simple, 1::2]]
        lines += [
            f"{index}\t{position + 1:.0f}\t.\tA\tC\t.\t.\t.\tGT{row.tobytes().decode()}"
            for position, row in zip(ts.sites_position[simple], rows, strict=True)
        ]
    path.write_text("\n".join(lines) + "\n")
    return path
