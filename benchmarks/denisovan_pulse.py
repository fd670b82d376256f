"""Recovers the Denisovan share of Papuans from damaged pseudo-haploid archaic genomes.

Usage: python benchmarks/denisovan_pulse.py FOLDER [SEED]
"""

import json
import sys
from pathlib import Path

import msprime
import numpy as np
import stdpopsim

import coalfit

LOCI, LENGTH, RATE, TS_TV, DAMAGE = 400, 200_000, 1.4e-8, 2, 0.001
SAMPLES = {"YRI": (2, 0), "Papuan": (4, 0), "DenA": (1, 2058), "NeaA": (1, 2612)}
CATALOG = stdpopsim.get_species("HomSap").get_demographic_model("PapuansOutOfAfrica_10J19")


def write_data(folder: Path, seed: int) -> None:
    """Each archaic call is one read, and `DAMAGE` of its bases show a false transition."""
    rng = np.random.default_rng(seed)
    rows = [(f"{p}{i}", p, age) for p, (count, age) in SAMPLES.items() for i in range(count)]
    table = "".join(f"{name}\t{population}\t{age}\n" for name, population, age in rows)
    (folder / "map.tsv").write_text("sample\tpopulation\tage\n" + table)
    replicates = msprime.sim_ancestry(
        [msprime.SampleSet(count, name, age) for name, (count, age) in SAMPLES.items()],
        demography=CATALOG.model,
        sequence_length=LENGTH,
        recombination_rate=1e-8,
        num_replicates=LOCI,
        random_seed=seed,
    )
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID=c{locus},length={LENGTH}>" for locus in range(LOCI)]
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"]
    lines[-1] += "\t".join(name for name, _, _ in rows)
    for locus, ts in enumerate(replicates):
        ts = msprime.sim_mutations(
            ts, RATE, model="binary", random_seed=(seed - 1) * LOCI + locus + 1
        )
        calls = ts.genotype_matrix().reshape(ts.num_sites, -1, 2)
        calls[:, -2:] = rng.permuted(calls[:, -2:], axis=2)[:, :, :1]
        bases = np.where(rng.random(ts.num_sites) < 1 / (1 + TS_TV), "A", "T")
        sites = {int(p): own for p, *own in zip(ts.sites_position, bases, calls, strict=True)}
        for archaic in (-2, -1):
            for position in rng.integers(0, LENGTH, rng.poisson(DAMAGE * LENGTH)).tolist():
                base, own = sites.setdefault(position, ["T", np.zeros_like(calls[0])])
                own[archaic] = 1 if base == "T" else own[archaic]
        for position, (base, own) in sorted(sites.items()):
            text = "\t".join(f"{a}/{b}" for a, b in own.tolist())
            lines.append(f"c{locus}\t{position + 1}\t.\tC\t{base}\t.\t.\t.\tGT\t{text}")
    (folder / "damaged.vcf").write_text("\n".join(lines) + "\n")


def write_model(folder: Path) -> None:
    """The catalogue's history, with the total of its two Denisovan pulses (0.04) free."""
    document = CATALOG.model.to_demes().asdict_simplified()
    document["parameters"] = {"share": "uniform(0, 0.2)", "N_Papuan": "loguniform(2000, 40000)"}
    for pulse in document["pulses"]:
        if pulse["sources"][0].startswith("Den"):
            pulse["proportions"] = [f"share * {pulse['proportions'][0] / 0.04:.2f}"]
    papuan = next(deme for deme in document["demes"] if deme["name"] == "Papuan")
    papuan["epochs"][-1]["start_size"] = "N_Papuan"
    (folder / "papuans.yaml").write_text(json.dumps(document, indent=1))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    write_data(folder, int(sys.argv[2]) if sys.argv[2:] else 1)
    write_model(folder)
    result = coalfit.infer(
        "sfs",
        folder / "damaged.vcf",
        model=folder / "papuans.yaml",
        popmap=folder / "map.tsv",
        assume_callable=True,
        transversions_only=TS_TV,
        mutation_rate=RATE,
        starts=3,
        seed=1,
        jobs=1,
    )
    print(result)
