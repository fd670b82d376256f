description: One population of constant size.
time_units: generations
parameters:
  N: 10000
demes:
  - {name: A, epochs: [{start_size: N}]}
