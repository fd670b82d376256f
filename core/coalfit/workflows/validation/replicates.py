"""One simulated data set, and what each method makes of it, in terms that JSON can hold."""

from __future__ import annotations

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from coalfit.curves.scoring import sizes_at
from coalfit.data import Block, Data, Genealogies, Variants
from coalfit.data.convert import convert
from coalfit.errors import CoalfitError
from coalfit.flags import UNNAMED
from coalfit.model.selfing import inbreeding_of, selfing_rates
from coalfit.report import Result
from coalfit.report.writing import result_files
from coalfit.run import Run
from coalfit.workflows.individuals import independent_haplotypes
from coalfit.workflows.validation.pair_times import pair_times
from coalfit.workflows.validation.planning import Entrant, Plan, sizes_of, true_rates

Answer = dict[str, Any]


def run_replicate(plan: Plan, run: Run, number: int) -> list[Answer]:
    """An answer for each entrant. One that refuses the data has only its `failure`."""
    seed = run.seed_for("data", number)
    simulated = next(plan.simulator.simulate([plan.truth], plan.design, plan.level, seed))
    variants = convert(simulated, (Variants,))
    if plan.seen != plan.design:
        variants = attrs.evolve(variants, populations={UNNAMED: variants.individuals})
    if plan.options.unphased:
        variants = attrs.evolve(variants, source=_Unphased(variants.source))
    # Several replicates share out the workers, and a lone one has them all.
    alone = attrs.evolve(run.execution, jobs=1, scheduler=None)
    execution = alone if plan.options.replicates > 1 else run.execution
    answers: list[Answer] = []
    for entrant in plan.entrants:
        own_seed = int(run.seed_for("method", entrant.spec, number).generate_state(1)[0])
        with tempfile.TemporaryDirectory() as folder:
            own = Run(
                execution=attrs.evolve(execution, seed=own_seed, quiet=True),
                rates=true_rates(plan.truth),
                registry=run.registry,
                directory=Path(folder),
            )
            data = variants if entrant.level is Variants else simulated
            try:
                data = independent_haplotypes(data, entrant.method, entrant.models, own)
                result = entrant.method.infer(data, entrant.models, own)
            except CoalfitError as error:
                answers.append({"failure": str(error)})
                continue
            result.warnings = [*result.warnings, *own.warnings]
            answers.append(_answer(plan, entrant, result, simulated, Path(folder)))
            if plan.keeps_reports and not number:
                answers[-1]["report"] = result_files(result)["report.html"]
    return answers


def _answer(plan: Plan, entrant: Entrant, result: Result, simulated: Data, folder: Path) -> Answer:
    answer = {
        "best_model": result.best_model,
        "parameters": {
            name: list(map(float, attrs.astuple(own))) for name, own in result.parameters.items()
        },
        "sizes": _sizes(plan, result),
        "warnings": list(result.warnings),
    }
    if Genealogies in entrant.method.outputs.values() and isinstance(simulated, Genealogies):
        answer["pair_times"] = pair_times(result, simulated, folder).tolist()
    return answer


def _sizes(plan: Plan, result: Result) -> dict[str, dict[str, list]]:
    """[estimate | low | high, cell] by kind of fit, `curve` or `model`, and by population."""
    populations, found = plan.design.populations, {}
    curves = {k: own for k, own in result.details.get("curves", {}).items() if "size" in own}
    if len(curves) == len(populations) == 1:
        curves = dict(zip(populations, curves.values(), strict=True))
    if curves := {name: curves[name] for name in populations if name in curves}:
        scale = 1 + inbreeding_of(_selfing_allowed_for(result, plan))
        found["curve"] = {
            name: (sizes_at(own, plan.grid.times) / scale).tolist() for name, own in curves.items()
        }
    if result.history and (result.best_model or not curves):
        sizes = sizes_of(result.history, plan.seen, plan.grid.edges)[0]
        banded = np.stack([sizes, sizes * np.nan, sizes * np.nan], axis=1)
        found["model"] = dict(zip(populations, banded.tolist(), strict=True))
    return found


def _selfing_allowed_for(result: Result, plan: Plan) -> float:
    """The rate by which its curves exceed effective sizes: its own, or the one that it was told."""
    if result.history:
        return max(selfing_rates(result.history.graph))
    return 0 if result.details.get("effective", True) else max(selfing_rates(plan.truth.graph))


@attrs.frozen(eq=False)
class _Unphased:
    """A `VariantSource` with each individual's alleles sorted, so that no phase is left in them."""

    source: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "source"), name)

    def blocks(
        self, individuals: Sequence[str], tally: Counter[str], ancestral: str | None = None
    ) -> Iterator[Block]:
        ploidies = np.array([self.source.ploidies[name] for name in individuals])
        for block in self.source.blocks(individuals, tally, ancestral):
            own = np.split(block.genotypes, np.cumsum(ploidies)[:-1], axis=1)
            genotypes = np.hstack([np.sort(alleles, axis=1) for alleles in own])
            yield block._replace(genotypes=genotypes, phased=block.phased & (ploidies == 1))
