"""A model whose number of demes is a parameter. Name it as models.py:structured."""

import demes

import coalfit


@coalfit.define_model(
    parameters={
        "N": "uniform(500, 50000)",
        "islands": "integer(2, 10)",
        "Nm": "exponential(10)",
    }
)
def structured(N, islands, Nm):
    """Islands of equal size, of which only A is sampled (Ghirotto et al. 2018).

    Each island gets Nm migrants a generation, in equal parts from the others.
    """
    names = ["A"] + [f"island{number}" for number in range(2, islands + 1)]
    builder = demes.Builder(defaults={"epoch": {"start_size": N}})
    for name in names:
        builder.add_deme(name)
    builder.add_migration(demes=names, rate=Nm / N / (islands - 1))
    return builder.resolve()
