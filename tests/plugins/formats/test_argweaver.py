"""ARGweaver's .sites and .smc files, in and out."""

import gzip
import itertools
import re
import shutil
import subprocess
from collections import Counter

import msprime
import numpy as np
import pytest
import tskit

import coalfit
from coalfit.data.masking import callable_blocks
from coalfit.errors import CoalfitError
from coalfit_argweaver import sites_reading
from helpers import PUBLIC_DATA, needs_public_data, vcf_text, write

SITES = """NAMES\ta_1\tb_1\ta_2\tb_2\tc
REGION\tchr2\t101\t200
50\tACCCC
101\tACCCC
110\tNNNNN
111\tNNNNN
120\tGNGGG
130\tACGGG
200\tTTtcc
"""


def contents(source, **selection):
    blocks = list(callable_blocks(coalfit.load_data(source, **selection), Counter()))
    rows = {p: g for b in blocks for p, g in zip(b.positions, b.genotypes.tolist(), strict=True)}
    return rows, {base for block in blocks for span in block.callable for base in range(*span)}


@pytest.mark.parametrize("calls_per_block", [400_000, 5, 0])
def test_sites_pair_names_and_mask_unknown_bases(tmp_path, calls_per_block, monkeypatch):
    monkeypatch.setattr(sites_reading, "_CALLS_PER_BLOCK", calls_per_block)
    path = write(tmp_path / "x.sites", SITES)
    assert coalfit.load_data(path).source.ploidies == {"a": 2, "b": 2, "c": 1}
    rows, called = contents(path)
    assert rows == {100: [0, 1, 1, 1, 1], 119: [0, 0, -1, 0, 0], 199: [1, 1, 1, 0, 0]}
    assert called == set(range(100, 200)) - {109, 110, 129}


def test_sites_as_users_save_them(tmp_path):
    expected = contents(write(tmp_path / "x.sites", SITES))
    commented = "## a note\n#" + SITES.replace("REGION", "# REGION")
    for text in (SITES.replace("\n", "\r\n\r\n"), SITES.replace("\t", " "), commented):
        assert contents(write(tmp_path / "y.SITES", text)) == expected
    (tmp_path / "z.sites.gz").write_bytes(gzip.compress(SITES.encode()))
    assert contents(tmp_path / "z.sites.gz") == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("GNGGG", "GNGG", "line 7: .* each of the 5 NAMES"),
        ("GNGGG", "GRGGG", "line 7: .* A, C, G, T and N"),
        ("130", "120", "line 8: .* Sort the positions"),
        ("REGION", "RANGE", "no REGION line"),
        ("101\t200", "200\t101", "line 2: REGION"),
        ("b_2", "b_1", "line 1: .* each once"),
    ],
)
def test_faulty_sites_are_refused(tmp_path, old, new, message):
    with pytest.raises(CoalfitError, match=message):
        contents(write(tmp_path / "x.sites", SITES.replace(old, new)))


def test_sites_written_from_a_vcf_keep_its_mask(tmp_path):
    records = [("1", 5, "0|1 1|1"), ("1", 25, "1|0 0|0"), ("1", 35, "0|1 .|1")]
    vcf = write(tmp_path / "x.vcf", vcf_text("ab", records, {"1": 100}))
    mask = write(tmp_path / "x.bed", "1\t2\t20\n1\t30\t50\n")
    coalfit.convert(vcf, callable=mask, output=tmp_path / "x.sites.gz")
    assert contents(tmp_path / "x.sites.gz") == contents(vcf, callable=mask)
    unphased = write(tmp_path / "y.vcf", vcf_text("ab", [("1", 5, "1/1 0/1")], {"1": 100}))
    with pytest.raises(CoalfitError, match='"b" is unphased at 1:5'):
        coalfit.convert(unphased, callable=mask, output=tmp_path / "y.sites")


@needs_public_data
def test_real_sites_agree_with_their_vcf():
    folder = PUBLIC_DATA / "gbr-chr20"
    own = coalfit.stat("sfs", folder / "chr20.sites").values
    region = {"region": "20:1000001-4000000", "assume_callable": True}
    assert own[1:-1] == pytest.approx(
        coalfit.stat("sfs", folder / "chr20.vcf.gz", **region).values[1:-1]
    )
    assert own.sum() == 3_000_000


def node(label, age, *children):
    return f"({','.join(children)})" * bool(children) + f"{label}:0[&&NHX:age={age}]"


def smc_text(names="c\ta\tb", start=101):
    """Leaves 0 and 1 meet at time 0; then 1 moves above the root, and on to a tie."""
    tips = [node(k, 0) for k in range(3)]
    rows = [
        f"NAMES\t{names}\nREGION\tchr1\t{start}\t{start + 29}",
        f"TREE\t{start}\t{start + 9}\t{node(4, 50, node(3, 0, *tips[:2]), tips[2])};",
        f"SPR\t{start + 9}\t1\t0\t4\t90",
        f"TREE\t{start + 10}\t{start + 19}\t{node(3, 90, node(4, 50, *tips[::2]), tips[1])};",
        f"SPR\t{start + 19}\t1\t0\t2\t50",
        f"TREE\t{start + 20}\t{start + 29}\t{node(4, 50, node(3, 50, *tips[1:]), tips[0])};",
    ]
    return "\n".join(rows) + "\n"


