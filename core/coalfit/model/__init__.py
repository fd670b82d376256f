"""Models: priors over parameters, and the history that each set of values makes."""

from coalfit.model.model import Draw, Draws, Model

__all__ = ["Draw", "Draws", "Model"]
