"""The species trees of the MS-SMC' paper, and genealogies simulated in them."""

from common import EXAMPLES

RATE = 2e-9
MODEL = str(EXAMPLES / "species-tree" / "two-species.yaml")
TRUTH = {"N_A": 2e5, "N_B": 3e5, "N_anc": 4e5, "T_split": 1e6}
RATE_PRIOR = "uniform(1e-9, 3e-9)"


def ladder(species: int, height: float = 1e6) -> str:
    """Newick for a tree whose splits are evenly spaced, each one shedding a species."""
    if species == 1:
        return "S0;"
    text, step = "S0", height / (species - 1)
    for index in range(1, species):
        text = f"({text}:{step!r},S{index}:{index * step!r})"
    return text + ";"


def ancestries(graph, tips: int, length: float, loci: int, seed: int, **options):
    """Tree sequences with the tips shared evenly among the living demes."""
    import msprime

    living = [deme.name for deme in graph.demes if deme.end_time == 0]
    return msprime.sim_ancestry(
        [msprime.SampleSet(tips // len(living), name, ploidy=1) for name in living],
        demography=msprime.Demography.from_demes(graph),
        sequence_length=length,
        recombination_rate=RATE,
        num_replicates=loci,
        random_seed=seed,
        **options,
    )


def paper_graph():
    import coalfit

    return coalfit.load_model(MODEL).fix(TRUTH).typical.graph


def as_genealogies(tree_sequences):
    from coalfit.data import Genealogies, Region

    return Genealogies(tuple(Region(f"locus{i}", (ts,)) for i, ts in enumerate(tree_sequences)))
