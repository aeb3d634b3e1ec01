"""Runs the program cusparse_krylov."""

import json
from pathlib import Path

import numpy as np

from bench.peers.measure import Result
from bench.problem import RTOL, Problem
from bench.process import output_of

MAX_ITERATIONS = 10000


def measure(
    programs: Path,
    problem: Problem,
    method: str,
    preconditioner: str,
    rtol: float = RTOL,
    max_iterations: int = MAX_ITERATIONS,
) -> tuple[Result, int]:
    """Also returns the size of the GPU's L2 cache, in bytes."""
    solution = problem.raw_folder / "solution"
    arguments = problem.raw_folder, method, preconditioner, str(rtol), str(max_iterations), solution
    reply = json.loads(output_of(programs / "cusparse_krylov", *arguments))
    residual = problem.relative_residual(np.fromfile(solution))
    result = Result(reply["algorithm"], reply["iterations"], 0, reply["solve_ms"], residual)
    return result, reply["cache_bytes"]
