description: >
  Five methods on chromosomes 20 to 22 of two Yoruba and two French genomes (Schiffels and Wang 2020).
seed: 1
defaults:
  mutation_rate: 1.25e-8
  generation_time: 29
steps:
  genomes:
    run: read
    data: ../../../shared/data/yoruba-french/*.multihetsep.txt.gz
    haplotypes: Yoruba=4,French=4
  abc: {run: infer abc, data: $genomes, model: split.yaml, recombination_rate: 1e-8, simulations: 5000}
  sfs: {run: infer sfs, data: $genomes, model: split.yaml}
  smc: {run: infer smc, data: $genomes}
  alternate:
    rounds: 4
    steps:
      arg:
        run: infer arg
        data: $genomes
        region: "20:5000001-10000000"
        model: $mssmc.history
        recombination_rate: 1e-8
        sweeps: 50
        samples: 40
        first_round: {model: $sfs.history}
        last_round: {sweeps: 150}
      mssmc: {run: infer mssmc, data: $arg, model: split.yaml}
