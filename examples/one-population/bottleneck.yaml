description: One population that shrinks at once and stays small (Ghirotto et al. 2018).
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  intensity: uniform(10, 100)
  T: uniform(100, 20000)
  N: N_anc / intensity
demes:
  - name: A
    epochs:
      - {start_size: N_anc, end_time: T}
      - {start_size: N}
