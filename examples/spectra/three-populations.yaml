description: An old bottleneck, and two growing offshoots (Excoffier et al. 2013, figure 1C).
time_units: generations
parameters:
  N_anc: uniform(500, 50000)
  N_bottleneck: uniform(5, 1000)
  N_A: uniform(500, 50000)
  N_founders: uniform(5, 5000)
  T_split: uniform(10, 10000)
  T_before_split: uniform(10, 10000)
  T_recovery: T_split + T_before_split
  m: loguniform(1e-5, 1e-2)
demes:
  - name: A
    epochs:
      - {start_size: N_anc, end_time: T_recovery + 500}
      - {start_size: N_bottleneck, end_time: T_recovery}
      - {start_size: N_A}
  - {name: B, ancestors: [A], start_time: T_split, epochs: [{start_size: N_founders, end_size: 1e6}]}
  - {name: C, ancestors: [A], start_time: T_split, epochs: [{start_size: N_founders, end_size: 1e6}]}
migrations:
  - {demes: [B, C], rate: m}
