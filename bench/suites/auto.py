"""No options, beside the best of the choices that can be named, for one solve and for a thousand."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from bench.context import Context
from bench.problem import Problem
from bench.process import RefusedError
from bench.replies import Solve
from bench.report import Column, Row
from bench.service import Service
from bench.suites.amg import REFERENCE_ROWS

ROWS = tuple(row for row in REFERENCE_ROWS if "/" not in row)
SOLVES = (1, 1000)
REPEAT = 3
PROBE_ITERATIONS = 10
PRECONDITIONERS = ("amg", "chebyshev", "jacobi", "none", "block-jacobi", "sor", "ilu")
# Past this many rows, only the first three preconditioners are tried, and factors only of a sparse matrix.
LARGE_ROWS = 500_000
MOST_FACTORED_ENTRIES = 10_000_000

LEGEND = (
    "Milliseconds of set-up and solves, in a fresh session. The choices by hand are `direct`, and each "
    "preconditioner under CG and MINRES, or else under GMRES and BiCGStab; each is cut off once it has "
    "lost. Above 500,000 rows they are multigrid, Chebyshev, Jacobi and, up to 10 million entries, `direct`. "
    "`auto` is the better of two sessions. The bound is 1.3 times the best by hand, plus 1 ms."
)
COLUMNS = tuple(
    Column(heading, template.replace("N", f"for_{solves}"))
    for solves in SOLVES
    for heading, template in (
        (f"`auto`, {solves:,}", "{N[solver]}"),
        ("ms", "{N[ms]:,.1f}"),
        ("By hand", "{N[best_solver]}"),
        ("ms", "{N[best_ms]:,.1f}"),
        ("Bound", "{N[verdict]}"),
    )
)


@dataclass(frozen=True)
class Cost:
    solver: str
    first_ms: float  # With the set-up.
    warm_ms: float

    @classmethod
    def of(cls, solve: Solve, earlier_setup_ms: float = 0) -> "Cost":
        solver = solve.factors or f"{solve.method} + {solve.preconditioner}"
        return cls(solver, earlier_setup_ms + solve.setup_ms + solve.first_solve_ms, solve.solve_ms)

    def ms(self, solves: int) -> float:
        return self.first_ms + (solves - 1) * self.warm_ms


def _measure(service: Service, problem: Problem, *options: str) -> Cost:
    with service.session(problem, *options):
        return Cost.of(service.checked_solve(problem, REPEAT)[0])


def _iterate(service: Service, problem: Problem, method: str, pc: str, most_ms: float) -> list[Cost]:
    """Empty if the choice does not suit the matrix, or takes longer than this."""
    with suppress(RefusedError), service.session(problem, "--method", method, "--pc", pc):
        probe = service.solve(problem, "--max-iterations", str(PROBE_ITERATIONS))
        limit = PROBE_ITERATIONS + int(2 * most_ms * max(probe.iterations, 1) / probe.solve_ms)
        solve = service.solve(problem, "--max-iterations", str(min(limit, 10_000)))
        if solve.converged:
            return [Cost.of(service.solve(problem, "--repeat", str(REPEAT)), probe.setup_ms)]
    return []


def _by_hand(service: Service, problem: Problem, automatic_ms: float) -> list[Cost]:
    large = problem.rows > LARGE_ROWS
    costs = []
    if not large or problem.array("columns").size <= MOST_FACTORED_ENTRIES:
        costs.append(_measure(service, problem, "--method", "direct"))
    with service.session(problem, "--pc", "none"):
        methods = ("cg", "minres") if service.info().hermitian else ("gmres", "bicgstab")
    for pc, method in product(PRECONDITIONERS[: 3 if large else None], methods):
        most_ms = min((cost.first_ms for cost in costs), default=automatic_ms)
        costs += _iterate(service, problem, method, pc, most_ms)
    return costs


def _compare(service: Service, problem: Problem) -> Row:
    automatic = {
        solves: min(
            (_measure(service, problem, "--expected-solves", str(solves)) for _ in range(2)),
            key=lambda cost: cost.ms(solves),
        )
        for solves in SOLVES
    }
    by_hand = _by_hand(service, problem, automatic[1].first_ms)
    row: Row = {}
    for solves, own in automatic.items():
        best_ms, best_solver = min((cost.ms(solves), cost.solver) for cost in by_hand)
        row[f"for_{solves}"] = {
            "solver": own.solver,
            "ms": own.ms(solves),
            "best_solver": best_solver,
            "best_ms": best_ms,
            "verdict": "met" if own.ms(solves) <= 1.3 * best_ms + 1 else "**missed**",
        }
    return row


def run(context: Context) -> None:
    context.report.table("The automatic choice", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected((*ROWS, *context.matrix_files)):
        row: Row = {}
        with context.report.attempt(name):
            row = _compare(context.service, context.problem(name))
        context.report.add(name, row)
