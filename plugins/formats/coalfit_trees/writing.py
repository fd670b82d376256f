"""Writes simulated loci end to end in one file, and other tree sequences in a file each."""

from pathlib import Path

import numpy as np
import tskit

from coalfit.data import Genealogies, intervals
from coalfit.data.extents import by_region, kept_in_region, selected_extents
from coalfit.data.from_trees import TreeSource
from coalfit.data.genealogies import own_metadata
from coalfit.data.tips import Tips, choose_tips
from coalfit.data.tree_spans import with_trees
from coalfit.data.versions import format_tag
from coalfit.run.outputs import file_stem


def write_samples(genealogies: Genealogies, path: Path) -> None:
    """What is selected of each. Several go beside `path`, as NAME.CONTIG.NUMBER.trees."""
    tips, selection = choose_tips(genealogies), genealogies.selection
    individuals = TreeSource(genealogies).owners()
    regions = [
        (region, kept)
        for region, extents in by_region(genealogies, selected_extents(genealogies))
        if len(kept := intervals.union(kept_in_region(extents)))
    ]
    alone = sum(len(region.samples) for region, _ in regions) == 1
    for region, kept in regions:
        for number, ts in enumerate(region.samples, start=1):
            tables = ts.dump_tables()
            if not np.array_equal(kept, with_trees(ts)):
                tables.keep_intervals(np.minimum(kept, ts.sequence_length), simplify=False)
            if selection.popmap or selection.haplotypes:
                tables.simplify(ts.samples()[tips.columns])
                _label_tips(tables, tips, [individuals[column] for column in tips.columns])
            others = ts.metadata if isinstance(ts.metadata, dict) else {}
            own = {
                "format": format_tag("trees"),
                "breaks": list(region.breaks),
                "contig": region.name,
            }
            tables.metadata_schema = tskit.MetadataSchema.permissive_json()
            tables.metadata = others | {"coalfit": own_metadata(ts) | own | {"sample": number}}
            name = f"{path.stem}.{file_stem(region.name)}.{number}{path.suffix}"
            tables.tree_sequence().dump(path if alone else path.with_name(name))


def _label_tips(tables: tskit.TableCollection, tips: Tips, owners: list[str]) -> None:
    """Give the first nodes the individuals and the populations under which they were chosen."""
    populations = [sample.population for sample in tips.samples for _ in range(sample.haplotypes)]
    for table, column, names in (
        (tables.individuals, "individual", owners),
        (tables.populations, "population", populations),
    ):
        table.clear()
        table.metadata_schema = tskit.MetadataSchema.permissive_json()
        rows = {name: table.add_row(metadata={"name": name}) for name in dict.fromkeys(names)}
        labels = np.full(tables.nodes.num_rows, tskit.NULL, np.int32)
        labels[: len(names)] = [rows[name] for name in names]
        setattr(tables.nodes, column, labels)


def write_end_to_end(genealogies: Genealogies, path: Path) -> None:
    """Join regions that share their sample nodes. The metadata record where each starts."""
    loci = [region.samples[0] for region in genealogies.regions]
    starts = np.cumsum([0, *(int(ts.sequence_length) for ts in loci)]).tolist()
    samples = loci[0].num_samples
    tables = loci[0].dump_tables()
    tables.sequence_length = starts[-1]
    for ts, start in zip(loci[1:], starts[1:], strict=False):
        node = np.arange(ts.num_nodes, dtype=np.int32)
        node[samples:] += tables.nodes.num_rows - samples
        own = ts.tables
        tables.nodes.append_columns(
            ts.nodes_flags[samples:], ts.nodes_time[samples:], ts.nodes_population[samples:]
        )
        tables.edges.append_columns(
            ts.edges_left + start,
            ts.edges_right + start,
            node[ts.edges_parent],
            node[ts.edges_child],
        )
        tables.mutations.append_columns(
            site=ts.mutations_site + np.int32(tables.sites.num_rows),
            node=node[ts.mutations_node],
            time=ts.mutations_time,
            derived_state=own.mutations.derived_state,
            derived_state_offset=own.mutations.derived_state_offset,
        )
        tables.sites.append_columns(
            ts.sites_position + start, own.sites.ancestral_state, own.sites.ancestral_state_offset
        )
    tables.metadata_schema = tskit.MetadataSchema.permissive_json()
    tables.metadata = {"coalfit": {"format": format_tag("trees"), "breaks": starts[1:-1]}}
    tables.sort()
    tables.tree_sequence().dump(path)
