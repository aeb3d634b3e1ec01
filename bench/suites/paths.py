"""What it costs to carry vectors and matrices between the client and the device, by each path."""

from typing import NamedTuple

from bench.context import Context, problem_of
from bench.report import Column, Row


class Route(NamedTuple):
    title: str
    work: str  # Of client_bench.
    path: str  # What the daemon must report.
    over_tcp: bool = False


ROUTES = {
    "device": Route("device buffers", "device", "device"),
    "shared-memory": Route("shared memory", "shared-memory", "shared-memory"),
    "arrays": Route("ordinary arrays", "arrays", "shared-memory"),
    "unix": Route("stream, Unix socket", "stream", "stream"),
    "tcp": Route("loopback TCP", "stream", "stream", over_tcp=True),
}
REPEATS = {"laplace2d-100": 201, "laplace3d-128": 15}
ROWS = tuple(f"{problem}/{route}" for problem in REPEATS for route in ROUTES)
TARGETS_MS = {  # On an H200.
    "laplace2d-100/shared-memory": 0.5,
    "laplace3d-128/device": 4.2,
    "laplace3d-128/shared-memory": 4.9,
    "laplace3d-128/arrays": 8,
    "laplace3d-128/tcp": 13,
}

LEGEND = (
    "Milliseconds; medians of warm solves with default options. `total` is the client's clock and `solve` "
    "the daemon's. The matrix's `upload` is the daemon's clock for its copies, and the call is the client's, "
    "assembly included. Beside device buffers, the matrix's indices are in shared memory."
)
COLUMNS = (
    Column("Path", "{route}"),
    Column("Solver", "{method}, {preconditioner}"),
    Column("Residual", "{residual:.1e}"),
    Column("`solve`", "{solve_ms:.3f}"),
    Column("`total`", "{total_ms:.3f}"),
    Column("Target", "{target_ms}"),
    Column("`total` - `solve`", "{overhead_ms:.3f}"),
    Column("`upload`", "{upload_ms:.2f}"),
    Column("Upload call", "{upload_total_ms:.2f}"),
)


def _measure(context: Context, name: str, route: Route) -> Row:
    service = context.service
    address = service.tcp_address if route.over_tcp else None
    figures = service.through_library(
        route.work, context.problem(name), context.shrunk(REPEATS[name]), address
    )
    if figures["path"] != route.path:
        raise RuntimeError(f"expected the path {route.path}, but the vectors took {figures['path']}")
    return figures | {"overhead_ms": figures["total_ms"] - figures["solve_ms"]}


def run(context: Context) -> None:
    report = context.report
    report.table("Paths of the vectors", context.hardware(context.service), LEGEND, COLUMNS)
    for name in context.selected(ROWS):
        route = ROUTES[name.partition("/")[2]]
        row: Row = {"route": route.title}
        if name in TARGETS_MS:
            row["target_ms"] = TARGETS_MS[name]
        with report.attempt(name):
            row |= _measure(context, problem_of(name), route)
        report.add(problem_of(name), row)
