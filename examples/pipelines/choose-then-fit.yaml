description: >
  ABC chooses among three histories of two populations, and the spectrum then fits the winner,
  starting from ABC's estimates.
seed: 1
defaults:
  mutation_rate: 1e-8
  recombination_rate: 1e-8
steps:
  # For your own data, make this step:
  #   {run: read, data: genomes.vcf.gz, popmap: pops.tsv, callable: mask.bed}
  genomes:
    run: simulate
    model: ../two-populations/isolation.yaml
    set: {N_anc: 12000, N_A: 20000, N_B: 5000, T_split: 15000}
    haplotypes: A=4,B=4
    loci: 1000
  choice:
    run: infer abc
    data: $genomes
    model:
      - ../two-populations/isolation.yaml
      - ../two-populations/migration.yaml
      - ../two-populations/pulse.yaml
    simulations: 5000
  fit:
    run: infer sfs
    data: $genomes
    model: $choice.best_model
    start: $choice.parameters
