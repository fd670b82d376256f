"""Tree sequences that are posterior samples, or that have empty flanks and gaps."""

import msprime
import numpy as np
import pytest
import tskit

import coalfit
from coalfit.errors import CoalfitError
from coalfit_mssmc.observation import _grouped
from coalfit_trees import reading
from coalfit_waiting import read_genealogies
from helpers import write

SHIFT, LENGTH = 5_000_000, 100_000


def simulated(seed):
    ts = msprime.sim_ancestry(
        3, population_size=1e4, sequence_length=LENGTH, recombination_rate=1e-8, random_seed=seed
    )
    return msprime.sim_mutations(ts, 2e-8, model="binary", random_seed=seed)


def as_sample(ts, contig, number, callable=None, names="xyz"):
    """As `infer arg` stores it: far along its contig, and with named individuals."""
    tables = ts.dump_tables()
    tables.sequence_length += SHIFT + 1000
    tables.edges.set_columns(
        ts.edges_left + SHIFT, ts.edges_right + SHIFT, ts.edges_parent, ts.edges_child
    )
    tables.sites.position += SHIFT
    tables.individuals.clear()
    tables.metadata_schema = tables.individuals.metadata_schema = (
        tskit.MetadataSchema.permissive_json()
    )
    for name in names:
        tables.individuals.add_row(metadata={"name": name})
    own = {"format": "coalfit-trees/1", "breaks": [], "contig": contig, "sample": number}
    tables.metadata = {"coalfit": own | {"callable": callable or [[SHIFT, SHIFT + LENGTH]]}}
    return tables.tree_sequence()


@pytest.fixture
def folder(tmp_path):
    (samples := tmp_path / "run" / "samples").mkdir(parents=True)
    for contig, number in [("20", 10), ("20", 2), ("21", 1)]:
        as_sample(simulated(number), contig, number).dump(samples / f"c{contig}.{number}.trees")
    return samples.parent


@pytest.mark.parametrize("most_bytes", [1e9, 0], ids=["held", "read at each use"])
def test_samples_are_gathered_by_contig(folder, most_bytes, monkeypatch):
    monkeypatch.setattr(reading, "MOST_BYTES_IN_MEMORY", most_bytes)
    for source in (folder, folder / "samples", sorted((folder / "samples").iterdir())):
        regions = coalfit.load_data(source).regions
        found = {r.name: [ts.metadata["coalfit"]["sample"] for ts in r.samples] for r in regions}
        assert found == {"20": [2, 10], "21": [1]}
    assert [region.name for region in _grouped(regions)] == ["20", "21"]


def test_flanks_change_no_statistic_and_samples_average(folder):
    for name in ("transitions:time_scale=20000", "waiting-distances:bins=17"):
        one, two, ten = (coalfit.stat(name, simulated(seed)).values for seed in (1, 2, 10))
        assert coalfit.stat(name, folder).values == pytest.approx(one + (two + ten) / 2)
    blocks = coalfit.stat("transitions", folder, region="21").blocks.toarray()
    assert blocks == pytest.approx(coalfit.stat("transitions", simulated(1)).blocks.toarray())


def test_variants_are_callable_only_within_the_mask_and_the_trees(tmp_path):
    ts = simulated(3).delete_intervals([[20_000, 30_000]], simplify=False)
    as_sample(ts, "20", 1, [[0, SHIFT + 50_000], [SHIFT + 70_000, 2 * SHIFT]]).dump(
        path := tmp_path / "a.trees"
    )
    popmap = write(tmp_path / "pops.tsv", "z\tA\nx\tA\n")
    spectrum = coalfit.stat("sfs", path, popmap=popmap).values
    kept = (ts.sites_position < 50_000) | (ts.sites_position >= 70_000)
    counts = ts.genotype_matrix()[kept][:, [0, 1, 4, 5]].sum(axis=1)
    assert spectrum.sum() == 70_000
    assert spectrum[1] + spectrum[3] == np.isin(counts, (1, 3)).sum() > 20


def test_a_position_at_which_a_sample_is_isolated_is_not_callable(tmp_path):
    tables = simulated(4).dump_tables()
    edges = tables.edges
    edges.right = np.where(edges.child == 0, np.minimum(edges.right, 60_000), edges.right)
    edges.keep_rows(edges.left < edges.right)
    tables.sites.clear()
    tables.mutations.clear()
    ts = msprime.sim_mutations(tables.tree_sequence(), 2e-8, model="binary", random_seed=1)
    assert coalfit.stat("sfs", ts).values.sum() == 60_000
    others = write(tmp_path / "pops.tsv", "pop_0_2\tA\npop_0_3\tA\n")
    assert coalfit.stat("sfs", ts, popmap=others).values.sum() == LENGTH


def test_a_gap_censors_distances_and_is_tallied():
    ts = simulated(5).keep_intervals([[10_000, 40_000], [60_000, 90_000]])
    tally = read_genealogies(ts).tally
    assert tally["bases with a genealogy"] == 60_000
    assert tally["bases at which a sample has no genealogy"] == 40_000
    assert tally["tree changes"] == ts.num_trees - 5
    assert read_genealogies(ts, locus_length=5000).tally["bases with a genealogy"] == 5000


def test_files_that_are_not_one_posterior_are_refused(folder, tmp_path):
    other = tmp_path / "other.trees"
    as_sample(simulated(1).keep_intervals([[0, 500]]), "20", 1).dump(other)
    with pytest.raises(CoalfitError, match='cover different parts of "20"'):
        coalfit.load_data([folder, other])
    as_sample(simulated(1), "20", 1, names="zyx").dump(other)
    with pytest.raises(CoalfitError, match="have different samples"):
        coalfit.load_data([folder, other])
    with pytest.raises(CoalfitError, match="named twice"):
        coalfit.load_data([folder, folder / "samples" / "c20.2.trees"])


def test_convert_keeps_the_selection_and_the_grouping(folder, tmp_path):
    popmap = write(tmp_path / "pops.tsv", "z\tB\nx\tA\n")
    region = f"20:{SHIFT + 1001}-{SHIFT + 9000}"
    coalfit.convert(folder, output=tmp_path / "cut" / "a.trees", popmap=popmap, region=region)
    (cut,) = coalfit.load_data(tmp_path / "cut").regions
    assert (cut.name, len(cut.samples)) == ("20", 2)
    ts = cut.samples[1]
    assert [row.metadata["name"] for row in ts.individuals()] == ["z", "x"]
    assert (ts.edges_left.min(), ts.edges_right.max()) == (SHIFT + 1000, SHIFT + 9000)
    assert ts.at(SHIFT + 5000).tmrca(0, 3) == simulated(10).at(5000).tmrca(4, 1)
    assert coalfit.stat("sfs", tmp_path / "cut").design.populations == ("B", "A")
    with pytest.raises(CoalfitError, match=r"End its name with \.trees"):
        coalfit.convert(folder, output=tmp_path / "a.vcf")
