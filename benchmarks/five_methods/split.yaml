description: Yoruba and French split, with no gene flow.
time_units: generations
parameters:
  N_anc: loguniform(1000, 100000)
  N_Yoruba: loguniform(1000, 200000)
  N_French: loguniform(1000, 100000)
  T_split: uniform(300, 10000)
demes:
  - {name: ancestor, epochs: [{start_size: N_anc, end_time: T_split}]}
  - {name: Yoruba, ancestors: [ancestor], epochs: [{start_size: N_Yoruba}]}
  - {name: French, ancestors: [ancestor], epochs: [{start_size: N_French}]}
