"""Draws the phase of two haplotypes of one individual, given the ARG."""

import numpy as np

from coalfit.toolkit.jit import inline
from coalfit_arg.kernels.layout import Arg, Evidence, Grid, Work
from coalfit_arg.kernels.mutations import has_two_phases, prune_alleles, root_chance, swap_phase
from coalfit_arg.kernels.trees import copy_tree, list_downward, recombine, root_of


@inline
def redraw_phase(
    arg: Arg, evidence: Evidence, grid: Grid, work: Work, rng: np.random.Generator
) -> None:
    first, second = work.cursor[0].first_leaf, work.cursor[0].second_leaf
    tree, messages, event = work.old, work.messages[0], 0
    copy_tree(arg.first, tree)
    for site in range(len(evidence.sites)):
        if has_two_phases(evidence, site, first, second):
            position = evidence.sites[site].position
            while event < arg.used[0] and arg.events[event].position <= position:
                recombine(tree, arg.events[event])
                event += 1
            root = root_of(tree, 0)
            nodes, either, chance = list_downward(tree, root, work.order, 0), 0.0, 0.0
            for _ in range(2):
                swap_phase(evidence, site, first, second)
                prune_alleles(tree, work.order, nodes, messages, grid, evidence, site)
                chance = root_chance(messages, root, evidence, site)
                either += chance
            if rng.random() * either > chance:
                swap_phase(evidence, site, first, second)
