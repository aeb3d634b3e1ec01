"""The time of an iteration in each scalar type, relative to float64."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from bench.context import Context, problem_of
from bench.problem import Problem
from bench.report import Column, Row

REPEAT = 5


class Case(NamedTuple):
    options: tuple[str, ...]
    iterations: int  # Too few to reach single precision's rounding floor.


class Scalar(NamedTuple):
    prefix: str  # Of the problem's name.
    precision: str


CASES = {
    "reservoir-128/cg-jacobi": Case(("--method", "cg", "--pc", "jacobi"), 200),
    "reservoir-128/cg-icc-natural": Case(("--method", "cg", "--pc", "icc", "--ordering", "natural"), 40),
    "reservoir-128/cg-icc-multicolor": Case(
        ("--method", "cg", "--pc", "icc", "--ordering", "multicolor"), 60
    ),
    "reservoir-128/cg-amg": Case(("--method", "cg", "--pc", "amg"), 8),
    "convection-128/bicgstab-jacobi": Case(("--method", "bicgstab", "--pc", "jacobi"), 80),
    "convection-128/gmres-none": Case(("--method", "gmres", "--pc", "none"), 90),
}
ROWS = tuple(CASES)
SCALARS = {
    "float64": Scalar("", "double"),
    "float32": Scalar("", "single"),
    "complex128": Scalar("complex:", "double"),
    "complex64": Scalar("complex:", "single"),
}

LEGEND = (
    "Microseconds an iteration over a fixed number of them, and the share of float64's time. The aims are "
    "0.7 for float32 and 2.2 for complex128. No matrix fits a narrower type exactly. The complex ones have "
    "their entries turned by small angles, which leaves the reservoir Hermitian."
)
COLUMNS = (
    Column("Iterations", "{iterations}"),
    Column("float64", "{float64_us:,.1f}"),
    *(
        column
        for name in list(SCALARS)[1:]
        for column in (Column(name, f"{{{name}_us:,.1f}}"), Column("Share", f"{{{name}_share:.2f}}"))
    ),
)


def problems(row: str) -> list[str]:
    return [scalar.prefix + problem_of(row) for scalar in SCALARS.values()]


def _iteration_us(context: Context, problem: Problem, scalar: str, case: Case) -> float:
    limit = ("--max-iterations", str(case.iterations))
    solve, x = context.service.solution(problem, REPEAT, *case.options, *limit)
    if solve.iterations != case.iterations or x.dtype != np.dtype(scalar):
        raise RuntimeError(f"took {solve.iterations} iterations in {x.dtype}: {solve.message}")
    problem.confirm_residual(x, solve.relative_residual)
    return 1e3 * solve.solve_ms / solve.iterations


def _measure(context: Context, problem_name: str, cases: dict[str, Case]) -> dict[str, dict[str, float]]:
    """By row and scalar type. The rows share a session for each type, since uploads take the longest."""
    times: dict[str, dict[str, float]] = {name: {} for name in cases}
    for scalar, (prefix, precision) in SCALARS.items():
        options = ("--precision", precision, "--pc", "none")
        with (
            context.report.attempt(f"{problem_name} in {scalar}"),
            context.service.session(problem := context.problem(prefix + problem_name), *options, rtol=0),
        ):
            for name, case in cases.items():
                with context.report.attempt(f"{name} in {scalar}"):
                    times[name][scalar] = _iteration_us(context, problem, scalar, case)
    return times


def run(context: Context) -> None:
    context.report.table("Scalar types", context.hardware(context.service), LEGEND, COLUMNS)
    for problem_name, names in groupby(context.selected(ROWS), problem_of):
        cases = {name: Case(CASES[name].options, context.shrunk(CASES[name].iterations)) for name in names}
        for name, times in _measure(context, problem_name, cases).items():
            row: Row = {"iterations": cases[name].iterations}
            row |= {f"{scalar}_us": us for scalar, us in times.items()}
            if "float64" in times:
                row |= {f"{scalar}_share": us / times["float64"] for scalar, us in times.items()}
            context.report.add(name, row)
