"""Expected and simulated spectra of a model with nothing free, as the text of their files."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coalfit.data import Design, Loci
from coalfit.errors import CoalfitError
from coalfit.flags import Execution
from coalfit.model import Model
from coalfit.protocols import Expecting
from coalfit.run import Run
from coalfit.run.checks import check_simulation, require_mutation_rate
from coalfit_fastsimcoal.flags import Flags
from coalfit_fastsimcoal.model import Files
from coalfit_fastsimcoal.obs_writing import ending, layout, spectra_of
from coalfit_sfs.cells import Cells
from coalfit_sfs.spectra import fold
from coalfit_sfs.statistic import MAX_CELLS, joint_cells, too_many_cells

GENEALOGIES, BATCHES = 400_000, 8

Spectra = dict[tuple[int, ...], np.ndarray]


def _prepared(model: Model, flags: Flags, lengths: list[int]) -> tuple[Run, Design, bool]:
    """The run, the design, and whether its spectra are pairwise."""
    run = Run(execution=Execution(seed=flags.seed, jobs=flags.cores or None, quiet=flags.quiet))
    design = Design(model.design.haplotypes or (), lengths)
    if flags.multiSFS and joint_cells(design.haplotypes.tolist()) > MAX_CELLS:
        raise too_many_cells(joint_cells(design.haplotypes.tolist()))
    return run, design, len(design.samples) > 2 and not flags.multiSFS


def _named(spectra: Spectra, design: Design, flags: Flags) -> Iterator[tuple[str, np.ndarray]]:
    """Each spectrum under its file's ending. Without -u, each deme's own is among them.

    The last cell holds the sites that are fixed in those demes and vary among the others.
    """
    margins = {
        (member,): own.sum(axis=1 - axis)
        for members, own in spectra.items()
        for axis, member in enumerate(members)
        if len(members) == 2 and not flags.multiSFS
    }
    for members, own in (spectra | margins).items():
        demes = [int(design.populations[member][3:]) for member in members]
        yield ending(demes, flags.msfs, flags.multiSFS), fold(own) if flags.msfs else own.copy()


def expected_files(model: Model, flags: Flags, genealogies: int | None = None) -> dict[str, str]:
    """Each cell's share of the sites that have a derived copy in its spectrum."""
    run, design, pairwise = _prepared(model, flags, [])
    simulator, cells = run.simulator([Loci])[0], Cells.each(design, pairwise)
    check_simulation(model, design, simulator, run)
    assert isinstance(simulator, Expecting)
    estimator = simulator.expect(model.typical, [], cells)
    effort = -(-(genealogies or GENEALOGIES) // BATCHES)
    seeds = run.seed_for("expected").spawn(BATCHES)
    parts = run.map(lambda seed: estimator(effort, seed).values, seeds, threads=True)
    spectra = spectra_of(np.sum(list(parts), axis=0).reshape(cells.shape), design, pairwise)
    files = {}
    for name, own in _named(spectra, design, flags):
        own[sum(np.indices(own.shape, sparse=True)) <= int(flags.nosingleton)] = 0
        files[f"{model.name}{name}.txt"] = layout(
            [own / max(own.sum(), 1e-300)], flags.multiSFS, False
        )
    return files


def simulated_files(files: Files, flags: Flags) -> dict[str, str]:
    """Data sets of the template's loci, in one file of each kind or in a folder each."""
    model, template = files.model, files.template
    if template.data_type != "DNA":
        raise CoalfitError(f"{template.data_place}: SNP data cannot be simulated. Use DNA or FREQ.")
    run, design, pairwise = _prepared(model, flags, [template.length] * template.loci)
    require_mutation_rate(model)
    simulator, level = run.simulator([Loci])
    check_simulation(model, design, simulator, run)
    cells, draw, bases = (
        Cells.each(design, pairwise),
        model.typical,
        template.length * template.loci,
    )

    def one(number: int) -> dict[str, np.ndarray]:
        loci = next(simulator.simulate([draw], design, level, run.seed_for("data set", number)))
        assert isinstance(loci, Loci)
        sites = cells.sum_branches(loci.counts, np.ones(len(loci.positions))).reshape(cells.shape)
        spectra = spectra_of(sites, design, pairwise)
        for own in spectra.values():
            own[(0,) * own.ndim] += max(bases - len(loci.positions), 0)
        return dict(_named(spectra, design, flags))

    data_sets = list(run.map(one, range(flags.numsims or 1), "Simulating", threads=True))
    groups = {"": data_sets}
    if flags.jobs:
        groups = {f"{model.name}_{n}/": [own] for n, own in enumerate(data_sets, start=1)}
    return {
        f"{folder}{model.name}{name}.obs": layout([own[name] for own in group], flags.multiSFS)
        for folder, group in groups.items()
        for name in group[0]
    }
