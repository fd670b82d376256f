"""Results, and the files and page that present them."""

from coalfit.report.result import Estimate, Grid, Plot, Result, Section

__all__ = ["Estimate", "Grid", "Plot", "Result", "Section"]
