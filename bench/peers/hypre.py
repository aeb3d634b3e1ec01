"""hypre 3.x's BoomerAMG under CG, GMRES or BiCGStab, with the vectors resident on the GPU.

The library must be built for CUDA and without MPI, with its default 32-bit integers and double precision.
"""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_double, c_void_p
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.peers import cuda
from bench.peers.measure import Result, until_two_converge, warm_ms
from bench.problem import RTOL, Problem

COMMUNICATOR = 0  # Without MPI, an int that is ignored.
PARCSR = 5555
DEVICE = 1  # Both HYPRE_MEMORY_DEVICE and HYPRE_EXEC_DEVICE.
# By method; each key is the end of a HYPRE_ParCSR<method>Set function's name.
METHODS = {
    "PCG": {"MaxIter": 500, "TwoNorm": 1},
    "GMRES": {"MaxIter": 300, "KDim": 30},
    "BiCGSTAB": {"MaxIter": 150},
}

# Each key is a HYPRE_BoomerAMGSet function. A float is passed as a double, so 0.0 and 0 differ.
Settings = dict[str, int | float]

# The fastest settings of a wider search on an H200.
V_CYCLE: Settings = {
    "MaxIter": 1,
    "Tol": 0.0,
    "CoarsenType": 8,  # PMIS
    "InterpType": 6,  # Extended+i
    "PMaxElmts": 4,
    "StrongThreshold": 0.25,
    "KeepTranspose": 1,
    "ModuleRAP2": 1,
    "RAP2": 0,
    "RelaxOrder": 0,
}
JACOBI: Settings = {"RelaxType": 7, "RelaxWt": 0.8}
STURDY_SMOOTHERS: dict[str, Settings] = {"l1-Jacobi": {"RelaxType": 18}, "Chebyshev": {"RelaxType": 16}}


def _choices(problem: Problem) -> list[tuple[str, str, Settings]]:
    """Methods, labels and settings. Weighted Jacobi is the fastest smoother, but diverges on elasticity."""
    base = V_CYCLE | {"NumFunctions": problem.fields}
    smoothers = {"Jacobi": JACOBI, **STURDY_SMOOTHERS}
    if not problem.symmetric:
        pairs = [("GMRES", "Jacobi"), ("BiCGSTAB", "Jacobi"), ("GMRES", "l1-Jacobi")]
    elif problem.fields == 1:
        pairs = [("PCG", name) for name in smoothers]
    else:
        base, pairs = base | {"StrongThreshold": 0.5}, [("PCG", name) for name in STURDY_SMOOTHERS]
    return [(method, f"classical, {name}, {method}", base | smoothers[name]) for method, name in pairs]


@dataclass(frozen=True)
class _System:
    a: c_void_p
    b: c_void_p
    x: c_void_p
    ij_x: c_void_p  # x as the IJ interface knows it.
    rows: c_void_p  # 0, 1, 2, ... on the device.
    staging: c_void_p  # Room for one vector on the device.


