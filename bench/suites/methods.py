"""Named methods and preconditioners, beside the same iteration on cuSPARSE and cuBLAS."""

from dataclasses import asdict, dataclass

import numpy as np

from bench.context import Context
from bench.peers import cusparse
from bench.problem import RTOL, Problem
from bench.replies import Solve
from bench.report import Column, Row

REPEAT = 3
NATURAL = ("--ordering", "natural")
# The baseline stops on its recurrence's residual, from which BiCGStab's true one drifts the most.
PEER_DRIFT = 10


@dataclass(frozen=True)
class Case:
    """`target` and `petsc` are milliseconds a solve, or microseconds an iteration."""

    problem: str
    method: str
    preconditioner: str
    target: float
    petsc: float
    petsc_iterations: int
    options: tuple[str, ...] = ()
    rtol: float = RTOL
    per_iteration: bool = False
    preconditioned_norm: bool = False

    def figure(self, solve_ms: float, iterations: int) -> float:
        return 1e3 * solve_ms / iterations if self.per_iteration else solve_ms


CASES = {
    "convection-128/bicgstab-jacobi": Case(
        "convection-128", "bicgstab", "jacobi", 220, 486, 1200, per_iteration=True
    ),
    "cavity-100/gmres-none": Case("cavity-100", "gmres", "none", 20, 172, 1020, rtol=1e-5),
    "laplace2d-800/cg-icc": Case(
        "ones:laplace2d-800", "cg", "icc", 650, 2629, 448, NATURAL, 1e-2 / 801**2, preconditioned_norm=True
    ),
    "laplace3d-128/cg-icc": Case("laplace3d-128", "cg", "icc", 130, 262, 143, NATURAL),
    "cavity-100/gmres-ilu": Case("cavity-100", "gmres", "ilu", 160, 493, 521, NATURAL),
    "laplace2d-800/cg-sor": Case("laplace2d-800", "cg", "sor", 150, 17935, 800),
}
ROWS = tuple(CASES)

LEGEND = (
    "Warm solves. The targets, and the figures of PETSc 3.25, are for an H200; PETSc is not run here. The "
    "cuSPARSE + cuBLAS loop is, in natural order. Where b is A times ones, the error is ‖x - 1‖."
)
COLUMNS = (
    Column("Ordering", "{ordering}"),
    Column("Iterations", "{iterations:,}"),
    Column("Residual", "{residual:.1e}"),
    Column("Error", "{error:.8f}"),
    Column("`setup`, ms", "{setup_ms:.1f}"),
    Column("Unit", "{unit}"),
    Column("warmsolve", "{figure:,.1f}"),
    Column("Target", "{target:,}"),
    Column("PETSc (iterations)", "{petsc:,} ({petsc_iterations:,})"),
    Column("Ratio", "{petsc_ratio:.1f}"),
    Column("cuSPARSE + cuBLAS (iterations)", "{cuSPARSE_figure:,.1f} ({cuSPARSE[iterations]:,})"),
    Column("Ratio", "{cuSPARSE_ratio:.1f}"),
)


def problems(row: str) -> list[str]:
    return [CASES[row].problem]


def _measure_own(context: Context, problem: Problem, case: Case) -> tuple[Solve, Row]:
    norm = ("--norm", "preconditioned") if case.preconditioned_norm else ()
    choice = ("--method", case.method, "--pc", case.preconditioner, *case.options, *norm)
    with context.service.session(problem, *choice, rtol=case.rtol):
        if not case.preconditioned_norm:
            solve, residual = context.service.checked_solve(problem, REPEAT, rtol=case.rtol)
            return solve, {"residual": residual}
        solve, x = context.service.solution(problem, REPEAT)
    solve.require_convergence()
    error = float(np.sqrt(np.sum((x - 1) ** 2)))
    return solve, {"residual": problem.confirm_residual(x, solve.relative_residual), "error": error}


def _measure_peer(context: Context, problem: Problem, case: Case, own: Solve) -> Row:
    """The baseline has no preconditioned norm. Under that rule, it runs as many iterations as warmsolve."""
    stop = (0.0, own.iterations) if case.preconditioned_norm else (case.rtol, cusparse.MAX_ITERATIONS)
    result, _ = cusparse.measure(context.programs, problem, case.method, case.preconditioner, *stop)
    if not result.residual <= PEER_DRIFT * case.rtol:
        raise RuntimeError(f"stopped at a residual of {result.residual:.1e}")
    figure = case.figure(result.solve_ms, result.iterations)
    ratio = figure / case.figure(own.solve_ms, own.iterations)
    return {"cuSPARSE": asdict(result), "cuSPARSE_figure": figure, "cuSPARSE_ratio": ratio}


def _measure(context: Context, name: str) -> Row:
    case = CASES[name]
    row: Row = asdict(case) | {"unit": "µs an iteration" if case.per_iteration else "ms"}
    with context.report.attempt(name):
        problem = context.problem(case.problem)
        solve, checks = _measure_own(context, problem, case)
        figure = case.figure(solve.solve_ms, solve.iterations)
        row |= asdict(solve) | checks | {"figure": figure, "petsc_ratio": case.petsc / figure}
        if context.service.device().is_gpu:
            with context.report.attempt(f"cuSPARSE on {name}"):
                row |= _measure_peer(context, problem, case, solve)
    return row


def run(context: Context) -> None:
    context.report.table("Fixed methods", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        context.report.add(name, _measure(context, name))
