"""`infer sfs` beside fastsimcoal 2.8 and moments, on fastsimcoal's own example files.

genealogies  the cost of one, at the true parameters
fits         a whole default fit, one start of fastsimcoal, and moments from the same ranges
optima       coalfit's fits alone, and how far below the exact optimum they end
"""

import argparse
import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import moments
import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

import coalfit
import common
import spectrum_cases as cases
from coalfit.data import Design, Summary
from coalfit.flags import Selection, parse_samples
from coalfit.toolkit.space import Space
from coalfit_coalescent import Coalescent
from coalfit_sfs.cells import Cells
from coalfit_sfs.stored import StoredSpectrum

FOLDERS = dict(
    zip(
        (case.name for case in cases.PAPER),
        ("1PopBot20Mb", "IM20Mb", "3PopExpBot20Mb", "10Pop2ContiIsl"),
        strict=True,
    )
)
LENGTH = 20_000_000
FEWER = 25
"""fastsimcoal's start is timed with this many times fewer than its 100,000 genealogies a step."""


def template_values(case: cases.Case) -> dict[str, float]:
    """The truth under the templates' names, in gene copies."""
    p = case.truth
    if case is cases.BOTTLENECK:
        sizes = {"NCUR": 2 * p["N_now"], "RESBOT": p["N_bottleneck"] / p["N_now"]}
        times = {"TBOT": p["T_recovery"], "TENDBOT": p["T_recovery"] + 100}
        return sizes | times | {"RESENDBOT": p["N_anc"] / p["N_bottleneck"]}
    if case is cases.MIGRATION:
        sizes = {"NPOP1": 2 * p["N_A"], "NPOP2": 2 * p["N_B"], "RESIZE": p["N_anc"] / p["N_B"]}
        into = p["copies_from_B"] / sizes["NPOP2"], p["copies_from_A"] / sizes["NPOP1"]
        return sizes | {"MIG21": into[0], "MIG12": into[1], "TDIV": p["T_split"]}
    if case is cases.THREE:
        recovery = p["T_split"] + p["T_before_split"]
        return {
            "NPOPAF": 2 * p["N_A"],
            "R1": np.log(p["N_founders"] / 1e6) / p["T_split"],
            "MIG": p["m"],
            "TDIV": p["T_split"],
            "TBOT": recovery,
            "TENDBOT": recovery + 500,
            "RES1": p["N_bottleneck"] / p["N_A"],
            "RES2": p["N_anc"] / p["N_bottleneck"],
        }
    rates = {f"M{i}{10 + (i > 4)}": p[f"M{i}"] / 1000 for i in cases.ISLANDS}
    times = {"TISLAND1": p["T_second"], "TISLAND2": p["T_second"] + p["T_between"]}
    return rates | times | {"M1211": p["M_founder"] / 2000, "RESIZE": p["N_anc"] / 1e7}


@contextlib.contextmanager
def copy_of(data: Path, case: cases.Case):
    with tempfile.TemporaryDirectory() as folder:
        for path in (data / "fastsimcoal" / FOLDERS[case.name]).iterdir():
            shutil.copyfile(path, Path(folder, path.name))
        yield Path(folder)


def fastsimcoal_seconds(program: str, folder: Path, flags: str) -> float:
    command = [program, *flags.split(), "-d", "-q", "-c1", "-B1", "-r1"]
    return common.cpu_seconds(
        lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    )