class Hypre:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        cuda.synchronize()  # Creates the context.
        self._call("Initialize")
        self._call("DeviceInitialize")
        self._call("SetMemoryLocation", DEVICE)
        self._call("SetExecutionPolicy", DEVICE)
        self._call("SetSpGemmUseVendor", 0)
        self._call("SetSpMVUseVendor", 0)
        self._call("SetUseGpuRand", 1)

    def measure(self, problem: Problem, preconditioner: str) -> list[Result]:
        if preconditioner != "amg":
            raise ValueError(f"hypre is measured with amg only, not {preconditioner}")
        with self._system(problem) as system:
            return until_two_converge(self._run(problem, system, *choice) for choice in _choices(problem))

    def _run(self, problem: Problem, system: _System, method: str, label: str, settings: Settings) -> Result:
        operands = system.a, system.b, system.x

        def timed(function: str, solver: c_void_p) -> float:
            self._call("ParVectorSetConstantValues", system.x, c_double(0))
            return cuda.gpu_ms(lambda: self._call(function, solver, *operands))

        with self._solver(method, settings) as discarded:
            first_setup_ms = timed(f"ParCSR{method}Setup", discarded)
        iterations = ctypes.c_int()
        with self._solver(method, settings) as solver:
            setup_ms = min(first_setup_ms, timed(f"ParCSR{method}Setup", solver))
            solve_ms = warm_ms(lambda: timed(f"ParCSR{method}Solve", solver))
            self._call(f"ParCSR{method}GetNumIterations", solver, byref(iterations))
        solution = np.empty(problem.rows)
        self._call("IJVectorGetValues", system.ij_x, problem.rows, system.rows, system.staging)
        cuda.copy(cuda.address(solution), system.staging, solution.nbytes)
        return Result(label, iterations.value, setup_ms, solve_ms, problem.relative_residual(solution))

    @contextmanager
    def _system(self, problem: Problem) -> Iterator[_System]:
        n = problem.rows
        with ExitStack() as stack:
            rows = stack.enter_context(cuda.on_device(np.arange(n, dtype=np.int32)))
            rhs = stack.enter_context(cuda.on_device(problem.array("rhs")))
            lengths, columns, values = (
                stack.enter_context(cuda.on_device(array))
                for array in (
                    np.diff(problem.array("offsets")),
                    problem.array("columns"),
                    problem.array("values"),
                )
            )
            ij_a = stack.enter_context(self._object("IJMatrix", COMMUNICATOR, 0, n - 1, 0, n - 1))
            ij_b, ij_x = (
                stack.enter_context(self._object("IJVector", COMMUNICATOR, 0, n - 1)) for _ in range(2)
            )
            a = self._assemble("IJMatrix", ij_a, n, lengths, rows, columns, values)
            b, x = (self._assemble("IJVector", vector, n, rows, rhs) for vector in (ij_b, ij_x))
            yield _System(a, b, x, ij_x, rows, staging=rhs)

    def _assemble(self, kind: str, ij: c_void_p, *values: object) -> c_void_p:
        """Fills an IJ matrix or vector, and returns the ParCSR object that it holds."""
        self._call(f"{kind}SetObjectType", ij, PARCSR)
        self._call(f"{kind}Initialize", ij)
        self._call(f"{kind}SetValues", ij, *values)
        self._call(f"{kind}Assemble", ij)
        held = c_void_p()
        self._call(f"{kind}GetObject", ij, byref(held))
        return held

    @contextmanager
    def _solver(self, method: str, settings: Settings) -> Iterator[c_void_p]:
        with self._object(f"ParCSR{method}", COMMUNICATOR) as krylov, self._object("BoomerAMG") as amg:
            self._call(f"ParCSR{method}SetTol", krylov, c_double(RTOL))
            for name, count in METHODS[method].items():
                self._call(f"ParCSR{method}Set{name}", krylov, count)
            for name, value in settings.items():
                self._call(f"BoomerAMGSet{name}", amg, c_double(value) if isinstance(value, float) else value)
            apply, set_up = self._library.HYPRE_BoomerAMGSolve, self._library.HYPRE_BoomerAMGSetup
            self._call(f"ParCSR{method}SetPrecond", krylov, apply, set_up, amg)
            yield krylov

    @contextmanager
    def _object(self, kind: str, *arguments: object) -> Iterator[c_void_p]:
        """Not destroyed after an error, which ends the process."""
        handle = c_void_p()
        self._call(f"{kind}Create", *arguments, byref(handle))
        yield handle
        self._call(f"{kind}Destroy", handle)

    def _call(self, name: str, *arguments: object) -> None:
        """hypre's error flag is sticky, and is raised by mere warnings, so the residual judges a run."""
        if status := getattr(self._library, f"HYPRE_{name}")(*arguments):
            print(f"HYPRE_{name} returned {status}", flush=True)
            self._library.HYPRE_ClearAllErrors()
