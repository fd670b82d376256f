"""Execution: seeds, workers, progress, checkpoints and safe outputs."""

from coalfit.run.context import Run

__all__ = ["Run"]
