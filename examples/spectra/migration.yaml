description: Isolation with migration (Excoffier et al. 2013, figure 1B).
time_units: generations
parameters:
  N_anc: uniform(50, 50000)
  N_A: uniform(50, 50000)
  N_B: uniform(50, 50000)
  T_split: uniform(100, 20000)
  copies_from_A: loguniform(0.01, 20)  # The migration rate times the source's gene copies.
  copies_from_B: loguniform(0.01, 20)
  m_into_A: copies_from_B / (2 * N_B)
  m_into_B: copies_from_A / (2 * N_A)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
migrations:
  - {source: B, dest: A, rate: m_into_A}
  - {source: A, dest: B, rate: m_into_B}
