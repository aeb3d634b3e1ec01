"""What it costs to carry b and x between the client and the device, by each path."""

from dataclasses import asdict

from bench.context import Context
from bench.problem import Problem
from bench.report import Column, Row
from bench.service import Service

REPEATS = {"laplace2d-100": 201, "laplace3d-128": 15}
PROBLEMS = tuple(REPEATS)

LEGEND = "Milliseconds; medians of warm solves. `total` is the client's clock and `solve` the daemon's."
COLUMNS = (
    Column("Path", "{route}"),
    Column("Residual", "{residual:.1e}"),
    Column("`solve`", "{solve_ms:.3f}"),
    Column("`total`", "{total_ms:.3f}"),
    Column("`total` - `solve`", "{overhead_ms:.3f}"),
)


def _measure(service: Service, problem: Problem, repeat: int, path: str, address: str | None) -> Row:
    solve, residual = service.checked_solve(problem, repeat, "--path", path, address=address)
    if solve.path != path:
        raise RuntimeError(f"asked for the path {path}, but the vectors took {solve.path}")
    return asdict(solve) | {"residual": residual, "overhead_ms": solve.total_ms - solve.solve_ms}


def run(context: Context) -> None:
    service, report = context.service, context.report
    routes = {
        "shared memory": ("shared-memory", service.unix_address),
        "stream, Unix socket": ("stream", service.unix_address),
        "stream, loopback TCP": ("stream", service.tcp_address),
    }
    report.table("Transport", context.hardware(service), LEGEND, COLUMNS)
    for name in context.selected(PROBLEMS):
        with report.attempt(name), service.session(problem := context.problem(name)):
            for route, (path, address) in routes.items():
                row: Row = {"route": route}
                with report.attempt(f"{name} by {route}"):
                    row |= _measure(service, problem, REPEATS[name], path, address)
                report.add(name, row)
