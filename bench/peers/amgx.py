"""AmgX 2.x through its C interface, with the vectors resident on the GPU."""

import ctypes
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.peers.cuda import address, gpu_ms
from bench.peers.measure import Result, until_two_converge, warm_ms
from bench.problem import RTOL, Problem

MODE = 8193  # AMGX_mode_dDDI: on the device, double precision, 32-bit indices.
MAX_MULTIGRID_ITERATIONS = {"PCG": 500, "PBICGSTAB": 150, "FGMRES": 300}
MAX_PLAIN_ITERATIONS = 10000

Settings = dict[str, object]


def _v_cycle(smoother: str, weight: float, sweeps: int, coarsening: Settings) -> Settings:
    return {
        "solver": "AMG",
        "scope": "amg",
        "cycle": "V",
        "max_iters": 1,
        "max_levels": 50,
        "smoother": {"solver": smoother, "scope": "smoother", "relaxation_factor": weight},
        "presweeps": sweeps,
        "postsweeps": sweeps,
        "coarse_solver": "DENSE_LU_SOLVER",
        "dense_lu_num_rows": 256,
        **coarsening,
    }


CLASSICAL: Settings = {
    "selector": "PMIS",
    "interpolator": "D2",
    "interp_max_elements": 4,
    "aggressive_levels": 0,
    "strength_threshold": 0.25,
    "max_row_sum": 0.9,
}
# The fastest settings of a wider search on an H200. With elasticity, only aggregates of eight converged.
SCALAR_MULTIGRID = {
    "classical, Jacobi": _v_cycle("BLOCK_JACOBI", 0.8, 1, CLASSICAL),
    "classical, Jacobi twice": _v_cycle("BLOCK_JACOBI", 0.8, 2, CLASSICAL),
    "classical, l1-Jacobi": _v_cycle("JACOBI_L1", 1.0, 1, CLASSICAL),
}
BLOCK_MULTIGRID = {
    "aggregation, block Jacobi": _v_cycle(
        "BLOCK_JACOBI", 0.6, 1, {"algorithm": "AGGREGATION", "selector": "SIZE_8"}
    ),
}
# By method and label.
NONSYMMETRIC_MULTIGRID = (
    ("PBICGSTAB", "classical, Jacobi"),
    ("FGMRES", "classical, Jacobi twice"),
    ("FGMRES", "classical, l1-Jacobi"),
)
PLAIN: dict[str, Settings] = {
    "none": {"solver": "NOSOLVER", "scope": "pc"},
    "jacobi": {"solver": "BLOCK_JACOBI", "scope": "pc", "max_iters": 1},
}


def _configuration(method: str, preconditioner: Settings) -> bytes:
    multigrid = preconditioner["solver"] == "AMG"
    solver = {
        "solver": method,
        "gmres_n_restart": 30,
        "scope": "main",
        "preconditioner": preconditioner,
        "max_iters": MAX_MULTIGRID_ITERATIONS[method] if multigrid else MAX_PLAIN_ITERATIONS,
        "monitor_residual": 1,
        "convergence": "RELATIVE_INI",
        "tolerance": RTOL,
        "norm": "L2",
        "use_scalar_norm": 1,
    }
    return json.dumps({"config_version": 2, "solver": solver}).encode()


class Amgx:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        self._call("initialize")

    def measure(self, problem: Problem, preconditioner: str) -> list[Result]:
        matrix, block = problem.matrix(), problem.block_size
        if block > 1:
            matrix = matrix.tobsr((block, block))
        if preconditioner != "amg":
            choices = [("PCG", preconditioner, PLAIN[preconditioner])]
        elif problem.symmetric:
            multigrid = BLOCK_MULTIGRID if block > 1 else SCALAR_MULTIGRID
            choices = [("PCG", label, settings) for label, settings in multigrid.items()]
        else:
            choices = [(method, label, SCALAR_MULTIGRID[label]) for method, label in NONSYMMETRIC_MULTIGRID]
        return until_two_converge(self._run(problem, matrix, *choice) for choice in choices)

    def _run(
        self, problem: Problem, matrix: Any, method: str, label: str, preconditioner: Settings
    ) -> Result:
        block = problem.block_size
        nodes = problem.rows // block
        csr = (
            np.ascontiguousarray(matrix.indptr, np.int32),
            np.ascontiguousarray(matrix.indices, np.int32),
            np.ascontiguousarray(matrix.data),
        )
        rhs, solution, iterations = problem.array("rhs"), np.empty(problem.rows), ctypes.c_int()
        with ExitStack() as stack:
            config = stack.enter_context(self._object("config", _configuration(method, preconditioner)))
            resources = stack.enter_context(self._object("resources", config, create="create_simple"))
            a, b, x = (
                stack.enter_context(self._object(kind, resources, MODE))
                for kind in ("matrix", "vector", "vector")
            )
            self._call("matrix_upload_all", a, nodes, csr[1].size, block, block, *map(address, csr), None)
            self._call("vector_upload", b, nodes, block, address(rhs))
            self._call("vector_set_zero", x, nodes, block)

            def timed_setup(solver: ctypes.c_void_p) -> float:
                return gpu_ms(lambda: self._call("solver_setup", solver, a))

            with self._object("solver", resources, MODE, config) as discarded:
                first_setup_ms = timed_setup(discarded)
            solver = stack.enter_context(self._object("solver", resources, MODE, config))
            setup_ms = min(first_setup_ms, timed_setup(solver))

            def timed_solve() -> float:
                self._call("vector_set_zero", x, nodes, block)
                return gpu_ms(lambda: self._call("solver_solve_with_0_initial_guess", solver, b, x))

            solve_ms = warm_ms(timed_solve)
            self._call("solver_get_iterations_number", solver, ctypes.byref(iterations))
            self._call("vector_download", x, address(solution))
        residual = problem.relative_residual(solution)
        return Result(f"{label}, {method}", iterations.value, setup_ms, solve_ms, residual)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"AMGX_{name}")(*arguments):
            raise RuntimeError(f"AMGX_{name} returned {status}")

    @contextmanager
    def _object(self, kind: str, *arguments: object, create: str = "create") -> Iterator[ctypes.c_void_p]:
        """Not destroyed after an error, which ends the process."""
        handle = ctypes.c_void_p()
        self._call(f"{kind}_{create}", ctypes.byref(handle), *arguments)
        yield handle
        self._call(f"{kind}_destroy", handle)
