"""The answers of all replicates, gathered by method and set against the truth."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from coalfit.curves.scoring import accuracy
from coalfit.report import Grid
from coalfit.workflows.validation.planning import Plan, sizes_of
from coalfit.workflows.validation.replicates import Answer


@attrs.frozen(kw_only=True, eq=False)
class Scores:
    plan: Plan
    answers: Mapping[str, Sequence[Answer]]
    """Each method's, without its failures."""
    true_sizes: Mapping[str, np.ndarray]
    sizes: Mapping[tuple[str, str], np.ndarray]
    """[replicate, estimate | low | high, cell], by fit and population."""
    estimates: Mapping[tuple[str, str], np.ndarray]
    """[replicate, estimate | low | high], by method and parameter, for those with a true value."""
    pair_times: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, plan: Plan, answers: Mapping[str, Sequence[Answer]]) -> Scores:
        sizes: dict[tuple[str, str], list] = {}
        estimates: dict[tuple[str, str], list] = {}
        times: dict[str, list] = {}
        for method, answer in ((name, one) for name, own in answers.items() for one in own):
            for kind, populations in answer["sizes"].items():
                label = f"{method} ({kind})" if len(answer["sizes"]) > 1 else method
                for population, rows in populations.items():
                    sizes.setdefault((label, population), []).append(rows)
            for name, own in answer["parameters"].items():
                if name in plan.values:
                    estimates.setdefault((method, name), []).append(own)
            times.setdefault(method, []).extend(answer.get("pair_times", ()))
        truth = sizes_of(plan.truth, plan.design, plan.grid.edges)[0]
        return cls(
            plan=plan,
            answers=answers,
            true_sizes=dict(zip(plan.design.populations, truth, strict=True)),
            sizes={key: np.array(own) for key, own in sizes.items()},
            estimates={key: np.array(own) for key, own in estimates.items()},
            pair_times={key: np.array(own) for key, own in times.items() if own},
        )

    def sizes_table(self) -> Grid:
        """Means over the replicates."""
        rows, times = [], self.plan.grid.times
        for first, last in itertools.pairwise(self.plan.grid.spans):
            span = (first < times) & (times < last)
            for (label, population), fits in self.sizes.items():
                truth = self.true_sizes[population][span]
                own = np.ma.masked_invalid([accuracy(fit[:, span], truth) for fit in fits])
                rows.append([label, population, first, last, *own.mean(axis=0).tolist()])
        return Grid(["method", "population", "from", "to", "error", "coverage"], rows)

    def parameters_table(self) -> Grid:
        rows = []
        for (method, name), own in self.estimates.items():
            truth = self.plan.values[name]
            covered = int(((own[:, 1] <= truth) & (truth <= own[:, 2])).sum())
            rows.append([method, name, truth, float(np.median(own[:, 0])), covered, len(own)])
        return Grid(["method", "parameter", "truth", "median_estimate", "covered", "fits"], rows)

    def choices_table(self) -> Grid:
        """Of the methods that had several models."""
        rows = []
        for entrant in (own for own in self.plan.entrants if len(own.models) > 1):
            chosen = Counter(answer["best_model"] for answer in self.answers[entrant.spec])
            rows += [[entrant.spec, m.name, chosen[m.name]] for m in entrant.models if any(chosen)]
        return Grid(["method", "model", "chosen"], rows)

    def genealogies_table(self) -> Grid:
        rows = [
            [method, *accuracy(own[:, 1:].T, own[:, 0]), float(own[:, 1].mean() / own[:, 0].mean())]
            for method, own in self.pair_times.items()
        ]
        return Grid(["method", "error", "coverage", "mean_over_truth"], rows)
