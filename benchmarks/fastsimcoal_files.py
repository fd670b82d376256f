"""fastsimcoal2 users' own files, by coalfit and by fastsimcoal 2.8.

spectra   each model's expected spectra at fixed parameters, and MaxObsLhood where there are data
cichlids  five models fitted and ranked, with both programs' best points scored by moments
"""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import coalfit
import common
from coalfit_fastsimcoal import outputs
from coalfit_fastsimcoal.model import read_model

GENEALOGIES, REPEATS = 5000, 8
FEWER = 20
"""fastsimcoal fits with this many times fewer than its usual 100,000 genealogies a step."""


@contextlib.contextmanager
def inside_a_copy(template: Path):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in template.parent.glob(f"{template.stem}*"):
            shutil.copyfile(path, path.name)
        yield


def theirs(flags: str) -> float:
    command = [common.find_peer("fsc28"), *flags.split(), "-q", "-c1", "-B1"]
    return common.cpu_seconds(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    )


def theirs_fit(flags: str) -> float:
    """From some starts fastsimcoal stops with an error, so it gets several."""
    for seed in range(1, 20):
        with contextlib.suppress(subprocess.CalledProcessError):
            return theirs(f"{flags} -r{seed}")
    raise SystemExit(f"fastsimcoal fails on {flags}")


def shares_in(folder: str) -> np.ndarray:
    """All cells of the pairs' expected spectra, or of the only deme's."""
    paths = sorted(Path(folder).glob("*joint*.txt")) or sorted(Path(folder).glob("*DAF*.txt"))
    words = [word for path in paths for word in path.read_text().split()]
    shutil.rmtree(folder)
    return np.array([float(word) for word in words if not word.startswith("d")])


def write_fixed(template: Path) -> bool:
    """Write x.par, at the middle of the ranges. Returns whether anything grows."""
    files = read_model(str(template))
    prior = files.model.prior
    middle = prior.transform(np.full((1, len(prior.free)), 0.5))[0][0].tolist()
    values = {
        name: round(value) if name in files.ranges.whole else value
        for name, value in zip(prior.names, middle, strict=True)
    }
    text = re.sub(
        r"(?m)^(FREQ|DNA) .*", "FREQ 1 0 1e-8 OUTEXP", outputs.filled_template(files, values)
    )
    Path("x.par").write_text(re.sub(r"(?m)^20000 0", "1 0", text))
    graph = files.model.typical.graph
    return any(e.start_size != e.end_size for deme in graph.demes for e in deme.epochs)


def spectra(data: Path) -> None:
    rows = []
    for template in sorted(data.glob("*/*.tpl")):
        with inside_a_copy(template):
            grows, runs = write_fixed(template), []
            # fastsimcoal writes expected spectra only beside observed ones.
            Path("y.par").write_text(
                Path("x.par").read_text().replace("FREQ 1 0 1e-8 OUTEXP", "DNA 1000 0 1e-7")
            )
            coalfit.fsc(ifile="y.par", numsims=1, dsfs=True, quiet=True)
            for seed in range(1, REPEATS + 1):
                coalfit.fsc(ifile="x.par", numsims=GENEALOGIES, dsfs=True, seed=seed, quiet=True)
                runs.append(shares_in("x"))
            for path in Path("y").iterdir():
                shutil.copy(path, "x" + path.name[1:])
            theirs(f"-i x.par -d -n{GENEALOGIES * REPEATS} -r1")
            other, mean = shares_in("x"), np.mean(runs, axis=0)
            common_cells = mean > 1e-3
            error = np.std(runs, axis=0, ddof=1)[common_cells] * np.sqrt(2 / REPEATS)
            scores = (other - mean)[common_cells] / error
            ratios = (other[common_cells] / mean[common_cells])[mean[common_cells] > 0.02]
            row = [template.stem, "yes" * grows, len(scores), f"{np.median(np.abs(scores)):.2f}"]
            rows.append([*row, f"{np.abs(ratios - 1).max():.1%}", *perfect_fits(template)])
            print(rows[-1], file=sys.stderr, flush=True)
    header = ["Model", "Growth", "Cells over 0.1%", "Median z", "Largest gap in cells over 2%"]
    common.print_table([*header, "MaxObsLhood", "fastsimcoal's"], rows)
    print("\nBy chance alone the median absolute z-score is about 0.71.")


def perfect_fits(template: Path) -> list[str]:
    name = template.stem
    if not (observed := sorted(Path().glob(f"{name}_*AFpop*.obs"))):
        return ["", ""]
    flag = "-m" if "MAF" in observed[0].name else "-d"
    theirs_fit(f"-t {name}.tpl -e {name}.est {flag} -M -n10 -L1")
    other = Path(name, f"{name}.bestlhoods").read_text().split()[-1]
    constant = read_model(f"{name}.tpl").model
    middle = constant.prior.transform(np.full((1, len(constant.prior.free)), 0.5))[0][0]
    fixed = constant.fix(dict(zip(constant.prior.names, middle.tolist(), strict=True)))
    result = coalfit.infer("sfs", observed, model=fixed, quiet=True)
    ours = result.details["saturated_log_likelihood"] + outputs.shift_for_fixed_sites(
        observed, True
    )
    return [f"{ours / np.log(10):.3f}", other]


def cichlids(data: Path) -> None:
    templates = sorted((data / "cichlids").glob("*.tpl"))
    spectrum = data / "cichlids" / "no_geneflow_jointMAFpop1_0.obs"

    def judged(model) -> str:
        result = coalfit.infer("sfs", spectrum, model=model, simulator="moments", quiet=True)
        return f"{result.models[model.name]['log_likelihood'] / np.log(10):,.1f}"

    began = time.process_time()
    result = coalfit.infer("sfs", spectrum, model=templates, seed=1, jobs=1, quiet=True)
    print(f"coalfit: {time.process_time() - began:.0f} CPU s\n\n{result}\n")
    rows = []
    for template in templates:
        name, model = template.stem, coalfit.load_model(template)
        own = model.fix(
            {p.name: result.models[name]["estimates"][p.name] for p in model.prior.free}
        )
        with inside_a_copy(template):
            seconds = theirs_fit(f"-t {name}.tpl -e {name}.est -m -M -L40 -n{100_000 // FEWER}")
            other = judged(coalfit.load_model(Path(name, f"{name}_maxL.par")))
        rows.append([name, judged(own), other, f"{seconds:.0f}"])
    common.print_table(["Model", "coalfit, log10 L", "fastsimcoal, one start", "Its CPU s"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (spectra, cichlids)}
    parser = common.part_parser(__doc__, parts)
    parser.add_argument("--data", type=Path, default=common.PUBLIC_DATA)
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data.resolve() / "fastsimcoal")
