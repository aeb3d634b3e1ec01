"""Times warm solves through the Python package, and prints the figures that client_bench does."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

import warmsolve
from bench.problem import OWN_RESIDUAL_SLACK, RTOL, Problem

# From the client and b on the host: the b to solve for, and the array for x if the caller provides one.
Vectors = Callable[[warmsolve.Client, Any], tuple[Any, Any]]


def _allocated(client: warmsolve.Client, b: Any) -> tuple[Any, Any]:
    shared, x = (client.allocate(b.shape, like=b) for _ in range(2))
    shared[...] = b
    return shared, x


def _cupy(b: Any) -> Any:
    return importlib.import_module("cupy").asarray(b)


WORKS: dict[str, Vectors] = {
    "arrays": lambda _, b: (b, None),
    "shared-memory": _allocated,
    "cupy": lambda _, b: (_cupy(b), None),
    "cupy-allocated": lambda client, b: _allocated(client, _cupy(b)),
    "torch": lambda _, b: (importlib.import_module("torch").from_numpy(b).cuda(), None),
}


def _on_host(x: Any) -> Any:
    return x.get() if hasattr(x, "get") else x.cpu().numpy() if hasattr(x, "cpu") else x


def measure(work: str, address: str, problem: Problem, repeat: int) -> dict[str, object]:
    client = warmsolve.connect(address)
    b, out = WORKS[work](client, np.array(problem.array("rhs")))
    totals, solves = [], []
    with client.upload(problem.matrix()) as session:
        for _ in range(repeat + 2):  # The second still touches new pages, since the first result is held.
            start = time.perf_counter()
            result = session.solve(b, out=out)
            x = result.solution()
            totals.append((time.perf_counter() - start) * 1e3)
            solves.append(result.timing.solve)
    residual = problem.relative_residual(_on_host(x))
    if not residual <= OWN_RESIDUAL_SLACK * RTOL:
        raise RuntimeError(f"warmsolve reported convergence, but SciPy finds a residual of {residual:.2e}")
    return {
        "total_ms": median_low(totals[2:]),
        "solve_ms": median_low(solves[2:]),
        "method": result.method,
        "preconditioner": result.preconditioner,
        "path": result.transfers.path,
        "residual": residual,
    }


if __name__ == "__main__":
    work, address, repeat, name, folder, raw_folder = sys.argv[1:]
    print(json.dumps(measure(work, address, Problem(name, Path(folder), Path(raw_folder)), int(repeat))))
