"""fastsimcoal2's flags, under its own long names."""

from typing import Any

import attrs

from coalfit.options import boolean, integer, option


def _switch(help: str, short: str | None = None) -> Any:
    return option(False, help, boolean, short=short)


def _value(help: str, short: str | None = None) -> Any:
    return option(None, help, str, short=short, metavar="VALUE")


@attrs.frozen(kw_only=True)
class Flags:
    """Those that mean here what they mean there."""

    tplfile: str | None = option(None, "The template.", metavar="FILE", short="-t")
    estfile: str | None = option(None, "Its search ranges.", metavar="FILE", short="-e")
    ifile: str | None = option(None, "A model with nothing free.", metavar="FILE", short="-i")
    maxlhood: bool = _switch("Fit the template to the .obs files of its name.", "-M")
    dsfs: bool = _switch("Use the derived alleles' spectrum.", "-d")
    msfs: bool = _switch("Use the minor alleles' spectrum.", "-m")
    multiSFS: bool = _switch("Use the joint spectrum of all demes, in place of pairs.", "-u")
    numsims: int | None = option(
        None,
        "With -i, the data sets or genealogies to simulate.",
        integer(1),
        metavar="N",
        short="-n",
    )
    jobs: bool = _switch("With -i, write each data set to a folder of its own.", "-j")
    removeZeroSFS: bool = _switch("Leave the monomorphic sites out of the likelihood.", "-0")
    minSFSCount: float = option(1, "Pool cells with fewer sites.", float, metavar="N", short="-C")
    nosingleton: bool = _switch("Leave singletons out of the likelihood.")
    ascDeme: int | None = option(
        None, "The deme in which SNPs were discovered.", integer(0), metavar="N", short="-a"
    )
    ascSize: int = option(
        2, "The haplotypes that they were discovered in.", integer(2), metavar="N", short="-A"
    )
    initValues: str | None = option(None, "A .pv file with a starting point.", metavar="FILE")
    initvalues: str | None = option(None, "The same.", metavar="FILE")
    foldedSFS: bool = _switch("Fold each pair on its own, as is always done.")
    minnumloops: str | None = _value(
        "Only adds a Rescaling_Factor of 1 to a reference's fit.", "-l"
    )
    cores: int = option(
        0, "Workers, or 0 for all cores.", integer(0, 1024), metavar="N", short="-c"
    )
    seed: int | None = option(None, "The seed.", integer(0), metavar="N", short="-r")
    quiet: bool = _switch("Show no progress.", "-q")


_IDLE = "Has no meaning here."


@attrs.frozen(kw_only=True)
class Idle:
    """Those that tune its optimiser, its memory or files that coalfit does not write."""

    numloops: str | None = _value(_IDLE, "-L")
    maxnumsims: str | None = _value(_IDLE, "-N")
    brentol: str | None = _value(_IDLE, "-w")
    resetParam: str | None = _value(_IDLE, "-y")
    finalRange: str | None = _value(_IDLE, "-z")
    numBatches: str | None = _value(_IDLE, "-B")
    keep: str | None = _value(_IDLE, "-k")
    numRandGen: str | None = _value(_IDLE, "-K")
    logprecision: str | None = _value(_IDLE)
    noarloutput: bool = _switch(_IDLE, "-x")
    header: bool = _switch(_IDLE, "-H")
    inf: bool = _switch(_IDLE, "-I")


_REFUSED = "Is refused."


@attrs.frozen(kw_only=True)
class Refused:
    """Those that ask for something other than a fit or a spectrum. `-s 0` asks for nothing."""

    dnatosnp: str | None = _value("Is refused, unless it is 0.", "-s")
    numest: str | None = _value("Is refused, unless it is 1.", "-E")
    dfile: str | None = _value(_REFUSED, "-f")
    dFile: str | None = _value(_REFUSED, "-F")
    numboot: str | None = _value(_REFUSED, "-b")
    genotypic: bool = _switch(_REFUSED, "-g")
    indgenot: bool = _switch(_REFUSED, "-G")
    phased: bool = _switch(_REFUSED, "-p")
    allsites: bool = _switch(_REFUSED, "-S")
    tree: bool = _switch(_REFUSED, "-T")
    pooledsfs: bool = _switch(_REFUSED, "-P")
    recordMRCA: bool = _switch(_REFUSED)


OPTIONS = (Flags, Idle, Refused)
