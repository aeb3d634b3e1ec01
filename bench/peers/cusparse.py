"""Runs the program cusparse_cg."""

import json
from pathlib import Path

import numpy as np

from bench.peers.measure import Result
from bench.problem import RTOL, Problem
from bench.process import output_of


def measure(programs: Path, problem: Problem, preconditioner: str) -> tuple[Result, int]:
    """Also returns the size of the GPU's L2 cache, in bytes."""
    solution = problem.raw_folder / "solution"
    reply = json.loads(
        output_of(programs / "cusparse_cg", problem.raw_folder, preconditioner, str(RTOL), solution)
    )
    residual = problem.relative_residual(np.fromfile(solution))
    return Result(reply["algorithm"], reply["iterations"], 0, reply["solve_ms"], residual), reply[
        "cache_bytes"
    ]
