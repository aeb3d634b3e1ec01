"""What a warm solve costs from each language, beside the C++ client whose vectors take the same path."""

import json
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from bench import process
from bench.context import Context, problem_of
from bench.problem import Problem
from bench.report import Column, Row

# Takes the problem and the number of solves. Its figures include total_ms, solve_ms, residual and path.
Measure = Callable[[Context, Problem, int], dict[str, Any]]


class Caller(NamedTuple):
    language: str
    vectors: str
    measure: Measure
    path: str = "shared-memory"  # What the daemon must report.
    baseline: str | None = None  # An earlier caller.
    available: Callable[[Context], bool] = lambda _: True


def _cpp(work: str) -> Measure:
    return lambda context, problem, repeat: context.service.through_library(work, problem, repeat)


def _c(work: str) -> Measure:
    return lambda context, problem, repeat: context.service.through_library(
        work, problem, repeat, program="c_bench"
    )


def _petsc(context: Context, problem: Problem, repeat: int) -> dict[str, Any]:
    plugin = context.programs.parent / "lib" / "libpetscwarmsolve.so"
    return context.service.through_library(str(plugin), problem, repeat, program="petsc_bench")


def _has_petsc(context: Context) -> bool:
    return (context.programs / "petsc_bench").exists()


def _python(work: str) -> Measure:
    def measure(context: Context, problem: Problem, repeat: int) -> dict[str, Any]:
        folders = (
            context.programs.parent / "python",
            Path(__file__).parents[2],
            os.environ.get("PYTHONPATH"),
        )
        output = process.output_of(
            sys.executable,
            *("-m", "bench.python_bench", work, context.service.unix_address, str(repeat)),
            *(problem.name, problem.folder, problem.raw_folder),
            environment={"PYTHONPATH": os.pathsep.join(str(folder) for folder in folders if folder)},
        )
        return dict(json.loads(output))

    return measure


def _on_gpu_with(module: str) -> Callable[[Context], bool]:
    return lambda context: context.service.device().is_gpu and find_spec(module) is not None


CALLERS = {
    "cpp": Caller("C++", "ordinary arrays", _cpp("arrays")),
    "c": Caller("C", "ordinary arrays", _c("arrays"), baseline="cpp"),
    "petsc": Caller("PETSc", "its own, on one rank", _petsc, baseline="cpp", available=_has_petsc),
    "python": Caller("Python", "NumPy, a new x each time", _python("arrays"), baseline="cpp"),
    "cpp-shared": Caller("C++", "shared memory", _cpp("shared-memory")),
    "c-shared": Caller("C", "shared memory", _c("shared-memory"), baseline="cpp-shared"),
    "python-shared": Caller("Python", "shared memory", _python("shared-memory"), baseline="cpp-shared"),
    "cpp-device": Caller("C++", "device buffers", _cpp("device"), "device"),
    "cupy-allocated": Caller(
        "Python",
        "CuPy in device buffers",
        _python("cupy-allocated"),
        "device",
        "cpp-device",
        _on_gpu_with("cupy"),
    ),
    "cupy": Caller("Python", "CuPy's own arrays", _python("cupy"), "device", None, _on_gpu_with("cupy")),
    "torch": Caller(
        "Python", "PyTorch's own tensors", _python("torch"), "device", None, _on_gpu_with("torch")
    ),
}
REPEATS = {"laplace2d-100": 1001, "laplace3d-128": 31}
ROWS = tuple(f"{problem}/{caller}" for problem in REPEATS for caller in CALLERS)
TARGETS_MS = {"laplace3d-128/cupy": 4.2, "laplace3d-128/torch": 4.2}  # On an H200.

LEGEND = (
    "Milliseconds; medians of warm solves with default options. `total` is the caller's clock around its "
    "call, and `solve` the daemon's. Beside a C++ row, the target is that row's `total` plus 10% and 50 µs."
)
COLUMNS = (
    Column("Language", "{language}"),
    Column("Vectors", "{vectors}"),
    Column("Residual", "{residual:.1e}"),
    Column("`solve`", "{solve_ms:.3f}"),
    Column("`total`", "{total_ms:.3f}"),
    Column("Target", "{target_ms:.3f}"),
    Column("`total` - `solve`", "{overhead_ms:.3f}"),
)


def run(context: Context) -> None:
    report = context.report
    report.table("Languages", context.hardware(context.service), LEGEND, COLUMNS)
    totals: dict[str, float] = {}
    for name in context.selected(ROWS):
        problem, caller = problem_of(name), CALLERS[name.partition("/")[2]]
        row: Row = {"language": caller.language, "vectors": caller.vectors}
        if baseline := totals.get(f"{problem}/{caller.baseline}"):
            row["target_ms"] = 1.1 * baseline + 0.05
        elif name in TARGETS_MS:
            row["target_ms"] = TARGETS_MS[name]
        with report.attempt(name):
            if caller.available(context):
                figures = caller.measure(context, context.problem(problem), context.shrunk(REPEATS[problem]))
                if figures["path"] != caller.path:
                    raise RuntimeError(
                        f"expected the path {caller.path}, but the vectors took {figures['path']}"
                    )
                totals[name] = figures["total_ms"]
                row |= figures | {"overhead_ms": figures["total_ms"] - figures["solve_ms"]}
        report.add(problem, row)
