"""`coalfit fsc`: what fastsimcoal2 would do with these flags, into the same files."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

import coalfit
from coalfit.errors import CoalfitError, listing
from coalfit.options import Flag, flag_name, option_fields, refuse_unknown, settings_of, take
from coalfit.report import Result
from coalfit.run.outputs import write_text
from coalfit_fastsimcoal import outputs
from coalfit_fastsimcoal.flags import OPTIONS, Flags, Idle, Refused
from coalfit_fastsimcoal.model import Files, read_model
from coalfit_fastsimcoal.obs_writing import ending
from coalfit_fastsimcoal.simulation import expected_files, simulated_files

STARTS_BESIDE_A_GIVEN_ONE = 4
_HARMLESS = {"dnatosnp": "0", "numest": "1"}


def run_command(options: Mapping[str, Any]) -> str:
    refuse_unknown(options, "fsc", *OPTIONS)
    flags = take(Flags, options)
    _check(flags, options)
    files = read_model(flags.tplfile or flags.ifile or "", flags.estfile)
    name = files.model.name
    if (
        flags.msfs
        and not (flags.multiSFS or flags.foldedSFS)
        and len(files.model.design.haplotypes or ()) > 2
    ):
        print("Note: each pair is folded on its own, as with --foldedSFS.", file=sys.stderr)
    if flags.maxlhood:
        written, shown = _fit(files, flags)
    elif files.template.data_type == "FREQ":
        written, shown = _score(files, flags)
    else:
        written, shown = simulated_files(files, flags), f"Simulated {flags.numsims} data sets."
    for place, text in written.items():
        write_text(Path(name, place), text)
    return f"{shown}\n\nWrote {listing(written, 6)} in {name}/"


def _given(cls: type, options: Mapping[str, Any]) -> list[str]:
    return [
        option_fields(cls)[key].metadata[Flag].short or flag_name(key)
        for key, value in settings_of(take(cls, options)).items()
        if value and value != _HARMLESS.get(key)
    ]


def _check(flags: Flags, options: Mapping[str, Any]) -> None:
    if refused := _given(Refused, options):
        raise CoalfitError(
            f"coalfit fsc fits and simulates spectra, and cannot do {listing(refused)}. For "
            "genotypes or trees, give the same model to coalfit simulate."
        )
    fitting = flags.tplfile and flags.estfile and flags.maxlhood and not flags.ifile
    plain = flags.ifile and flags.numsims and not (flags.tplfile or flags.estfile or flags.maxlhood)
    if not (fitting or plain):
        raise CoalfitError(
            "Give -t x.tpl -e x.est -M to fit a model, or -i x.par -n N to simulate one."
        )
    if flags.dsfs == flags.msfs:
        raise CoalfitError("Give either -d for the derived alleles' spectrum, or -m for the minor.")
    if (
        idle := _given(Idle, options)
        + ["-l"] * bool(flags.minnumloops)
        + ["-n"] * bool(fitting and flags.numsims)
    ):
        print(
            f"Note: {listing(idle, 20)} {'has' if len(idle) == 1 else 'have'} no meaning here. "
            "coalfit chooses its own steps and simulations, and stops once its starts converge.",
            file=sys.stderr,
        )


def _observed_paths(files: Files, flags: Flags) -> list[Path]:
    """Where fastsimcoal2 would look: in the current folder or, failing that, beside the model."""
    demes = [int(sample.population[3:]) for sample in files.model.design.haplotypes or ()]
    groups = [demes] if flags.multiSFS or len(demes) == 1 else itertools.combinations(demes, 2)
    stems = [files.model.name + ending(own, flags.msfs, flags.multiSFS) for own in groups]
    choices = [
        [folder / f"{stem}{suffix}.obs" for stem in stems]
        for folder in (Path(), Path(files.model.source).parent)
        for suffix in [f"-asc{flags.ascSize}"] * (flags.ascDeme is not None) + [""]
    ]
    return next((paths for paths in choices if paths[0].exists()), choices[0])


def _infer(files: Files, flags: Flags, **more: Any) -> Result:
    has_rate = "mutation_rate" in files.model.rates
    return coalfit.infer(
        "sfs",
        _observed_paths(files, flags),
        model=files.model,
        pairwise=False if flags.multiSFS else None,
        monomorphic=False if flags.removeZeroSFS or not has_rate else None,
        pool=math.ceil(flags.minSFSCount) if flags.minSFSCount > 1 else 0,
        ignore_derived_singletons=flags.nosingleton,
        ascertained=None if flags.ascDeme is None else f"pop{flags.ascDeme}={flags.ascSize}",
        seed=flags.seed,
        jobs=flags.cores or None,
        quiet=flags.quiet,
        **more,
    )


def _fit(files: Files, flags: Flags) -> tuple[dict[str, str], str]:
    name, start = files.model.name, {}
    if path := flags.initValues or flags.initvalues:
        values = outputs.read_values(path, files.ranges)
        start = {"start": values, "starts": 1 + STARTS_BESIDE_A_GIVEN_ONE}
    result = _infer(files, flags, output=Path(name, "coalfit"), force=True, **start)
    values = outputs.rounded_values(files, result)
    rescaled = {"Rescaling_Factor": 1.0} if flags.minnumloops and files.ranges.reference else {}
    fitted = files.model.fix({p.name: values[p.name] for p in files.model.prior.free})
    written = {
        f"{name}_maxL.par": outputs.filled_template(files, values),
        f"{name}.pv": outputs.table({key: values[key] for key in files.ranges.simple}),
        **expected_files(fitted, flags),
        f"{name}.bestlhoods": outputs.best_likelihoods(
            files, values | rescaled, result, _shift(files, flags, result)
        ),
    }
    return written, str(result)


def _shift(files: Files, flags: Flags, result: Result) -> float:
    ((_, settings),) = result.details["statistics"]
    return outputs.shift_for_fixed_sites(_observed_paths(files, flags), settings["monomorphic"])


def _score(files: Files, flags: Flags) -> tuple[dict[str, str], str]:
    written, shown = expected_files(files.model, flags, flags.numsims), "Computed the spectra."
    if _observed_paths(files, flags)[0].exists():
        result = _infer(files, attrs.evolve(flags, quiet=True))
        height = result.models[files.model.name]["log_likelihood"] + _shift(files, flags, result)
        heading, shown = "MAF" if flags.msfs else "DAF", f"{height / math.log(10):.5f}"
        written[f"{files.model.name}.lhoods"] = f"\t{heading}LHood_1\n\t{shown}\n"
        shown = f"The log10 likelihood is {shown}."
    return written, shown