def pair_times(ts, positions):
    pairs, tree, rows = list(itertools.combinations(ts.samples(), 2)), ts.first(), []
    for position in positions:
        tree.seek(position)
        rows.append([tree.tmrca(*pair) for pair in pairs])
    return np.array(rows)


def test_smc_leaves_follow_names_and_branches_are_positive(tmp_path):
    files = [
        write(tmp_path / "out.10.smc", smc_text("b\tc\ta")),
        write(tmp_path / "out.9.smc", smc_text()),
    ]
    (region,) = coalfit.load_data(files).regions
    nine, ten = region.samples
    assert (region.name, nine.edges_left.min(), nine.num_nodes) == ("chr1", 100, 7)
    expected = [[50, 0.001, 50], [90, 90, 50], [50, 50, 50]]  # a-b, a-c and b-c.
    assert pair_times(nine, [109, 110, 129]) == pytest.approx(np.array(expected))
    assert pair_times(ten, [100])[0] == pytest.approx([50, 50, 0.001])
    assert nine.at(125).mrca(0, 1) != nine.at(125).root
    with pytest.raises(CoalfitError, match="carry no genotypes"):
        coalfit.stat("sfs", files)


def test_smc_regions_of_one_contig_are_joined(tmp_path):
    files = [write(tmp_path / f"{start}.smc", smc_text(start=start)) for start in (101, 201, 111)]
    (region,) = coalfit.load_data(files[:2]).regions
    assert [tree.num_edges for tree in region.samples[0].trees()] == [0, 4, 4, 4, 0, 4, 4, 4]
    with pytest.raises(CoalfitError, match="overlap"):
        coalfit.load_data(files)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\t4\t90", "\t4\t80", "line 5: .* another tree"),
        ("\t4\t90", "\t2\t90", "line 4: .* off the branch"),
        ("\t1\t0\t4", "\t3\t0\t0", "line 4: .* its own descendant"),
        ("TREE\t111", "TREE\t112", "line 5: .* out of sequence"),
        ("101\t130", "101\t140", "stops at position 130"),
        ("c\ta\tb", "c\ta\tb\td", "line 3: .* no binary tree"),
    ],
)
def test_faulty_smc_is_refused(tmp_path, old, new, message):
    with pytest.raises(CoalfitError, match=message):
        coalfit.load_data(write(tmp_path / "x.smc", smc_text().replace(old, new)))


def newick_pair_times(text, names):
    """Those of each TREE line, read with none of the plugin's code."""
    for line in re.findall(r"TREE.*", text):
        stack, times = [], np.zeros((len(names), len(names)))
        for closes, label, age in re.findall(r"(\)?)(\d+)(?::[\d.]+)?\[&&NHX:age=([\d.]+)", line):
            if closes:
                one, other = stack.pop(), stack.pop()
                times[np.ix_(one, other)] = times[np.ix_(other, one)] = float(age)
            stack.append(one + other if closes else [names[int(label)]])
        yield int(line.split()[1]) - 1, times[np.triu_indices(len(names), 1)]


def test_random_moves_on_a_coarse_grid_are_read_whole(tmp_path):
    """With two times, nodes tie and later swap places, which one time each cannot express."""
    rng, tips = np.random.default_rng(1), 7
    parent = {k: max(k + tips - 1, tips) for k in range(tips)} | {k: k + 1 for k in range(7, 12)}
    age = dict.fromkeys(range(tips), 0) | dict.fromkeys(range(tips, 13), 10)

    def newick(label):
        return node(label, age[label], *(newick(c) for c in parent if parent[c] == label))

    def below(label, top):
        return label == top or (label in parent and below(parent[label], top))

    rows = ["NAMES\t" + "\t".join("abcdefg"), "REGION\t1\t1\t400"]
    for position in range(1, 401):
        rows.append(f"TREE\t{position}\t{position}\t{newick(min(age.keys() - parent.keys()))};")
        moves = [
            (cut, target, time)
            for cut, target, time in itertools.product(parent, age, (10, 20))
            if not below(target, cut) and parent[cut] not in (target, parent.get(target))
            if max(age[cut], age[target]) <= time <= age.get(parent.get(target), 20)
        ]
        cut, target, time = moves[rng.integers(len(moves))]
        rows.append(f"SPR\t{position}\t{cut}\t{age[cut]}\t{target}\t{time}")
        broken = parent[cut]
        (sibling,) = (c for c in parent if parent[c] == broken and c != cut)
        parent[sibling] = parent.get(broken)
        parent[broken], parent[target], age[broken] = parent.get(target), broken, time
        parent = {child: above for child, above in parent.items() if above is not None}
    text = "\n".join(rows[:-1])
    (ts,) = coalfit.load_data(write(tmp_path / "x.smc", text)).regions[0].samples
    positions, expected = zip(*newick_pair_times(text, range(tips)), strict=True)
    assert pair_times(ts, positions) == pytest.approx(np.array(expected))
    assert 412 < ts.num_nodes < 500, "a node for each move, and a few renewed"


