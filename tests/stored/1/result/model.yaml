description: A split with no gene flow (Ghirotto et al. 2018).
time_units: generations
generation_time: 1
metadata:
  coalfit: {mutation_rate: 1e-08, recombination_rate: 0.0, rate_variation: 0.0}
demes:
- name: ancestor
  epochs:
  - {end_time: 2116.524842121454, start_size: 13967.035978675633}
- name: A
  ancestors: [ancestor]
  epochs:
  - {end_time: 0, start_size: 685.4969026980176}
- name: B
  ancestors: [ancestor]
  epochs:
  - {end_time: 0, start_size: 1224.07257661957}
