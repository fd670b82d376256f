description: A split with no gene flow, between populations as diverse as those of RAD studies.
time_units: generations
parameters:
  N_anc: loguniform(10000, 300000)
  N_A: loguniform(10000, 300000)
  N_B: loguniform(10000, 300000)
  T_split: loguniform(10000, 200000)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