def simulated(seed, samples=4, rate=1e-8, **more):
    more |= {"sequence_length": 100_000, "recombination_rate": rate, "random_seed": seed}
    return msprime.sim_ancestry(samples, population_size=1e4, **more)


def require_valid_moves(text):
    """As ARGweaver asserts: each SPR's times lie on the two branches that it names."""
    for tree, move in re.findall(r"TREE(.*)\nSPR\t(.*)", text):
        spans = {
            label: (float(age), float(age) + float(length or "inf"))
            for label, length, age in re.findall(r"(\d+)(?::([\d.]+))?\[&&NHX:age=([\d.]+)", tree)
        }
        _, cut, broke, target, joined = move.split("\t")
        assert spans[cut][0] <= float(broke) <= min(spans[cut][1], float(joined))
        assert spans[target][0] <= float(joined) <= spans[target][1] + 1e-5


@pytest.mark.parametrize("discrete", [True, False])
def test_smc_round_trip_takes_one_spr_for_each_recombination(tmp_path, discrete):
    samples = [msprime.SampleSet(3), msprime.SampleSet(1, time=900)]
    ts = simulated(1, samples, discrete_genome=discrete)
    coalfit.convert(ts, output=(path := tmp_path / "x.smc"))
    assert path.read_text().count("SPR") == ts.num_trees - 1 > 50
    require_valid_moves(path.read_text())
    (back,) = coalfit.load_data(path).regions[0].samples
    starts = np.ceil(ts.breakpoints(as_array=True)[1:-1])
    positions = np.sort(np.r_[starts, starts - 1])
    assert pair_times(back, positions) == pytest.approx(pair_times(ts, positions), abs=1e-5)
    assert back.nodes_time[:8].tolist() == [0] * 6 + [900] * 2


def test_unrelated_trees_are_bridged_within_a_few_bases(tmp_path):
    trees = [simulated(seed, 6, rate=0).keep_intervals([[0, 1000]]).trim() for seed in range(1, 21)]
    ts = trees[0].concatenate(*trees[1:])
    coalfit.convert(ts, output=(path := tmp_path / "x.smc"))
    require_valid_moves(path.read_text())
    (back,) = coalfit.load_data(path).regions[0].samples
    positions = np.sort(np.r_[25:20_000:1000, 999:20_000:1000])
    assert pair_times(back, positions) == pytest.approx(pair_times(ts, positions), abs=1e-5)


def test_gaps_make_several_files_and_unfit_trees_are_refused(tmp_path):
    ts = simulated(2).keep_intervals([[100, 5000], [7000, 9000]])
    paths = coalfit.convert(ts, output=tmp_path / "x.smc.gz").paths
    assert [path.name for path in paths] == ["x.1.101-5000.1.smc.gz", "x.1.7001-9000.1.smc.gz"]
    (back,) = coalfit.load_data(list(paths)).regions[0].samples
    assert pair_times(back, [100, 8999]) == pytest.approx(pair_times(ts, [100, 8999]))
    with pytest.raises(CoalfitError, match="polytomy"):
        coalfit.convert(tskit.Tree.generate_star(3).tree_sequence, output=tmp_path / "y.smc")
    dense = msprime.sim_ancestry(4, sequence_length=300, recombination_rate=1, random_seed=1)
    with pytest.raises(CoalfitError, match="too many SPRs"):
        coalfit.convert(dense, output=tmp_path / "y.smc")


@pytest.mark.skipif(not shutil.which("arg-sample"), reason="ARGweaver is not on PATH")
def test_argweaver_reads_back_its_own_sample_with_the_same_likelihood(tmp_path):
    def likelihood(*arguments):
        common = ["arg-sample", "-s", "x.sites", "-c", "10", "-x", "1", "-n", "1", "-q"]
        subprocess.run([*common, *arguments], cwd=tmp_path, check=True)
        rows = (tmp_path / f"{arguments[1]}.stats").read_text().splitlines()
        return next(float(row.split()[4]) for row in rows if row.startswith("resample\t0"))

    ts = msprime.sim_mutations(simulated(3), 2e-8, random_seed=1)
    coalfit.convert(ts, output=tmp_path / "x.sites")
    first = likelihood("-o", "a")
    (read,) = coalfit.load_data(tmp_path / "a.0.smc.gz").regions[0].samples
    text = gzip.decompress((tmp_path / "a.0.smc.gz").read_bytes()).decode()
    order = np.argsort(np.argsort(text.partition("\n")[0].split()[1:]))
    positions, expected = zip(*newick_pair_times(text, order), strict=True)
    assert pair_times(read, positions) == pytest.approx(np.array(expected), abs=0.002)
    coalfit.convert(read, output=tmp_path / "ours.smc")
    assert likelihood("-o", "b", "-a", "ours.smc") == pytest.approx(first, abs=1e-3)
