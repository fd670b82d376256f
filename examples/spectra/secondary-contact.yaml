description: A split, a time apart, and migration since the populations met again.
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_A: uniform(500, 50000)
  N_B: uniform(500, 50000)
  T_split: uniform(300, 20000)
  T_contact: uniform(0, T_split)
  m_into_A: uniform(0, 0.002)
  m_into_B: uniform(0, 0.002)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: A, ancestors: [ancestor], epochs: [{start_size: N_A}]}
  - {name: B, ancestors: [ancestor], epochs: [{start_size: N_B}]}
migrations:
  - {source: B, dest: A, rate: m_into_A, start_time: T_contact}
  - {source: A, dest: B, rate: m_into_B, start_time: T_contact}
