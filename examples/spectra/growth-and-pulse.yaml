description: Three populations, of which one grows and gets a pulse from another.
time_units: generations
parameters:
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  N_C_start: uniform(100, 50000)
  N_C_now: uniform(500, 200000)
  T_first: uniform(300, 20000)
  T_second: uniform(100, T_first)
  T_pulse: uniform(10, T_second)
  p: uniform(0, 0.5)
demes:
  - {name: A, epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [A], start_time: T_first, epochs: [{start_size: N_B}]}
  - name: C
    ancestors: [B]
    start_time: T_second
    epochs: [{start_size: N_C_start, end_size: N_C_now}]
pulses:
  - {sources: [A], dest: C, time: T_pulse, proportions: [p]}
