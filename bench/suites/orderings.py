"""Whether `--ordering auto` takes the faster order for sor, icc and ilu."""

from dataclasses import asdict

from bench.context import Context, problem_of
from bench.problem import Problem
from bench.replies import NotConvergedError, Solve
from bench.report import Column, Row

# Held out: the rule behind `auto` must not be tuned on these. Each is PROBLEM/METHOD-PRECONDITIONER.
ROWS = (
    "laplace2d-60/cg-icc",
    "anisotropic2d-300/cg-icc",
    "unstructured-300/cg-icc",
    "unstructured-300/cg-sor",
    "inclusions-80/cg-icc",
    "inclusions-80/cg-sor",
    "shuffled-64/cg-icc",
    "stencil27-48/cg-icc",
    "stencil27-48/cg-sor",
    "beam-60/cg-icc",
    "wind-300/gmres-ilu",
    "rolls2d-200/bicgstab-ilu",
    "rolls3d-64/bicgstab-ilu",
    "wide-rolls-48/bicgstab-ilu",
    "cavity-60/gmres-ilu",
)
ORDERINGS = ("natural", "multicolor", "auto")
REPEAT = 2

LEGEND = (
    "Milliseconds to a true relative residual of 1e-8: a warm solve (iterations, set-up). The last column is "
    "the solve under `auto` over the faster of the other two."
)
COLUMNS = (
    Column("Rows", "{rows:,}"),
    *(Column(f"`{ordering}`", f"{{{ordering}}}") for ordering in ORDERINGS),
    Column("`auto` took", "{auto_run[ordering]}"),
    Column("Of the faster", "{share:.2f}"),
)


def _solve(context: Context, problem: Problem, name: str, ordering: str) -> Solve:
    method, preconditioner = name.partition("/")[2].split("-")
    with context.service.session(problem, "--method", method, "--pc", preconditioner, "--ordering", ordering):
        return context.service.checked_solve(problem, REPEAT)[0]


def _measure(context: Context, name: str) -> Row:
    row: Row = {}
    times: dict[str, float] = {}
    for ordering in ORDERINGS:
        with context.report.attempt(f"{name} in {ordering} order"):
            problem = context.problem(problem_of(name))
            row["rows"] = problem.rows
            try:
                solve = _solve(context, problem, name, ordering)
            except NotConvergedError:
                row[ordering] = "not converged"
                if ordering == "auto":
                    raise
                continue
            times[ordering] = solve.solve_ms
            row[ordering] = f"{solve.solve_ms:,.1f} ({solve.iterations:,}, {solve.setup_ms:.1f})"
            row[f"{ordering}_run"] = asdict(solve)
    if (automatic := times.pop("auto", None)) and times:
        row["share"] = automatic / min(times.values())
    return row


def run(context: Context) -> None:
    context.report.table("Orderings on held-out problems", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        context.report.add(name, _measure(context, name))
