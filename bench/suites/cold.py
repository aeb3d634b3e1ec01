"""From a file to a solution in one command: with no daemon yet, with a new matrix, and with a known one."""

import json
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scipy.io
import scipy.sparse

from bench.context import Context, problem_of
from bench.peers.measure import elapsed_ms, warm_ms
from bench.problem import OWN_RESIDUAL_SLACK, RTOL, Problem
from bench.process import output_of
from bench.replies import phases_ms
from bench.report import Column, Row

ROWS = ("laplace2d-100/mtx", "laplace3d-101/mtx", "laplace3d-101/npz")
STAGES = ("no daemon", "new matrix", "known matrix")
ROUNDS = 3
# What any program pays before it can use the GPU.
CONTEXT_PROGRAM = """
import ctypes, time
start = time.perf_counter()
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == 0 and driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
print(1e3 * (time.perf_counter() - start))
"""

LEGEND = (
    f"Milliseconds of `warmsolve solve FILE b.npy -o x.npy` with a private daemon; medians of {ROUNDS}, with "
    "the files cached. Both reads are of the two files, SciPy's in a process that has read them before. "
    "`Connect` is the wait for the daemon, and `Request` holds the upload, the set-up and the solve."
)
COLUMNS = (
    Column("Stage", "{stage}"),
    Column("Command", "{command:,.0f}"),
    Column("Read", "{read:,.1f}"),
    Column("SciPy's read", "{scipy:,.1f}"),
    Column("Connect", "{connect:,.1f}"),
    Column("Request", "{request:,.1f}"),
    Column("Its `setup`", "{setup:,.1f}"),
    Column("Its `solve`", "{solve:,.1f}"),
    Column("Write", "{write:,.1f}"),
    Column("A bare CUDA context", "{context:,.0f}"),
)


@contextmanager
def _private_daemon(context: Context, folder: Path) -> Iterator[Mapping[str, str]]:
    """Gives the environment in which the first command starts one."""
    environment = {
        "XDG_RUNTIME_DIR": str(folder),
        "WARMSOLVE_SERVER": "",
        "OMP_NUM_THREADS": str(context.cores),
    }
    try:
        yield environment
    finally:
        output_of(context.programs / "warmsolve", "stop", environment=environment)


def _solve(
    context: Context, problem: Problem, file: Path, environment: Mapping[str, str]
) -> dict[str, float]:
    solution = Path(environment["XDG_RUNTIME_DIR"]) / "x.npy"
    command = (context.programs / "warmsolve", "solve", file, problem.rhs_file, "-o", solution, "--json")
    start = time.perf_counter()
    reply = json.loads(output_of(*command, environment=environment))
    command_ms = 1e3 * (time.perf_counter() - start)
    if not (residual := problem.relative_residual(np.load(solution))) <= OWN_RESIDUAL_SLACK * RTOL:
        raise RuntimeError(f"SciPy finds a residual of {residual:.2e}")
    if reply["warm"]:
        output_of(context.programs / "warmsolve", "drop", reply["session"], environment=environment)
    return phases_ms(reply) | {"command": command_ms}


def _measure(context: Context, name: str, folder: Path) -> dict[str, Row]:
    problem = context.problem(problem_of(name))
    file = problem.matrix_file
    if name.endswith("/mtx"):
        scipy.io.mmwrite(file := folder / "matrix.mtx", problem.matrix(), symmetry="general")
    read = scipy.io.mmread if name.endswith("/mtx") else scipy.sparse.load_npz
    scipy_ms = warm_ms(lambda: elapsed_ms(lambda: (read(file), np.load(problem.rhs_file)), int))
    rounds: dict[str, list[dict[str, float]]] = {stage: [] for stage in STAGES}
    for _ in range(ROUNDS):
        with _private_daemon(context, folder) as environment:
            for stage in ("no daemon", "known matrix", "new matrix"):
                rounds[stage].append(_solve(context, problem, file, environment))
    return {
        stage: {"stage": stage, "scipy": scipy_ms}
        | {key: statistics.median(run[key] for run in runs) for key in runs[0]}
        for stage, runs in rounds.items()
    }


def run(context: Context) -> None:
    context.report.table("The cold path", context.hardware(context.service), LEGEND, COLUMNS)
    floor: Row = {}
    if context.service.device().is_gpu:
        times = [float(output_of(sys.executable, "-c", CONTEXT_PROGRAM)) for _ in range(ROUNDS)]
        floor = {"context": statistics.median(times)}
    for name in context.selected(ROWS):
        with context.report.attempt(name), TemporaryDirectory(prefix="warmsolve-bench-") as folder:
            for stage, row in _measure(context, name, Path(folder)).items():
                context.report.add(name, row | (floor if stage == STAGES[0] else {}))
