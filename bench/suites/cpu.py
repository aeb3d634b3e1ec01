"""Multigrid on the CPU device, beside PETSc's GAMG on the same cores."""

from dataclasses import asdict

from bench.context import Context
from bench.peers import petsc
from bench.peers.measure import Result
from bench.report import Column, Row

PROBLEMS = ("laplace2d-500", "unstructured-400", "laplace3d-64", "reservoir-64", "elasticity-24")
SOLVES = 10

LEGEND = (
    "Milliseconds to a true relative residual of 1e-8. A sum is one set-up and ten times the median solve; "
    "warmsolve's solve is its `total`. PETSc has one MPI rank a core, and the better of two thresholds."
)
COLUMNS = (
    Column("Rows", "{rows:,}"),
    Column("Iterations", "{iterations}"),
    Column("Residual", "{residual:.1e}"),
    Column("`setup`", "{setup_ms:,.0f}"),
    Column("`total`", "{total_ms:,.1f}"),
    Column("Sum", "{sum_ms:,.0f}"),
    Column("PETSc iterations", "{petsc[iterations]}"),
    Column("PETSc set-up", "{petsc[setup_ms]:,.0f}"),
    Column("PETSc solve", "{petsc[solve_ms]:,.1f}"),
    Column("PETSc sum", "{petsc_sum_ms:,.0f}"),
    Column("Ratio", "{ratio:.1f}"),
)


def _sum_ms(result: Result) -> float:
    return result.setup_ms + SOLVES * result.solve_ms


def _measure(context: Context, name: str) -> Row:
    service = context.cpu_service
    row: Row = {}
    own_ms = None
    with context.report.attempt(name), service.session(problem := context.problem(name), "--pc", "amg"):
        solve, residual = service.checked_solve(problem, SOLVES)
        own_ms = solve.setup_ms + SOLVES * solve.total_ms
        row |= asdict(solve) | {"rows": problem.rows, "residual": residual, "sum_ms": own_ms}
    if context.petsc_python:
        with context.report.attempt(f"PETSc on {name}"):
            results = petsc.measure(context.petsc_python, context.cores, context.problem(name))
            best = min((result for result in results if result.converged), key=_sum_ms, default=None)
            if best is None:
                raise RuntimeError(f"no setting converged: {results}")
            row |= {"petsc": asdict(best), "petsc_sum_ms": _sum_ms(best)}
            if own_ms:
                row["ratio"] = _sum_ms(best) / own_ms
    return row


def run(context: Context) -> None:
    context.report.table("Multigrid on the CPU", context.hardware(context.cpu_service), LEGEND, COLUMNS)
    for name in context.selected(PROBLEMS):
        context.report.add(name, _measure(context, name))
