"""Recombination maps in the layouts that users have."""

import gzip

import msprime
import numpy as np
import pytest

from coalfit import CoalfitError
from coalfit.data.rate_maps import map_of, read_rate_map
from helpers import PUBLIC_DATA, needs_public_data, write

HAPMAP = (
    "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n"
    "chr2\t1000\t1.0\t0.5\nchr2\t3000\t0\t0.502\nchr2\t4000\t4.0\t0.502\nchr2\t5000\t0\t0.506\n"
)
LAYOUTS = {
    "hapmap": HAPMAP,
    "joined": HAPMAP.replace("chr2", "chr1") + HAPMAP,
    "shapeit": "pos chr cM\r\n1000 2 0.5\r\n3000 2 0.502\r\n4000 2 0.502\r\n5000 2 0.506\r\n",
    "impute": "position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n"
    "1000 1 0.5\n3000 0 0.502\n3000 0 0.502\n4000 4 0.502\n5000 0 0.506\n",
    "plink": "2 . 0.5 1000\n2 rs1 0.502 3000\n2 . 0.502 4000\n2 . 0.506 5000\n",
    "bedgraph": "track name=r\n2\t4000\t5000\t4e-8\n2\t1e+03\t3000\t1e-8\n2\t3000\t4000\t0\n",
    "headed": "#chrom,start,end,rate (cM/Mb)\nChr2,1000,3000,1\n2,3000,4000,0\n2,4000,5000,4\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_map(layout, tmp_path):
    """Catches a wrong unit, a rate put on the wrong side of a marker, and columns mixed up."""
    path = tmp_path / "map.gz"
    path.write_bytes(gzip.compress(LAYOUTS[layout].encode()))
    own = map_of(read_rate_map(str(path)), "chr2", "map")
    assert own.edges.tolist() == [0, 1000, 3000, 4000, 5000]
    np.testing.assert_allclose(own.rates, [np.nan, 1e-8, 0, 4e-8])
    np.testing.assert_allclose(own.morgans(np.array([500, 2000, 9000])), [0, 1e-5, 6e-5])
    assert own.mean_rate == pytest.approx(1.5e-8)


def test_hapmap_is_read_as_msprime_reads_it(tmp_path):
    path = write(tmp_path / "map.txt", HAPMAP)
    theirs = msprime.RateMap.read_hapmap(path)
    np.testing.assert_allclose(read_rate_map(path)["2"].rates[1:], theirs.rate[1:])


def test_gaps_have_no_rate(tmp_path):
    path = write(tmp_path / "map.bed", "1 0 10 1e-8\n1 20 30 1e-8\n1 30 40 NA\n1 40 50 0\n")
    assert read_rate_map(path)["1"].known.tolist() == [[0, 10], [20, 30], [40, 50]]
    with pytest.raises(CoalfitError, match='no map for "2", only for 1'):
        map_of(read_rate_map(path), "2", path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("pos chr cM\n5 1 0\n", "no stretch"),
        ("1000 1 0.5\n", "line 1: cannot tell"),
        ("1 0 10 1e-8\n1 10 x 1e-8\n", "line 2: cannot read"),
        ("1 0 10 1e-8\n1 5 20 1e-8\n", "line 2: it overlaps"),
        ("1 0 10 1e-8\n1 10 20 -1e-8\n", "line 2: give a rate"),
        ("1 0 10 1.2\n", "cM/Mb"),
        ("pos chr cM\n10 1 0.2\n20 1 0.1\n", "line 3: the cM fall"),
    ],
)
def test_faults_are_named(text, message, tmp_path):
    with pytest.raises(CoalfitError, match=message):
        read_rate_map(write(tmp_path / "map.txt", text))


@needs_public_data
def test_a_real_map_in_two_layouts():
    markers, stretches = (
        read_rate_map(str(PUBLIC_DATA / "gbr-chr20" / name))["20"]
        for name in ("chr20.gmap", "chr20.recomb.bedgraph")
    )
    assert np.array_equal(markers.edges, stretches.edges)
    np.testing.assert_allclose(markers.rates, stretches.rates, rtol=1e-4, atol=1e-15)
