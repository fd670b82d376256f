description: A split with no gene flow (Ghirotto et al. 2018).
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  T_split: uniform(300, 20000)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
