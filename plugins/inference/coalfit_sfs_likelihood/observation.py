"""The observed spectrum, and what is known of each of its cells."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from coalfit.data import Data, Design, Loci, Summary, Variants
from coalfit.data.convert import convert
from coalfit.data.doubts import RAREST_COPIES
from coalfit.errors import CoalfitError, suggestion
from coalfit.flags import UNNAMED, Samples, Selection
from coalfit.model import Model
from coalfit.options import settings_of, take
from coalfit.run import Run
from coalfit_sfs import Sfs
from coalfit_sfs.blocks import Tiles, default_block_count
from coalfit_sfs.selecting import is_unnamed, select
from coalfit_sfs.sources import SITES_TO_EXPECT_SINGLETONS
from coalfit_sfs.spectra import groups_of
from coalfit_sfs.statistic import MAX_CELLS, joint_cells, too_many_cells

if TYPE_CHECKING:
    from coalfit_sfs_likelihood import SfsLikelihood

MOST_JOINT_CELLS = 50_000
"""Past this, the default for three or more populations is the pairwise composite."""


@attrs.frozen(kw_only=True, eq=False)
class Observation:
    """Arrays run over the cells in C order. Each pair of a pairwise summary is a group."""

    summary: Summary
    ignore_singletons: bool = False
    ignore_derived_singletons: bool = False
    pool: int = 0
    panel: tuple[int, int] | None = None
    """The population in which SNPs were discovered, and in how many of its haplotypes."""

    @property
    def design(self) -> Design:
        return self.summary.design

    @property
    def pairwise(self) -> bool:
        return self.summary.settings["pairwise"]

    @property
    def folded(self) -> bool:
        return self.summary.settings["folded"]

    @property
    def monomorphic(self) -> bool:
        return self.summary.settings["monomorphic"]

    @property
    def counts(self) -> np.ndarray:
        return self.summary.values.ravel()

    @functools.cached_property
    def members(self) -> np.ndarray:
        """[group, axis]: its populations."""
        return np.array(groups_of(len(self.design.samples), self.pairwise))

    @functools.cached_property
    def group(self) -> np.ndarray:
        return np.arange(len(self.counts)) // (len(self.counts) // len(self.members))

    @functools.cached_property
    def copies(self) -> np.ndarray:
        """[axis, cell]"""
        shape = self.summary.values.shape
        return np.indices(shape, np.int32).reshape(len(shape), -1)[int(self.pairwise) :]

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """[axis, cell]: the sample sizes."""
        return self.design.haplotypes[self.members].T[:, self.group]

    @functools.cached_property
    def minor_copies(self) -> np.ndarray:
        """Of the rarer allele, in the group's pooled sample; 0 for a pair's padding."""
        derived, total = self.copies.sum(axis=0), self.sizes.sum(axis=0)
        return np.minimum(derived, total - derived) * (self.copies <= self.sizes).all(axis=0)

    @functools.cached_property
    def mirror(self) -> np.ndarray:
        """The cell that a site lands in if its alleles are swapped."""
        swapped = np.where(self.minor_copies > 0, self.sizes - self.copies, self.copies)
        place = (self.group, *swapped) if self.pairwise else tuple(swapped)
        return np.ravel_multi_index(place, self.summary.values.shape)

    @functools.cached_property
    def home(self) -> np.ndarray:
        """Itself or, in a folded spectrum, the one that stands for both it and its mirror."""
        own = np.arange(len(self.counts))
        if not self.folded:
            return own
        order = self.copies.sum(axis=0) * len(own) + own
        return np.where(order <= order[self.mirror], own, self.mirror)

    @functools.cached_property
    def used(self) -> np.ndarray:
        """Whether its sites count as seen. Any others are lumped with the monomorphic bases."""
        used = self.minor_copies > int(self.ignore_singletons)
        if self.ignore_derived_singletons:
            used &= self.copies.sum(axis=0) != 1
        if masked := self.summary.settings.get("masked"):
            used[np.ravel_multi_index(tuple(np.transpose(masked)), self.summary.values.shape)] = 0
        return used & used[self.mirror] if self.folded else used

    @functools.cached_property
    def sites(self) -> float:
        """Of the mean group."""
        return float(self.counts[self.used].sum() / len(self.members))

    @functools.cached_property
    def discovery(self) -> tuple[int, np.ndarray]:
        """A population, and for each of its allele counts the chance that a site was discovered."""
        population, panel = self.panel or (0, 0)
        size = self.design.haplotypes[population]
        if not panel:
            return population, np.ones(size + 1)
        drawn = np.arange(panel)
        all_derived = np.prod(
            np.maximum(np.arange(size + 1)[:, None] - drawn, 0) / (size - drawn), 1
        )
        return population, 1 - all_derived - all_derived[::-1]


def observe(options: SfsLikelihood, data: Data, models: Sequence[Model], run: Run) -> Observation:
    """Count the spectrum as the method's flags and any `--stat sfs:...` ask."""
    statistic, *others = run.statistics(Sfs.name)
    if others or not isinstance(statistic, Sfs):
        raise CoalfitError(
            "infer sfs fits one spectrum. Leave out --stat, or give it once, as sfs."
        )
    given = {k: v for k, v in settings_of(take(Sfs, settings_of(options))).items() if v is not None}
    statistic = attrs.evolve(statistic, **given)
    if options.ascertained:
        if statistic.monomorphic:
            raise CoalfitError("A SNP panel has no monomorphic bases. Leave out --monomorphic.")
        statistic = attrs.evolve(statistic, monomorphic=False)
    data = convert(data, statistic.accepts)
    if isinstance(data, Summary) and data.statistic == Sfs.name and is_unnamed(data.design):
        data = _named_after(data, models)
    if isinstance(data, Loci):
        defaults: dict[str, Any] = {
            "blocks": default_block_count(Tiles.of_loci(data.design)),
            "folded": not data.polarised,
            "pairwise": False,
        }
        unset = {key: value for key, value in defaults.items() if getattr(statistic, key) is None}
        bound = attrs.evolve(statistic, **unset).bind(data)
    else:
        bound = statistic.bind(data)
    if statistic.pairwise is None and _is_large(data):
        bound = attrs.evolve(bound, pairwise=True)
    summary = bound.compute(data)
    if summary.values.size > MAX_CELLS or summary.cells is not None:
        raise too_many_cells(joint_cells(summary.design.haplotypes.tolist()))
    observation = Observation(
        summary=summary,
        ignore_singletons=options.ignore_singletons,
        ignore_derived_singletons=options.ignore_derived_singletons,
        pool=options.pool,
        panel=_panel(options.ascertained, summary.design) if options.ascertained else None,
    )
    _refuse_unfittable(observation)
    return observation


