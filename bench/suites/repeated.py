"""What a resident session saves: blocks, merged requests, new values and guesses."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from bench.context import Context, problem_of
from bench.report import Column, Row

Figures = dict[str, Any]
SOLVER = Column("Solver", "{method}, {preconditioner}")
RESIDUAL = Column("Residual", "{residual:.1e}")
CUDSS_ROW = "laplace2d-800/block"  # The others take it many seconds to factorise.
STEPS = 100


class Case(NamedTuple):
    repeat: int
    target: float | None  # On an H200.


class Table(NamedTuple):
    """Its rows are named PROBLEM/WORK, for a work of client_bench."""

    title: str
    legend: str
    columns: Sequence[Column]
    cases: Mapping[str, Case]
    derive: Callable[[Figures], Figures] = lambda _: {}


def _after(setup: str) -> Column:
    figures = f"{{{setup}_iterations:.0f}} ({{{setup}_update_ms:.1f}} + {{{setup}_solve_ms:.1f}})"
    return Column(f"After `{setup}`", figures)


TABLES = (
    Table(
        "Blocks of right-hand sides",
        "Milliseconds for 32 distinct columns in one request, in shared memory, with default options. The "
        "residual is the worst column's. The gain is over 32 requests of one column.",
        (
            SOLVER,
            Column("Width", "{block_width:.0f}"),
            Column("Iterations", "{iterations:.0f}"),
            RESIDUAL,
            Column("`solve`", "{solve_ms:.1f}"),
            Column("`total`", "{total_ms:.1f}"),
            Column("Target", "{target}"),
            Column("One column's `total`", "{one_total_ms:.2f}"),
            Column("Gain", "{gain:.2f}"),
            Column("cuDSS", "{cuDSS[solve_ms]:.1f}"),
        ),
        {CUDSS_ROW: Case(7, 20), "laplace3d-128/block": Case(5, 60), "elasticity-64/block": Case(5, 75)},
        lambda row: {"gain": row["columns"] * row["one_total_ms"] / row["total_ms"]},
    ),
    Table(
        "Many callers",
        "Solves a second, of one column each in shared memory, with the mean width of the blocks in "
        "brackets. Each of the 16 clients has its own thread and connection; the asynchronous caller keeps "
        "16 solves in flight. In the row `clients` they share a session, and in `sessions` each has its own.",
        (
            SOLVER,
            Column("One client", "{one_per_second:,.0f}"),
            Column("16 clients", "{clients_per_second:,.0f} ({clients_block_width:.1f})"),
            Column("Ratio", "{ratio:.2f}"),
            Column("Target", "{target}"),
            Column("`solve_async`", "{async_per_second:,.0f} ({async_block_width:.1f})"),
            Column("Ratio", "{async_ratio:.2f}"),
        ),
        {"laplace2d-800/clients": Case(16, 2), "laplace2d-100/sessions": Case(60, None)},
        lambda row: {
            "ratio": row["clients_per_second"] / row["one_per_second"],
            "async_ratio": row["async_per_second"] / row["one_per_second"],
        },
    ),
    Table(
        "New values",
        "Milliseconds, with `--pc amg`, as the conductivity changes by a smooth factor from 1/2 to 2. A "
        "refresh's cell is its `total` (`upload`, `setup`). The last three cells are the iterations of the "
        "next solve (the update's `total` + that solve's), from one sample each.",
        (
            Column(
                "Refresh, shared memory",
                "{shared_total_ms:.1f} ({shared_upload_ms:.1f}, {shared_setup_ms:.1f})",
            ),
            Column("Target", "{target}"),
            Column("The first", "{shared_first_total_ms:.1f}"),
            Column(
                "Refresh, ordinary arrays",
                "{arrays_total_ms:.1f} ({arrays_upload_ms:.1f}, {arrays_setup_ms:.1f})",
            ),
            Column("Iterations before", "{iterations:.0f}"),
            *map(_after, ("keep", "refresh", "rebuild")),
        ),
        {"reservoir-128/update": Case(3, 15)},
    ),
    Table(
        "Assembly from shuffled triplets",
        "Milliseconds of a session's `setup` with `--pc none`, copies aside. That is an upper bound on the "
        "assembly: it also analyses and packs the matrix, as it does one that arrives as CSR.",
        (
            Column("Triplets", "{entries:,.0f}"),
            RESIDUAL,
            Column("`setup`", "{setup_ms:.1f}"),
            Column("Target", "{target}"),
            Column("`setup` from CSR", "{csr_setup_ms:.1f}"),
        ),
        {"reservoir-128/triplets": Case(3, 15)},
    ),
    Table(
        "A circling source",
        f"The iterations of {STEPS} steps under each guess, with `--pc amg`, and in brackets a step's median "
        "`total` in milliseconds. The ratio is of the iterations of `history` to those of `previous`.",
        (
            *(
                Column(f"`{guess}`", f"{{{guess}_iterations:,.0f}} ({{{guess}_total_ms:.3f}})")
                for guess in ("zero", "previous", "history")
            ),
            Column("Ratio", "{ratio:.2f}"),
            Column("Target", "{target:.2f}"),
        ),
        {"laplace2d-200/circling": Case(STEPS, 1 / 3)},
        lambda row: {"ratio": row["history_iterations"] / row["previous_iterations"]},
    ),
)
ROWS = tuple(name for table in TABLES for name in table.cases)


def _measure(context: Context, table: Table, name: str) -> Row:
    case, work = table.cases[name], name.partition("/")[2]
    row: Row = {} if case.target is None else {"target": case.target}
    with context.report.attempt(name):
        problem = context.problem(problem_of(name))
        repeat = case.repeat if work == "circling" else context.shrunk(case.repeat)
        figures = context.service.through_library(work, problem, repeat)
        row |= figures | table.derive(figures)
        if context.cudss and name == CUDSS_ROW:
            (peer,) = context.cudss.measure(replace(problem, columns=int(figures["columns"])), "direct")
            if not peer.converged:
                raise RuntimeError(f"cuDSS left a residual of {peer.residual:.1e}")
            row["cuDSS"] = asdict(peer)
    return row


def run(context: Context) -> None:
    for table in TABLES:
        if names := context.selected(list(table.cases)):
            context.report.table(table.title, context.hardware(context.service), table.legend, table.columns)
        for name in names:
            context.report.add(name, _measure(context, table, name))
