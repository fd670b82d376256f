"""Finds the methods whose likelihoods are wanted, and refuses what a joint fit cannot do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from coalfit.curves.parametric import sample_design
from coalfit.curves.rates import required_rate, stated_rates
from coalfit.data import Variants
from coalfit.data.convert import level_name, reachable
from coalfit.errors import CoalfitError, listing
from coalfit.model import Model
from coalfit.options import option_fields, settings_of
from coalfit.protocols import ExposesLikelihood, Prospect
from coalfit.run import Run

if TYPE_CHECKING:
    from coalfit_joint import Joint

DEFAULT_METHODS = ("smc", "sfs")


def check(options: Joint, prospect: Prospect, run: Run) -> None:
    if run.statistic_specs or run.simulator_spec:
        raise CoalfitError("infer joint simulates nothing. Leave out --stat and --simulator.")
    if prospect.level and not reachable(prospect.level, (Variants,)):
        raise CoalfitError(
            f"infer joint needs genotypes along the genome, which a {level_name(prospect.level)} "
            "file no longer has. Start from the VCF."
        )
    if len(populations := prospect.populations or ()) > 1:
        raise CoalfitError(
            f"infer joint fits one population, and the data have {listing(populations)}. Choose "
            "one with --haplotypes."
        )
    methods_of(options, run)
    if prospect.models is not None:
        rates_of(prospect.models, run)
        for model in prospect.models if populations else ():
            sample_design(model, populations[0], 0)


def methods_of(options: Joint, run: Run) -> dict[str, ExposesLikelihood]:
    """Each gets those of the joint fit's options that it has too, unless its own spec sets them."""
    given = {spec.partition(":")[0].strip().lower(): spec for spec in options.likelihood}
    if len(given) < len(options.likelihood):
        raise CoalfitError("--likelihood names a method twice. Give all its options at once.")
    shared, methods = _changed(options), {}
    for name, spec in ({name: name for name in DEFAULT_METHODS} | given).items():
        cls = run.registry.find("method", name)
        if not hasattr(cls, "size_likelihood"):
            known = run.registry.plugins["method"].items()
            able = listing(name for name, own in known if hasattr(own, "size_likelihood"))
            raise CoalfitError(f"--likelihood {spec}: {name} exposes none. Choose from {able}.")
        own = {key: value for key, value in shared.items() if key in cls.likelihood_options}
        methods[name] = run.registry.create("method", spec, own)
        if idle := sorted(_changed(methods[name]).keys() - set(cls.likelihood_options)):
            raise CoalfitError(
                f"--likelihood {spec}: {listing(idle)} would have no effect in a joint fit. It "
                f"takes {listing(cls.likelihood_options)}."
            )
    return methods


def _changed(plugin: Any) -> dict[str, Any]:
    fields = option_fields(type(plugin))
    return {k: value for k, value in settings_of(plugin).items() if value != fields[k].default}


def rates_of(models: Sequence[Model], run: Run) -> tuple[float, float, float | None]:
    """The mutation rate, the selfing rate and any generation time."""
    rates = stated_rates(models, run.rates, "infer joint")
    mutation_rate = required_rate(rates.get("mutation_rate"), "mutation_rate")
    return mutation_rate, rates.get("selfing_rate", 0.0), rates.get("generation_time")
