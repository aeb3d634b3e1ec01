"""cuDSS 1.0 at its default settings, with the vectors resident on the GPU."""

import ctypes
import statistics
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.peers.cuda import address, copy, gpu_ms, on_device
from bench.peers.measure import Result
from bench.problem import Problem

REPEAT = 21
REAL_64, COMPLEX_64, INTEGER_32 = 1, 5, 10
GENERAL, DEFINITE = 0, 3
FULL_VIEW = BASE_ZERO = COLUMN_MAJOR = 0
ANALYSIS, FACTORIZATION, SOLVE = 0b11, 0b100, 0b11_1111_0000


class Cudss:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))
        self._handle = ctypes.c_void_p()
        self._call("Create", ctypes.byref(self._handle))
        threads = library.with_name("libcudss_mtlayer_gomp.so.1")
        self._call("SetThreadingLayer", self._handle, bytes(threads))

    def measure(self, problem: Problem, preconditioner: str) -> list[Result]:
        """Cholesky for a symmetric matrix, which must be definite, and LU for any other."""
        rows, rhs = ctypes.c_int64(problem.rows), np.tile(problem.array("rhs"), problem.columns)
        scalar = COMPLEX_64 if np.iscomplexobj(rhs) else REAL_64
        solution = np.zeros(rhs.size, rhs.dtype)
        with ExitStack() as stack:
            offsets, columns, values, b, x = (
                stack.enter_context(on_device(array))
                for array in (*map(problem.array, ("offsets", "columns", "values")), rhs, solution)
            )

            def make(kind: str, *arguments: object, form: str = "") -> ctypes.c_void_p:
                made = ctypes.c_void_p()
                owner = (self._handle,) if kind == "Data" else ()
                self._call(f"{kind}Create{form}", *owner, ctypes.byref(made), *arguments)
                stack.callback(self._call, f"{kind}Destroy", *owner, made)
                return made

            shape = (rows, rows, ctypes.c_int64(problem.array("columns").size))
            types = (INTEGER_32, INTEGER_32, scalar, DEFINITE if problem.symmetric else GENERAL)
            a = make(
                "Matrix", *shape, offsets, None, columns, values, *types, FULL_VIEW, BASE_ZERO, form="Csr"
            )
            vectors = [
                make(
                    "Matrix",
                    rows,
                    ctypes.c_int64(problem.columns),
                    rows,
                    vector,
                    scalar,
                    COLUMN_MAJOR,
                    form="Dn",
                )
                for vector in (x, b)
            ]
            state = (make("Config"), make("Data"), a, *vectors)

            def timed(phase: int) -> float:
                return gpu_ms(lambda: self._call("Execute", self._handle, phase, *state))

            setup_ms = timed(ANALYSIS) + timed(FACTORIZATION)
            solve_ms = statistics.median(timed(SOLVE) for _ in range(REPEAT))
            copy(address(solution), x, solution.nbytes)
        residual = np.max([problem.relative_residual(x) for x in solution.reshape(problem.columns, -1)])
        return [Result(preconditioner, 1, setup_ms, solve_ms, float(residual))]

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cudss{name}")(*arguments):
            raise RuntimeError(f"cudss{name} returned {status}")
