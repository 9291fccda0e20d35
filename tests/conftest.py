import os

# Test processes run side by side, where BLAS threads that spin would slow the oracles tenfold.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
