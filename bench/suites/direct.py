"""Warm solves with kept factors, beside cuDSS in the caller's process."""

from dataclasses import asdict

from bench.context import Context
from bench.report import Column, Row

ROWS = ("laplace2d-100", "cavity-100", "laplace2d-800", "unstructured-1000", "laplace3d-64", "elasticity-32")
REPEAT = 21

LEGEND = (
    "Milliseconds, warm. The check is the `solve` of a request whose guess is already right: the norms and "
    "a residual. The ratio is `solve` less the check, over cuDSS's solve at its default settings."
)
COLUMNS = (
    Column("Factors", "{factors}"),
    Column("Residual", "{residual:.1e}"),
    Column("`setup`", "{setup_ms:,.0f}"),
    Column("`solve`", "{solve_ms:.3f}"),
    Column("Check", "{check_ms:.3f}"),
    Column("cuDSS set-up", "{cuDSS[setup_ms]:,.0f}"),
    Column("cuDSS solve", "{cuDSS[solve_ms]:.3f}"),
    Column("Ratio", "{ratio:.2f}"),
)


def _measure(context: Context, name: str) -> Row:
    row: Row = {}
    with context.report.attempt(name):
        service, problem = context.service, context.problem(name)
        with service.session(problem, "--method", "direct"):
            solve, residual = service.checked_solve(problem, REPEAT)
            check = service.solve(problem, "--guess", service.solution_file, "--repeat", str(REPEAT))
        if check.iterations > 0:
            raise RuntimeError("the solution was not accepted as a guess")
        row |= asdict(solve) | {"residual": residual, "check_ms": check.solve_ms}
        if context.cudss:
            (peer,) = context.cudss.measure(problem, "direct")
            if not peer.converged:
                raise RuntimeError(f"cuDSS left a residual of {peer.residual:.1e}")
            row |= {"cuDSS": asdict(peer), "ratio": (solve.solve_ms - check.solve_ms) / peer.solve_ms}
    return row


def run(context: Context) -> None:
    context.report.table("Direct solves", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        context.report.add(name, _measure(context, name))
