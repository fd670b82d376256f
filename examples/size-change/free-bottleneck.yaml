description: A bottleneck of unknown depth, end and length.
time_units: generations
parameters:
  N: loguniform(1000, 200000)
  N_low: loguniform(100, 50000)
  T_end: loguniform(200, 50000)
  duration: loguniform(100, 50000)
demes:
  - name: A
    epochs:
      - {start_size: N, end_time: T_end + duration}
      - {start_size: N_low, end_time: T_end}
      - {start_size: N}
