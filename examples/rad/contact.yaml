description: The same split, and migration in the last tenth of the time since.
time_units: generations
parameters:
  N_anc: loguniform(10000, 300000)
  N_A: loguniform(10000, 300000)
  N_B: loguniform(10000, 300000)
  T_split: loguniform(10000, 200000)
  m: uniform(0, 0.00005)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
migrations:
  - {demes: [A, B], rate: m, start_time: T_split / 10}
