description: >
  ABC on the FDSS, the spectrum and the transition matrix together, beside ABC on the FDSS alone.
  The recombination rate is left free, since the transition matrix can show it.
seed: 1
defaults:
  mutation_rate: 1e-8
  recombination_rate: uniform(0, 3e-8)
  simulations: 3000
steps:
  # For your own data, make this step:
  #   {run: read, data: genomes.vcf.gz, callable: mask.bed}
  genomes:
    run: simulate
    model: ../one-population/constant.yaml
    set: {N: 10000}
    recombination_rate: 1e-8
    haplotypes: A=4
    loci: 50
    locus_length: 20000
  together: &abc
    run: infer abc
    data: $genomes
    model: [../one-population/constant.yaml, ../one-population/bottleneck.yaml]
    locus_length: 20000
    stat: [fdss, sfs, transitions]
  alone:
    <<: *abc
    stat: fdss
