"""Spectra and diversity at any ploidy, against counts made from the files' text."""

import gzip
from math import comb

import numpy as np
import pytest

import coalfit
from helpers import PUBLIC_DATA, graph, needs_public_data, simulate, vcf_text, write
from helpers import design as layout


def records(path, popmap, populations):
    """Each record's position, alleles, and the called allele numbers of each population."""
    population_of = dict(line.split() for line in popmap.read_text().splitlines())
    with gzip.open(path, "rt") as lines:
        rows = (line.rstrip().split("\t") for line in lines if not line.startswith("##"))
        owners = [population_of.get(name) for name in next(rows)[9:]]
        for row in rows:
            calls = [[] for _ in populations]
            for owner, call in zip(owners, row[9:], strict=True):
                if owner in populations:
                    own = call.split(":")[0].replace("|", "/").split("/")
                    calls[populations.index(owner)] += [int(a) for a in own if a != "."]
            yield int(row[1]), [row[3], *row[4].split(",")], calls


def folded_spectrum(sites, sizes):
    """Each site is the bases that each population has there."""
    spectrum = np.zeros([size + 1 for size in sizes])
    for bases in sites:
        kinds = sorted({base for own in bases for base in own})
        if len(kinds) <= 2 and all(len(own) >= n for own, n in zip(bases, sizes, strict=True)):
            margins = []
            for own, n in zip(bases, sizes, strict=True):
                c, k = len(own), own.count(kinds[0])
                margins.append([comb(k, j) * comb(c - k, n - j) / comb(c, n) for j in range(n + 1)])
            spectrum += np.outer(*margins)
    total = np.add.outer(*(np.arange(size + 1) for size in sizes))
    return (spectrum + spectrum[::-1, ::-1]) * np.heaviside(sum(sizes) - 2 * total, 0.5)


@needs_public_data
def test_the_box_turtles_spectrum():
    path, popmap = (PUBLIC_DATA / "box-turtles" / name for name in ("data.vcf.gz", "popmap.txt"))
    found = records(path, popmap, ["EA", "TT"])
    sites = ([[alleles[a] for a in own] for own in calls] for _, alleles, calls in found)
    expected = folded_spectrum(sites, [40, 24])
    options = {"popmap": popmap, "haplotypes": "EA=40,TT=24", "copies": "all", "quiet": True}
    values = coalfit.stat("sfs", path, monomorphic=False, **options).values
    np.testing.assert_allclose(values.ravel()[1:], expected.ravel()[1:], atol=1e-9)
    with pytest.raises(coalfit.CoalfitError, match="reduced-representation"):
        coalfit.stat("sfs", path, assume_callable=True, **options)


@needs_public_data
def test_the_lyrata_spectrum_of_diploids_and_tetraploids():
    """A base is left out if anyone has an indel that starts there, and * is no call. Of several
    records of one base, one that varies counts, and else the one with the fewest calls."""
    folder, sites = PUBLIC_DATA / "lyrata-all-sites", {}
    path, popmap = folder / "data.vcf.gz", folder / "popmap.txt"
    for position, alleles, calls in records(path, popmap, ["CESiberia_2n", "PUWS_4n"]):
        carried = [[alleles[a] for a in own if alleles[a] != "*"] for own in calls]
        if {len(allele) for own in carried for allele in own} <= {len(alleles[0])}:
            alike = [
                allele for allele in alleles if len(allele) == len(alleles[0]) and allele != "*"
            ]
            varied = [i for i in range(len(alleles[0])) if len({a[i] for a in alike}) > 1]
            for i in varied or [0] * any(carried):
                bases = [[allele[i] for allele in own] for own in carried]
                sites.setdefault(position + i, []).append(bases)
    chosen = [
        min(own, key=lambda s: (len({*s[0], *s[1]}) < 2, len(s[0] + s[1])))
        for own in sites.values()
    ]
    options = {"popmap": popmap, "skip_absent_samples": True, "quiet": True}
    values = coalfit.stat("sfs", path, haplotypes="CESiberia_2n=8,PUWS_4n=12", **options).values
    np.testing.assert_allclose(values, folded_spectrum(chosen, [8, 12]), atol=1e-9)


@pytest.mark.parametrize("ploidies", [[1] * 12, [3] * 4, [4] * 3, [1, 2, 3, 6]], ids=str)
def test_any_ploidy_gives_the_diversity_of_its_haplotypes(tmp_path, ploidies):
    """Calls are sorted within individuals, as unphased ones are, and a fifth are missing."""
    history = graph("demes: [{name: A, epochs: [{start_size: 25000}]}]")
    haploids = layout("A=2", 700)
    haploids = type(haploids)([type(haploids.samples[0])("A", 1)] * 12, haploids.lengths)
    alleles, rng = simulate(history, haploids).counts.T, np.random.default_rng(1)
    columns = []
    for own in np.split(alleles, np.cumsum(ploidies)[:-1], axis=1):
        text = np.where(rng.random((len(own), 1)) < 0.2, ".", np.sort(own, axis=1).astype(str))
        columns.append(list(map("/".join, text)))
    places = 1 + np.sort(rng.choice(700_000, len(alleles), replace=False))
    rows = [("1", place, " ".join(calls)) for place, *calls in zip(places, *columns, strict=True)]
    names = [f"s{number}" for number in range(len(ploidies))]
    path = write(tmp_path / "x.vcf", vcf_text(names, rows, {"1": 700_000}))
    copies = alleles.sum(axis=1)
    expected = (2 * copies * (12 - copies) / 132).sum() / 700_000

    options = {"assume_callable": True, "quiet": True}
    seen = coalfit.inspect(path, **options).details
    assert seen["populations"]["all"]["diversity"] == pytest.approx(expected, rel=0.04)
    assert [own["ploidy"] for own in seen["samples"].values()] == ploidies
    f = seen["populations"]["all"]["F"]
    assert f is None if max(ploidies) == 1 else abs(f) < 0.06
    for picked in ({}, {"locus_length": 1000, "locus_gap": 0}):
        values = coalfit.stat("sfs", path, haplotypes=7, **picked, **options).values
        differing = 2 * np.arange(8) * (7 - np.arange(8)) / 42
        assert values @ differing / values.sum() == pytest.approx(expected, rel=0.05)
