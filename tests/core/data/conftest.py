import pytest

import rad_cases
from helpers import graph

SPLIT = graph("""demes:
  - {name: root, epochs: [{start_size: 50000, end_time: 40000}]}
  - {name: A, ancestors: [root], epochs: [{start_size: 100000}]}
  - {name: B, ancestors: [root], epochs: [{start_size: 30000}]}""")


@pytest.fixture(scope="session")
def rad():
    """1,200 loci of 100 bases, of which a tenth are invariant."""
    return rad_cases.simulate(SPLIT, {"A": 12, "B": 12}, 1200, 100, 1e-8, seed=1)
