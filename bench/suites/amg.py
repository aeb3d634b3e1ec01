"""Algebraic multigrid with no tuning, beside AmgX and hypre at their best settings."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from bench.context import Context, problem_of
from bench.peers.measure import Result
from bench.peers.worker import TIMEOUT_S, PeerLostError
from bench.problem import Problem
from bench.replies import Solve
from bench.report import Column, Row
from bench.service import Service

# The aims for `solve`, `total` and `setup` on an H200.
TARGETS = {
    "laplace2d-100": "0.35, 0.5, 4",
    "laplace2d-800": "1.3, 1.7, 14",
    "unstructured-1000": "3.2, 3.7, 22",
    "laplace3d-128": "4.0, 4.9, 35",
    "reservoir-128": "7.5, 8.4, 35",
    "laplace3d-256": "32, 38, 130",
    "elasticity-64": "10, 10.5, 75",
    "convection-128": "12, 13, 40",
    "cavity-100": "3, 3.2, 6",
}
# A row gives `--pc amg` and nothing else; one that ends in /auto says only how many solves follow.
REFERENCE_ROWS = (*TARGETS, "convection-128/auto", "cavity-100/auto")
# Held out: the solver's defaults must not be tuned on these.
UNSEEN_ROWS = (
    "anisotropic2d-700",
    "anisotropic3d-96",
    "stencil27-80",
    "slab-320",
    "checkerboard-96",
    "shuffled-96",
    "tetrahedra-64",
    "beam-120",
    "inclusions-48",
    "inclusions-80",
    "inclusions-128",
    "stencil125-40",
    "rotated-600",
    "chain-1000",
    "bordered-700",
    "network-600",
)
FLOW_ROWS = (
    "convection-72",
    "rolls2d-700",
    "fast-rolls2d-400",
    "wind-600",
    "rolls3d-96",
    "shuffled-rolls-80",
    "wide-rolls-72",
    "cavity-240",
)
REPEAT = 9
HELD_OUT_TIMEOUT_S = 15

LEGEND = (
    "Milliseconds to a true relative residual of 1e-8. Solves are warm medians, and a set-up is the better "
    "of two. A peer's cell is its fastest solve (iterations, set-up). The ratios are the fastest peer solve "
    "over `solve`, and the fastest classical set-up that converged over `setup`."
)
OWN_COLUMNS = (
    Column("Rows", "{rows:,}"),
    Column("Solver", "{method} + {preconditioner}"),
    Column("Iterations", "{iterations}"),
    Column("Residual", "{residual:.1e}"),
    Column("`solve`", "{solve_ms:.2f}"),
    Column("`total`", "{total_ms:.2f}"),
    Column("`setup`", "{setup_ms:.1f}"),
    Column("First `setup`", "{first_setup_ms:.1f}"),
    Column("Resident MB", "{resident_mb:,.0f}"),
    Column("Peak MB", "{peak_mb:,.0f}"),
)
RATIO_COLUMNS = (Column("Solve ratio", "{solve_ratio:.1f}"), Column("Set-up ratio", "{setup_ratio:.1f}"))


def _measure_own(service: Service, problem: Problem, *options: str) -> tuple[Solve, Row]:
    with service.session(problem, *options):
        first_setup_ms = service.solve(problem).setup_ms
    with service.session(problem, *options):
        solve, residual = service.checked_solve(problem, REPEAT)
        session = service.info()
    solve = replace(solve, setup_ms=min(first_setup_ms, solve.setup_ms))
    return solve, asdict(solve) | {
        "rows": problem.rows,
        "residual": residual,
        "first_setup_ms": first_setup_ms,
        "resident_mb": session.resident_bytes / 1e6,
        "peak_mb": session.peak_bytes / 1e6,
    }


def _peer_figures(peer: str, results: Sequence[Result]) -> Row:
    row: Row = {peer: "not converged", f"{peer}_runs": [asdict(each) for each in results]}
    if best := min(
        (each for each in results if each.converged), key=lambda each: each.solve_ms, default=None
    ):
        row |= {
            peer: f"{best.solve_ms:.1f} ({best.iterations}, {best.setup_ms:.0f})",
            f"{peer}_best": asdict(best),
        }
    return row


def _measure(context: Context, name: str) -> Row:
    own: Solve | None = None
    row: Row = {}
    automatic = name.endswith("/auto")
    with context.report.attempt(name):
        options = ("--expected-solves", str(REPEAT)) if automatic else ("--pc", "amg")
        own, row = _measure_own(context.service, context.problem(problem_of(name)), *options)
    if automatic:
        return row
    if name in TARGETS:
        row["targets"] = TARGETS[name]
    rivals: list[Result] = []
    for peer_name, peer in context.peers.items():
        with context.report.attempt(f"{peer_name} on {name}"):
            try:
                timeout_s = TIMEOUT_S if name in TARGETS else HELD_OUT_TIMEOUT_S
                results = peer.measure(context.problem(name), "amg", timeout_s)
            except PeerLostError as loss:
                if name in TARGETS:
                    raise
                row |= {peer_name: "failed", f"{peer_name}_failure": str(loss)}
                continue
            row |= _peer_figures(peer_name, results)
            rivals += [result for result in results if result.converged]
    if own and rivals:
        row["solve_ratio"] = min(rival.solve_ms for rival in rivals) / own.solve_ms
        # Plain aggregation sets up far faster, but builds a hierarchy that is not comparable.
        if classical := [rival.setup_ms for rival in rivals if rival.settings.startswith("classical")]:
            row["setup_ratio"] = min(classical) / own.setup_ms
    return row


def _run(context: Context, title: str, rows: Sequence[str]) -> None:
    columns, legend = [*OWN_COLUMNS], LEGEND
    if TARGETS.keys() & rows:
        columns.append(Column("Targets: `solve`, `total`, `setup`", "{targets}"))
    elif context.peers:
        legend += f' "Failed" is a crash, or over {HELD_OUT_TIMEOUT_S} s for all of the settings.'
    if context.peers:
        columns += [*(Column(peer, f"{{{peer}}}") for peer in context.peers), *RATIO_COLUMNS]
    context.report.table(title, context.hardware(context.service), legend, columns)
    for name in context.selected(rows):
        context.report.add(name, _measure(context, name))


def run_reference(context: Context) -> None:
    _run(context, "Multigrid", REFERENCE_ROWS)


def run_unseen(context: Context) -> None:
    _run(context, "Multigrid on held-out problems", UNSEEN_ROWS)


def run_flows(context: Context) -> None:
    _run(context, "Multigrid on held-out nonsymmetric problems", FLOW_ROWS)
