description: One population of constant size (Ghirotto et al. 2018).
time_units: generations
parameters:
  N: uniform(500, 50000)
demes:
  - {name: A, epochs: [{start_size: N}]}
