"""Runs PETSc's CG with GAMG on the CPU, one MPI rank a core."""

import json
from pathlib import Path

from bench.peers.measure import Result
from bench.problem import Problem
from bench.process import output_of

ENVIRONMENT = {
    "PYTHONPATH": str(Path(__file__).resolve().parents[2]),
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Open MPI declines to run in a root container, and does not count hardware threads as cores.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_hwloc_base_use_hwthreads_as_cpus": "1",
}


def measure(python: Path, ranks: int, problem: Problem) -> list[Result]:
    """`python` is an interpreter that has petsc4py and SciPy.

    On Debian that is /usr/bin/python3, with python3-petsc4py, python3-scipy and libpetsc-real-dev.
    """
    results = problem.raw_folder / "petsc.json"
    program = (
        python,
        "-m",
        "bench.peers.petsc_rank",
        problem.name,
        problem.folder,
        problem.raw_folder,
        results,
    )
    output_of("mpirun", "-n", str(ranks), *program, environment=ENVIRONMENT)
    return [Result(**fields) for fields in json.loads(results.read_text())]
