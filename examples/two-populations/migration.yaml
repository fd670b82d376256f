description: A split with migration ever since (Ghirotto et al. 2018).
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  T_split: uniform(300, 20000)
  Nm_into_A: exponential(10)  # Both rates are scaled by the size of A, as in ms.
  Nm_into_B: exponential(10)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
migrations:
  - {source: B, dest: A, rate: Nm_into_A / N_A}
  - {source: A, dest: B, rate: Nm_into_B / N_A}
