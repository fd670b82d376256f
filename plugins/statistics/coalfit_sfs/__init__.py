"""The site frequency spectrum and its files.

Simulators and methods may also import `coalfit_sfs.cells` and `coalfit_sfs.spectra`.
"""

from coalfit.hookspecs import hookimpl
from coalfit_sfs.files import SpectrumFile
from coalfit_sfs.statistic import Sfs, SpectrumOptions

__all__ = ["Sfs", "SpectrumOptions"]


@hookimpl
def coalfit_statistics() -> list[type]:
    return [Sfs]


@hookimpl
def coalfit_formats() -> list[type]:
    return [SpectrumFile]
