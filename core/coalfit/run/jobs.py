"""Recognises the same command when it is run again, so that it can resume."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs

from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError
from coalfit.run import checkpoints
from coalfit.run.checksums import JOB_FILE, of_file
from coalfit.run.context import Run
from coalfit.run.outputs import Content, already_exists, write_content, write_text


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


@attrs.frozen
class Record:
    """What a folder's `job.json` holds."""

    job: dict[str, Any]
    files: list[str]
    """Those of the result. No other file in the folder is ever replaced."""
    checksums: dict[str, str]
    """Theirs, once all are written."""


def read_record(folder: Path) -> Record | None:
    path = folder / JOB_FILE
    if not path.is_file():
        return None
    try:
        stored = json.loads(path.read_bytes())
        check_version(stored["format"], "job", path)
        return Record(dict(stored["job"]), list(stored["files"]), dict(stored.get("checksums", {})))
    except (ValueError, KeyError, TypeError):
        raise CoalfitError(f"{path} is not coalfit's. Choose another folder with -o.") from None


def read_job(folder: Path) -> dict[str, Any] | None:
    """The job that a folder was made for."""
    record = read_record(folder)
    return record.job if record else None


def write_job(
    folder: Path,
    job: Mapping[str, Any],
    files: Sequence[str] = (),
    digests: Mapping[str, str] | None = None,
) -> None:
    record = Record(dict(job), list(files), dict(digests or {}))
    document = {"format": format_tag("job"), **attrs.asdict(record)}
    write_text(folder / JOB_FILE, json.dumps(document, indent=1))


def own_files(folder: Path) -> dict[str, Path]:
    """The files that coalfit wrote in a folder, in order. No record can point outside it."""
    record = read_record(folder)
    paths = {name: folder / name for name in (record.files if record else ())}
    inside = folder.resolve()
    return {n: p for n, p in paths.items() if p.is_file() and inside in p.resolve().parents}


def refuse_edited(folder: Path) -> None:
    """A file of the result that someone has changed is theirs."""
    record = read_record(folder)
    for name, path in own_files(folder).items():
        if record and name in record.checksums and of_file(path) != record.checksums[name]:
            raise CoalfitError(
                f"{path} was changed after coalfit wrote it. Move it, or pass --force to replace "
                "it."
            )


def obstacle(folder: Path, names: Iterable[str]) -> Path | None:
    """Something that is not coalfit's, and stands where a file of one of these names would."""
    own = own_files(folder)
    for name in names:
        if name not in own and os.path.lexists(folder / name):
            return folder / name
        for parent in Path(name).parents[:-1]:
            if (folder / parent).is_file() or (folder / parent).is_symlink():
                return folder / parent
    return None


@contextlib.contextmanager
def claimed_folder(
    output: str | None, job: Mapping[str, Any], run: Run, expected: Sequence[str] = ()
) -> Iterator[Callable[[Mapping[str, Content]], None]]:
    """Make `output` the run's folder, or a temporary one if there is none.

    It gives the function that saves the result's files, by name and in order. Only then do those of
    an earlier command go. Anything in the way of an `expected` name is refused before the work.
    """
    if output is None:
        run.note("No output folder was given (-o), so nothing will be saved.")
        with tempfile.TemporaryDirectory() as temporary:
            run.directory = Path(temporary)
            yield lambda files: None
        return
    folder = run.directory = Path(output)
    stored = read_job(folder)
    if path := obstacle(folder, expected):
        raise CoalfitError(f"coalfit would replace {path}. Choose another folder with -o.")
    if stored is not None:
        adopt(run, stored, job, folder)
    if not run.execution.force:
        refuse_edited(folder)
    job = run.job = {**job, "seed": run.seed}
    if not own_files(folder):
        write_job(folder, job)

    def save(files: Mapping[str, Content]) -> None:
        with _written_aside(folder, files) as written:
            try:
                if path := obstacle(folder, written):
                    raise CoalfitError(f"coalfit would replace {path}, which it did not write.")
                if not run.execution.force:
                    refuse_edited(folder)
            except CoalfitError as error:
                spare = Path(tempfile.mkdtemp(prefix="result-", dir=folder))
                _replace_files(spare, job, written)
                raise CoalfitError(f"{error} The new result is whole in {spare} instead.") from None
            _replace_files(folder, job, written)
        shutil.rmtree(folder / checkpoints.FOLDER, ignore_errors=True)

    try:
        yield save
    except CoalfitError:
        # A command refused before any work must not stand in the way of its correction.
        if stored is None and not own_files(folder) and not any(map(Path.is_dir, folder.iterdir())):
            (folder / JOB_FILE).unlink()
        raise


@contextlib.contextmanager
def _written_aside(folder: Path, files: Mapping[str, Content]) -> Iterator[dict[str, Path]]:
    """All of a result's files, out of sight, so that one that fails costs no earlier result.

    Those that a writer adds beside its own, such as an index, come first.
    """
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts or name == JOB_FILE:
            raise CoalfitError(
                f"A result cannot have a file named {name}. Change the name that it is made from."
            )
    try:
        with tempfile.TemporaryDirectory(dir=folder, prefix=".coalfit-") as aside:
            for name, content in files.items():
                write_content(Path(aside, name), content)
            found = filter(Path.is_file, sorted(Path(aside).rglob("*")))
            added = [n for path in found if (n := path.relative_to(aside).as_posix()) not in files]
            yield {name: Path(aside, name) for name in [*added, *files]}
    except OSError as error:
        raise CoalfitError(
            f"Cannot write in {folder}: {error.strerror or error}. Check the free space."
        ) from None


def _replace_files(folder: Path, job: Mapping[str, Any], files: Mapping[str, Path]) -> None:
    digests = {name: of_file(path) for name, path in files.items()}
    for path in reversed(own_files(folder).values()):
        path.unlink()
    write_job(folder, job, list(files))
    for name, path in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(folder / name)
    write_job(folder, job, list(files), digests)
