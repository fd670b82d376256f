//An island that split from its mainland, and still gets migrants from it
2 samples to simulate
//Sizes in gene copies
NMAIN
NISLAND
//Samples
8
6
//Growth rates
0
0
//Migration matrices
2
//Matrix 0
0 0
MIG 0
//Matrix 1
0 0
0 0
//Events: time, source, sink, proportion, resize, growth rate, matrix
1 historical event
TDIV 1 0 1 1 0 1
//Independent loci
1 0
//Linkage blocks
1
//Data type, length, recombination rate, mutation rate
FREQ 1 0 2.5e-8 OUTEXP
