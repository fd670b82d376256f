description: >
  The history from smc is the prior for threading. The genealogies' moves, of pairs and of the first
  coalescence, then give the history again. Those two lean to that prior, and their bands are
  rough: use them to check the genealogies, and report the bands of the first.
seed: 1
defaults:
  mutation_rate: 1.25e-8
steps:
  # For your own data, drop this step, and give the next your VCF and callable mask.
  truth:
    run: simulate
    model: ../size-change/bottleneck.yaml
    recombination_rate: 1e-8
    haplotypes: A=4
    loci: 5
    locus_length: 1000000
    output: genomes.vcf.gz
  genomes: {run: read, data: $truth, popmap: $truth/genomes.popmap.tsv, assume_callable: true}
  sizes: {run: infer smc, data: $genomes}
  arg: {run: infer arg, data: $genomes, model: $sizes.history, sweeps: 100, samples: 20}
  pair-moves: {run: stat transitions, data: $arg}
  first-moves: {run: stat transitions, data: $arg, first_coalescence: true}
  sizes-from-pairs: {run: infer smc, data: $pair-moves}
  sizes-from-first: {run: infer smc, data: $first-moves}