def genealogies(options: argparse.Namespace) -> None:
    program, rows = common.find_peer("fsc28"), []
    for case in cases.PAPER:
        count, draw = (20_000 if case is cases.TEN else 300_000), case.true_model.typical
        cells = Cells.each(Design(parse_samples(case.haplotypes), ()), case is cases.TEN)
        nudged = [case.true_model.fix({k: v * 1.000001}).typical for k, v in case.truth.items()]
        ours = [Coalescent().expect(draw, own, cells) for own in ([], nudged)]
        with copy_of(options.data, case) as folder:
            text = (folder / f"{FOLDERS[case.name]}.tpl").read_text()
            for name, value in template_values(case).items():
                text = re.sub(rf"\b{name}\b", f"{value:.10g}", text)
            (folder / f"{FOLDERS[case.name]}.par").write_text(text)
            flags = f"-i {FOLDERS[case.name]}.par"
            seed, rounds = np.random.SeedSequence(1), []
            ours[0](10, seed)
            for _ in range(3):
                seconds = [
                    common.cpu_seconds(lambda o=own, n=count, s=seed: o(n, s)) for own in ours
                ]
                if program:
                    start, whole = (
                        fastsimcoal_seconds(program, folder, f"{flags} -n{n}") for n in (10, count)
                    )
                    seconds.append(whole - start)
                rounds.append(seconds)
        costs = np.min(rounds, axis=0) / count * 1e6
        ratios = [f"{costs[2] / own:.1f}" for own in costs[:2]] if program else []
        rows.append([case.name, *(f"{cost:.2f}" for cost in costs), *ratios])
    header = [
        "Model",
        "coalfit, µs",
        "with derivatives",
        "fastsimcoal, µs",
        "Ratio",
        "with derivatives",
    ]
    common.print_table(header[: len(rows[0])], rows)


def observed(data: Path, case: cases.Case):
    """fastsimcoal's example, dadi's, or else a multinomial draw from moments' spectrum."""
    samples = Selection(haplotypes=case.haplotypes)
    if case is cases.REAL:
        return coalfit.load_data(data / "yri-ceu" / "YRI_CEU.fs", haplotypes=case.haplotypes)
    if case.name in FOLDERS:
        name = FOLDERS[case.name]
        lines = (data / "fastsimcoal" / name / f"{name}_DSFS.obs").read_text().splitlines()
        shape = [int(size) + 1 for size in lines[1].split()[1:]]
        counts = np.array(lines[2].split(), dtype=float).reshape(shape)
    else:
        shares = probabilities(case.true_model.typical.graph, case)
        counts = np.random.default_rng(1).multinomial(LENGTH, shares.ravel()).reshape(shares.shape)
    return StoredSpectrum(source=case.name, blocks=counts[None] * 1.0).summary(samples)


def probabilities(graph, case: cases.Case) -> np.ndarray:
    sizes = {sample.population: sample.haplotypes for sample in parse_samples(case.haplotypes)}
    lengths = np.maximum(moments.Demes.SFS(graph, samples=sizes, u=1).filled(0), 1e-9)
    lengths.flat[[0, -1]] = 0
    variable = 1 if case is cases.REAL else -np.expm1(-cases.MUTATION_RATE * lengths.sum())
    shares = lengths / lengths.sum() * variable
    shares.flat[0] = 1 - variable
    return shares


def judged(graph, case: cases.Case, spectrum) -> float:
    """The log-likelihood, as moments scores it."""
    return float(special.xlogy(spectrum.values, probabilities(graph, case)).sum())


class Done(Exception):
    pass


def moments_search(case: cases.Case, spectrum, goal: float, limit: float) -> list[str]:
    """The seconds until moments first comes within 3 units of the goal, and until three starts end
    there, which is when coalfit stops. Only the second can be known without the answer in hand.

    It runs L-BFGS-B, as moments.Inference does, on coalfit's own log coordinates and starts.
    """
    space, began, first = Space.of(case.model, spectrum.design), time.process_time(), None

    def loss(x: np.ndarray) -> float:
        nonlocal first
        draw = space.draw(x)
        height = np.nan_to_num(judged(draw.graph, case, spectrum), nan=-1e12) if draw else -1e12
        if time.process_time() - began > limit:
            raise Done
        if height > goal - 3 and first is None:
            first = time.process_time() - began
        return (goal - height) / sites

    sites, agreeing = spectrum.values.ravel()[1:].sum(), 0
    settings = {"bounds": list(zip(space.lower, space.upper, strict=True))}
    settings |= {"method": "L-BFGS-B", "options": {"eps": 1e-5, "ftol": 0.01 / sites}}
    with contextlib.suppress(Done), warnings.catch_warnings(action="ignore"):
        for x in space.starts(1000, np.random.default_rng(1)):
            agreeing += optimize.minimize(loss, x, **settings).fun * sites < 3
            if agreeing == 3:
                break
    ends = first, time.process_time() - began if agreeing == 3 else None
    return [f"over {limit:.0f}" if seconds is None else f"{seconds:.1f}" for seconds in ends]


