"""Reads a Matrix Market file once with SciPy, and prints what read_bench prints."""

import json
import sys
import time

import numpy as np
import scipy.io

if __name__ == "__main__":
    scipy.io.mminfo(sys.argv[1])  # Loads the reader.
    start = time.perf_counter()
    matrix = scipy.io.mmread(sys.argv[1])
    seconds = time.perf_counter() - start
    digest = float(np.sum((matrix.row + 2.0 * matrix.col + 1) * np.abs(matrix.data)))
    print(json.dumps({"seconds": seconds, "entries": matrix.nnz, "digest": digest}))
