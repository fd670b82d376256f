description: >-
  One exit from Africa gives rise to both Eurasians and Papuans.
  After Ghirotto et al. 2018. Sample Africa, Europe, Asia, Papua, Denisova and Neanderthal.
  Before the Asian split, Europe stands for all Eurasians. Bottlenecks last 2,900 years.
time_units: years
generation_time: 29
metadata:
  coalfit: {mutation_rate: 1.25e-8}
parameters:
  N_root: uniform(50, 50000)
  N_archaic: uniform(50, 50000)
  N_unknown: uniform(50, 50000)
  N_neandersovan: uniform(50, 50000)
  N_den_anc: uniform(50, 50000)
  N_den_ghost: uniform(50, 50000)
  N_den: uniform(50, 50000)
  N_nea_anc: uniform(50, 50000)
  N_nea_ghost: uniform(50, 50000)
  N_nea: uniform(50, 50000)
  N_modern: uniform(50, 50000)
  N_afr: uniform(50, 50000)
  N_eur: uniform(50, 50000)
  N_asia: uniform(50, 50000)
  N_pap: uniform(50, 50000)
  N_ghost: uniform(50, 50000)
  bottleneck_ghost: uniform(2, 100)
  bottleneck_eurasia: uniform(2, 100)
  bottleneck_papua: uniform(2, 100)
  T_ghost: uniform(40000, 145000)
  T_exit: uniform(35000, T_ghost - 2900)
  T_asia: uniform(20000, 30000)
  T_nea_ghost: uniform(T_exit, T_ghost - 2900)
  T_nea_eurasia: uniform(T_asia, T_exit - 2900)
  T_nea_asia: uniform(20000, T_asia)
  T_den_papua: uniform(30000, T_exit - 2900)
  T_unknown_papua: uniform(T_den_papua, T_exit - 2900)
  p_nea_ghost: uniform(0.001, 0.1)
  p_nea_eurasia: uniform(0.001, 0.1)
  p_nea_asia: uniform(0.001, 0.1)
  p_unknown_papua: uniform(0.001, 0.1)
  p_den_papua: uniform(0.001, 0.1)
  m_afr_ghost: uniform(1e-6, 1e-3)
  m_ghost_afr: uniform(1e-6, 1e-3)
  m_ghost_eur: uniform(1e-6, 1e-3)
  m_eur_ghost: uniform(1e-6, 1e-3)
  m_eur_asia: uniform(1e-6, 1e-3)
  m_asia_eur: uniform(1e-6, 1e-3)
  m_asia_pap: uniform(1e-6, 1e-3)
  m_pap_asia: uniform(1e-6, 1e-3)
  m_ghost_eurasia: uniform(1e-6, 1e-3)
  m_eurasia_ghost: uniform(1e-6, 1e-3)
  m_eurasia_pap: uniform(1e-6, 1e-3)
  m_pap_eurasia: uniform(1e-6, 1e-3)
demes:
  - {name: root, epochs: [{start_size: N_root, end_time: 638000}]}
  - {name: archaic, ancestors: [root], epochs: [{start_size: N_archaic, end_time: 580000}]}
  - {name: unknown, ancestors: [archaic], epochs: [{start_size: N_unknown}]}
  - {name: neandersovan, ancestors: [archaic], epochs: [{start_size: N_neandersovan, end_time: 495000}]}
  - name: DenisovanGhost
    ancestors: [neandersovan]
    epochs: [{start_size: N_den_anc, end_time: 393000}, {start_size: N_den_ghost}]
  - name: Denisova
    ancestors: [DenisovanGhost]
    start_time: 393000
    epochs: [{start_size: N_den, end_time: 67570}]
  - name: NeanderthalGhost
    ancestors: [neandersovan]
    epochs: [{start_size: N_nea_anc, end_time: 110000}, {start_size: N_nea_ghost}]
  - name: Neanderthal
    ancestors: [NeanderthalGhost]
    start_time: 110000
    epochs: [{start_size: N_nea, end_time: 85735}]
  - {name: modern, ancestors: [root], epochs: [{start_size: N_modern, end_time: T_ghost}]}
  - {name: Africa, ancestors: [modern], epochs: [{start_size: N_afr}]}
  - name: Ghost
    ancestors: [modern]
    start_time: T_ghost
    epochs: [{start_size: N_ghost / bottleneck_ghost, end_time: T_ghost - 2900}, {start_size: N_ghost}]
  - name: Europe
    ancestors: [Ghost]
    start_time: T_exit
    epochs: [{start_size: N_eur / bottleneck_eurasia, end_time: T_exit - 2900}, {start_size: N_eur}]
  - name: Papua
    ancestors: [Ghost]
    start_time: T_exit
    epochs: [{start_size: N_pap / bottleneck_papua, end_time: T_exit - 2900}, {start_size: N_pap}]
  - {name: Asia, ancestors: [Europe], start_time: T_asia, epochs: [{start_size: N_asia}]}
migrations:
  - {source: Africa, dest: Ghost, rate: m_afr_ghost}
  - {source: Ghost, dest: Africa, rate: m_ghost_afr}
  - {source: Ghost, dest: Europe, rate: m_ghost_eur, start_time: T_asia}
  - {source: Europe, dest: Ghost, rate: m_eur_ghost, start_time: T_asia}
  - {source: Europe, dest: Asia, rate: m_eur_asia}
  - {source: Asia, dest: Europe, rate: m_asia_eur}
  - {source: Asia, dest: Papua, rate: m_asia_pap}
  - {source: Papua, dest: Asia, rate: m_pap_asia}
  - {source: Ghost, dest: Europe, rate: m_ghost_eurasia, end_time: T_asia}
  - {source: Europe, dest: Ghost, rate: m_eurasia_ghost, end_time: T_asia}
  - {source: Europe, dest: Papua, rate: m_eurasia_pap, end_time: T_asia}
  - {source: Papua, dest: Europe, rate: m_pap_eurasia, end_time: T_asia}
pulses:
  - {sources: [NeanderthalGhost], dest: Ghost, time: T_nea_ghost, proportions: [p_nea_ghost]}
  - {sources: [NeanderthalGhost], dest: Europe, time: T_nea_eurasia, proportions: [p_nea_eurasia]}
  - {sources: [NeanderthalGhost], dest: Asia, time: T_nea_asia, proportions: [p_nea_asia]}
  - {sources: [unknown], dest: Papua, time: T_unknown_papua, proportions: [p_unknown_papua]}
  - {sources: [DenisovanGhost], dest: Papua, time: T_den_papua, proportions: [p_den_papua]}
