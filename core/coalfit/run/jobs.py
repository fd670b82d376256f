"""Recognises the same command when it is run again, so that it can resume."""

from __future__ import annotations

import contextlib
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError
from coalfit.run import checkpoints
from coalfit.run.context import Run
from coalfit.run.outputs import Content, already_exists, write_content, write_text

JOB_FILE = "job.json"
RESULT_NAMES = (
    "result.json",
    "report.html",
    "model.yaml",
    "figures",
    "posterior.tsv",
    "individuals.tsv",
    "power.tsv",
    "binned.tsv",
    "spectrum.tsv",
    "bootstrap.tsv",
    "surfaces.tsv",
    "curves.tsv",
    "history.psmc",
    "history.final.txt",
)


def describe(**fields: Any) -> dict[str, Any]:
    """All that decides a job's result but its seed, as it will read when stored."""
    return json.loads(json.dumps({"coalfit": metadata.version("coalfit"), **fields}, default=str))


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """The keys, nested ones included, whose values differ."""
    found = []
    for key in {**wanted, **stored}:
        if isinstance(stored.get(key), dict) and isinstance(wanted.get(key), dict):
            found += differences(stored[key], wanted[key])
        elif stored.get(key) != wanted.get(key):
            found.append(key)
    return found


def adopt(run: Run, stored: Mapping[str, Any], job: Mapping[str, Any], path: Path) -> bool:
    """Whether stored work belongs to this job. If not, it may be replaced only with `--force`.

    A run that was given no seed takes the stored one.
    """
    if run.execution.seed is None:
        run.seed = stored["seed"]
    changed = differences(stored, {**job, "seed": run.seed})
    if changed and not run.execution.force:
        raise already_exists(path, ", ".join(changed))
    return not changed


def read_job(folder: Path) -> dict[str, Any] | None:
    """The job that a folder was made for."""
    path = folder / JOB_FILE
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["format"], "job", path)
        return stored["job"]
    except (ValueError, KeyError, TypeError):
        raise CoalfitError(f"{path} is not coalfit's. Choose another folder with -o.") from None


def write_job(folder: Path, job: Mapping[str, Any], files: Sequence[str] = ()) -> None:
    document = {"format": format_tag("job"), "job": job, "files": list(files)}
    write_text(folder / JOB_FILE, json.dumps(document, indent=1))


@contextlib.contextmanager
def claimed_folder(
    output: str | None, job: Mapping[str, Any], run: Run
) -> Iterator[Callable[[Mapping[str, Content]], None]]:
    """Make `output` the run's folder, or a temporary one if there is none.

    It gives the function that saves the result's files, by name and in order. Only then do those of
    an earlier command go.
    """
    if output is None:
        run.note("No output folder was given (-o), so nothing will be saved.")
        with tempfile.TemporaryDirectory() as temporary:
            run.directory = Path(temporary)
            yield lambda files: None
        return
    folder = run.directory = Path(output)
    stored = read_job(folder)
    results = [folder / name for name in RESULT_NAMES if (folder / name).exists()]
    if stored is None and results:
        raise CoalfitError(f"coalfit would replace {results[0]}. Choose another folder with -o.")
    if stored is not None:
        adopt(run, stored, job, folder)
    job = run.job = {**job, "seed": run.seed}
    if not results:
        write_job(folder, job)

    def save(files: Mapping[str, Content]) -> None:
        earlier = json.loads((folder / JOB_FILE).read_bytes())["files"]
        present = {p.relative_to(folder).as_posix(): p for p in folder.glob("**/*") if p.is_file()}
        for name in reversed(earlier):
            if name in present:
                present[name].unlink()
        write_job(folder, job, list(files))
        for name, content in files.items():
            write_content(folder / name, content)
        shutil.rmtree(folder / checkpoints.FOLDER, ignore_errors=True)

    try:
        yield save
    except CoalfitError:
        # A command refused before any work must not stand in the way of its correction.
        if stored is None and not any(path.is_dir() for path in folder.iterdir()):
            (folder / JOB_FILE).unlink()
        raise


def checksums(paths: Iterable[str]) -> dict[str, str]:
    """The SHA-256 of each of these that is a file."""
    digests = {}
    for path in paths:
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                digests[path] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests
