description: A split with no gene flow (Ghirotto et al. 2018).
time_units: generations
generation_time: 1
metadata:
  coalfit: {mutation_rate: 1e-08, recombination_rate: 0.0, rate_variation: 0.0}
demes:
- name: ancestor
  epochs:
  - {end_time: 4571.340203825615, start_size: 11619.24279816182}
- name: A
  ancestors: [ancestor]
  epochs:
  - {end_time: 0, start_size: 1607.0834775520218}
- name: B
  ancestors: [ancestor]
  epochs:
  - {end_time: 0, start_size: 3585.695688190617}
