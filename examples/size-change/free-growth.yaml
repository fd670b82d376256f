description: Exponential growth or decline, from an unknown time to the present.
time_units: generations
parameters:
  N: loguniform(1000, 100000)
  N_now: loguniform(1000, 10000000)
  T: loguniform(50, 50000)
demes:
  - name: A
    epochs:
      - {start_size: N, end_time: T}
      - {end_size: N_now}
