"""The state of a chain, and its files: checkpoints, and the `chains.npz` that a run ends with."""

from __future__ import annotations

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coalfit.data.versions import check_version, format_tag
from coalfit.errors import CoalfitError
from coalfit_arg.kernels.layout import EVENT, NODE
from coalfit_arg.preparation import Problem

LAST_STATES = "chains.npz"
UNREADABLE = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
_PARTS = {"first": NODE, "events": EVENT, "phase": np.dtype(np.int8)}


class State(NamedTuple):
    """An ARG, and the phase that goes with it."""

    first: np.ndarray
    events: np.ndarray
    phase: np.ndarray
    """The alleles at `Evidence.unphased`."""


def save_states(path: Path, states: Sequence[State], **more: Any) -> None:
    parts: dict[str, Any] = dict(
        zip(_PARTS, map(np.concatenate, zip(*states, strict=True)), strict=True)
    )
    ends = np.cumsum([list(map(len, state)) for state in states], axis=0)
    with path.open("wb") as file:
        np.savez(file, format=format_tag("chains"), ends=ends, **(parts | more))


def load_states(path: Path) -> tuple[list[State], dict[str, np.ndarray]]:
    with np.load(path) as file:
        stored = dict(file)
    check_version(str(stored["format"]), "chains", path)
    parts = [
        np.split(stored[name].astype(dtype), ends[:-1])
        for (name, dtype), ends in zip(_PARTS.items(), stored["ends"].T, strict=True)
    ]
    return list(map(State, *parts)), stored


def _seal(problem: Problem, states: Sequence[State]) -> str:
    """A digest of the states and all that makes them valid, as kernels check no index."""
    digest = hashlib.sha256(problem.ancestry.leaf_populations.astype("<i8").tobytes())
    digest.update(problem.times.points.astype("<f4").tobytes())
    for chunk in problem.chunks:
        evidence = chunk.evidence(problem.observation.leaf_individuals)
        cold = evidence.knots["position"][evidence.knots["recombination_rate"] == 0]
        digest.update(repr((chunk.contig.name, chunk.start, chunk.stop, cold.tolist())).encode())
        digest.update(evidence.alleles.tobytes() + evidence.unphased.tobytes())
    for state in states:
        digest.update(repr([part.tolist() for part in state]).encode())
    return digest.hexdigest()


def save_last_states(problem: Problem, states: Sequence[State], path: Path) -> None:
    save_states(path, states, seal=_seal(problem, states))


def load_last_states(problem: Problem, chains: int, folder: str) -> list[State]:
    """Those of each chunk's chains in turn."""
    path = Path(folder, LAST_STATES)
    try:
        states, more = load_states(path)
        sealed = str(more["seal"]) == _seal(problem, states)
    except UNREADABLE:
        raise CoalfitError(
            f"Cannot read {path}. Give --continue-from a folder of infer arg."
        ) from None
    if not sealed or len(states) != chains * len(problem.chunks):
        raise CoalfitError(
            f"{folder} is a run on other data, or with other rates, prior, grid or number of "
            "chains. Give the flags that made it, or leave out --continue-from."
        )
    return states
