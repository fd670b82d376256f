description: Two species that split with no gene flow, with wide ranges for every size and the time.
time_units: generations
parameters:
  N_A: loguniform(100, 1e6)
  N_B: loguniform(100, 1e6)
  N_anc: loguniform(100, 1e6)
  T_split: loguniform(100, 1e6)
demes:
  - {name: anc, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [anc], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [anc], epochs: [{start_size: N_B}]}
