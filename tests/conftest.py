import os

# pytest's workers fill the cores, and idle BLAS threads would spin against them.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
