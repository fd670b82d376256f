description: The two-population model of dadi's example. A fixed ancestral size sets the scale.
time_units: generations
parameters:
  N_anc: 10000
  N_YRI: loguniform(100, 1e6)
  N_founders: loguniform(100, 1e6)
  N_CEU: loguniform(100, 1e6)
  T_split: uniform(0, 60000)
  T_before_split: uniform(0, 60000)
  m: uniform(0, 5e-4)
demes:
  - name: YRI
    epochs:
      - {start_size: N_anc, end_time: T_split + T_before_split}
      - {start_size: N_YRI}
  - name: CEU
    ancestors: [YRI]
    start_time: T_split
    epochs: [{start_size: N_founders, end_size: N_CEU}]
migrations:
  - {demes: [YRI, CEU], rate: m}
