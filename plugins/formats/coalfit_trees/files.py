"""Reads tree sequences, and writes unlinked loci end to end in one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tskit

from coalfit.data import Genealogies, Region
from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError


def read_regions(paths: Sequence[str]) -> tuple[Region, ...]:
    """A region for each file, named after it."""
    regions: list[Region] = []
    for path in paths:
        try:
            ts = tskit.load(path)
        except (OSError, EOFError, tskit.TskitException, tskit.FileFormatError) as error:
            raise CoalfitError(f"Cannot read {path} as a tree sequence: {error}") from None
        own = ts.metadata.get("coalfit") if isinstance(ts.metadata, dict) else None
        if own:
            check_version(own.get("format"), "trees", path)
        if regions and ts.num_samples != regions[0].samples[0].num_samples:
            raise CoalfitError(f"{path} and {paths[0]} have different samples. Use one or other.")
        if any(region.name == Path(path).stem for region in regions):
            raise CoalfitError(f"Two tree sequences are named {Path(path).stem}. Give each once.")
        regions.append(Region(Path(path).stem, (ts,), tuple(own["breaks"]) if own else ()))
    return tuple(regions)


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
