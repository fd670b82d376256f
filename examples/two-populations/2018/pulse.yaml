description: >-
  The pulse model with the priors of the authors' scripts of December 2018. Unlike those of
  ../pulse.yaml, they let the split be far older than the pulse.
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  T_pulse: uniform(50, 2500)
  T_apart: uniform(250, 17500)
  T_split: T_pulse + T_apart
  p_into_A: exponential(0.1)
  p_into_B: exponential(0.1)
constraints:
  - 0.01 <= p_into_A <= 0.25
  - 0.01 <= p_into_B <= 0.25
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
# Demes applies pulses one after the other. The division makes these two act as one exchange.
pulses:
  - {sources: [A], dest: B, time: T_pulse, proportions: [p_into_B]}
  - {sources: [B], dest: A, time: T_pulse, proportions: [p_into_A / (1 - p_into_B)]}
