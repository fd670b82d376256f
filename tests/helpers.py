"""Builders that many tests share."""

import subprocess
import sys
from pathlib import Path

import demes
import numpy as np
import pytest

from coalfit.data import Design, Loci
from coalfit.data.convert import convert
from coalfit.flags import parse_samples
from coalfit.model import Draw
from coalfit.registry import installed

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
PUBLIC_DATA = ROOT.parent / "shared" / "data"
needs_public_data = pytest.mark.skipif(not PUBLIC_DATA.is_dir(), reason="no ../shared/data")

TWO_POPULATIONS = [
    str(EXAMPLES / "two-populations" / f"{name}.yaml")
    for name in ("isolation", "migration", "pulse")
]
CONSTANT = str(EXAMPLES / "one-population" / "constant.yaml")
BOTTLENECK = str(EXAMPLES / "one-population" / "bottleneck.yaml")


def design(haplotypes, loci, length=1000, **more):
    return Design(parse_samples(haplotypes), [length] * loci, **more)


def graph(text):
    return demes.loads("time_units: generations\n" + text)


def simulate(history, layout, simulator="coalescent", seed=1, **rates):
    """Loci from a graph or a draw, by either simulator."""
    draw = (
        history if isinstance(history, Draw) else Draw(history, **{"mutation_rate": 1e-8, **rates})
    )
    plugin = installed().create("simulator", simulator)
    data = next(plugin.simulate([draw], layout, plugin.produces[0], np.random.SeedSequence(seed)))
    return convert(data, (Loci,))


def per_locus(loci, site_values):
    """Sums over each locus's sites, along the last axis."""
    running = np.cumsum(np.atleast_2d(site_values).astype(float), axis=-1)
    return np.diff(np.pad(running, ((0, 0), (1, 0)))[:, loci.offsets], axis=-1)


def z_score(sample, expected):
    return (sample.mean() - expected) / (sample.std() / np.sqrt(sample.size))


def write(path, text):
    path.write_text(text, encoding="utf-8", newline="")
    return str(path)


def vcf_text(samples, records, contigs=None):
    """Records are (contig, position, calls), with an optional dict of further columns."""
    lines = ["##fileformat=VCFv4.2", '##FILTER=<ID=low,Description="">']
    lines += ['##INFO=<ID=END,Number=1,Type=Integer,Description="">']
    lines += ['##INFO=<ID=AA,Number=1,Type=String,Description="">']
    lines += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="">']
    lines += [f"##contig=<ID={name},length={size}>" for name, size in (contigs or {}).items()]
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *samples]))
    for contig, position, calls, *more in records:
        fields = {"ref": "A", "alt": "G", "filter": ".", "info": ".", **(more[0] if more else {})}
        fixed = [contig, position, ".", fields["ref"], fields["alt"], ".", fields["filter"]]
        lines.append("\t".join(map(str, [*fixed, fields["info"], "GT", *calls.split()])))
    return "\n".join(lines) + "\n"


def cli(*arguments, cwd=None):
    command = [sys.executable, "-m", "coalfit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=600)
