description: >-
  Borneo, and later North Toba, split from South Toba.
  After Ghirotto et al. 2018. Sample BO1 to BO4 (Borneo), ST (south of Lake Toba), NT1 and NT2 (north).
time_units: years
generation_time: 25
metadata:
  coalfit: {mutation_rate: 1.5e-8}
parameters:
  N_BO1: uniform(300, 32000)
  N_BO2: uniform(300, 32000)
  N_BO3: uniform(300, 32000)
  N_BO4: uniform(300, 32000)
  N_ST: uniform(300, 32000)
  N_NT1: uniform(300, 32000)
  N_NT2: uniform(300, 32000)
  N_BO_anc: uniform(N_BO1, 320000)
  N_ST_anc: uniform(N_ST, 100000)
  N_NT1_anc: uniform(N_NT1, 320000)
  N_NT2_anc: uniform(N_NT2, 320000)
  N_NT_anc: uniform(1000, 100000)
  T_decline: uniform(250, 100000)
  T_NT_structure: uniform(100000, 1500000)
  T_BO_structure: uniform(8750, 400000)
  bottleneck_duration: uniform(250, 100000)
  T_bottleneck: T_BO_structure + bottleneck_duration
  T_BO_split: uniform(1500000, 4000000)
  T_NT_split: uniform(T_NT_structure, T_BO_split)
  T_BO_isolated: uniform(T_bottleneck, T_BO_split)
  m_within_BO: loguniform(1e-4, 0.1)
  m_within_NT: loguniform(1e-4, 0.1)
  m_ST_NT1: loguniform(1e-5, 0.1)
  m_NT1_ST: loguniform(1e-5, 0.1)
  m_ST_NT2: loguniform(1e-5, 0.1)
  m_NT2_ST: loguniform(1e-5, 0.1)
  m_ST_NT: loguniform(1e-5, 0.1)
  m_NT_ST: loguniform(1e-5, 0.1)
  m_ST_BO: loguniform(1e-6, 0.01)
  m_BO_ST: loguniform(1e-6, 0.01)
demes:
  - name: ST
    epochs:
      - {start_size: N_ST_anc, end_time: T_decline}
      - {start_size: N_ST}
  - name: NT
    ancestors: [ST]
    start_time: T_NT_split
    epochs:
      - {start_size: N_NT_anc, end_time: T_NT_structure}
  - name: BO
    ancestors: [ST]
    start_time: T_BO_split
    epochs:
      - {start_size: N_BO_anc, end_time: T_bottleneck}
      - {start_size: N_BO1 * N_BO1 / N_BO_anc, end_time: T_BO_structure}
  - {name: BO1, ancestors: [BO], epochs: [{start_size: N_BO1}]}
  - {name: BO2, ancestors: [BO], epochs: [{start_size: N_BO2}]}
  - {name: BO3, ancestors: [BO], epochs: [{start_size: N_BO3}]}
  - {name: BO4, ancestors: [BO], epochs: [{start_size: N_BO4}]}
  - name: NT1
    ancestors: [NT]
    epochs: [{start_size: N_NT1_anc, end_time: T_decline}, {start_size: N_NT1}]
  - name: NT2
    ancestors: [NT]
    epochs: [{start_size: N_NT2_anc, end_time: T_decline}, {start_size: N_NT2}]
migrations:
  - {demes: [BO1, BO2, BO3, BO4], rate: m_within_BO}
  - {demes: [NT1, NT2], rate: m_within_NT}
  - {source: ST, dest: NT1, rate: m_ST_NT1}
  - {source: NT1, dest: ST, rate: m_NT1_ST}
  - {source: ST, dest: NT2, rate: m_ST_NT2}
  - {source: NT2, dest: ST, rate: m_NT2_ST}
  - {source: ST, dest: NT, rate: m_ST_NT}
  - {source: NT, dest: ST, rate: m_NT_ST}
  - {source: ST, dest: BO, rate: m_ST_BO, end_time: T_BO_isolated}
  - {source: BO, dest: ST, rate: m_BO_ST, end_time: T_BO_isolated}
