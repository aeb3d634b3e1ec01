"""One MPI rank of the PETSc peer: petsc_rank NAME FOLDER RAW_FOLDER RESULTS."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from petsc4py import PETSc

from bench.peers.measure import Result, elapsed_ms
from bench.problem import RTOL, Problem

COMMON_OPTIONS = (
    f"-ksp_type cg -ksp_norm_type unpreconditioned -ksp_rtol {RTOL} -ksp_max_it 500 "
    "-pc_type gamg -pc_gamg_coarse_eq_limit 200 -mg_levels_pc_type jacobi"
)
THRESHOLDS = (0.0, 0.02)
SOLVES = 3  # Fixed, since every rank must make the same calls.


def _distribute(problem: Problem) -> tuple[Any, Any]:
    """This rank's rows of A and b, with the rigid-body modes attached where there are coordinates."""
    b = PETSc.Vec().createMPI(problem.rows, bsize=problem.block_size)
    own = slice(*b.getOwnershipRange())
    b.setArray(np.array(problem.array("rhs")[own]))
    rows = problem.matrix()[own]
    csr = rows.indptr.astype(PETSc.IntType), rows.indices.astype(PETSc.IntType), rows.data
    a = PETSc.Mat().createAIJ((b.getSizes(), b.getSizes()), bsize=problem.block_size, csr=csr)
    a.setOption(PETSc.Mat.Option.SPD, True)
    if problem.block_size > 1:
        coordinates = b.duplicate()
        coordinates.setArray(np.load(problem.coordinates_file).ravel()[own])
        a.setNearNullSpace(PETSc.NullSpace().createRigidBody(coordinates))
    return a, b


def _run(problem: Problem, a: Any, b: Any, threshold: float) -> Result:
    PETSc.Options().insertString(f"{COMMON_OPTIONS} -pc_gamg_threshold {threshold}")
    ksp = PETSc.KSP().create()
    ksp.setOperators(a)
    ksp.setFromOptions()
    x = b.duplicate()
    barrier = PETSc.COMM_WORLD.barrier
    setup_ms = elapsed_ms(ksp.setUp, barrier)
    solve_ms = float(np.median([elapsed_ms(lambda: ksp.solve(b, x), barrier) for _ in range(SOLVES)]))
    scatter, whole = PETSc.Scatter.toAll(x)
    scatter.scatter(x, whole)
    residual = problem.relative_residual(whole.getArray())
    return Result(f"GAMG, threshold {threshold}", ksp.getIterationNumber(), setup_ms, solve_ms, residual)


def main(name: str, folder: str, raw_folder: str, results_file: str) -> None:
    problem = Problem(name, Path(folder), Path(raw_folder))
    a, b = _distribute(problem)
    results = [asdict(_run(problem, a, b, threshold)) for threshold in THRESHOLDS]
    if PETSc.COMM_WORLD.rank == 0:
        Path(results_file).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
