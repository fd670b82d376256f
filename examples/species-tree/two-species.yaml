description: >
  The example of the MS-SMC' paper, with its priors. It simulates
  N_A=200000,N_B=300000,N_anc=400000,T_split=1000000 at a recombination rate of 2e-9.
time_units: generations
parameters:
  N_A: uniform(1e5, 1e6)
  N_B: uniform(1e5, 1e6)
  N_anc: uniform(1e5, 1e6)
  T_split: uniform(1e5, 2e6)
demes:
  - {name: anc, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [anc], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [anc], epochs: [{start_size: N_B}]}
