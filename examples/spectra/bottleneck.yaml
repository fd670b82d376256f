description: A bottleneck of 100 generations (Excoffier et al. 2013, figure 1A).
time_units: generations
parameters:
  N_now: uniform(5, 50000)
  N_anc: uniform(5, 50000)
  N_bottleneck: uniform(5, 50000)
  T_recovery: uniform(10, 10000)
demes:
  - name: A
    epochs:
      - {start_size: N_anc, end_time: T_recovery + 100}
      - {start_size: N_bottleneck, end_time: T_recovery}
      - {start_size: N_now}