def optimum_near(model, case: cases.Case, spectrum, result) -> float:
    """The height of the exact optimum, by Fisher scoring on moments' spectra from our estimate."""
    values = {p.name: result.parameters[p.name].estimate for p in model.prior.free}

    def at(logs: np.ndarray):
        return model.fix(dict(zip(values, np.exp(logs).tolist(), strict=True))).typical.graph

    logs, heights = np.log(list(values.values())), []
    for _ in range(2):
        shares = probabilities(at(logs), case).ravel()
        steps = [probabilities(at(logs + 1e-4 * e), case).ravel() for e in np.eye(len(logs))]
        used, counts = shares > 0, spectrum.values.ravel()
        slopes = (np.array(steps)[:, used] / shares[used] - 1) / 1e-4
        logs = logs + np.linalg.solve(
            slopes * shares[used] @ slopes.T * counts.sum(), slopes @ counts[used]
        )
        heights.append(judged(at(logs), case, spectrum))
    return max(heights)


class Timing(NamedTuple):
    case: cases.Case
    spectrum: Summary
    seconds: float
    optimum: float
    row: list[str]


OUR_COLUMNS = ["Data", "Engine", "coalfit, s", "Slowest, s", "Optimum", "Worst seed below it"]


def our_fits(options: argparse.Namespace) -> Iterator[Timing]:
    def fit(case: cases.Case, spectrum: Summary, seed: int):
        settings = {"simulator": options.simulator, "seed": seed, "jobs": 1, "quiet": True}
        return coalfit.infer("sfs", spectrum, model=case.model, **settings)

    fit(cases.BOTTLENECK, observed(options.data, cases.BOTTLENECK), 0)  # Loads the kernels.
    everything = [*cases.PAPER[:3], cases.REAL, cases.CONTACT, cases.PULSE]
    for case in (case for case in everything if not options.model or case.name in options.model):
        spectrum, runs = observed(options.data, case), []
        for seed in range(1, options.seeds + 1):
            began = time.process_time()
            result = fit(case, spectrum, seed)
            runs.append((time.process_time() - began, judged(result.history.graph, case, spectrum)))
            print(case.name, seed, *runs[-1], file=sys.stderr, flush=True)
        seconds, heights = np.transpose(runs)
        goal = max(optimum_near(case.model, case, spectrum, result), heights.max())
        ours = float(np.median(seconds))
        figures = (f"{own:,.1f}" for own in (ours, seconds.max(), goal, goal - heights.min()))
        yield Timing(case, spectrum, ours, goal, [case.name, result.details["simulator"], *figures])


def optima(options: argparse.Namespace) -> None:
    common.print_table(OUR_COLUMNS, (timing.row for timing in our_fits(options)))


def fits(options: argparse.Namespace) -> None:
    program, rows = common.find_peer("fsc28"), []
    for case, spectrum, ours, goal, row in our_fits(options):
        row += moments_search(case, spectrum, goal, ours * (11 if spectrum.values.ndim > 2 else 5))
        if program and case.name in FOLDERS:
            name = FOLDERS[case.name]
            flags = f"-t {name}.tpl -e {name}.est -M -L40 -n{100_000 // FEWER}"
            with copy_of(options.data, case) as folder:
                one = FEWER * fastsimcoal_seconds(program, folder, flags)
            row += [f"{one:,.0f}", f"{one / ours:.0f}"]
        rows.append(row)
        print(row, file=sys.stderr, flush=True)
    header = [*OUR_COLUMNS, "moments first there, s", "Three agree, s"]
    common.print_table([*header, "One fastsimcoal start, s", "× fastsimcoal"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (genealogies, fits, optima)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--data", type=Path, default=common.PUBLIC_DATA)
    parser.add_argument("--model", nargs="+", default=[], help="Only these, by name.")
    parser.add_argument("--simulator", help="In place of the default choice.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        parts[arguments.part](arguments)
