description: >
  A species tree from sequences. Each round threads genealogies under the last round's tree, and
  moves the tree towards the sequences' maximum likelihood. The first guess is off twofold.
seed: 1
defaults:
  mutation_rate: 1.25e-8
  recombination_rate: 1e-8
steps:
  # For your own data, drop this step, and give the next your VCF, popmap and callable mask.
  truth:
    run: simulate
    model: &tree ../species-tree/recent-split.yaml
    set: {N_A: 10000, N_B: 5000, N_anc: 15000, T_split: 10000}
    haplotypes: A=2,B=2
    loci: 2
    locus_length: 1000000
    output: genomes.vcf.gz
  genomes: {run: read, data: $truth, popmap: $truth/genomes.popmap.tsv, assume_callable: true}
  alternate:
    rounds: 5
    steps:
      arg:
        run: infer arg
        data: $genomes
        model: $fit.history
        sweeps: 100  # Deeper splits and unphased data need the default, or more.
        samples: 50
        first_round:
          model: *tree
          set: {N_A: 5000, N_B: 10000, N_anc: 7500, T_split: 20000}
      fit: {run: infer mssmc, data: $arg, model: *tree}
  distances: {run: stat waiting-distances, data: $arg}
