"""multihetsep, psmcfa and Newick gene trees."""

import re
from collections import Counter

import msprime
import numpy as np
import pytest

import coalfit
from coalfit.data.masking import callable_blocks
from coalfit_transitions.psmcfa import genome_of
from helpers import PUBLIC_DATA, needs_public_data, write

ROWS = [
    ("a|1", 10, 4, "ACAA"),
    ("a|1", 30, 20, "GGGT,GGTG"),
    ("a|1", 40, 5, "ACGT"),
    ("b", 7, 1, "T?CC"),
]


def blocks(path, **options):
    found = callable_blocks(coalfit.load_data(path, **options), Counter())
    return [[b.contig, *(part.tolist() for part in b[3:7])] for b in found]


def lines(separator="\t", end="\n", rows=ROWS):
    return "".join(separator.join(map(str, row)) + end for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        lines(),
        lines(" ", "\r\n\r\n"),
        "\ufeffMy sites\nchrom\tpos\tcalled\talleles\n" + lines().lower(),
        lines(";"),
        lines(",", rows=[(*row[:3], f'"{row[3]}"') for row in ROWS]) + ",,,\n",
    ],
)
def test_multihetsep_gives_its_sites_phase_and_called_bases(tmp_path, text):
    assert blocks(write(tmp_path / "x.multihetsep.txt", text)) == [
        [
            "a|1",
            [9, 29],
            [[0, 1, 0, 0], [0, 0, 0, 1]],
            [[True, True], [True, False]],
            [[6, 30], [35, 39]],
        ],
        ["b", [6], [[1, -1, 0, 0]], [[True, True]], [[6, 7]]],
    ]


def test_multihetsep_is_known_by_its_rows_and_takes_populations_in_order(tmp_path):
    data = coalfit.load_data(write(tmp_path / "chr1.txt", lines()), haplotypes="B=2,A=2")
    assert data.populations == {"B": ["1"], "A": ["2"]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("b", 5, 1, "ACAA"), "line 5: the called bases"),
        (("b", 9, 3, "ACAA"), "line 5: the called bases"),
        (("b", 9, 1, "ACA"), 'line 5: "ACA" is not 4 alleles'),
        (("b", 9, 1, "ACAX"), "line 5:"),
        (("b", "x", 1, "ACAA"), "line 5: cannot read"),
        (("a|1", 90, 1, "ACAA"), 'line 5: the contig "a|1" came earlier'),
    ],
)
def test_a_faulty_multihetsep_row_is_named(tmp_path, row, message):
    with pytest.raises(coalfit.CoalfitError, match=re.escape(message)):
        blocks(write(tmp_path / "x.mhs", lines(rows=[*ROWS, row])))


@needs_public_data
def test_real_multihetsep_matches_a_plain_count():
    path = PUBLIC_DATA / "daphnia" / "SRR5004865.FLTH01000001.multihetsep.txt.gz"
    called = np.loadtxt(path, usecols=2)
    spectrum = coalfit.stat("sfs", path, quiet=True)
    assert spectrum.values[:2].tolist() == [called.sum() - len(called), len(called)]


def test_psmcfa_gives_its_bins(tmp_path):
    path = write(tmp_path / "x.psmcfa", ">one more words\r\nNTk\r\nTN\r\n\r\n>two\r\nKT\r\n")
    genome = genome_of(coalfit.load_data(path), 10)
    assert [genome.describe(*row) for row in genome.callable] == ["one:11-40", "two:1-20"]
    assert [genome.describe(p, p + 10) for p in genome.positions] == ["one:21-30", "two:1-10"]
    with pytest.raises(coalfit.CoalfitError, match="line 2"):
        coalfit.load_data(write(tmp_path / "dna.psmcfa", ">one\nACGT\n"))


@pytest.mark.parametrize(
    ("header", "unit", "units"),
    [
        ("scrm 4 2 -t 20 -r 16 40000 -T\n1\n", 1.25e-8, "mutations per base"),
        ("scrm 4 2 -r 16 40000 -T\n1\n", 1e-8, "crossovers per base"),
        ("", 1, "generations"),
    ],
)
def test_newick_trees_come_back_as_they_were_printed(tmp_path, header, unit, units):
    options = {"population_size": 1e4, "sequence_length": 40_000, "recombination_rate": 1e-8}
    truth = list(msprime.sim_ancestry(2, num_replicates=2, random_seed=1, **options))

    def printed(tree):
        text = tree.as_newick(node_labels={n: str(n + 1) for n in range(4)})
        scaled = re.sub(
            r":([\d.]+)", lambda m: f":{float(m[1]) / (4e4 if header else 1):.6g}", text
        )
        return f"[{tree.span:.0f}]{scaled}\n"

    text = header + "".join(
        "\n//\n" + "".join(map(printed, ts.trees())) + "segsites: 0\n" for ts in truth
    )
    data = coalfit.load_data(write(tmp_path / "sim.scrm", text))
    for region, ts in zip(data.regions, truth, strict=True):
        (read,) = region.samples
        assert (read.time_units, read.num_trees) == (units, ts.num_trees)
        assert read.num_nodes < 1.5 * ts.num_nodes
        for ours, theirs in zip(read.trees(), ts.trees(), strict=True):
            assert ours.interval == theirs.interval
            assert ours.tmrca(0, 3) == pytest.approx(theirs.tmrca(0, 3) * unit, rel=1e-4)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ("(1:1,2:1);", "line 2: this tree has no span"),
        ("[5](1:1,3:1);", "line 2: give the same tips"),
        ("[5](1:1,2:3);", "line 2: the tips differ in age"),
        ("[5](1:1,2:x);", 'line 2, at "x"'),
        ("[0](1:1,2:1);", "line 2: the span"),
    ],
)
def test_a_faulty_tree_is_named(tmp_path, tree, message):
    with pytest.raises(coalfit.CoalfitError, match=message):
        coalfit.load_data(write(tmp_path / "x.nwk", f"[10](1:2,2:2);\n{tree}\n"))
