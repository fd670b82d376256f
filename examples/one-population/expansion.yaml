description: One population that grows exponentially up to the present (Ghirotto et al. 2018).
time_units: generations
parameters:
  N: uniform(500, 50000)
  intensity: uniform(10, 100)
  T: uniform(100, 20000)
  N_anc: N / intensity
demes:
  - name: A
    epochs:
      - {start_size: N_anc, end_time: T}
      - {end_size: N}
