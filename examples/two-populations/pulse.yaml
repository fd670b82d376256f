description: A split, then one exchange of migrants in both directions (Ghirotto et al. 2018).
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  T_pulse: uniform(50, 2500)
  T_apart: uniform(250, 17500)
  T_split: T_pulse + T_apart
  p_into_A: uniform(0.05, 0.2)
  p_into_B: uniform(0.05, 0.2)
constraints:
  - 0.2 <= T_apart / T_split <= 0.8
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
# Demes applies pulses one after the other. The division makes these two act as one exchange.
pulses:
  - {sources: [A], dest: B, time: T_pulse, proportions: [p_into_B]}
  - {sources: [B], dest: A, time: T_pulse, proportions: [p_into_A / (1 - p_into_B)]}