def _named_after(summary: Summary, models: Sequence[Model]) -> Summary:
    """A file's numbered populations, as those that the models sample, in order."""
    design = summary.design
    for model in models:
        stated, draw = model.design.haplotypes, model.trial.draws[0]
        if stated is None:
            if len(design.samples) > 1 and not all(
                name in draw.graph for name in design.populations
            ):
                raise CoalfitError(
                    "The spectrum's file does not name its populations. Name them after their "
                    f"demes, in the file's order, as in --haplotypes {_lettered(design)}."
                )
        elif (sizes := [sample.haplotypes for sample in stated]) != design.haplotypes.tolist():
            advice = (
                "Correct the sample sizes, and give the file of every pair or the whole spectrum."
            )
            if sizes[::-1] == design.haplotypes.tolist():
                advice = "It looks transposed: in a file named pop1_0, the rows are deme 1."
            raise CoalfitError(
                f"{model.source} samples {stated}, but the spectrum has {design.samples}. {advice}"
            )
        else:
            summary = select(summary, Selection(haplotypes=stated), "the spectrum")
    return summary


def _is_large(data: Data) -> bool:
    if isinstance(data, Variants):
        ploidies, wanted = data.source.ploidies, data.selection.haplotypes
        available = [sum(map(ploidies.__getitem__, own)) for own in data.populations.values()]
        sizes = [sample.haplotypes for sample in wanted] if wanted else available
    else:
        assert data.design is not None
        sizes = data.design.haplotypes.tolist()
    return len(sizes) > 2 and joint_cells(sizes) > MOST_JOINT_CELLS


def _lettered(design: Design) -> str:
    return ",".join(f"{chr(65 + i)}={size}" for i, size in enumerate(design.haplotypes))


def _panel(wanted: Samples, design: Design) -> tuple[int, int]:
    (panel,), names = wanted, [name.casefold() for name in design.populations]
    if panel.population.casefold() not in names and (panel.population, len(names)) != (UNNAMED, 1):
        advice = suggestion(panel.population, design.populations)
        raise CoalfitError(f"--ascertained {wanted}: the data have no such population. {advice}")
    population = names.index(panel.population.casefold()) if len(names) > 1 else 0
    if panel.haplotypes > design.haplotypes[population]:
        raise CoalfitError(f"--ascertained {wanted}: the panel must be part of {design.samples}.")
    return population, panel.haplotypes


def _refuse_unfittable(observation: Observation) -> None:
    counts, used = observation.counts, observation.used
    if (counts < 0).any() or not np.bincount(observation.group, counts * used).all():
        raise CoalfitError("A spectrum has no site that can be fitted. Check the data and flags.")
    if observation.panel:
        population, chances = observation.discovery
        is_panel = (observation.members == population).T[:, observation.group]
        own = np.where(is_panel, observation.copies, 0).sum(axis=0) * used
        if impossible := counts[used & is_panel.any(axis=0) & (chances[own] == 0)].sum():
            name = observation.design.populations[population]
            raise CoalfitError(
                f"{impossible:,.0f} sites do not vary in {name}, so they cannot have been "
                "discovered there. Keep one panel's SNPs, and the individuals that it was "
                "discovered in, with no projection of their population."
            )
    _refuse_filtered(observation)


def _refuse_filtered(observation: Observation) -> None:
    """Projection makes new singletons, so the count from before it comes first."""
    counts, minor = observation.counts, observation.minor_copies
    rarest = observation.summary.tally.get(RAREST_COPIES, 1)
    if observation.sites > SITES_TO_EXPECT_SINGLETONS:
        rarest = max(rarest, minor[(counts > 0) & (minor > 0)].min())
    if observation.used[minor < rarest].any():
        remedy = "If only singletons were filtered out, give --ignore-singletons. " * bool(
            rarest == 2
        )
        raise CoalfitError(
            f"No allele is seen fewer than {rarest} times, which would pass for a decline in size. "
            f"{remedy}Otherwise start from unfiltered calls and, for inbred lines or "
            "pseudo-haploid calls, from one haplotype for each individual."
        )
