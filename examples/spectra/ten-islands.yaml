description: Two continents with five islands each (Excoffier et al. 2013, figure 1D).
time_units: generations
parameters:
  N_anc: uniform(5, 50000)
  T_second: uniform(10, 20000)
  T_between: uniform(10, 20000)
  T_first: T_second + T_between
  # The gene copies that reach each island in a generation.
  M0: loguniform(0.01, 100)
  M1: loguniform(0.01, 100)
  M2: loguniform(0.01, 100)
  M3: loguniform(0.01, 100)
  M4: loguniform(0.01, 100)
  M5: loguniform(0.01, 100)
  M6: loguniform(0.01, 100)
  M7: loguniform(0.01, 100)
  M8: loguniform(0.01, 100)
  M9: loguniform(0.01, 100)
  M_founder: loguniform(0.01, 100)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_first}]}
  - {name: first, ancestors: [ancestor], epochs: [{start_size: 1e7}]}
  - {name: founder, ancestors: [ancestor], epochs: [{start_size: 1000, end_time: T_second}]}
  - {name: second, ancestors: [founder], epochs: [{start_size: 1e7}]}
  - {name: I0, ancestors: [founder], epochs: [{start_size: 500}]}
  - {name: I1, ancestors: [founder], epochs: [{start_size: 500}]}
  - {name: I2, ancestors: [founder], epochs: [{start_size: 500}]}
  - {name: I3, ancestors: [founder], epochs: [{start_size: 500}]}
  - {name: I4, ancestors: [founder], epochs: [{start_size: 500}]}
  - {name: I5, ancestors: [ancestor], epochs: [{start_size: 500}]}
  - {name: I6, ancestors: [ancestor], epochs: [{start_size: 500}]}
  - {name: I7, ancestors: [ancestor], epochs: [{start_size: 500}]}
  - {name: I8, ancestors: [ancestor], epochs: [{start_size: 500}]}
  - {name: I9, ancestors: [ancestor], epochs: [{start_size: 500}]}
migrations:
  - {source: first, dest: founder, rate: M_founder / 2000}
  - {source: second, dest: I0, rate: M0 / 1000}
  - {source: second, dest: I1, rate: M1 / 1000}
  - {source: second, dest: I2, rate: M2 / 1000}
  - {source: second, dest: I3, rate: M3 / 1000}
  - {source: second, dest: I4, rate: M4 / 1000}
  - {source: first, dest: I5, rate: M5 / 1000}
  - {source: first, dest: I6, rate: M6 / 1000}
  - {source: first, dest: I7, rate: M7 / 1000}
  - {source: first, dest: I8, rate: M8 / 1000}
  - {source: first, dest: I9, rate: M9 / 1000}
