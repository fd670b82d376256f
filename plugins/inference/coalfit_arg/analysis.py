"""`coalfit infer arg`, from variants to a result."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from coalfit.data import Data, Genealogies, Region
from coalfit.errors import CoalfitError
from coalfit.model import Model
from coalfit.run import Run
from coalfit_arg.convergence import Convergence
from coalfit_arg.findings import Findings
from coalfit_arg.preparation import Problem, prepare
from coalfit_arg.presentation import ArgResult, present
from coalfit_arg.sampling import Plan, Walk, sample_args
from coalfit_arg.states import load_last_states
from coalfit_arg.tree_sequences import Samples

if TYPE_CHECKING:
    from coalfit_arg import ArgThreading

_MOST_ROWS_IN_MEMORY = 2_000_000
"""Of events and sites, over all samples. Below it, each tree sequence is built only once."""


def _plan(options: ArgThreading, problem: Problem) -> Plan:
    usual = 400 if problem.ancestry.haplotypes <= 12 else 200
    sweeps = options.sweeps or usual * (2 if problem.observation.is_unphased else 1)
    burn_in = sweeps // 4 if options.burn_in is None else options.burn_in
    if burn_in >= sweeps:
        raise CoalfitError(f"--burn-in {burn_in} leaves none of the {sweeps} --sweeps.")
    most = options.chains * (sweeps - burn_in)
    if options.samples and options.samples > most:
        raise CoalfitError(
            f"--samples {options.samples}: the chains have only {most:,} sweeps past their "
            "burn-in. Ask for fewer, or raise --sweeps."
        )
    return Plan(options.chains, sweeps, burn_in, options.samples or min(100, most))


def analyse(options: ArgThreading, data: Data, models: Sequence[Model], run: Run) -> ArgResult:
    problem = prepare(options, data, models, run)
    plan = _plan(options, problem)
    earlier = options.continue_from
    walks = sample_args(
        problem, plan, run, load_last_states(problem, plan.chains, earlier) if earlier else ()
    )
    findings = Findings(
        problem=problem,
        plan=plan,
        genealogies=Genealogies(tuple(posterior_regions(problem, walks, run))),
        convergence=Convergence.of(problem.chunks, walks, plan.burn_in),
        last_states=[walk.states[-1] for own in walks for walk in own],
        failures=sum(walk.failures for own in walks for walk in own),
    )
    return present(findings, run)


def posterior_regions(
    problem: Problem, walks: Sequence[Sequence[Walk]], run: Run
) -> Iterator[Region]:
    """A contig's samples run through its first chain, and then the next."""
    states = [[state for walk in own for state in walk.states[:-1]] for own in walks]
    sites = sum(len(contig.positions) for contig in problem.observation.contigs)
    rows = sites * len(states[0]) + sum(len(state.events) for own in states for state in own)
    pairs = zip(problem.chunks, states, strict=True)
    for name, group in itertools.groupby(pairs, lambda pair: pair[0].contig.name):
        chunks, own = zip(*group, strict=True)
        by_sample = list(zip(*own, strict=True))
        samples = Samples(problem, chunks, by_sample, run.seed_for("times", name))
        yield Region(name, tuple(samples) if rows < _MOST_ROWS_IN_MEMORY else samples)
